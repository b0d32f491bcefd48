package plan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
)

// Detours are the dependencies among a plan's own objects that lead through other stacks or other clusters. An
// inferred order that went against one would never end.
type Detours struct {
	// Overruled is as in Cycles.
	Overruled sets.Set[graph.Edge[ID]]
	// edges has the detours that order removal.
	edges []graph.Edge[vertex]
}

// Detours returns the detours that order a plan's removal. remoteHolds is the field holds of its binding.
func (c *ClusterPlans) Detours(plan *Plan, remoteHolds []v1alpha1.RemovalHold) (detours Detours) {
	if len(plan.removalEdges) == 0 {
		return detours
	}
	combined := graph.New[vertex]()
	if reached := reachableIfOnCycle(plan, c.heldPlans, c.holdsNoCycle); reached != nil {
		combined = c.removalGraph(reached, func(*Plan, *Node) bool { return true })
		for _, other := range reached {
			for _, edge := range other.removalEdges {
				combined.AddEdge(edge.From, edge.To)
			}
		}
	}
	for i := range plan.external {
		external, through := &plan.external[i], plan.externalVertex(i)
		targets := plan.firstObjectsReached(combined, through)
		// What holds an object from another cluster is not known here, so it may be this dependency's target.
		if external.AllClusters {
			for _, hold := range remoteHolds {
				for _, node := range plan.PruneNodesOf(hold.Member) {
					targets = append(targets, plan.objectVertex(node.ID))
				}
			}
		}
		if len(targets) == 0 {
			continue
		}
		for _, node := range external.nodes {
			detours.edges = append(detours.edges, graph.Edge[vertex]{From: plan.objectVertex(node.ID), To: through})
		}
		for _, target := range targets {
			detours.edges = append(detours.edges, graph.Edge[vertex]{From: through, To: target})
		}
	}
	return detours
}

// firstObjectsReached returns the objects at which the paths from a vertex first come back to the plan.
func (p *Plan) firstObjectsReached(combined *graph.Graph[vertex], start vertex) (reached []vertex) {
	seen := sets.New(start)
	for queue := []vertex{start}; len(queue) > 0; queue = queue[1:] {
		for _, next := range combined.Needs(queue[0]) {
			switch {
			case seen.Has(next):
			case next.owner == p.Owner && next.kind == objectVertex:
				reached = append(reached, next)
			default:
				queue = append(queue, next)
			}
			seen.Insert(next)
		}
	}
	return reached
}
