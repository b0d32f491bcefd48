package layout

// Edge leads from a dependency to its dependent.
type Edge struct{ From, To int }

// layersOf puts each node one layer after its last dependency. A cycle is broken at a node with a low number.
func layersOf(count int, edges []Edge) []int {
	dependents, unmet := make([][]int, count), make([]int, count)
	for _, edge := range edges {
		dependents[edge.From] = append(dependents[edge.From], edge.To)
		unmet[edge.To]++
	}
	layers, queued := make([]int, count), make([]bool, count)
	var queue []int
	enqueue := func(node int) { queue, queued[node] = append(queue, node), true }
	for node := range count {
		if unmet[node] == 0 {
			enqueue(node)
		}
	}
	for next, lowest := 0, 0; next < count; next++ {
		for next == len(queue) {
			if !queued[lowest] {
				enqueue(lowest)
			}
			lowest++
		}
		for _, dependent := range dependents[queue[next]] {
			if queued[dependent] {
				continue
			}
			layers[dependent] = max(layers[dependent], layers[queue[next]]+1)
			if unmet[dependent]--; unmet[dependent] == 0 {
				enqueue(dependent)
			}
		}
	}
	return layers
}
