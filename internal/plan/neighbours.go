package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/internal/kinds"
)

// reliance is a need that may lead to another stack, with the objects that have it.
type reliance struct {
	need  Need
	nodes []*Node
	// gates is true for a need that holds back the current revision. The others only order removal.
	gates bool
}

func (p *Plan) noteReliances(rendered layer, current bool, catalog *kinds.Catalog) {
	position := map[Need]int{}
	note := func(need Need, nodes ...*Node) {
		if _, found := position[need]; !found {
			position[need] = len(p.reliances)
			p.reliances = append(p.reliances, reliance{need: need, gates: current && !need.Inferred})
		}
		entry := &p.reliances[position[need]]
		entry.nodes = append(entry.nodes, nodes...)
	}
	for _, member := range rendered.members {
		for need, nodes := range member.OutsideNeeds {
			note(*need, nodes...)
		}
	}
	for _, node := range rendered.nodes {
		if node.ID.Namespace != "" {
			note(Need{Where: InCluster, Inferred: true, On: ID{GroupKind: NamespaceKind, Name: node.ID.Namespace}}, node)
		}
		if resource, err := catalog.Find(node.ID.WithVersion("")); err == nil && !kinds.BuiltIn(node.ID.Group) {
			note(Need{Where: InCluster, Inferred: true, On: ID{GroupKind: DefinitionKind, Name: resource.Definition()}}, node)
		}
	}
}

// WaitsOutside reports whether any member has a need beyond the plan.
func (p *Plan) WaitsOutside() bool {
	return slices.ContainsFunc(p.reliances, func(r reliance) bool { return r.gates })
}

// Neighbours holds the plans of all stacks in one cluster, and answers what no plan can alone.
// It is not safe for concurrent use.
type Neighbours struct {
	plans  map[types.NamespacedName]*Plan
	having map[ID][]*Plan
	// acyclic remembers isAcyclic until a plan is set. Or each link of a chain would walk all of it.
	acyclic map[*Plan]bool
}

// NewNeighbours returns an empty cluster.
func NewNeighbours() *Neighbours {
	return &Neighbours{plans: map[types.NamespacedName]*Plan{}, having: map[ID][]*Plan{}, acyclic: map[*Plan]bool{}}
}

// Set adds or replaces a stack's plan.
func (n *Neighbours) Set(plan *Plan) {
	n.Remove(plan.Stack)
	n.plans[plan.Stack], n.acyclic = plan, map[*Plan]bool{}
	for id := range plan.byID {
		n.having[id] = append(n.having[id], plan)
		slices.SortFunc(n.having[id], byStack)
	}
}

// Has returns a stack's plan, or nil.
func (n *Neighbours) Has(stack types.NamespacedName) *Plan { return n.plans[stack] }

// Remove drops a stack's plan.
func (n *Neighbours) Remove(stack types.NamespacedName) {
	old := n.plans[stack]
	if old == nil {
		return
	}
	delete(n.plans, stack)
	delete(n.acyclic, old)
	for id := range old.byID {
		if n.having[id] = slices.DeleteFunc(n.having[id], func(plan *Plan) bool { return plan == old }); len(n.having[id]) == 0 {
			delete(n.having, id)
		}
	}
}

func byStack(a, b *Plan) int { return strings.Compare(a.Stack.String(), b.Stack.String()) }

// Heirs returns, for the retired objects of a plan, a stack that wants each.
func (n *Neighbours) Heirs(of *Plan) map[ID]types.NamespacedName {
	heirs := map[ID]types.NamespacedName{}
	for _, node := range of.Retire {
		for _, plan := range slices.Backward(n.having[node.ID]) {
			if plan.wanted[node.ID] && len(plan.Faults) == 0 {
				heirs[node.ID] = plan.Stack
			}
		}
	}
	return heirs
}

// Cycles is what lies on dependency cycles that pass through a stack's needs outside itself.
type Cycles struct {
	// Paths describes a cycle for each need that lies on one.
	Paths map[Need]string
	// Stacks lists the stacks on those cycles.
	Stacks sets.Set[types.NamespacedName]
}

// Cycles finds the needs of a stack that can never be met, because they lead back to it.
func (n *Neighbours) Cycles(plan *Plan) Cycles {
	if n.isAcyclic(plan) {
		return Cycles{}
	}
	reached := n.reach(plan, true)
	if !slices.Contains(reached, plan) {
		return Cycles{}
	}
	cycles := Cycles{Paths: map[Need]string{}, Stacks: sets.New[types.NamespacedName]()}
	joint := n.join(reached, true)
	for i, reliance := range plan.reliances {
		var steps []string
		for _, v := range joint.CycleThrough(plan.link(i)) {
			if v.role == anObject {
				cycles.Stacks.Insert(v.stack)
				steps = append(steps, n.plans[v.stack].byID[v.id].Member+" of "+v.stack.String())
			}
		}
		if len(steps) > 0 {
			// The last step is the object that has the need.
			path := append([]string{steps[len(steps)-1]}, slices.Compact(steps)...)
			cycles.Paths[reliance.need] = (&graph.CycleError[string]{Path: path}).Error()
		}
	}
	return cycles
}

// isAcyclic is true only if a plan's needs lead to no cycle of plans at all.
func (n *Neighbours) isAcyclic(plan *Plan) bool {
	if acyclic, known := n.acyclic[plan]; known {
		return acyclic
	}
	n.acyclic[plan] = false
	for _, reliance := range plan.reliances {
		if reliance.gates && slices.ContainsFunc(n.providers(plan, reliance.need), func(provider *Plan) bool { return !n.isAcyclic(provider) }) {
			return false
		}
	}
	n.acyclic[plan] = true
	return true
}

// Dependents are objects of one stack that must be gone before some retired objects may go.
type Dependents struct {
	Stack types.NamespacedName
	Nodes []*Node
	Hold  []*Node
}

// Dependents returns what, in any stack, depends on the retired objects of a plan by a need
// outside its own stack. Needs on a cycle are left out: no order could satisfy them.
func (n *Neighbours) Dependents(plan *Plan) []Dependents {
	var components map[vertex]int
	if reached := n.reach(plan, false); slices.Contains(reached, plan) {
		components = n.join(reached, false).Components()
	}
	var all []Dependents
	for _, other := range n.plans {
		// Or any tenant could keep the platform from removing anything.
		if other.Access.Confined && other.Stack.Namespace != plan.Stack.Namespace {
			continue
		}
		for i, reliance := range other.reliances {
			if !slices.Contains(n.providers(other, reliance.need), plan) {
				continue
			}
			linkComponent, linked := components[other.link(i)]
			hold := slices.DeleteFunc(plan.retiredTargets(reliance.need), func(node *Node) bool {
				return linked && linkComponent == components[plan.object(node.ID)]
			})
			if len(hold) > 0 {
				all = append(all, Dependents{Stack: other.Stack, Nodes: other.holders(reliance), Hold: hold})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Dependents) int { return strings.Compare(a.Stack.String(), b.Stack.String()) })
	return all
}

// holders returns the objects that keep a need's target in this cluster. Those that can live with
// the target placed elsewhere, or nowhere, hold it only while they are on their way out themselves.
func (p *Plan) holders(of reliance) []*Node {
	if !of.need.Optional && !of.need.AllClusters {
		return of.nodes
	}
	return slices.DeleteFunc(slices.Clone(of.nodes), func(node *Node) bool { return p.wanted[node.ID] })
}

func (p *Plan) link(index int) vertex { return vertex{stack: p.Stack, role: aLink, index: index} }

// providers returns the plans that a need of from leads to.
func (n *Neighbours) providers(from *Plan, need Need) []*Plan {
	if need.Where == OnHub {
		stack, isStack := need.Stack()
		provider := n.plans[stack]
		if !isStack {
			provider = cmp.Or(n.plans[FederatedOwner(need.On.Kind, need.On.Namespace, need.On.Name)], n.plans[FederatedOwner(need.On.Kind, "", need.On.Name)])
		}
		if provider == nil {
			return nil
		}
		return []*Plan{provider}
	}
	if need.Inferred && from.byID[need.On] != nil {
		// Inside one stack, inferred edges are the plan's own business.
		return slices.DeleteFunc(slices.Clone(n.having[need.On]), func(plan *Plan) bool { return plan == from })
	}
	return n.having[need.On]
}

// wantedTargets returns the objects whose readiness a need waits for.
func (p *Plan) wantedTargets(need Need) []*Node {
	if need.Where == InCluster {
		if p.wanted[need.On] {
			return []*Node{p.byID[need.On]}
		}
		return nil
	}
	return ofMember(p.Want, need.Member)
}

// retiredTargets returns the objects whose removal would take a need's target away. A stack or
// member that stays is still there for its dependents, whatever it prunes.
func (p *Plan) retiredTargets(need Need) []*Node {
	switch {
	case need.Where == InCluster && !p.wanted[need.On]:
		return []*Node{p.byID[need.On]}
	case need.Where == OnHub && len(p.wantedTargets(need)) == 0:
		return ofMember(p.Retire, need.Member)
	}
	return nil
}

func ofMember(nodes []*Node, member string) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *Node) bool { return member != "" && node.Member != member })
}

// reach returns the plans that a plan's needs lead to, however indirectly.
func (n *Neighbours) reach(start *Plan, gatesOnly bool) []*Plan {
	var reached []*Plan
	seen := map[*Plan]bool{}
	for queue := []*Plan{start}; len(queue) > 0; queue = queue[1:] {
		for _, reliance := range queue[0].reliances {
			if gatesOnly && !reliance.gates {
				continue
			}
			for _, provider := range n.providers(queue[0], reliance.need) {
				if !seen[provider] {
					seen[provider] = true
					reached = append(reached, provider)
					queue = append(queue, provider)
				}
			}
		}
	}
	return reached
}

// join makes one graph of several plans: of what they wait for, or of what holds their removal.
func (n *Neighbours) join(plans []*Plan, gatesOnly bool) *graph.Graph[vertex] {
	joint := graph.New[vertex]()
	for _, plan := range plans {
		edges, targets := plan.edges, (*Plan).retiredTargets
		if gatesOnly {
			edges, targets = edges[:plan.wantEdges], (*Plan).wantedTargets
		}
		for _, edge := range edges {
			joint.AddEdge(edge.From, edge.To)
		}
		for i, reliance := range plan.reliances {
			if gatesOnly && !reliance.gates {
				continue
			}
			nodes := reliance.nodes
			if !gatesOnly {
				nodes = plan.holders(reliance)
			}
			for _, node := range nodes {
				joint.AddEdge(plan.object(node.ID), plan.link(i))
			}
			for _, provider := range n.providers(plan, reliance.need) {
				for _, node := range targets(provider, reliance.need) {
					joint.AddEdge(plan.link(i), provider.object(node.ID))
				}
			}
		}
	}
	return joint
}
