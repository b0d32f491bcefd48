package plan

import (
	"cmp"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Keeps reports whether the revision has onRemoval: Keep for an object, which it need not have. The ID of a
// cluster-scoped object has no namespace.
func (r *Revision) Keeps(id ID) bool {
	policy := r.source.OnRemoval
	for _, member := range r.members {
		for _, content := range member.contents {
			if own := r.assumedID(content); own.GroupKind == id.GroupKind && own.Name == id.Name && cmp.Or(id.Namespace, own.Namespace) == own.Namespace {
				policy = cmp.Or(member.OnRemoval, policy)
			}
		}
	}
	return policy == v1alpha1.RemovalKeep
}
