package stackstatus

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
)

// Report is the state of a stack. Its JSON form is the released output of fedstackctl status.
type Report struct {
	Namespace     string `json:"namespace"`
	Name          string `json:"name"`
	Ready         bool   `json:"ready"`
	Reason        string `json:"reason"`
	Message       string `json:"message,omitempty"`
	Revision      int64  `json:"revision"`
	ReadyClusters string `json:"readyClusters"`
	// Warnings are those of the stack's status.
	Warnings []v1alpha1.Warning `json:"warnings,omitempty"`
	// Groups lists the ready clusters first, so that those that need attention are printed nearest the prompt.
	Groups []Group `json:"groups"`
}

// Group is a set of clusters in which the stack has exactly the same state.
type Group struct {
	Clusters []string       `json:"clusters"`
	State    v1alpha1.State `json:"state"`
	Message  string         `json:"message,omitempty"`
	Revision int64          `json:"revision,omitempty"`
	Members  []Member       `json:"members,omitempty"`
	// Causes are the root causes of the members that are not ready.
	Causes []Cause `json:"causes,omitempty"`
}

// Member is the state of one member in a group of clusters.
type Member struct {
	Name    string         `json:"name"`
	State   v1alpha1.State `json:"state"`
	Message string         `json:"message,omitempty"`
	// After names the members of the same stack that this one depends on.
	After []string `json:"after,omitempty"`
	// Inputs has the values that it takes. Outputs has those that it offers, in a report on one cluster.
	Inputs  []v1alpha1.InputStatus `json:"inputs,omitempty"`
	Outputs []Output               `json:"outputs,omitempty"`
}

// Output is the last value of an output.
type Output struct {
	Name string `json:"name"`
	// Value is not set if the output is sensitive, has an Error, or has never had a value.
	Value     json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
	Missing   bool            `json:"missing,omitempty"`
	Error     string          `json:"error,omitempty"`
}

// Cause is the end of a chain of dependencies: a member or stack that blocks others, and waits for no member or stack itself.
type Cause struct {
	// Path names the other stacks that the chain passes through, and then the member at its end, if it ends in one.
	Path []string `json:"path"`
	// Cluster is set when the cause is in a different cluster from the member that waits.
	Cluster string `json:"cluster,omitempty"`
	Message string `json:"message"`

	inOtherStack bool
}

// Stack is a FederatedStack with its bindings, by cluster name.
type Stack struct {
	*v1alpha1.FederatedStack
	Bindings map[string]*v1alpha1.StackBinding
}

// GetStackFunc reads a stack that another one depends on. If it fails, the trace ends at the member that waits for that stack.
type GetStackFunc func(types.NamespacedName) (Stack, error)

// ReadyCondition returns a stack's Ready condition. If the status is older than the spec, it returns a
// placeholder that says so, and false.
func ReadyCondition(stack *v1alpha1.FederatedStack) (ready metav1.Condition, observed bool) {
	condition := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady)
	if condition == nil || stack.Status.ObservedGeneration != stack.Generation {
		return metav1.Condition{Reason: "Unobserved", Message: "the controller has not yet seen the latest spec"}, false
	}
	ready = *condition
	ready.Message = stack.Status.Message
	return ready, true
}

// NewReport reports on a stack in one cluster, or in all of them if onlyCluster is empty.
func NewReport(stack Stack, onlyCluster string, getStack GetStackFunc) Report {
	ready, _ := ReadyCondition(stack.FederatedStack)
	return Report{
		Namespace:     stack.Namespace,
		Name:          stack.Name,
		Ready:         ready.Status == metav1.ConditionTrue,
		Reason:        ready.Reason,
		Message:       ready.Message,
		Revision:      stack.Status.Revision,
		ReadyClusters: stack.Status.ReadyClusters,
		Warnings:      stack.Status.Warnings,
		Groups:        readyFirst(groupClusters(stack, onlyCluster, newTracer(stack, getStack))),
	}
}

// AdditionalCause returns the first root cause that the report's own Message does not cover, and the clusters that it blocks.
// Message summarizes the clusters whose state is the stack's Reason, and looks no further than the stack's own members there.
func (r Report) AdditionalCause() (cause Cause, clusters []string, found bool) {
	for _, group := range r.Groups {
		summarized := string(group.State) == r.Reason
		for _, cause := range group.Causes {
			if !summarized || cause.inOtherStack || cause.Cluster != "" {
				return cause, group.Clusters, true
			}
		}
	}
	return Cause{}, nil, false
}

func groupClusters(stack Stack, onlyCluster string, tracer *tracer) []Group {
	var groups []Group
	indexByContent := map[string]int{}
	statuses := clusterStatuses(stack)
	for _, cluster := range slices.Sorted(maps.Keys(statuses)) {
		if onlyCluster != "" && cluster != onlyCluster {
			continue
		}
		group := Group{State: statuses[cluster].State, Message: statuses[cluster].Message}
		if binding := stack.Bindings[cluster]; binding != nil {
			group.Members = membersOf(stack.FederatedStack, binding)
			addValues(group.Members, stack.FederatedStack, binding, onlyCluster != "")
			group.Causes = tracer.rootCauses(binding)
			if binding.Spec.Assignment != nil {
				group.Revision = binding.Spec.Assignment.Number
			}
		}
		content := fmt.Sprintf("%+v", group)
		index, found := indexByContent[content]
		if !found {
			index = len(groups)
			indexByContent[content] = index
			groups = append(groups, group)
		}
		groups[index].Clusters = append(groups[index].Clusters, cluster)
	}
	return groups
}

// readyFirst never returns nil, so that a report without clusters has an empty list in JSON.
func readyFirst(groups []Group) []Group {
	ready, others := []Group{}, []Group{}
	for _, group := range groups {
		if group.State == v1alpha1.StateReady {
			ready = append(ready, group)
		} else {
			others = append(others, group)
		}
	}
	return append(ready, others...)
}

// clusterStatuses prefers the bindings. Only the stack's status knows of a cluster that has no binding, or that a rollout has yet to reach.
func clusterStatuses(stack Stack) map[string]v1alpha1.ClusterStatus {
	statuses := map[string]v1alpha1.ClusterStatus{}
	for cluster, binding := range stack.Bindings {
		statuses[cluster] = bindings.ClusterStatusOf(binding)
	}
	for _, status := range stack.Status.Clusters {
		if stack.Bindings[status.Name] == nil || status.State == v1alpha1.StatePending {
			statuses[status.Name] = status
		}
	}
	return statuses
}

func membersOf(stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding) []Member {
	dependsOn := map[string][]string{}
	for _, member := range stack.Spec.Members {
		for _, edge := range plan.EdgesOf(bindings.StackOf(binding), nil, &v1alpha1.Member{DependsOn: member.DependsOn, Inputs: member.Inputs}, nil) {
			if edge.To.Stack == edge.From.Stack && !slices.Contains(dependsOn[member.Name], edge.To.Member) {
				dependsOn[member.Name] = append(dependsOn[member.Name], edge.To.Member)
			}
		}
	}
	placed := sets.New[string]()
	for _, status := range binding.Status.Members {
		placed.Insert(status.Name)
	}
	members := make([]Member, len(binding.Status.Members))
	for i, status := range binding.Status.Members {
		after := slices.Clone(dependsOn[status.Name])
		// An inferred dependency is not in the spec, so it shows only while the member waits for it.
		if awaited := status.WaitsFor; awaited != nil && awaited.Stack == "" && !slices.Contains(after, awaited.Member) {
			after = append(after, awaited.Member)
		}
		after = slices.DeleteFunc(after, func(name string) bool { return !placed.Has(name) })
		members[i] = Member{Name: status.Name, State: status.State, Message: status.Message, After: after}
	}
	return members
}
