package dashboard

import (
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/layout"
)

const (
	// maxPinned bounds each kind of node that folding spares: problems, steps of the path, and neighbors of the selection.
	maxPinned = 5
	maxListed = 100
)

// These are the kinds of node.
const (
	kindMember   = "member"
	kindObject   = "object"
	kindStack    = "stack"
	kindExternal = "external"
	kindFold     = "fold"
)

// nodeID is unique in a graph. A fold has the name of its first node.
type nodeID struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type node struct {
	nodeID
	Title    string `json:"title"`
	Subtitle string `json:"subtitle,omitempty"`
	// State is empty if it is not known.
	State    string         `json:"state,omitempty"`
	Severity fleet.Severity `json:"severity,omitempty"`
	Message  string         `json:"message,omitempty"`
	// Many is true if the node stands for several objects or nodes.
	Many bool `json:"many,omitempty"`
	// Link is set for a stack.
	Link *link `json:"link,omitempty"`
}

// graph is a dependency graph, before it is folded and placed.
type graph struct {
	nodes []node
	index map[nodeID]int
	edges []layout.Edge
	// inferred has every edge, and says whether only inference gives it.
	inferred map[layout.Edge]bool
}

func newGraph() *graph { return &graph{index: map[nodeID]int{}, inferred: map[layout.Edge]bool{}} }

// add leaves a node as it is if the graph has it already.
func (g *graph) add(added node) {
	if _, found := g.index[added.nodeID]; !found {
		g.index[added.nodeID] = len(g.nodes)
		g.nodes = append(g.nodes, added)
	}
}

// connect does nothing if a node is missing, or if the edge is there already.
func (g *graph) connect(dependency, dependent nodeID, inferred bool) {
	from, hasFrom := g.index[dependency]
	to, hasTo := g.index[dependent]
	edge := layout.Edge{From: from, To: to}
	if _, exists := g.inferred[edge]; hasFrom && hasTo && from != to && !exists {
		g.edges, g.inferred[edge] = append(g.edges, edge), inferred
	}
}

// graphView is a graph as the page draws it.
type graphView struct {
	Width      int          `json:"width"`
	Height     int          `json:"height"`
	NodeWidth  int          `json:"nodeWidth"`
	NodeHeight int          `json:"nodeHeight"`
	Nodes      []placedNode `json:"nodes"`
	Edges      []placedEdge `json:"edges"`
	// Total counts the nodes before folding.
	Total int `json:"total"`
	// Listed has the nodes that match the search, or else those of the fold that is open.
	Listed *excerpt[node] `json:"listed,omitempty"`
}

type placedNode struct {
	node
	layout.Point
	OnPath   bool `json:"onPath,omitempty"`
	Selected bool `json:"selected,omitempty"`
}

type placedEdge struct {
	Points   []layout.Point `json:"points"`
	Inferred bool           `json:"inferred,omitempty"`
	OnPath   bool           `json:"onPath,omitempty"`
}

// view folds and places the graph. path leads from a node to what blocks it. noun is what a fold counts. The parameters
// q and fold say which nodes to list.
func (g *graph) view(selected nodeID, path []nodeID, noun string, params url.Values) graphView {
	var steps []int
	for _, id := range path {
		if index, found := g.index[id]; found {
			steps = append(steps, index)
		}
	}
	classes := make([]string, len(g.nodes))
	for i, each := range g.nodes {
		classes[i] = each.Kind + each.State
	}
	groups, edges := layout.Fold(classes, g.pinned(selected, steps), g.edges)
	drawing := layout.Place(len(groups), edges)
	view := graphView{
		Width: drawing.Width, Height: drawing.Height, NodeWidth: layout.NodeWidth, NodeHeight: layout.NodeHeight,
		Nodes: []placedNode{}, Edges: []placedEdge{}, Total: len(g.nodes),
	}
	groupOf := make([]int, len(g.nodes))
	for i, group := range groups {
		placed := placedNode{node: g.nodeOf(group, noun), Point: drawing.Nodes[i]}
		isOpen := placed.nodeID == nodeID{kindFold, params.Get("fold")}
		placed.Selected = isOpen || placed.nodeID == selected
		if isOpen {
			view.Listed = g.list(group, params.Get("q"))
		}
		for _, index := range group {
			groupOf[index] = i
		}
		view.Nodes = append(view.Nodes, placed)
	}
	if params.Get("q") != "" {
		view.Listed = g.list(slices.Concat(groups...), params.Get("q"))
	}
	pathEdges := sets.New[layout.Edge]()
	for i, step := range steps {
		view.Nodes[groupOf[step]].OnPath = true
		if i > 0 {
			pathEdges.Insert(layout.Edge{From: groupOf[step], To: groupOf[steps[i-1]]})
		}
	}
	for i, edge := range edges {
		inferred := g.inferred[layout.Edge{From: groups[edge.From][0], To: groups[edge.To][0]}]
		view.Edges = append(view.Edges, placedEdge{Points: drawing.Routes[i], Inferred: inferred, OnPath: pathEdges.Has(edge)})
	}
	return view
}

// pinned returns the nodes that stay in sight: the selection and its neighbors, both ends of the path, and the first problems.
func (g *graph) pinned(selected nodeID, path []int) sets.Set[int] {
	var problems, neighbors []int
	for i, each := range g.nodes {
		if each.Severity == fleet.SeverityError {
			problems = append(problems, i)
		}
	}
	if index, found := g.index[selected]; found {
		neighbors = append(neighbors, index)
		for _, edge := range g.edges {
			if edge.From == index || edge.To == index {
				neighbors = append(neighbors, edge.From+edge.To-index)
			}
		}
	}
	if len(path) > maxPinned {
		path = []int{path[0], path[len(path)-2], path[len(path)-1]}
	}
	return sets.New(slices.Concat(firstOf(problems, maxPinned).Items, firstOf(neighbors, maxPinned).Items, path)...)
}

func (g *graph) nodeOf(group []int, noun string) node {
	first, last := g.nodes[group[0]], g.nodes[group[len(group)-1]]
	if len(group) == 1 {
		return first
	}
	if first.Kind != noun {
		noun = "target"
	}
	return node{
		nodeID: nodeID{kindFold, first.Name}, Title: text.Count(len(group), noun), Subtitle: first.Title + " … " + last.Title,
		State: first.State, Severity: first.Severity, Many: true,
	}
}

func (g *graph) list(indexes []int, search string) *excerpt[node] {
	var matches []node
	for _, index := range indexes {
		if each := g.nodes[index]; hasAllWords(search, each.Name, each.Subtitle, each.State) {
			matches = append(matches, each)
		}
	}
	return new(firstOf(matches, maxListed))
}
