package decide

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

var serviceKind = schema.GroupKind{Kind: "Service"}

// allocation names something that only one object in a cluster can have, as in "node port 30080".
type allocation string

// allocationsOf returns the node ports and addresses that a Service has, or asks for.
func allocationsOf(service tree.Map) (allocations []allocation) {
	spec := tree.Object(service, "spec")
	ports := []int64{tree.Int(spec, "healthCheckNodePort")}
	for _, port := range tree.Objects(spec, "ports") {
		ports = append(ports, tree.Int(port, "nodePort"))
	}
	for _, port := range ports {
		if port != 0 {
			allocations = append(allocations, allocation(fmt.Sprint("node port ", port)))
		}
	}
	for _, address := range append(tree.Strings(spec, "clusterIPs"), tree.String(spec, "clusterIP")) {
		if address != "" && address != corev1.ClusterIPNone {
			allocations = append(allocations, allocation("cluster IP "+address))
		}
	}
	if address := tree.String(spec, "loadBalancerIP"); address != "" {
		allocations = append(allocations, allocation("load balancer IP "+address))
	}
	return allocations
}

func (o obstacles) addAllocations(node *plan.Node, observed Observed) {
	if node.ID.GroupKind == serviceKind && observed.Ownership.State == ownership.Owned {
		for _, held := range allocationsOf(observed.Live.Object) {
			o.holders[held] = node
		}
	}
}

// holdersOf iterates over what a Service asks for and another object of the plan has, with that object.
func (o obstacles) holdersOf(service *plan.Node) iter.Seq2[allocation, *plan.Node] {
	return func(yield func(allocation, *plan.Node) bool) {
		var has []allocation
		if live := o.snapshot.Objects[service.ID].Live; live != nil {
			has = allocationsOf(live.Object)
		}
		for _, wanted := range allocationsOf(service.Object.Object) {
			if holder := o.holders[wanted]; holder != nil && !slices.Contains(has, wanted) && !yield(wanted, holder) {
				return
			}
		}
	}
}

// awaitedAllocation says what must be freed before an action can succeed, or is empty. It has the objects to prune
// that are in the way deleted now. Trying the action first would fail, and that could roll the revision back.
func (o obstacles) awaitedAllocation(action Action) (wait string) {
	if len(o.holders) == 0 || action.Node.ID.GroupKind != serviceKind || action.Verb != Create && action.Verb != Update {
		return ""
	}
	var inTheWay []plan.ID
	for wanted, holder := range o.holdersOf(action.Node) {
		if !o.willFree(holder, wanted) {
			// The cluster gets to refuse the action, and nothing is deleted in vain.
			return ""
		}
		inTheWay = append(inTheWay, holder.ID)
		wait = fmt.Sprintf("waits for %s to free %s", holder.ID, action.Node.Redact(string(wanted), nil))
	}
	// Until a read has shown that the name is free, the object may turn out to be someone else's.
	if o.snapshot.Objects[action.Node.ID].Presence != Unlisted {
		o.freeing.Insert(inTheWay...)
	}
	return wait
}

// willFree reports whether an object is about to give up an allocation, by being deleted or updated.
func (o obstacles) willFree(holder *plan.Node, held allocation) bool {
	observed := o.snapshot.Objects[holder.ID]
	if !o.plan.IsDesired(holder.ID) {
		return observed.InFlight || observed.Live.GetDeletionTimestamp() != nil || Eventually(o.plan, holder, o.snapshot).Action.Verb == Delete
	}
	// Two objects that swap their allocations would wait for each other.
	for range o.holdersOf(holder) {
		return false
	}
	return !holder.IsCurrent(observed.Applied) && observed.Failure == nil && !slices.Contains(allocationsOf(holder.Object.Object), held)
}
