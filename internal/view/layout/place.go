package layout

import (
	"cmp"
	"math"
	"slices"
)

// These are in CSS pixels.
const (
	NodeWidth  = 192
	NodeHeight = 64

	columnGap = 40
	rowGap    = 18
	margin    = 12
	// minPerRow is for nodes without edges.
	minPerRow = 4
	// sweeps is how often each column is moved towards its neighbors.
	sweeps = 6
)

// Point is a position, from the top left corner.
type Point struct {
	X int `json:"x"`
	Y int `json:"y"`
}

// Drawing is a placed graph.
type Drawing struct {
	Width, Height int
	// Nodes has the top left corner of each node.
	Nodes []Point
	// Routes has the points that each edge passes through. Only an edge that closes a cycle crosses a node.
	Routes [][]Point
}

// slot is the room that a node takes in a column, or that the edges from one node take in passing.
type slot struct {
	layer          int
	height, center float64
	left, right    []*slot
}

// Place lays out a graph that is small enough to read, as Fold makes it. Nodes without edges fill rows below the others.
func Place(count int, edges []Edge) Drawing {
	var connected []int
	for _, edge := range edges {
		connected = append(connected, edge.From, edge.To)
	}
	connected = slices.Compact(slices.Sorted(slices.Values(connected)))
	renumbered := make([]Edge, len(edges))
	for i, edge := range edges {
		renumbered[i] = Edge{slices.Index(connected, edge.From), slices.Index(connected, edge.To)}
	}
	drawing := placeInColumns(len(connected), renumbered)
	corners, placed := drawing.Nodes, 0
	perRow, top := max(minPerRow, (drawing.Width+columnGap)/(NodeWidth+columnGap)), max(margin, drawing.Height+rowGap)
	drawing.Nodes = make([]Point, count)
	for node := range count {
		if i := slices.Index(connected, node); i >= 0 {
			drawing.Nodes[node] = corners[i]
			continue
		}
		corner := Point{margin + placed%perRow*(NodeWidth+columnGap), top + placed/perRow*(NodeHeight+rowGap)}
		drawing.Nodes[node], placed = corner, placed+1
		drawing.Width, drawing.Height = max(drawing.Width, corner.X+NodeWidth+margin), corner.Y+NodeHeight+margin
	}
	return drawing
}

// placeInColumns puts each node to the right of its dependencies.
func placeInColumns(count int, edges []Edge) Drawing {
	layers := layersOf(count, edges)
	// A node without dependencies moves next to its first dependent.
	for node := range count {
		if slices.ContainsFunc(edges, func(edge Edge) bool { return edge.To == node }) {
			continue
		}
		nearest := math.MaxInt
		for _, edge := range edges {
			if edge.From == node {
				nearest = min(nearest, layers[edge.To])
				layers[node] = max(0, nearest-1)
			}
		}
	}
	var columns [][]*slot
	add := func(layer int, height float64) *slot {
		for len(columns) <= layer {
			columns = append(columns, nil)
		}
		added := &slot{layer: layer, height: height}
		columns[layer] = append(columns[layer], added)
		return added
	}
	nodes := make([]*slot, count)
	for node, layer := range layers {
		nodes[node] = add(layer, NodeHeight)
	}
	lanes, paths := make([][]*slot, count), make([][]*slot, len(edges))
	for i, edge := range edges {
		from, passed := nodes[edge.From], max(0, layers[edge.To]-layers[edge.From]-1)
		for len(lanes[edge.From]) < passed {
			lanes[edge.From] = append(lanes[edge.From], add(from.layer+len(lanes[edge.From])+1, 0))
		}
		paths[i] = slices.Concat([]*slot{from}, lanes[edge.From][:passed], []*slot{nodes[edge.To]})
		for j, next := range paths[i][1:] {
			if previous := paths[i][j]; !slices.Contains(previous.right, next) {
				previous.right, next.left = append(previous.right, next), append(next.left, previous)
			}
		}
	}
	for range sweeps {
		for _, column := range slices.Backward(columns) {
			align(column, func(s *slot) []*slot { return s.right })
		}
		for _, column := range columns {
			align(column, func(s *slot) []*slot { return s.left })
		}
	}
	for _, column := range columns {
		straighten(column)
	}
	return draw(columns, nodes, paths)
}

// straighten moves a whole column a little, if that makes an edge from the one before it level.
func straighten(column []*slot) {
	shift := math.Inf(1)
	for _, s := range column {
		for _, other := range s.left {
			if offset := other.center - s.center; s.height > 0 && math.Abs(offset) < math.Abs(shift) {
				shift = offset
			}
		}
	}
	if math.Abs(shift) <= rowGap {
		for _, s := range column {
			s.center += shift
		}
	}
}

// align moves each slot as near to the mean of its neighbors as it can get without overlapping another.
func align(column []*slot, neighbors func(*slot) []*slot) {
	for _, s := range column {
		if others := neighbors(s); len(others) > 0 {
			sum := 0.0
			for _, other := range others {
				sum += other.center
			}
			s.center = sum / float64(len(others))
		}
	}
	slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(a.center, b.center) })
	// With its offset in a tightly packed column taken off, no slot may lie above the one before. Runs that would are
	// pooled at their mean, which is the best fit by least squares.
	type run struct{ sum, count float64 }
	var runs []run
	offsets := make([]float64, len(column))
	for i, s := range column {
		if i > 0 {
			offsets[i] = offsets[i-1] + (column[i-1].height+s.height)/2 + rowGap
		}
		current := run{s.center - offsets[i], 1}
		for len(runs) > 0 && runs[len(runs)-1].sum/runs[len(runs)-1].count > current.sum/current.count {
			current = run{current.sum + runs[len(runs)-1].sum, current.count + runs[len(runs)-1].count}
			runs = runs[:len(runs)-1]
		}
		runs = append(runs, current)
	}
	i := 0
	for _, pooled := range runs {
		for range int(pooled.count) {
			column[i].center = pooled.sum/pooled.count + offsets[i]
			i++
		}
	}
}

func draw(columns [][]*slot, nodes []*slot, paths [][]*slot) (drawing Drawing) {
	if len(nodes) == 0 {
		return drawing
	}
	top, bottom := math.Inf(1), math.Inf(-1)
	for _, s := range slices.Concat(columns...) {
		top, bottom = min(top, s.center-s.height/2), max(bottom, s.center+s.height/2)
	}
	leftOf := func(s *slot) Point {
		return Point{margin + s.layer*(NodeWidth+columnGap), margin + int(math.Round(s.center-top))}
	}
	drawing.Width, drawing.Height = 2*margin+len(columns)*(NodeWidth+columnGap)-columnGap, 2*margin+int(math.Ceil(bottom-top))
	for _, node := range nodes {
		drawing.Nodes = append(drawing.Nodes, Point{leftOf(node).X, leftOf(node).Y - NodeHeight/2})
	}
	for _, path := range paths {
		var route []Point
		for _, s := range path {
			route = append(route, leftOf(s), Point{leftOf(s).X + NodeWidth, leftOf(s).Y})
		}
		drawing.Routes = append(drawing.Routes, route[1:len(route)-1])
	}
	return drawing
}
