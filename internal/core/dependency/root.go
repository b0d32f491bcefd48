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

const (
	// maxTraceReads bounds how many times one trace reads bindings, and so how far it follows a chain of waits.
	maxTraceReads = 16
	// busyClustersPerState is how many clusters in each state are looked at for what holds up a rollout.
	busyClustersPerState = 2
)

// Tracer follows a wait through members, stacks and clusters to the fault at its root.
//
// It names only faults, and never what is merely not ready yet, so an ordinary rollout costs its dependents no writes.
// It takes no words from a member that waits for another, so a cycle cannot make a message grow.
type Tracer struct {
	// Namespace and Confined are those of the waiting stack. The trace ends at a stack that it may not learn about.
	Namespace string
	Confined  bool
	// Cluster is that of the waiting member.
	Cluster  string
	GetStack StackGetter
	// GetBindings returns a stack's binding to one cluster, or with the empty name to all. The map may be changed.
	GetBindings func(stack types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding
}

// Root says which fault keeps a dependency on a stack from being met. It is empty if none is known. outdated is true if
// the dependency waits for the stack's latest revision.
func (t Tracer) Root(on plan.Dependency, outdated bool) string {
	stack, _ := on.Stack()
	search := t.start(stack)
	search.implied = scopeOf(on.AllClusters, t.Cluster)
	blocking := search.read(stack, search.implied)
	maps.DeleteFunc(blocking, func(_ string, binding *v1alpha1.StackBinding) bool {
		return !bindings.Places(binding, on.Member) || bindings.Satisfies(binding, on.Member, on.Until)
	})
	if len(blocking) == 1 && !outdated {
		search.implied = slices.Collect(maps.Keys(blocking))[0]
	}
	if outdated {
		if root := search.followRollout(stack); root != "" {
			return root
		}
	}
	return search.followBindings(blocking, on.Member, on.Until)
}

// BusyClusters returns a few of the clusters that may hold up a stack's rollout. Looking at all of them would wake each
// cluster that waits for the rollout whenever any other moves.
func BusyClusters(stack *v1alpha1.FederatedStack) (clusters []string) {
	room := map[v1alpha1.State]int{
		v1alpha1.StateFailed: busyClustersPerState, v1alpha1.StateConflict: busyClustersPerState,
		v1alpha1.StateProgressing: busyClustersPerState, v1alpha1.StateWaiting: busyClustersPerState,
	}
	for _, row := range stack.Status.Clusters {
		if room[row.State] > 0 {
			room[row.State]--
			clusters = append(clusters, row.Name)
		}
	}
	return clusters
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

func (t *trace) mayRead(stack types.NamespacedName) bool {
	return t.reads < maxTraceReads && plan.MayAffect(t.Namespace, t.Confined, stack.Namespace)
}

func (t *trace) read(stack types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding {
	if !t.mayRead(stack) {
		return nil
	}
	t.reads++
	return t.GetBindings(stack, cluster)
}

func (t *trace) followStack(key types.NamespacedName, member, cluster string) string {
	if !t.mayRead(key) {
		return ""
	}
	stack := t.GetStack(key)
	if stack == nil {
		return "stack " + key.String() + " does not exist"
	}
	byCluster := t.read(key, cluster)
	root := t.followBindings(byCluster, member, v1alpha1.LevelReady)
	if root == "" && cluster != "" && !hasRevision(byCluster[cluster], LatestRevision(stack)) {
		return t.followRollout(key)
	}
	return root
}

// followRollout finds the fault that keeps a stack's latest revision from the clusters that lack it.
func (t *trace) followRollout(key types.NamespacedName) string {
	if !t.mayRead(key) {
		return ""
	}
	stack := t.GetStack(key)
	if stack == nil {
		return ""
	}
	for _, cluster := range BusyClusters(stack) {
		if byCluster := t.read(key, cluster); hasRevision(byCluster[cluster], LatestRevision(stack)) {
			if root := t.followBindings(byCluster, bindings.WholeStack, v1alpha1.LevelReady); root != "" {
				return root
			}
		}
	}
	return ""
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
	switch {
	case member.State == v1alpha1.StateSuspended:
		return "it is suspended"
	case member.State == v1alpha1.StateFailed, member.State == v1alpha1.StateConflict:
		return cmp.Or(member.Message, "member "+member.Name+" is "+string(member.State))
	case bindings.WaitsOutside(member) && member.Message != "":
		return "member " + member.Name + " " + member.Message
	}
	return ""
}

// TraceChanged reports whether a trace through a binding may end differently after a change of its status.
func TraceChanged(before, after *v1alpha1.StackBinding) bool {
	type step struct {
		member, fault, message string
		awaited                v1alpha1.Awaited
	}
	stepsOf := func(binding *v1alpha1.StackBinding) (steps []step) {
		if binding == nil || !bindings.StatusStillValid(binding) {
			return nil
		}
		if fault := haltOf(&binding.Status); fault != "" {
			return []step{{fault: fault}}
		}
		for _, member := range binding.Status.Members {
			current := step{member: member.Name, fault: faultOf(member), awaited: ptr.Deref(member.WaitsFor, v1alpha1.Awaited{})}
			if current.awaited.Stack != "" {
				// It ends with the root that the member's own trace has found.
				current.message = member.Message
			}
			if current.fault != "" || member.WaitsFor != nil {
				steps = append(steps, current)
			}
		}
		return steps
	}
	return !slices.Equal(stepsOf(before), stepsOf(after))
}
