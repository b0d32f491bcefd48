package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Coverage is the objects of some assignments. The zero value is empty.
type Coverage struct{ assignments []sets.Set[ID] }

// Add adds an assignment, unless one of the others has all its objects. Several of them together would
// not do: none might have the edges between those objects.
func (c *Coverage) Add(content *Revision, omit []string) bool {
	objects := content.Objects(omit)
	if len(objects) == 0 || slices.ContainsFunc(c.assignments, func(other sets.Set[ID]) bool { return other.IsSuperset(objects) }) {
		return false
	}
	c.assignments = append(c.assignments, objects)
	return true
}
