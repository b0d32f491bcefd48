package assign

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/scheduler"
)

// Specs are the desired specs of a stack's bindings.
type Specs struct {
	// ByCluster has nil for a cluster that should have no binding.
	ByCluster map[string]*v1alpha1.StackBindingSpec
	// Recheck is when the wait for an unjoined cluster ends, or zero.
	Recheck time.Time
}

// Specs returns the binding specs of a stack that is not being deleted.
func (r Result) Specs(in Input, inventories *Inventories) Specs {
	specs := Specs{ByCluster: make(map[string]*v1alpha1.StackBindingSpec, len(r.Clusters))}
	for cluster, decision := range r.Clusters {
		old := in.Bindings[cluster]
		switch {
		case decision.Assignment == nil && old == nil:
			specs.ByCluster[cluster] = nil
		case decision.Verdict == scheduler.Forget && old.Spec.Assignment != nil:
			// The scheduler has waited for the cluster to be joined again. Its objects stay where they are.
			specs.ByCluster[cluster] = nil
		case decision.Verdict == scheduler.Forget:
			specs.removeFromUnjoined(in, old, inventories, false)
		case decision.Assignment == nil:
			specs.ByCluster[cluster] = removalSpec(in.Stack, old, inventories)
		default:
			specs.ByCluster[cluster] = &v1alpha1.StackBindingSpec{
				Stack:       in.Stack.Name,
				Cluster:     cluster,
				Assignment:  decision.Assignment,
				Previous:    inventories.forAssignment(cluster, old, decision.Assignment),
				Leaving:     decision.Leaving,
				RollingBack: r.State.Rejected,
			}
		}
	}
	inventories.retainFor(r.State.Stable)
	specs.applyRequests(in)
	return specs
}

// Teardown returns the binding specs of a stack that is being deleted. Of the input it reads only Now, RejoinGrace,
// Stack, Clusters and Bindings.
func Teardown(in Input, inventories *Inventories) Specs {
	specs := Specs{ByCluster: make(map[string]*v1alpha1.StackBindingSpec, len(in.Bindings))}
	unfinished := false
	for cluster, binding := range in.Bindings {
		if _, joined := in.Clusters[cluster]; joined {
			specs.ByCluster[cluster] = removalSpec(in.Stack, binding, inventories)
			unfinished = unfinished || specs.ByCluster[cluster] != nil
		}
	}
	// While the teardown goes on in other clusters, waiting for an unjoined one costs nothing.
	for cluster, binding := range in.Bindings {
		if _, joined := in.Clusters[cluster]; !joined {
			specs.removeFromUnjoined(in, binding, inventories, unfinished)
		}
	}
	specs.applyRequests(in)
	return specs
}

// AddLostBinding adds a spec that empties a cluster whose binding has been lost.
func (s *Specs) AddLostBinding(in Input, cluster string, inventories *Inventories) {
	s.ByCluster[cluster] = &v1alpha1.StackBindingSpec{
		Stack:    in.Stack.Name,
		Cluster:  cluster,
		Previous: inventories.forAssignment(cluster, nil, nil),
	}
	s.applyRequests(in)
}

// removalSpec returns the spec that empties a binding's cluster, or nil once the cluster is empty or abandoned.
func removalSpec(stack *v1alpha1.FederatedStack, old *v1alpha1.StackBinding, inventories *Inventories) *v1alpha1.StackBindingSpec {
	if bindings.IsEmptied(old) || old.Spec.Assignment == nil && bindings.IsAbandoned(old) {
		return nil
	}
	return &v1alpha1.StackBindingSpec{
		Stack:    stack.Name,
		Cluster:  old.Spec.Cluster,
		Previous: inventories.forRemoval(old, !stack.DeletionTimestamp.IsZero()),
	}
}

// removeFromUnjoined keeps the inventory of an unjoined cluster until its rejoin deadline, or beyond it with
// keepWaiting. After that the binding is dropped, and the cluster's objects stay where they are.
func (s *Specs) removeFromUnjoined(in Input, old *v1alpha1.StackBinding, inventories *Inventories, keepWaiting bool) {
	s.ByCluster[old.Spec.Cluster] = nil
	if s.awaitRejoin(in, in.Stack, old) || keepWaiting {
		s.ByCluster[old.Spec.Cluster] = removalSpec(in.Stack, old, inventories)
	}
}

// awaitRejoin reports whether to go on waiting for the unjoined cluster of a stack's binding. If so, it schedules
// a recheck for when the wait ends.
func (s *Specs) awaitRejoin(in Input, stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding) bool {
	since := in.Now
	if binding.Status.State == v1alpha1.StateUnreachable {
		since = ptr.Deref(binding.Status.Since, metav1.MicroTime{}).Time
	}
	grace := in.RejoinGrace
	if stack.Spec.RemovalDelay != nil {
		grace = stack.Spec.RemovalDelay.Duration
	}
	deadline := since.Add(grace)
	if !deadline.After(in.Now) {
		return false
	}
	s.Recheck = scheduler.Earliest(s.Recheck, deadline)
	return true
}

func (s *Specs) applyRequests(in Input) {
	requests := bindings.RequestsOf(in.Stack)
	for cluster, spec := range s.ByCluster {
		if spec != nil {
			requests.ApplyTo(spec, in.Clusters[cluster].Suspended)
		}
	}
}
