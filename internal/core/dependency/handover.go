package dependency

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/scheduler"
)

// PendingOwner is a stack with a rollout in progress, which may be about to take over objects. Moving an object
// takes an edit of two stacks. However long the one that adds it is delayed, the other must not delete it.
type PendingOwner struct {
	Stack *v1alpha1.FederatedStack
	// Binding is the stack's binding to the cluster, or nil.
	Binding *v1alpha1.StackBinding
	// Upcoming returns nil if the stack's latest revision cannot be read.
	Upcoming func() *plan.UpcomingObjects
}

// Reserve stops a plan from pruning the objects that the pending owner is about to want in the cluster, and reports
// whether there are any. The caller checks that the pending owner may affect the plan's owner and use the cluster.
func (o PendingOwner) Reserve(own *plan.Plan, cluster scheduler.Cluster, into *decide.Constraints) (reserved bool) {
	unscheduled := bindings.WhyUnscheduled(o.Stack)
	arrived := unscheduled == "" && hasRevision(o.Binding, LatestRevision(o.Stack))
	if arrived || !plan.MayBePlaced(&o.Stack.Spec, bindings.WholeStack, cluster) {
		return false
	}
	nextOwner := plan.StackOwner(types.NamespacedName{Namespace: o.Stack.Namespace, Name: o.Stack.Name})
	message := cmp.Or(unscheduled, outdatedMessage(o.Stack, cluster.Name))
	upcoming := o.Upcoming()
	// A source can stay missing for good. It must not stop the removals of every other namespace.
	ignoreUnknown := upcoming != nil && bindings.IsFrozen(o.Stack) && o.Stack.Namespace != own.Owner.Namespace
	for _, node := range own.Prune {
		desired := plan.Unknown
		if upcoming != nil {
			desired = upcoming.Contains(node.ID, cluster)
		}
		if desired == plan.Yes || (desired == plan.Unknown && !ignoreUnknown) || (upcoming != nil && upcoming.MayRender(node.ID, own.Owner, cluster)) {
			into.Reserve(node.ID, nextOwner, message)
			reserved = true
		}
	}
	return reserved
}
