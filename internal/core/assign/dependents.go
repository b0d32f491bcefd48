package assign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
)

// remoteDependent is a member in some cluster that depends on the stack in all clusters.
type remoteDependent struct {
	edge plan.RemoteEdge
	// message names the dependent and its cluster, for a removal hold.
	message     string
	unreachable bool
	// byOwnList is as in v1alpha1.RemovalHold.
	byOwnList bool
}

// dependentFinder finds the remote dependents of a stack that is removing members.
type dependentFinder struct {
	specs *Specs
	in    Input
	peers Peers

	key      types.NamespacedName
	confined bool
	// removed has the members that are being removed from any cluster.
	removed sets.Set[string]
	// removedByCluster has the same for each cluster.
	removedByCluster map[string]sets.Set[string]
	// stacks has every stack that has been read, and this one.
	stacks map[types.NamespacedName]Peer
}

func newDependentFinder(specs *Specs, in Input, self Peer, peers Peers, removedByCluster map[string]sets.Set[string]) *dependentFinder {
	key := types.NamespacedName{Namespace: in.Stack.Namespace, Name: in.Stack.Name}
	removed := sets.New[string]()
	for _, members := range removedByCluster {
		maps.Copy(removed, members)
	}
	return &dependentFinder{
		specs: specs, in: in, peers: peers,
		key: key, confined: self.Confined, removed: removed, removedByCluster: removedByCluster,
		stacks: map[types.NamespacedName]Peer{key: self},
	}
}

func (f *dependentFinder) read(key types.NamespacedName) (Peer, error) {
	if peer, known := f.stacks[key]; known {
		return peer, nil
	}
	peer, err := f.peers.Read(key)
	if err != nil {
		return Peer{}, err
	}
	f.stacks[key] = peer
	return peer, nil
}

// findAll returns the dependents that may exist in any cluster, in the order in which a hold should name them.
func (f *dependentFinder) findAll() ([]remoteDependent, error) {
	others, err := f.peers.Dependents()
	if err != nil {
		return nil, err
	}
	var found []remoteDependent
	for _, key := range append([]types.NamespacedName{f.key}, others...) {
		peer, err := f.read(key)
		if err != nil {
			return nil, err
		}
		if !plan.MayAffect(key.Namespace, peer.Confined, f.key.Namespace) {
			continue
		}
		for _, binding := range peer.Bindings {
			if f.mayHaveObjects(peer, binding) {
				found = append(found, f.findInBinding(key, peer, binding)...)
			}
		}
	}
	slices.SortFunc(found, compareDependents)
	return found, nil
}

// compareDependents puts unreachable clusters first, since they need a person. The rest are in reverse alphabetical
// order: clusters tend to finish alphabetically, and each change of a hold's message costs a write.
func compareDependents(a, b remoteDependent) int {
	switch {
	case a.unreachable == b.unreachable:
		return cmp.Compare(b.message, a.message)
	case a.unreachable:
		return -1
	}
	return 1
}

// mayHaveObjects reports whether a binding's cluster may have objects that are worth waiting for.
func (f *dependentFinder) mayHaveObjects(peer Peer, binding *v1alpha1.StackBinding) bool {
	// A binding gets its finalizer before the first write to its cluster.
	neverWritten := binding.Status.State == v1alpha1.StateUnreachable && !slices.Contains(binding.Finalizers, v1alpha1.TeardownFinalizer)
	if neverWritten || bindings.IsAbandoned(binding) {
		return false
	}
	_, joined := f.in.Clusters[binding.Spec.Cluster]
	return joined || f.specs.awaitRejoin(f.in, cmp.Or(peer.Stack, f.in.Stack), binding)
}

// findInBinding returns the dependents in one binding of the stack with a key.
func (f *dependentFinder) findInBinding(key types.NamespacedName, peer Peer, binding *v1alpha1.StackBinding) (found []remoteDependent) {
	unreachable := binding.Status.State == v1alpha1.StateUnreachable
	current, previous, lost, err := bindings.OpenRevisions(binding, peer.Open)
	if err != nil || len(lost) > 0 {
		// The binding might depend on anything. The edges have no origin, so that they lie on no cycle.
		message := f.describe(plan.MemberRef{Stack: key}, binding, ", for all that is known: one of its revisions cannot be read")
		for member := range f.removed {
			edge := plan.RemoteEdge{MemberEdge: plan.MemberEdge{To: plan.MemberRef{Stack: f.key, Member: member}}, Leaving: true}
			found = append(found, remoteDependent{edge: edge, message: message, unreachable: unreachable})
		}
		return found
	}
	for _, edge := range plan.RemoteEdges(current, previous) {
		unused := bindings.StatusStillValid(binding) && slices.Contains(binding.Status.UnusedDependencies, edge.Remote(edge.Leaving))
		if edge.To.Stack != f.key || unused || edge.PreferLocal && f.hasMemberIn(binding.Spec.Cluster, edge.To.Member) {
			continue
		}
		// Two stacks that are deleted together may be reconciled in either order, so the binding may not say so yet.
		if peer.Stack != nil && !peer.Stack.DeletionTimestamp.IsZero() {
			edge.Leaving = true
		}
		found = append(found, remoteDependent{edge: edge, message: f.describe(edge.From, binding, ""), unreachable: unreachable})
	}
	return found
}

// hasMemberIn reports whether a cluster has a member of the stack, or is removing it. That cluster holds it by itself.
func (f *dependentFinder) hasMemberIn(cluster, member string) bool {
	if f.removedByCluster[cluster].Has(member) {
		return true
	}
	binding := f.stacks[f.key].Bindings[cluster]
	if !bindings.Places(binding, member) {
		return false
	}
	content, err := f.in.Open(binding.Spec.Assignment.Revision)
	return err == nil && content.HasMember(member)
}

// describe returns the message of a hold. For an unreachable cluster, the way out replaces the remark.
func (f *dependentFinder) describe(dependent plan.MemberRef, binding *v1alpha1.StackBinding, remark string) string {
	stack, cluster := dependent.Stack, binding.Spec.Cluster
	// A confined stack must not learn the members of a stack in another namespace.
	if !plan.MayAffect(f.key.Namespace, f.confined, stack.Namespace) {
		dependent.Member = bindings.WholeStack
	}
	if binding.Status.State == v1alpha1.StateUnreachable {
		remark = fmt.Sprintf(", which is unreachable: if it is gone for good, run fedstackctl abandon %s -n %s --cluster %s",
			stack.Name, stack.Namespace, cluster)
	}
	return fmt.Sprintf("%s in cluster %s%s", dependent, cluster, remark)
}

// withoutCycles drops the dependents whose edge lies on a cycle. They hold nothing, because no order of removal could
// satisfy them.
func withoutCycles(dependents []remoteDependent, members *graph.Graph[plan.MemberRef]) []remoteDependent {
	components := members.Components()
	return slices.DeleteFunc(dependents, func(dependent remoteDependent) bool {
		component, inGraph := components[dependent.edge.From]
		return inGraph && component == components[dependent.edge.To]
	})
}

// markOwnLists sets byOwnList. A binding reports which targets it still needs, not which of its members need them, so
// all dependents in the stack count as one.
func (f *dependentFinder) markOwnLists(dependents []remoteDependent, members *graph.Graph[plan.MemberRef]) {
	needed := sets.New[plan.MemberRef]()
	var add func(plan.MemberRef)
	add = func(member plan.MemberRef) {
		if member.Stack == f.key && !needed.Has(member) {
			needed.Insert(member)
			for _, next := range members.Needs(member) {
				add(next)
			}
		}
	}
	for _, dependent := range dependents {
		if dependent.edge.IsOwnList() {
			add(dependent.edge.To)
		}
	}
	for i, dependent := range dependents {
		dependents[i].byOwnList = dependent.edge.From.Stack == f.key && needed.Has(dependent.edge.To)
	}
}

// memberGraph returns the dependencies among the members of the stack and of all stacks that it depends on.
func (f *dependentFinder) memberGraph() (*graph.Graph[plan.MemberRef], error) {
	members, seen := graph.New[plan.MemberRef](), sets.New(f.key)
	for queue := []types.NamespacedName{f.key}; len(queue) > 0; queue = queue[1:] {
		key := queue[0]
		peer, err := f.read(key)
		if err != nil {
			return nil, err
		}
		for _, content := range revisionsInUse(peer) {
			for member := range content.MemberNames(nil) {
				members.AddEdge(plan.MemberRef{Stack: key}, plan.MemberRef{Stack: key, Member: member})
			}
			for _, edge := range content.Edges(nil) {
				if !plan.MayAffect(key.Namespace, peer.Confined, edge.To.Stack.Namespace) {
					continue
				}
				members.AddEdge(edge.From, edge.To)
				if !seen.Has(edge.To.Stack) {
					seen.Insert(edge.To.Stack)
					queue = append(queue, edge.To.Stack)
				}
			}
		}
	}
	return members, nil
}

// revisionsInUse returns, by hash, the readable revisions of which any of a stack's clusters may have objects.
func revisionsInUse(stack Peer) map[string]*plan.Revision {
	revisions := map[string]*plan.Revision{}
	for _, binding := range stack.Bindings {
		current, previous, _, _ := bindings.OpenRevisions(binding, stack.Open)
		if current != nil {
			revisions[current.Revision] = current.Content
		}
		for _, revision := range previous {
			if !revision.Skipped && !bindings.Unused(binding, revision.Assignment) {
				revisions[revision.Revision] = revision.Content
			}
		}
	}
	return revisions
}
