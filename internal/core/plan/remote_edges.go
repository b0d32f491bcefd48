package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// RemoteEdge is a dependency with the scope AllClusters that objects in one cluster may have. Through it, they
// can hold a removal in another cluster.
type RemoteEdge struct {
	MemberEdge
	// Leaving is true if those objects are being removed.
	Leaving bool
}

// Remote returns the edge in the form that a binding's status uses.
func (e MemberEdge) Remote(leaving bool) v1alpha1.RemoteDependency {
	return v1alpha1.RemoteDependency{Namespace: e.To.Stack.Namespace, Stack: e.To.Stack.Name, Member: e.To.Member, Leaving: leaving}
}

// RemoteEdges returns the remote edges of a cluster's inventory. If some objects of a member stay and others
// leave, each of its edges is listed twice.
func RemoteEdges(current *AssignedRevision, previous []AssignedRevision) (edges []RemoteEdge) {
	given, _ := splitSkipped(current, previous)
	// Most stacks have no remote edge, so desired is computed only when one is found.
	var desired sets.Set[ID]
	seen := sets.New[RemoteEdge]()
	for _, assigned := range given {
		revision := assigned.Content
		for _, member := range revision.members {
			memberEdges := slices.DeleteFunc(revision.memberEdges(member, assigned.Omit), func(edge MemberEdge) bool { return !edge.AllClusters })
			if len(memberEdges) == 0 {
				continue
			}
			if desired == nil && current != nil {
				desired = current.Content.Objects(current.Omit)
			}
			for _, id := range revision.assumedIDs(member) {
				for _, memberEdge := range memberEdges {
					edge := RemoteEdge{MemberEdge: memberEdge, Leaving: !desired.Has(id)}
					if !seen.Has(edge) {
						seen.Insert(edge)
						edges = append(edges, edge)
					}
				}
			}
		}
	}
	return edges
}

// UnusedRemoteDependencies returns the plan's remote edges that no object in the cluster has, so that the hub can
// release their holds. mayHave reports whether the cluster may have an object with a version's dependencies.
func (p *Plan) UnusedRemoteDependencies(mayHave func(version *Node) bool) (unused []v1alpha1.RemoteDependency) {
	if len(p.remoteEdges) == 0 {
		return nil
	}
	inUse := sets.New[v1alpha1.RemoteDependency]()
	for _, external := range p.external {
		stack, isStack := external.Stack()
		if !isStack || !external.AllClusters {
			continue
		}
		edge := MemberEdge{To: MemberRef{Stack: stack, Member: external.Member}}
		for _, node := range external.nodes {
			if mayHave(node) {
				inUse.Insert(edge.Remote(!p.IsDesired(node.ID)))
			}
		}
	}
	listed := sets.New[v1alpha1.RemoteDependency]()
	for _, edge := range p.remoteEdges {
		if dependency := edge.Remote(edge.Leaving); !inUse.Has(dependency) && !listed.Has(dependency) {
			listed.Insert(dependency)
			unused = append(unused, dependency)
		}
	}
	return unused
}

// RemoteStacks returns the other stacks that the revision depends on with the scope AllClusters, as sorted
// NAMESPACE/NAME strings.
func (r *Revision) RemoteStacks() []string {
	stacks := sets.New[string]()
	for _, edge := range r.Edges(nil) {
		if edge.AllClusters && edge.To.Stack != r.Stack() {
			stacks.Insert(edge.To.Stack.String())
		}
	}
	return sets.List(stacks)
}

// MembersAwaitedElsewhere returns the stack's own members that a cluster waits for in other clusters, given the
// members that it omits. Those are the omitted members that a placed one names in dependsOn or an input, and the members that
// a placed one depends on with the scope AllClusters.
func (r *Revision) MembersAwaitedElsewhere(omit []string) []string {
	omitted, awaited := sets.New(omit...), sets.New[string]()
	for _, member := range r.members {
		if omitted.Has(member.Name) {
			continue
		}
		for _, name := range member.orderingEdges() {
			if omitted.Has(name) {
				awaited.Insert(name)
			}
		}
		for _, dependency := range member.dependencies {
			if stack, isStack := Dependency(dependency).Stack(); isStack && stack == r.Stack() && dependency.AllClusters && dependency.Member != "" {
				awaited.Insert(dependency.Member)
			}
		}
	}
	return sets.List(awaited)
}
