package stackstatus

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

// reasonUnobserved stands in for the reason of a Ready condition that is older than the spec.
const reasonUnobserved = "Unobserved"

// Stack is a FederatedStack with its bindings, by cluster name.
type Stack struct {
	*v1alpha1.FederatedStack
	Bindings map[string]*v1alpha1.StackBinding
}

// GetStackFunc reads a stack that another one depends on. If it fails, the trace ends at the member that waits for that stack.
type GetStackFunc func(types.NamespacedName) (Stack, error)

// Key returns the stack's namespace and name.
func (s Stack) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
}

// ReadyCondition returns a stack's Ready condition. If the status is older than the spec, it returns a
// placeholder that says so, and false.
func ReadyCondition(stack *v1alpha1.FederatedStack) (ready metav1.Condition, observed bool) {
	condition := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady)
	if condition == nil || stack.Status.ObservedGeneration != stack.Generation {
		return metav1.Condition{Reason: reasonUnobserved, Message: "the controller has not yet seen the latest spec"}, false
	}
	ready = *condition
	ready.Message = stack.Status.Message
	return ready, true
}

// ClusterStatuses returns the stack's state by cluster. It prefers the bindings. Only the stack's status knows of a
// cluster that has no binding, or that a rollout has yet to reach.
func (s Stack) ClusterStatuses() map[string]v1alpha1.ClusterStatus {
	statuses := make(map[string]v1alpha1.ClusterStatus, len(s.Bindings))
	// The status lists only so many clusters.
	unlistedArePending := s.Status.Summary.Pending > 0 && int(s.Status.Summary.Total) > len(s.Status.Clusters)
	for cluster, binding := range s.Bindings {
		status := bindings.ClusterStatusOf(binding)
		if assigned := binding.Spec.Assignment; unlistedArePending && status.State == v1alpha1.StateReady && assigned != nil && assigned.Number < s.Status.Revision {
			status.State, status.Message = v1alpha1.StatePending, fmt.Sprintf("waits for its turn in the rollout, at revision %d", assigned.Number)
		}
		statuses[cluster] = status
	}
	for _, status := range s.Status.Clusters {
		if s.Bindings[status.Name] == nil || status.State == v1alpha1.StatePending {
			statuses[status.Name] = status
		}
	}
	return statuses
}
