package plan

import (
	"slices"

	"fedstack.io/fedstack/graph"
)

// Dependents are objects of one plan that hold the removal of some objects, through one external dependency.
type Dependents struct {
	// Plan is the plan of the dependents.
	Plan *Plan
	// Nodes are the versions of the dependents that have the dependency.
	Nodes []*Node
	// Held are the objects that must not be deleted while any of Nodes is in the cluster.
	Held []*Node
	// Upcoming is true if the dependency counts whichever version of a dependent the cluster has.
	Upcoming bool
	// ByOwnList is as in v1alpha1.RemovalHold.
	ByOwnList bool
	// OnCycle is true if the held objects depend on the dependents in turn, in some revision.
	OnCycle bool

	// vertex stands for the dependency in the removal graph.
	vertex vertex
}

// MayHaveVersion reports whether the cluster may have a version of an object of a plan.
type MayHaveVersion func(of *Plan, version *Node) bool

// Dependents returns the objects, in any plan of the cluster, that have an external dependency on objects that
// the given plan prunes. If an entry is OnCycle, pass the result through BreakCycles before using it.
// placedElsewhere is the field of that name in the plan's binding.
func (c *ClusterPlans) Dependents(plan *Plan, placedElsewhere []string) []Dependents {
	candidates := c.possibleDependents(plan)
	if len(candidates) == 0 {
		return nil
	}
	var components map[vertex]int
	if reached := reachableIfOnCycle(plan, c.heldPlans, c.holdsNoCycle); reached != nil {
		components = c.removalGraph(reached, func(*Plan, *Node) bool { return true }).Components()
	}
	var all []Dependents
	for other := range candidates {
		for i := range other.external {
			external := &other.external[i]
			if !slices.Contains(c.heldPlans(other, external), plan) {
				continue
			}
			// A federated object has no binding to say where else it is placed, and is assumed to be somewhere.
			elsewhere := plan.Owner.IsFederated() || slices.Contains(placedElsewhere, external.Member)
			entry := Dependents{Plan: other, Nodes: c.holdingNodes(other, external, elsewhere), Upcoming: external.upcoming, vertex: other.externalVertex(i)}
			entry.ByOwnList = other.isOwnList(external.Dependency)
			offCycle, onCycle := plan.splitByCycle(plan.pruneTargets(external.Dependency), entry.vertex, components)
			if len(offCycle) > 0 {
				entry.Held = offCycle
				all = append(all, entry)
			}
			if len(onCycle) > 0 {
				entry.Held, entry.OnCycle = onCycle, true
				all = append(all, entry)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Dependents) int { return a.Plan.Owner.Compare(b.Plan.Owner) })
	return all
}

// BreakCycles resolves the entries that are OnCycle, counting only the dependencies of versions that the cluster
// may have. A dependency that is then still on a cycle holds nothing, because no order could satisfy it.
func (c *ClusterPlans) BreakCycles(plan *Plan, all []Dependents, mayHave MayHaveVersion) []Dependents {
	components := c.removalGraph(reachablePlans(plan, c.heldPlans), mayHave).Components()
	resolved := slices.Clone(all)
	for i := range resolved {
		if entry := &resolved[i]; entry.OnCycle {
			entry.Held, _ = plan.splitByCycle(entry.Held, entry.vertex, components)
			entry.OnCycle, entry.Upcoming = false, false
		}
	}
	return resolved
}

// splitByCycle separates the plan's objects that lie on a cycle with a dependency from the others. components
// numbers the strongly connected components of the removal graph.
func (p *Plan) splitByCycle(nodes []*Node, dependency vertex, components map[vertex]int) (offCycle, onCycle []*Node) {
	component, inGraph := components[dependency]
	for _, node := range nodes {
		if other, found := components[p.objectVertex(node.ID)]; inGraph && found && component == other {
			onCycle = append(onCycle, node)
		} else {
			offCycle = append(offCycle, node)
		}
	}
	return offCycle, onCycle
}

// holdingNodes returns those objects with an external dependency that hold the removal of its target.
func (c *ClusterPlans) holdingNodes(plan *Plan, external *externalDependency, targetPlacedElsewhere bool) []*Node {
	rule := holdRule{optional: external.Optional, metElsewhere: external.AllClusters && targetPlacedElsewhere}
	if rule.holds(false) || c.isDeletedStack(plan.Owner) {
		// Either the dependents hold it even if they stay, or all of them are about to leave.
		return external.nodes
	}
	return slices.DeleteFunc(slices.Clone(external.nodes), func(node *Node) bool { return !rule.holds(!plan.IsDesired(node.ID)) })
}

func (c *ClusterPlans) isDeletedStack(owner Owner) bool {
	return c.IsDeleted != nil && !owner.IsFederated() && c.IsDeleted(owner.NamespacedName)
}

// removalGraph combines several plans into one graph of what holds the removal of what.
func (c *ClusterPlans) removalGraph(plans []*Plan, mayHave MayHaveVersion) *graph.Graph[vertex] {
	combined := graph.New[vertex]()
	for _, plan := range plans {
		for _, edge := range plan.edges {
			combined.AddEdge(edge.From, edge.To)
		}
		// TeardownFor may pick any of these to order the plan's own removal.
		for _, edge := range plan.candidateEdges {
			combined.AddEdge(edge.From, edge.To)
		}
		for i := range plan.external {
			external := &plan.external[i]
			// Where else the targets of other plans are placed is not known here, so each is assumed to be somewhere.
			for _, node := range c.holdingNodes(plan, external, true) {
				if mayHave(plan, node) {
					combined.AddEdge(plan.objectVertex(node.ID), plan.externalVertex(i))
				}
			}
			for _, target := range c.heldPlans(plan, external) {
				for _, node := range target.pruneTargets(external.Dependency) {
					combined.AddEdge(plan.externalVertex(i), target.objectVertex(node.ID))
				}
			}
		}
	}
	return combined
}
