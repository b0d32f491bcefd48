package plan

import (
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
)

type role int

const (
	anObject role = iota
	// A member's objects all follow its start and precede its end, so that an edge between two
	// members is one edge, however many objects they have.
	memberStart
	memberEnd
	// aLink stands between the objects that have a need outside their stack and its targets.
	aLink
)

type vertex struct {
	stack  types.NamespacedName
	role   role
	id     ID
	member string
	// index tells apart the revisions of a member, or the links of a stack.
	index int
}

// order builds a plan's graph, newest revision first. Each edge yields to those before it, so the
// graph never has a cycle: an inferred edge gives way to an explicit one, and an old one to a new.
type order struct {
	plan  *Plan
	graph *graph.Graph[vertex]
}

func newOrder(plan *Plan) *order { return &order{plan: plan, graph: graph.New[vertex]()} }

func (p *Plan) object(id ID) vertex { return vertex{stack: p.Stack, id: id} }

func (o *order) add(age int, rendered layer) {
	bound := func(role role, member string) vertex {
		return vertex{stack: o.plan.Stack, role: role, member: member, index: age}
	}
	var edges []graph.Edge[vertex]
	link := func(from, to vertex) { edges = append(edges, graph.Edge[vertex]{From: from, To: to}) }

	needed := map[string]bool{}
	ordered := map[string]bool{}
	for _, member := range rendered.members {
		for _, node := range member.Nodes {
			o.graph.AddVertex(o.plan.object(node.ID))
		}
		for _, need := range member.Needs {
			if need.Where == InStack {
				needed[need.Member], ordered[member.Name] = true, true
				link(bound(memberStart, member.Name), bound(memberEnd, need.Member))
			}
		}
	}
	byID := make(map[ID]*Node, len(rendered.nodes))
	for _, node := range rendered.nodes {
		byID[node.ID] = node
		if needed[node.Member] {
			link(bound(memberEnd, node.Member), o.plan.object(node.ID))
		}
		if ordered[node.Member] {
			link(o.plan.object(node.ID), bound(memberStart, node.Member))
		}
	}
	if guard := rendered.guard; guard != nil && len(guard.Nodes) > 0 {
		// Protection goes last. No object waits for it, since a cluster may be unable to have it.
		policy, binding := o.plan.object(guard.Nodes[0].ID), o.plan.object(guard.Nodes[1].ID)
		link(binding, policy)
		for _, node := range rendered.nodes {
			if node.Member != GuardMember {
				link(o.plan.object(node.ID), binding)
			}
		}
	}
	explicit := len(edges)
	for _, edge := range infer(rendered.nodes) {
		link(o.plan.object(edge.From), o.plan.object(edge.To))
	}
	if len(edges) == 0 {
		return
	}

	for i, added := range o.graph.AddYielding(edges) {
		if !added {
			continue
		}
		o.plan.edges = append(o.plan.edges, edges[i])
		if i >= explicit {
			node := byID[edges[i].From.id]
			node.Needs = append(node.Needs, Need{Where: InStack, On: edges[i].To.id, Until: v1alpha1.LevelApplied, Inferred: true})
		}
	}
}

// fixWanted sets the order of the current revision. No earlier one may have been added yet.
func (o *order) fixWanted(current layer) {
	o.plan.wantEdges = len(o.plan.edges)
	unlisted := make(map[string]*Member, len(current.members))
	for _, member := range current.members {
		unlisted[member.Name] = member
	}
	sorted, _ := o.graph.Order() // The graph has no cycle.
	for _, v := range sorted {
		if v.role != anObject {
			continue
		}
		node := o.plan.byID[v.id]
		o.plan.Want = append(o.plan.Want, node)
		if member := unlisted[node.Member]; member != nil {
			o.plan.Members = append(o.plan.Members, member)
			delete(unlisted, node.Member)
		}
	}
	// A member may have no object to write in this cluster.
	for _, member := range current.members {
		if unlisted[member.Name] != nil {
			o.plan.Members = append(o.plan.Members, member)
		}
	}
}

func (o *order) fixTeardown() {
	sorted, _ := o.graph.ReverseOrder() // The graph has no cycle.
	position := make(map[vertex]int, len(sorted))
	for i, v := range sorted {
		position[v] = i
	}
	o.plan.Teardown = make([]Step, len(sorted))
	for i, v := range sorted {
		step := &o.plan.Teardown[i]
		if v.role == anObject && !o.plan.wanted[v.id] {
			step.Retired = o.plan.byID[v.id]
		}
		for _, need := range o.graph.Needs(v) {
			step.Needs = append(step.Needs, position[need])
		}
	}
}
