package plan

import "k8s.io/apimachinery/pkg/util/sets"

// Coverage is the set of objects that some assignments have between them. The zero value is empty.
type Coverage struct{ objects sets.Set[ID] }

// Add adds the objects of an assignment, and reports whether any was new.
func (c *Coverage) Add(content *Revision, omit []string) bool {
	before := c.objects.Len()
	c.objects = content.Objects(omit).Union(c.objects)
	return c.objects.Len() > before
}
