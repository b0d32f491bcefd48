// Package graph is a dependency graph over any comparable key. It knows nothing of Kubernetes.
//
// Results are deterministic: they depend only on the order in which vertices and edges were added.
package graph

import (
	"fmt"
	"slices"
	"strings"

	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
)

// Edge says that From depends on To.
type Edge[K comparable] struct{ From, To K }

// Graph is a directed graph that may hold cycles. Reading it is safe for concurrent use.
type Graph[K comparable] struct {
	directed *simple.DirectedGraph
	ids      map[K]int64
	keys     []K
	// needs repeats the edges in the order of their arrival: gonum iterates in map order, and
	// panics on an edge from a vertex to itself.
	needs [][]int64
}

// New returns an empty graph.
func New[K comparable]() *Graph[K] {
	return &Graph[K]{directed: simple.NewDirectedGraph(), ids: map[K]int64{}}
}

// AddVertex adds a vertex, unless the graph has it.
func (g *Graph[K]) AddVertex(key K) { g.id(key) }

// AddEdge records that from depends on to, and adds either vertex if it is new.
func (g *Graph[K]) AddEdge(from, to K) { g.link(g.id(from), g.id(to)) }

// AddYielding adds edges in order, leaving out each one that would close a cycle. It reports, for
// each, whether the graph now has it.
func (g *Graph[K]) AddYielding(edges []Edge[K]) []bool {
	// Only an edge inside a strongly connected component of the union can close a cycle, so the
	// others need no path search.
	var tried []Edge[int64]
	for _, edge := range edges {
		from, to := g.id(edge.From), g.id(edge.To)
		if from != to && !g.directed.HasEdgeFromTo(from, to) {
			g.directed.SetEdge(simple.Edge{F: simple.Node(from), T: simple.Node(to)})
			tried = append(tried, Edge[int64]{from, to})
		}
	}
	component := g.components()
	for _, edge := range tried {
		g.directed.RemoveEdge(edge.From, edge.To)
	}

	added := make([]bool, len(edges))
	for i, edge := range edges {
		from, to := g.ids[edge.From], g.ids[edge.To]
		added[i] = component[from] != component[to] || g.path(to, from) == nil
		if added[i] {
			g.link(from, to)
		}
	}
	return added
}

// Needs returns the vertices that key depends on directly.
func (g *Graph[K]) Needs(key K) []K {
	id, found := g.ids[key]
	if !found {
		return nil
	}
	return g.keysOf(g.needs[id])
}

// Order returns every vertex after all that it depends on, or a *CycleError.
func (g *Graph[K]) Order() ([]K, error) {
	component := g.components()
	for from, needs := range g.needs {
		for _, to := range needs {
			if component[from] == component[to] {
				return nil, &CycleError[K]{Path: g.CycleThrough(g.keys[from])}
			}
		}
	}

	order := make([]K, 0, len(g.keys))
	seen := make([]bool, len(g.keys))
	var visit func(id int64)
	visit = func(id int64) {
		if seen[id] {
			return
		}
		seen[id] = true
		for _, need := range g.needs[id] {
			visit(need)
		}
		order = append(order, g.keys[id])
	}
	for id := range g.keys {
		visit(int64(id))
	}
	return order, nil
}

// ReverseOrder returns every vertex before all that it depends on, or a *CycleError.
func (g *Graph[K]) ReverseOrder() ([]K, error) {
	order, err := g.Order()
	slices.Reverse(order)
	return order, err
}

// CycleThrough returns a shortest cycle that starts and ends at key, or nil.
func (g *Graph[K]) CycleThrough(key K) []K {
	id, found := g.ids[key]
	if !found {
		return nil
	}
	var shortest []int64
	for _, need := range g.needs[id] {
		if back := g.path(need, id); back != nil && (shortest == nil || len(back) < len(shortest)) {
			shortest = back
		}
	}
	if shortest == nil {
		return nil
	}
	return append([]K{key}, g.keysOf(shortest)...)
}

// Components numbers the vertices so that two have the same number when each depends on the
// other, however indirectly. An edge lies on a cycle exactly when its ends have the same number.
func (g *Graph[K]) Components() map[K]int {
	numbers := make(map[K]int, len(g.keys))
	for id, number := range g.components() {
		numbers[g.keys[id]] = number
	}
	return numbers
}

// CycleError reports a cycle. Each vertex of Path depends on the next, and the last is the first.
type CycleError[K comparable] struct{ Path []K }

func (e *CycleError[K]) Error() string {
	steps := make([]string, len(e.Path))
	for i, key := range e.Path {
		steps[i] = fmt.Sprint(key)
	}
	return "dependency cycle: " + strings.Join(steps, " -> ")
}

func (g *Graph[K]) id(key K) int64 {
	id, found := g.ids[key]
	if !found {
		id = int64(len(g.keys))
		g.ids[key] = id
		g.keys = append(g.keys, key)
		g.needs = append(g.needs, nil)
		g.directed.AddNode(simple.Node(id))
	}
	return id
}

func (g *Graph[K]) link(from, to int64) {
	switch {
	case from == to && !slices.Contains(g.needs[from], to):
		g.needs[from] = append(g.needs[from], to)
	case from != to && !g.directed.HasEdgeFromTo(from, to):
		g.directed.SetEdge(simple.Edge{F: simple.Node(from), T: simple.Node(to)})
		g.needs[from] = append(g.needs[from], to)
	}
}

func (g *Graph[K]) keysOf(ids []int64) []K {
	keys := make([]K, len(ids))
	for i, id := range ids {
		keys[i] = g.keys[id]
	}
	return keys
}

// components gives each vertex the lowest id in its strongly connected component.
func (g *Graph[K]) components() []int {
	numbers := make([]int, len(g.keys))
	for _, component := range topo.TarjanSCC(g.directed) {
		lowest := slices.MinFunc(component, func(a, b gonum.Node) int { return int(a.ID() - b.ID()) })
		for _, node := range component {
			numbers[node.ID()] = int(lowest.ID())
		}
	}
	return numbers
}

// path returns a shortest path with both its ends, or nil.
func (g *Graph[K]) path(from, to int64) []int64 {
	cameFrom := map[int64]int64{from: from}
	for queue := []int64{from}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at == to {
			path := []int64{at}
			for at != from {
				at = cameFrom[at]
				path = append(path, at)
			}
			slices.Reverse(path)
			return path
		}
		for _, next := range g.needs[at] {
			if _, seen := cameFrom[next]; !seen {
				cameFrom[next] = at
				queue = append(queue, next)
			}
		}
	}
	return nil
}
