package plan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
)

// Plan lists the objects that one owner desires in one cluster, and those to prune from it. It is immutable.
type Plan struct {
	Owner Owner
	// Leaving is true when the whole stack is being removed from the cluster.
	Leaving bool
	// LegacyRules is true if the current revision has them. See Revision.LegacyRules.
	LegacyRules bool
	// Members has the members of the current revision that are placed in the cluster, in dependency order.
	Members []*Member
	// Desired has the objects of those members, in dependency order.
	Desired          []*Node
	DividedWorkloads []DividedWorkload
	// Prune has the objects of previous assignments that are not desired. The cluster may still have them.
	Prune []*Node
	// Teardown is the order in which to prune them.
	Teardown []TeardownStep
	// HookGroups has the stack's own group first, and then those of its charts and artifacts.
	HookGroups []*HookGroup
	// InstalledGroups has the hook groups of the charts that have been ready in the cluster.
	InstalledGroups sets.Set[string]
	// HasCharts is true if any assignment that the cluster was given has a chart.
	HasCharts bool
	// UnrenderedPrevious has, by hook group, the input of the newest previous assignment that lacks its render.
	UnrenderedPrevious map[string]ChartInput
	// Outputs has those of the members, and Inputs their dependencies that are inputs.
	Outputs []PlacedOutput
	Inputs  []Dependency
	// Values has the newest values of the inputs, or is nil. InputKeys then has the keys that any assignment reads.
	Values    *ValueSet
	InputKeys sets.Set[string]
	// Access is what the plan was checked against.
	Access Access
	// ServiceAccount is the ServiceAccount to impersonate, if the stack names one.
	ServiceAccount string
	// Assignments has the IDs of the assignments that the plan was rendered from, newest first.
	Assignments []string
	// Protection has the admission policy and then its binding, whether they are desired or to be pruned.
	Protection []*Node
	// RenderErrors says, by member, why the current revision cannot be rendered for this cluster. Nothing
	// is written for a plan that has any.
	RenderErrors map[string]string
	// Warnings has those that were found while the current revision was rendered for this cluster.
	Warnings []v1alpha1.Warning

	// hadErrors is true if any assignment had a render error, including a previous one.
	hadErrors bool
	// current is the current revision with this cluster's renders, if it has charts.
	current  *Revision
	byID     map[ID]*Node
	pruneIDs sets.Set[ID]
	// edges is the acyclic order within the plan, from all its revisions. The first desiredEdgeCount edges
	// come from the current revision.
	edges            []graph.Edge[vertex]
	desiredEdgeCount int
	// candidateEdges is nil unless the revisions disagree on the order. Then it has every edge of every
	// revision, including those that were left out of edges because they would close a cycle.
	candidateEdges []versionedEdge
	// removalEdges are the inferred edges that order only removal. Teardown follows them too.
	removalEdges []graph.Edge[vertex]
	external     []externalDependency
	remoteEdges  []RemoteEdge
}

// Node returns the node of an object that is desired or to be pruned, or nil.
func (p *Plan) Node(id ID) *Node { return p.byID[id] }

// IsDesired reports whether the current assignment has an object.
func (p *Plan) IsDesired(id ID) bool { return !p.pruneIDs.Has(id) && p.byID[id] != nil }

// MemberOf returns the name of the member that an object belongs to. The object must be in the plan.
func (p *Plan) MemberOf(id ID) string { return p.byID[id].Member }

// PruneNodesOf returns the objects to prune that belonged to a member in any revision. For the empty name it
// returns all objects to prune.
func (p *Plan) PruneNodesOf(member string) (nodes []*Node) {
	for _, node := range p.Prune {
		for version := range node.Versions {
			if member == "" || version.Member == member {
				nodes = append(nodes, node)
				break
			}
		}
	}
	return nodes
}

// Member is a member of the stack that is placed in the plan's cluster.
type Member struct {
	Name string
	// Dependencies apply to all of the member's objects. Those of the whole stack come first.
	Dependencies []Dependency
	Nodes        []*Node
	// AwaitsReplicaShare is true if the member follows a divided workload, and the hub has not yet decided
	// whether this cluster gets a share of it.
	AwaitsReplicaShare bool
	// HookGroup is empty for the stack's own group. Each chart and each artifact has another.
	HookGroup string
	// Emptied is true for an artifact that gives no objects and may not. It fails, and has those that it had.
	Emptied bool
	// InputErr says why the values of the member's inputs do not fit. It fails, and keeps what it has.
	InputErr error

	// Chart is the input for rendering the member's chart in this cluster. It is nil for any other member.
	Chart *ChartInput
	// Render is the result, unless the chart is Unrendered. It then has only placeholders.
	Render     *RenderedChart
	Unrendered bool
	// inLaterRenders has, for a previous assignment whose render is forgotten, the objects that the chart has now.
	inLaterRenders []ID
}

// ExternalDependencies iterates over the dependencies of the member and of its objects whose targets are
// outside the plan. With each it yields the objects that have the dependency.
func (m *Member) ExternalDependencies(yield func(*Dependency, []*Node) bool) {
	yieldAll := func(dependencies []Dependency, nodes []*Node) bool {
		for i := range dependencies {
			if dependencies[i].Location != InStack && !yield(&dependencies[i], nodes) {
				return false
			}
		}
		return true
	}
	if !yieldAll(m.Dependencies, m.Nodes) {
		return
	}
	for i, node := range m.Nodes {
		if !yieldAll(node.Dependencies, m.Nodes[i:i+1]) {
			return
		}
	}
}
