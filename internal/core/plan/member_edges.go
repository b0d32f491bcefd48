package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// MemberRef names a member of a stack, or the whole stack if Member is empty.
type MemberRef struct {
	Stack  types.NamespacedName
	Member string
}

// String names the member or the stack in a message.
func (m MemberRef) String() string {
	if m.Member == "" {
		return "stack " + m.Stack.String()
	}
	return m.Member + " of stack " + m.Stack.String()
}

// MemberEdge is a dependency of a member on another member or on a stack. The flags are as in Dependency.
type MemberEdge struct {
	From, To                           MemberRef
	AllClusters, Optional, AnyRevision bool
	// PreferLocal is true if AllClusters applies only in the clusters where the target is not placed.
	PreferLocal bool
}

// IsOwnList is true for an input that reads a member of its own stack in all clusters. Each cluster then depends on
// every other, and on itself.
func (e MemberEdge) IsOwnList() bool {
	return e.From.Stack == e.To.Stack && e.AllClusters && e.AnyRevision
}

// EdgesOf returns a member's dependencies on members and stacks, including its inputs and the stack-wide ones. It
// needs no revision, so it also works for a spec that does not compile. omit names the members that are not placed in
// the cluster: a dependsOn entry for one of those has the scope AllClusters.
func EdgesOf(stack types.NamespacedName, stackWide *v1alpha1.Dependencies, member *v1alpha1.Member, omit []string) (edges []MemberEdge) {
	from := MemberRef{Stack: stack, Member: member.Name}
	for _, name := range member.DependsOn {
		edges = append(edges, MemberEdge{From: from, To: MemberRef{Stack: stack, Member: name}, AllClusters: slices.Contains(omit, name)})
	}
	for _, input := range member.Inputs {
		edges = append(edges, edgeOfInput(from, input, omit))
	}
	for _, dependencies := range []*v1alpha1.Dependencies{stackWide, member.Dependencies} {
		if dependencies == nil {
			continue
		}
		for _, entry := range dependencies.InKubefedCluster {
			if !targetsStack(entry) {
				continue
			}
			target := types.NamespacedName{Namespace: cmp.Or(entry.Namespace, stack.Namespace), Name: entry.Name}
			edges = append(edges, MemberEdge{
				From:        from,
				To:          MemberRef{Stack: target, Member: entry.Member},
				AllClusters: entry.Scope == v1alpha1.ScopeAllClusters,
				Optional:    entry.Optional,
				AnyRevision: entry.Revision == v1alpha1.RevisionAny,
			})
		}
	}
	return edges
}

// Edges returns the edges of all members except the omitted ones.
func (r *Revision) Edges(omit []string) (edges []MemberEdge) {
	for _, member := range r.members {
		edges = append(edges, r.memberEdges(member, omit)...)
	}
	return edges
}

// memberEdges returns the edges of one member. An omitted member has none.
func (r *Revision) memberEdges(member *compiledMember, omit []string) []MemberEdge {
	if slices.Contains(omit, member.Name) {
		return nil
	}
	return EdgesOf(r.Stack(), r.stored.Dependencies, &member.Member, omit)
}
