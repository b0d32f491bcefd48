package diff

import "slices"

// Summary is what would happen to one object in all clusters, without its content.
type Summary struct {
	Stack  string `json:"stack"`
	Object string `json:"object"`
	// Changes has one entry unless the clusters differ in more than the object's content.
	Changes []SummarizedChange `json:"changes"`
}

// SummarizedChange has the fields of a Difference that say what happens where.
type SummarizedChange struct {
	Action   string   `json:"action,omitempty"`
	Obstacle string   `json:"obstacle,omitempty"`
	Clusters []string `json:"clusters"`
}

// Summarize returns one entry for each object, in the order of the differences. The list is never nil.
func Summarize(differences []Difference) []Summary {
	type identity struct {
		stack, object string
		// nth tells apart the objects whose names read the same in one cluster, as masked ones do.
		nth int
	}
	summaries, positions, seen := []Summary{}, map[identity]int{}, map[[3]string]int{}
	for _, difference := range differences {
		for _, cluster := range difference.Clusters {
			inCluster := [3]string{difference.Stack, difference.Object, cluster}
			id := identity{stack: difference.Stack, object: difference.Object, nth: seen[inCluster]}
			seen[inCluster]++
			if _, found := positions[id]; !found {
				positions[id] = len(summaries)
				summaries = append(summaries, Summary{Stack: difference.Stack, Object: difference.Object})
			}
			summaries[positions[id]].add(difference, cluster)
		}
	}
	return summaries
}

func (s *Summary) add(difference Difference, cluster string) {
	i := slices.IndexFunc(s.Changes, func(change SummarizedChange) bool {
		return change.Action == difference.Action && change.Obstacle == difference.Obstacle
	})
	if i < 0 {
		i, s.Changes = len(s.Changes), append(s.Changes, SummarizedChange{Action: difference.Action, Obstacle: difference.Obstacle})
	}
	position, _ := slices.BinarySearch(s.Changes[i].Clusters, cluster)
	s.Changes[i].Clusters = slices.Insert(s.Changes[i].Clusters, position, cluster)
}
