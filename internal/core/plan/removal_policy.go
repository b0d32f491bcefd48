package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Removal says what happens to an object when it is pruned. The values are ordered from the least destructive.
type Removal int

const (
	// Keep orphans the object: it removes the claim and leaves everything else.
	Keep Removal = iota
	// KeepUnlessShared is like Keep, except that a Shared member's fields are removed from the object.
	KeepUnlessShared
	// DeleteIfCreated deletes the object only if a stack created it.
	DeleteIfCreated
	// Delete deletes the object.
	Delete
)

// KeptByDefault reports whether objects of a kind are deleted only if their member asks for it. Deleting one
// would also delete data, or objects that belong to others.
func KeptByDefault(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{NamespaceKind, CRDKind, volumeClaimKind, volumeKind}, kind)
}

// removalFor returns what the setting means for an object.
func (s removalSetting) removalFor(id ID) Removal {
	if s.Member == "" && s.Stack != v1alpha1.RemovalKeep && KeptByDefault(id.GroupKind) {
		return KeepUnlessShared
	}
	switch cmp.Or(s.Member, s.Stack) {
	case v1alpha1.RemovalKeep:
		return Keep
	case v1alpha1.RemovalDelete:
		return Delete
	}
	return DeleteIfCreated
}

// setDeletionPolicies decides what a plan may delete or recreate, taking all revisions of the inventory into account.
func (in RenderInput) setDeletionPolicies(plan *Plan, given, skipped []AssignedRevision) {
	oldestFirst := sortedByNumber(skipped, given)
	rolledBack := in.rolledBackAssignments(oldestFirst, given)
	for _, node := range plan.Prune {
		if node.Member == ProtectionMember {
			continue
		}
		setting := finalRemovalSetting(oldestFirst, node)
		if in.Current != nil && in.Current.Content.keepsByDefault() {
			setting.Stack = v1alpha1.RemovalKeep
		}
		node.Policy.Removal, node.Policy.StaysWithGroup = setting.removalFor(node.ID), setting.Hook == prunedWithGroup
		if len(rolledBack) > 0 {
			newest := oldestFirst[len(oldestFirst)-1].Content
			_, node.Policy.RolledBack = newest.deletionSettings()[node.assumedID]
		}
	}
	// An object that a revision recreated has to be recreated again when that revision is rolled back.
	for _, assigned := range rolledBack {
		for _, node := range plan.Desired {
			settings, _ := assigned.Content.deletionSettings()[node.assumedID].in(assigned, node.Member)
			node.Policy.Recreate = node.Policy.Recreate || settings.recreate
		}
	}
	for id := range in.sourceIDs(slices.Concat(given, skipped)) {
		if node := plan.byID[id]; node != nil {
			node.Policy.IsSource, node.Policy.Removal = true, Keep
		}
	}
	plan.preventCascadingDeletes()
	plan.keepLookedUpSecrets()
}

// rolledBackAssignments returns those of all assignments that are newer than the current one, up to the newest that
// the cluster was given.
func (in RenderInput) rolledBackAssignments(all, given []AssignedRevision) []AssignedRevision {
	if in.Current == nil {
		return nil
	}
	newestGiven := sortedByNumber(given)[len(given)-1].Number
	return slices.DeleteFunc(slices.Clone(all), func(assigned AssignedRevision) bool {
		return assigned.Number <= in.Current.Number || assigned.Number > newestGiven
	})
}

// preventCascadingDeletes keeps a Namespace or a CustomResourceDefinition if deleting it would also delete an
// object that the plan desires or keeps.
func (p *Plan) preventCascadingDeletes() {
	namespacesInUse, kindsInUse := sets.New[string](), sets.New[schema.GroupKind]()
	for id, node := range p.byID {
		if p.IsDesired(id) || node.Policy.Removal <= KeepUnlessShared {
			namespacesInUse.Insert(id.Namespace)
			kindsInUse.Insert(id.GroupKind)
		}
	}
	for id, node := range p.byID {
		if id.GroupKind == NamespaceKind && namespacesInUse.Has(id.Name) || id.GroupKind == CRDKind && kindsInUse.Has(node.definedKind()) {
			node.Policy.Removal = min(node.Policy.Removal, KeepUnlessShared)
		}
	}
}

// SkippedAffectingRemoval returns the skipped revisions that change the removal setting of any of the objects,
// newest first. The other skipped revisions can be dropped from the inventory. given has the revisions that the
// cluster was given.
func SkippedAffectingRemoval(given, skipped []AssignedRevision, objects sets.Set[ID]) []AssignedRevision {
	oldestFirst := sortedByNumber(skipped, given)
	// Only two revisions can matter for an object: the last that has it, and the last after that with Keep on the stack.
	// So can the last with Keep on a chart that has no outline.
	candidates := sets.New[int]()
	for id := range objects {
		foundKeep, foundUnlisted := false, false
		for i, assigned := range slices.Backward(oldestFirst) {
			if _, hasObject := assigned.Content.deletionSettings()[id]; hasObject {
				candidates.Insert(i)
				break
			}
			if !foundKeep && assigned.Content.keepsByDefault() {
				foundKeep = true
				candidates.Insert(i)
			}
			if slices.ContainsFunc(assigned.Content.members, (*compiledMember).keepsUnlisted) && !foundUnlisted {
				foundUnlisted = true
				candidates.Insert(i)
			}
		}
	}
	var affecting []AssignedRevision
	settings := make(map[ID]deletionSettings, len(objects))
	for i, assigned := range oldestFirst {
		if assigned.Skipped && !candidates.Has(i) {
			continue
		}
		changed := false
		for id := range objects {
			next := settings[id].after(assigned, id)
			changed = changed || next.removalSetting != settings[id].removalSetting
			settings[id] = next
		}
		if changed && assigned.Skipped {
			affecting = slices.Insert(affecting, 0, assigned)
		}
	}
	return affecting
}
