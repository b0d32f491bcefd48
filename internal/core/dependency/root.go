package dependency

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/cause"
	"fedstack.io/fedstack/internal/core/plan"
)

// maxTraceReads bounds how many times one trace reads another stack, and so how far it follows a chain of waits.
const maxTraceReads = 16

// Tracer follows a wait through members, stacks and clusters to the fault at its root.
//
// It names only faults, and never what is merely not ready yet, so an ordinary rollout costs its dependents no writes.
// It takes no words from a member that waits for another, so a cycle cannot make a message grow.
type Tracer struct {
	// Namespace and Confined are those of the waiting stack. The trace ends at a stack that it may not learn about.
	Namespace string
	Confined  bool
	// Cluster is that of the waiting member.
	Cluster string
	// Read returns a stack's bindings by cluster: to one cluster, or with the empty name to all.
	Read func(stack types.NamespacedName, cluster string) (byCluster map[string]*v1alpha1.StackBinding, exists bool)
}

// Root says which fault keeps a dependency on a stack from being met. It is empty if none is known.
func (t Tracer) Root(on plan.Dependency) string {
	stack, _ := on.Stack()
	if !plan.MayAffect(t.Namespace, t.Confined, stack.Namespace) {
		return ""
	}
	search := t.start(stack)
	search.implied = scopeOf(on.AllClusters, t.Cluster)
	byCluster, _ := t.Read(stack, search.implied)
	byCluster = maps.Clone(byCluster)
	maps.DeleteFunc(byCluster, func(_ string, binding *v1alpha1.StackBinding) bool {
		return !bindings.Places(binding, on.Member) || bindings.Satisfies(binding, on.Member, on.Until)
	})
	if len(byCluster) == 1 {
		search.implied = slices.Collect(maps.Keys(byCluster))[0]
	}
	return search.followBindings(byCluster, on.Member, on.Until)
}

// rootOfRollout says which fault keeps a stack's latest revision from the clusters that lack it.
func (t Tracer) rootOfRollout(target Target) string {
	stack, latest := types.NamespacedName{Namespace: target.Namespace, Name: target.Name}, LatestRevision(target.FederatedStack)
	if !plan.MayAffect(t.Namespace, t.Confined, stack.Namespace) {
		return ""
	}
	updated := maps.Clone(target.Bindings)
	maps.DeleteFunc(updated, func(_ string, binding *v1alpha1.StackBinding) bool { return !hasRevision(binding, latest) })
	return t.start(stack).followBindings(updated, bindings.WholeStack, v1alpha1.LevelReady)
}

// trace is the working state of one search.
type trace struct {
	Tracer
	// target and implied are the stack and the cluster that the wait itself names.
	target  types.NamespacedName
	implied string
	reads   int
	visited sets.Set[placedMember]
}

type placedMember struct {
	stack           types.NamespacedName
	cluster, member string
}

func (t Tracer) start(target types.NamespacedName) *trace {
	return &trace{Tracer: t, target: target, visited: sets.New[placedMember]()}
}

func (t *trace) followStack(stack types.NamespacedName, member, cluster string) string {
	if t.reads == maxTraceReads || !plan.MayAffect(t.Namespace, t.Confined, stack.Namespace) {
		return ""
	}
	t.reads++
	byCluster, exists := t.Read(stack, cluster)
	if !exists {
		return "stack " + stack.String() + " does not exist"
	}
	return t.followBindings(byCluster, member, v1alpha1.LevelReady)
}

func (t *trace) followBindings(byCluster map[string]*v1alpha1.StackBinding, member string, until v1alpha1.Level) string {
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		binding := byCluster[cluster]
		if !bindings.Places(binding, member) || !bindings.StatusStillValid(binding) {
			continue
		}
		if fault := haltOf(&binding.Status); fault != "" {
			return t.locate(binding, fault)
		}
		if root := t.followMembers(binding, member, until); root != "" {
			return root
		}
	}
	return ""
}

// followMembers starts from one member of a binding, or from each for the WholeStack.
func (t *trace) followMembers(binding *v1alpha1.StackBinding, name string, until v1alpha1.Level) string {
	for _, member := range binding.Status.Members {
		isReached := member.State == v1alpha1.StateReady || member.ReadyByLegacyRules || until == v1alpha1.LevelApplied && member.Applied
		if isReached || name != bindings.WholeStack && member.Name != name {
			continue
		}
		if root := t.followMember(binding, member); root != "" {
			return root
		}
	}
	return ""
}

func (t *trace) followMember(binding *v1alpha1.StackBinding, member v1alpha1.MemberStatus) string {
	place := placedMember{stack: bindings.StackOf(binding), cluster: binding.Spec.Cluster, member: member.Name}
	if t.visited.Has(place) {
		return ""
	}
	t.visited.Insert(place)
	switch fault, awaited := faultOf(member), member.WaitsFor; {
	case fault != "":
		return t.locate(binding, fault)
	case awaited == nil:
		return ""
	case awaited.Stack == "":
		return t.followMembers(binding, awaited.Member, v1alpha1.LevelReady)
	default:
		stack := types.NamespacedName{Namespace: awaited.Namespace, Name: awaited.Stack}
		return t.followStack(stack, awaited.Member, scopeOf(awaited.AllClusters, place.cluster))
	}
}

// locate says where a fault is, as far as the wait does not.
func (t *trace) locate(binding *v1alpha1.StackBinding, fault string) string {
	stack, cluster := bindings.StackOf(binding), binding.Spec.Cluster
	switch {
	case stack != t.target && cluster != t.implied:
		return "stack " + stack.String() + " in " + cluster + ": " + fault
	case stack != t.target:
		return "stack " + stack.String() + ": " + fault
	case cluster != t.implied:
		return "in " + cluster + ", " + fault
	}
	return fault
}

// haltOf says why a status has no members, or is empty.
func haltOf(status *v1alpha1.StackBindingStatus) string {
	switch {
	case status.State == v1alpha1.StateUnreachable:
		return "the cluster is unreachable"
	case status.State == v1alpha1.StateFailed && len(status.Members) == 0:
		return status.Message
	}
	return ""
}

// faultOf says what is wrong with a member itself. It is empty for one that is on its way, or waits for another.
func faultOf(member v1alpha1.MemberStatus) string {
	// Unlike the message, this has no count that changes.
	if described := cause.Describe(member.Cause); described != "" {
		return described
	}
	switch waitsOutside := member.WaitsFor == nil && member.Cause.Object == ""; {
	case member.State == v1alpha1.StateSuspended:
		return "it is suspended"
	case member.State == v1alpha1.StateFailed, member.State == v1alpha1.StateConflict:
		return cmp.Or(member.Message, "member "+member.Name+" is "+string(member.State))
	case member.State == v1alpha1.StateWaiting && waitsOutside && member.Message != "":
		return "member " + member.Name + " " + member.Message
	}
	return ""
}

// TraceChanged reports whether a trace through a binding may end differently after a change of its status.
func TraceChanged(before, after *v1alpha1.StackBinding) bool {
	type step struct {
		member, fault string
		awaited       v1alpha1.Awaited
	}
	stepsOf := func(binding *v1alpha1.StackBinding) (steps []step) {
		if binding == nil || !bindings.StatusStillValid(binding) {
			return nil
		}
		if fault := haltOf(&binding.Status); fault != "" {
			return []step{{fault: fault}}
		}
		for _, member := range binding.Status.Members {
			if fault := faultOf(member); fault != "" || member.WaitsFor != nil {
				steps = append(steps, step{member: member.Name, fault: fault, awaited: ptr.Deref(member.WaitsFor, v1alpha1.Awaited{})})
			}
		}
		return steps
	}
	return !slices.Equal(stepsOf(before), stepsOf(after))
}
