package plan

import (
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
)

// vertexKind says what a vertex of a dependency graph stands for. All kinds but objectVertex are connectors,
// which let N objects depend on M others with N+M edges instead of N×M.
type vertexKind int

const (
	objectVertex vertexKind = iota
	// memberStartVertex comes before all objects of a member.
	memberStartVertex
	// memberEndVertex comes after all objects of a member.
	memberEndVertex
	// waveEndVertex comes after all objects of a sync wave.
	waveEndVertex
	// externalVertex connects the objects that have an external dependency to its targets in other plans.
	externalVertex
	// grantVertex leads from resources to the workloads that may update them, and barrierVertex from them to all that
	// an operator may need. Both order only removal. See removalOrder.
	grantVertex
	barrierVertex
)

// vertex is a vertex of a dependency graph, which may span several plans.
type vertex struct {
	owner Owner
	kind  vertexKind
	// id is set for an object.
	id ID
	// name is the name of a member or of a wave.
	name string
	// index is the age of the assignment for a member or a wave, and an index into Plan.external for an
	// external dependency.
	index int
}

func (p *Plan) objectVertex(id ID) vertex { return vertex{owner: p.Owner, kind: objectVertex, id: id} }

func (p *Plan) externalVertex(index int) vertex {
	return vertex{owner: p.Owner, kind: externalVertex, index: index}
}

// versionedEdge is an edge with the version of the object that it starts from. The version is nil for an edge
// that starts from a connector.
type versionedEdge struct {
	graph.Edge[vertex]
	version *Node
}

// orderBuilder builds the dependency graph of a plan, newest assignment first. It skips any edge that would
// close a cycle, so explicit edges take precedence over inferred ones, and newer revisions over older ones.
type orderBuilder struct {
	plan  *Plan
	graph *graph.Graph[vertex]
	// candidates has every edge, whether it was added or skipped.
	candidates []versionedEdge
	// revisionsDisagree is true once an edge of any but the newest assignment has been skipped.
	revisionsDisagree bool
	// hasApplyOnlyEdges is true if the graph may have edges that do not order removal. The plan's edges lack them.
	hasApplyOnlyEdges bool
}

func newOrderBuilder(plan *Plan) *orderBuilder {
	return &orderBuilder{plan: plan, graph: graph.New[vertex]()}
}

// add adds the objects and edges of an assignment. The newest assignment has the age 0. Inferred edges that fit
// become dependencies of their objects.
func (b *orderBuilder) add(age int, rendered *renderedAssignment) {
	byID := make(map[ID]*Node, len(rendered.nodes))
	for _, node := range rendered.nodes {
		byID[node.ID] = node
		b.graph.AddVertex(b.plan.objectVertex(node.ID))
	}
	edges := b.explicitEdges(age, rendered)
	explicitCount := len(edges)
	inferredEdges, applyOnly := inferredOrder(rendered)
	edges = append(edges, b.plan.objectEdges(inferredEdges)...)
	if len(edges) == 0 {
		return
	}

	cycleReported := false
	for i, added := range b.graph.AddYielding(edges) {
		edge, inferred := edges[i], i >= explicitCount
		node := byID[edge.From.id]
		if added && inferred {
			node.Dependencies = append(node.Dependencies, Dependency{Location: InStack, Target: edge.To.id, Until: v1alpha1.LevelApplied, Inferred: true})
		}
		if inferred && applyOnly.Has(inferredEdges[i-explicitCount]) {
			b.hasApplyOnlyEdges = true
			continue
		}
		b.candidates = append(b.candidates, versionedEdge{Edge: edge, version: node})
		switch {
		case added:
			b.plan.edges = append(b.plan.edges, edge)
		case age > 0:
			b.revisionsDisagree = true
		case !inferred && !cycleReported:
			// Compile rules out cycles of dependsOn alone, but annotations can differ from cluster to cluster.
			cycle := objectCycle(edges[:i+1])
			rendered.errors[byID[cycle.Path[0]].Member] = cycle.Error()
			cycleReported = true
		}
	}
}

// explicitEdges returns the edges that come from dependsOn, from annotations and from protection.
func (b *orderBuilder) explicitEdges(age int, rendered *renderedAssignment) (edges []graph.Edge[vertex]) {
	connector := func(kind vertexKind, name string) vertex {
		return vertex{owner: b.plan.Owner, kind: kind, name: name, index: age}
	}
	waveEnd := func(wave SyncWave) vertex { return connector(waveEndVertex, wave.Member+"/"+strconv.Itoa(wave.Number)) }
	hasDependent := sets.New[vertex]()
	addEdge := func(from, to vertex) {
		edges = append(edges, graph.Edge[vertex]{From: from, To: to})
		hasDependent.Insert(to)
	}
	for _, member := range rendered.members {
		start, dependsOnMember := connector(memberStartVertex, member.Name), false
		for _, dependency := range member.Dependencies {
			if dependency.Location == InStack {
				addEdge(start, connector(memberEndVertex, dependency.Member))
				dependsOnMember = true
			}
		}
		// A member without objects still passes the order on.
		if dependsOnMember && len(member.Nodes) == 0 {
			addEdge(connector(memberEndVertex, member.Name), start)
		}
		for _, node := range member.Nodes {
			object := b.plan.objectVertex(node.ID)
			if dependsOnMember {
				addEdge(object, start)
			}
			for _, dependency := range node.Dependencies {
				if dependency.OnWave {
					addEdge(object, waveEnd(dependency.SyncWave()))
				} else if dependency.Location == InStack {
					addEdge(object, b.plan.objectVertex(dependency.Target))
				}
			}
		}
	}
	// A dependent can keep its old content long after its chart has moved on, and still needs that chart.
	for _, member := range rendered.members {
		for _, id := range member.inLaterRenders {
			if end := connector(memberEndVertex, member.Name); hasDependent.Has(end) && b.plan.byID[id] != nil {
				addEdge(end, b.plan.objectVertex(id))
			}
		}
	}
	for _, node := range rendered.nodes {
		if node.Member == ProtectionMember {
			continue
		}
		object := b.plan.objectVertex(node.ID)
		for _, end := range []vertex{connector(memberEndVertex, node.Member), waveEnd(node.SyncWave())} {
			if hasDependent.Has(end) {
				addEdge(end, object)
			}
		}
		// This edge has protection removed last. It is not a Dependency, so nothing waits for protection to be
		// applied: a cluster may not support it.
		if protection := rendered.protection; protection != nil && len(protection.Nodes) > 0 {
			addEdge(object, b.plan.objectVertex(protection.Nodes[len(protection.Nodes)-1].ID))
		}
	}
	return edges
}

// objectCycle returns the objects on the cycle that the last edge closes.
func objectCycle(edges []graph.Edge[vertex]) *graph.CycleError[ID] {
	cyclic := graph.New[vertex]()
	for _, edge := range edges {
		cyclic.AddEdge(edge.From, edge.To)
	}
	var path []ID
	for _, v := range cyclic.CycleThrough(edges[len(edges)-1].From)[1:] {
		if v.kind == objectVertex {
			path = append(path, v.id)
		}
	}
	return &graph.CycleError[ID]{Path: append(path, path[0])}
}

// setDesiredOrder fills in the plan's Desired and Members. It must be called when only the current assignment
// has been added.
func (b *orderBuilder) setDesiredOrder(current *renderedAssignment) {
	b.plan.desiredEdgeCount = len(b.plan.edges)
	remaining := make(map[string]*Member, len(current.members))
	for _, member := range current.members {
		remaining[member.Name] = member
	}
	sorted, _ := b.graph.Order() // The graph has no cycle.
	for _, v := range sorted {
		if v.kind != objectVertex {
			continue
		}
		node := b.plan.byID[v.id]
		b.plan.Desired = append(b.plan.Desired, node)
		if member := remaining[node.Member]; member != nil {
			b.plan.Members = append(b.plan.Members, member)
			delete(remaining, node.Member)
		}
	}
	// Members that have no object in this cluster come last.
	for _, member := range current.members {
		if remaining[member.Name] != nil {
			b.plan.Members = append(b.plan.Members, member)
		}
	}
}

// setTeardownOrder fills in the plan's Teardown. It must be called when all assignments have been added.
func (b *orderBuilder) setTeardownOrder() {
	if b.revisionsDisagree {
		b.plan.candidateEdges = b.candidates
	}
	acyclic := b.graph
	if b.hasApplyOnlyEdges {
		acyclic = b.plan.teardownGraph(b.plan.edges)
	}
	b.plan.removalEdges = b.plan.addRemovalEdges(acyclic, Detours{})
	b.plan.Teardown = b.plan.teardownSteps(acyclic)
}
