package layout

import (
	"fmt"
	"image"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"
)

func drawEdges(t *rapid.T, count int, acyclic bool) (edges []Edge) {
	node := rapid.IntRange(0, count-1)
	for range rapid.IntRange(0, 2*count).Draw(t, "edges") {
		if edge := (Edge{node.Draw(t, "from"), node.Draw(t, "to")}); edge.From < edge.To || !acyclic {
			edges = append(edges, edge)
		}
	}
	return edges
}

func TestNothingOverlapsAndEdgesLeadToTheRight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, acyclic := rapid.IntRange(1, 25).Draw(t, "count"), rapid.Bool().Draw(t, "acyclic")
		edges := drawEdges(t, count, acyclic)
		drawing := Place(count, edges)
		var boxes []image.Rectangle
		for node, corner := range drawing.Nodes {
			box := image.Rect(corner.X, corner.Y, corner.X+NodeWidth, corner.Y+NodeHeight)
			if !box.In(image.Rect(0, 0, drawing.Width, drawing.Height)) || slices.ContainsFunc(boxes, box.Overlaps) {
				t.Fatalf("node %d is at %v in %+v", node, box, drawing)
			}
			boxes = append(boxes, box)
		}
		for i, route := range drawing.Routes {
			if route[0].X != boxes[edges[i].From].Max.X || route[len(route)-1].X != boxes[edges[i].To].Min.X {
				t.Fatalf("edge %v has the route %v", edges[i], route)
			}
			for j, point := range route[1:] {
				segment := image.Rect(route[j].X, route[j].Y, point.X, point.Y).Union(image.Rect(route[j].X, point.Y, point.X, point.Y+1))
				if acyclic && (point.X <= route[j].X || slices.ContainsFunc(boxes, segment.Overlaps)) {
					t.Fatalf("edge %v goes left or through a node: %v", edges[i], route)
				}
			}
		}
	})
}

func TestAChainIsDrawnStraight(t *testing.T) {
	drawing := Place(3, []Edge{{2, 1}, {1, 0}})
	if want := []Point{{476, 12}, {244, 12}, {12, 12}}; !slices.Equal(drawing.Nodes, want) {
		t.Errorf("got %v, want %v", drawing.Nodes, want)
	}
}

func TestNodesWithoutEdgesFillRowsBelow(t *testing.T) {
	drawing := Place(7, []Edge{{3, 1}})
	if want := []Point{{12, 106}, {244, 12}, {244, 106}, {12, 12}, {476, 106}, {708, 106}, {12, 188}}; !slices.Equal(drawing.Nodes, want) {
		t.Errorf("got %v, want %v", drawing.Nodes, want)
	}
}

func TestFoldKeepsEveryNodeAndBoundsTheGroups(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		classes := rapid.SliceOfN(rapid.SampledFrom([]string{"Ready", "Waiting"}), 1, 200).Draw(t, "classes")
		classes = slices.Repeat(classes, rapid.IntRange(1, 8).Draw(t, "copies"))
		pinned := sets.New(rapid.SliceOfN(rapid.IntRange(0, len(classes)-1), 0, 3).Draw(t, "pinned")...)
		groups, _ := Fold(classes, pinned, drawEdges(t, len(classes), rapid.Bool().Draw(t, "acyclic")))
		if all := slices.Concat(groups...); len(all) != len(classes) || sets.New(all...).Len() != len(classes) {
			t.Fatalf("the groups are %v", groups)
		}
		if len(classes) > MaxUnfolded && len(groups) > pinned.Len()+2*(maxBands+2*pinned.Len()) {
			t.Fatalf("there are %d groups", len(groups))
		}
		for _, group := range groups {
			mixed := slices.ContainsFunc(group, func(node int) bool { return classes[node] != classes[group[0]] })
			if mixed || len(group) > 1 && (pinned.HasAny(group...) || len(classes) <= MaxUnfolded) {
				t.Fatalf("%v are in one group", group)
			}
		}
	})
}

func TestALongChainFoldsAroundAPinnedNode(t *testing.T) {
	var edges []Edge
	for node := range 1999 {
		edges = append(edges, Edge{node, node + 1})
	}
	groups, between := Fold(make([]string, 2000), sets.New(700), edges)
	var sizes []int
	for _, group := range groups {
		sizes = append(sizes, len(group))
	}
	if got, want := fmt.Sprint(sizes, between), "[400 300 1 99 400 400 400] [{0 1} {1 2} {2 3} {3 4} {4 5} {5 6}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
