package stackstatus

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

// Position is a member of a stack in one cluster. Without a Member it is the stack in that cluster, and without a
// Cluster too it is the stack as a whole.
type Position struct {
	Stack   types.NamespacedName
	Cluster string
	Member  string
}

// Trace is a chain of waits, with what is known about its root.
type Trace struct {
	// Steps starts with what waits, and ends with the root. It is never empty.
	Steps []Position
	// State is that of the root. For a stack as a whole, it is the reason of its Ready condition.
	State   v1alpha1.State
	Message string
	Cause   v1alpha1.Cause
}

// Root returns where the chain ends.
func (t Trace) Root() Position { return t.Steps[len(t.Steps)-1] }

// Tracer follows waits from member to member, and from stack to stack. It remembers what it reads, so it is good for
// one view of the hub.
type Tracer struct {
	getStack GetStackFunc
	// stacks has nil for one that could not be read.
	stacks   map[types.NamespacedName]*Stack
	unready  map[*v1alpha1.StackBinding]map[string]v1alpha1.MemberStatus
	blocking map[Position]*v1alpha1.StackBinding
}

// NewTracer returns a Tracer that reads each stack at most once.
func NewTracer(getStack GetStackFunc) *Tracer {
	return &Tracer{
		getStack: getStack, stacks: map[types.NamespacedName]*Stack{},
		unready: map[*v1alpha1.StackBinding]map[string]v1alpha1.MemberStatus{}, blocking: map[Position]*v1alpha1.StackBinding{},
	}
}

// TraceStack returns the trace of a stack whose own Ready condition is the root.
func TraceStack(stack *v1alpha1.FederatedStack) Trace {
	ready, _ := ReadyCondition(stack)
	return Trace{
		Steps: []Position{{Stack: types.NamespacedName{Namespace: stack.Namespace, Name: stack.Name}}},
		State: v1alpha1.State(ready.Reason), Message: cmp.Or(ready.Message, bindings.WhyUnscheduled(stack)),
	}
}

// TraceMembers returns traces that together pass through every member that says why it is not ready in a binding's cluster.
func (t *Tracer) TraceMembers(binding *v1alpha1.StackBinding) (traces []Trace) {
	passed := sets.New[Position]()
	// Dependents come last. Starting with them, a chain is followed once.
	for _, member := range slices.Backward(binding.Status.Members) {
		if member.State != v1alpha1.StateReady && member.Message != "" && !passed.Has(positionOf(binding, member.Name)) {
			trace := t.TraceMember(binding, member)
			passed.Insert(trace.Steps...)
			traces = append(traces, trace)
		}
	}
	slices.Reverse(traces)
	return traces
}

func positionOf(binding *v1alpha1.StackBinding, member string) Position {
	return Position{Stack: bindings.StackOf(binding), Cluster: binding.Spec.Cluster, Member: member}
}

// TraceMember follows a member's waitsFor as far as the statuses lead and the user may read. On a cycle it stops at
// the first member that it reaches twice.
func (t *Tracer) TraceMember(binding *v1alpha1.StackBinding, member v1alpha1.MemberStatus) Trace {
	var steps []Position
	for {
		here := positionOf(binding, member.Name)
		repeated := slices.Contains(steps, here)
		steps = append(steps, here)
		endsHere := Trace{Steps: steps, State: member.State, Message: cmp.Or(member.Message, binding.Status.Message), Cause: member.Cause}
		if repeated || member.WaitsFor == nil {
			return endsHere
		}
		awaited := *member.WaitsFor
		if awaited.Stack != "" {
			stack := t.stack(types.NamespacedName{Namespace: awaited.Namespace, Name: awaited.Stack})
			if stack == nil {
				return endsHere
			}
			binding = t.blockingBinding(stack, here.Cluster, awaited)
			if bindings.WhyUnscheduled(stack.FederatedStack) != "" || binding == nil && stack.Key() != here.Stack && stack.withholds(here.Cluster, awaited) {
				trace := TraceStack(stack.FederatedStack)
				trace.Steps = append(steps, trace.Steps...)
				return trace
			}
			if binding == nil {
				return endsHere
			}
		}
		status := bindings.ClusterStatusOf(binding)
		next, found := t.unreadyMembers(binding)[awaited.Member]
		if !found || status.State == v1alpha1.StateUnreachable {
			return Trace{Steps: append(steps, positionOf(binding, bindings.WholeStack)), State: status.State, Message: cmp.Or(status.Message, member.Message)}
		}
		member = next
	}
}

// stack returns nil if the stack does not exist, or if the user may not read it.
func (t *Tracer) stack(key types.NamespacedName) *Stack {
	if _, cached := t.stacks[key]; !cached {
		t.stacks[key] = nil
		if stack, err := t.getStack(key); err == nil {
			t.stacks[key] = &stack
		}
	}
	return t.stacks[key]
}

// withholds reports whether a stack's rollout keeps its latest revision from a cluster that a wait looks at.
func (s Stack) withholds(cluster string, awaited v1alpha1.Awaited) bool {
	rollout := s.Status.Rollout
	if rollout == nil || rollout.Phase == v1alpha1.RolloutComplete {
		return false
	}
	if binding := s.Bindings[cluster]; binding != nil && binding.Spec.Assignment != nil && !awaited.AllClusters {
		return binding.Spec.Assignment.Number != s.Status.Revision
	}
	return awaited.AllClusters || slices.ContainsFunc(s.Status.Clusters, func(status v1alpha1.ClusterStatus) bool { return status.Name == cluster })
}

// blockingBinding returns the first binding of a stack in which the awaited member is placed but not ready, or nil.
func (t *Tracer) blockingBinding(stack *Stack, cluster string, awaited v1alpha1.Awaited) *v1alpha1.StackBinding {
	key := Position{Stack: stack.Key(), Cluster: cluster, Member: awaited.Member}
	if awaited.AllClusters {
		key.Cluster = ""
	}
	if binding, cached := t.blocking[key]; cached {
		return binding
	}
	candidates := []string{cluster}
	if awaited.AllClusters {
		candidates = slices.Sorted(maps.Keys(stack.Bindings))
	}
	t.blocking[key] = nil
	for _, name := range candidates {
		if binding := stack.Bindings[name]; bindings.Places(binding, awaited.Member) && !bindings.Reached(binding, awaited.Member, v1alpha1.LevelReady) {
			t.blocking[key] = binding
			break
		}
	}
	return t.blocking[key]
}

// unreadyMembers is by name. It also has the first of them under the name of the whole stack.
func (t *Tracer) unreadyMembers(binding *v1alpha1.StackBinding) map[string]v1alpha1.MemberStatus {
	if t.unready[binding] == nil {
		byName := map[string]v1alpha1.MemberStatus{}
		for _, member := range slices.Backward(binding.Status.Members) {
			if member.State != v1alpha1.StateReady {
				byName[member.Name], byName[bindings.WholeStack] = member, member
			}
		}
		t.unready[binding] = byName
	}
	return t.unready[binding]
}
