package diff

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/util/tree"
)

// Difference is one change to one object, in all the clusters in which it is the same.
type Difference struct {
	Stack    string   `json:"stack"`
	Clusters []string `json:"clusters"`
	Object   string   `json:"object"`
	// Action is empty, and Obstacle says why, if the stack would not get its way.
	Action   string `json:"action,omitempty"`
	Obstacle string `json:"obstacle,omitempty"`
	// Inputs says which values the object has or waits for, and from which clusters.
	Inputs []string `json:"inputs,omitempty"`
	// Diff is in unified form. Secret values are masked.
	Diff string `json:"diff,omitempty"`
}

// Differences words the changes of a stack.
func Differences(stack types.NamespacedName, clusters []Cluster) []Difference {
	var all []Difference
	seen := map[[5]string]int{}
	for _, cluster := range clusters {
		for _, change := range cluster.Changes {
			difference := Difference{Stack: stack.String(), Object: change.ID.String(), Action: string(change.Verb), Obstacle: change.Message, Inputs: change.Inputs}
			if change.Verb != "" {
				difference.Diff = unified(change)
			}
			key := [5]string{change.key, difference.Action, difference.Obstacle, difference.Diff, strings.Join(difference.Inputs, "\n")}
			if _, found := seen[key]; !found {
				seen[key] = len(all)
				all = append(all, difference)
			}
			all[seen[key]].Clusters = append(all[seen[key]].Clusters, cluster.Name)
		}
	}
	return all
}

func unified(change Change) string {
	// It writes to memory.
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: linesOf(change.Before), B: linesOf(change.After), Context: 3})
	return diff
}

func linesOf(object tree.Map) []string {
	if object == nil {
		return nil
	}
	encoded, _ := yaml.Marshal(object) // It was decoded from JSON. Control characters come out escaped.
	return slices.Collect(strings.Lines(string(encoded)))
}
