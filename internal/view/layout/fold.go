package layout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// MaxUnfolded is the number of nodes up to which nothing is folded.
	MaxUnfolded = 40
	// maxBands is how many groups of layers a folded graph has, apart from those that pinned nodes split off.
	maxBands = 5
)

// Fold groups the nodes of a large graph. A pinned node stays alone. Others are grouped if they are of one class and
// lie in the same band of layers. It returns the groups, in the order of their first nodes, and the edges between them.
func Fold(classes []string, pinned sets.Set[int], edges []Edge) (groups [][]int, between []Edge) {
	type key struct {
		band  int
		class string
	}
	layers := layersOf(len(classes), edges)
	bands, groupByKey, groupOf := bandsOf(layers, pinned), map[key]int{}, make([]int, len(classes))
	for node, class := range classes {
		key, alone := key{bands[layers[node]], class}, pinned.Has(node) || len(classes) <= MaxUnfolded
		group, exists := groupByKey[key]
		if alone || !exists {
			group, groups = len(groups), append(groups, nil)
		}
		if !alone {
			groupByKey[key] = group
		}
		groupOf[node], groups[group] = group, append(groups[group], node)
	}
	seen := sets.New[Edge]()
	for _, edge := range edges {
		if folded := (Edge{groupOf[edge.From], groupOf[edge.To]}); folded.From != folded.To && !seen.Has(folded) {
			seen.Insert(folded)
			between = append(between, folded)
		}
	}
	return groups, between
}

// bandsOf returns the band of each layer. The layer of a pinned node is a band of its own, so that no group is both
// before and after that node.
func bandsOf(layers []int, pinned sets.Set[int]) []int {
	if len(layers) == 0 {
		return nil
	}
	hasPinned := sets.New[int]()
	for node := range pinned {
		hasPinned.Insert(layers[node])
	}
	bands := make([]int, slices.Max(layers)+1)
	size := (len(bands) + maxBands - 1) / maxBands
	for layer := 1; layer < len(bands); layer++ {
		bands[layer] = bands[layer-1]
		if layer%size == 0 || hasPinned.Has(layer) || hasPinned.Has(layer-1) {
			bands[layer]++
		}
	}
	return bands
}
