package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/graph"
)

// Cycles describes the dependency cycles that pass through a plan's external dependencies.
type Cycles struct {
	// Paths has a message for each dependency that lies on a cycle.
	Paths map[Dependency]string
	// Owners has the owners of all plans on those cycles.
	Owners sets.Set[Owner]
	// Overruled has the plan's inferred dependencies that are dropped because they would close a cycle.
	Overruled sets.Set[graph.Edge[ID]]
}

// Cycles finds the dependencies of a plan that can never be met, because their targets wait for the dependents.
func (c *ClusterPlans) Cycles(plan *Plan) Cycles {
	reached := reachableIfOnCycle(plan, c.awaitedPlans, c.awaitsNoCycle)
	if reached == nil {
		return Cycles{}
	}
	// Plans may depend on each other while their objects do not, so only the graph of objects can tell.
	cycles := Cycles{Paths: map[Dependency]string{}, Owners: sets.New[Owner](), Overruled: sets.New[graph.Edge[ID]]()}
	// Every plan on a cycle must drop the same edges.
	slices.SortFunc(reached, func(a, b *Plan) int { return a.Owner.Compare(b.Owner) })
	var yielding []graph.Edge[vertex]
	for _, other := range reached {
		yielding = append(yielding, other.objectEdges(other.yieldingEdges())...)
	}
	combined := c.applyGraph(reached, sets.New(yielding...))
	for i, external := range plan.external {
		var steps []string
		for _, v := range combined.CycleThrough(plan.externalVertex(i)) {
			if v.kind == objectVertex {
				cycles.Owners.Insert(v.owner)
				steps = append(steps, c.byOwner[v.owner].MemberOf(v.id)+" of "+v.owner.Key().String())
			}
		}
		if len(steps) > 0 {
			// The last step is the object that has the dependency, so the message starts there too.
			path := append([]string{steps[len(steps)-1]}, slices.Compact(steps)...)
			cycles.Paths[external.Dependency] = (&graph.CycleError[string]{Path: path}).Error()
		}
	}
	for i, added := range combined.AddYielding(yielding) {
		if added {
			continue
		}
		edge := yielding[i]
		cycles.Owners.Insert(edge.From.owner)
		if edge.From.owner == plan.Owner {
			cycles.Overruled.Insert(graph.Edge[ID]{From: edge.From.id, To: edge.To.id})
		}
	}
	return cycles
}

// awaitedPlans returns the plans that a dependency waits for, as far as they count for cycles. Only plans that
// may affect each other count: a cycle shows each stack the members of the others, and fails all of them.
func (c *ClusterPlans) awaitedPlans(from *Plan, external *externalDependency) []*Plan {
	if !external.blocksApply {
		return nil
	}
	return withoutPlans(c.targetPlans(from, external.Dependency), func(target *Plan) bool { return !mayAffectEachOther(from, target) })
}

// applyGraph combines the desired objects of several plans into one graph of what waits for what, without some edges.
func (c *ClusterPlans) applyGraph(plans []*Plan, without sets.Set[graph.Edge[vertex]]) *graph.Graph[vertex] {
	combined := graph.New[vertex]()
	for _, plan := range plans {
		for _, edge := range plan.edges[:plan.desiredEdgeCount] {
			if !without.Has(edge) {
				combined.AddEdge(edge.From, edge.To)
			}
		}
		for i := range plan.external {
			external := &plan.external[i]
			if !external.blocksApply {
				continue
			}
			for _, node := range external.nodes {
				combined.AddEdge(plan.objectVertex(node.ID), plan.externalVertex(i))
			}
			for _, target := range c.awaitedPlans(plan, external) {
				for _, node := range target.desiredTargets(external.Dependency) {
					combined.AddEdge(plan.externalVertex(i), target.objectVertex(node.ID))
				}
			}
		}
	}
	return combined
}
