package assign

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// keepUnmerged is how many of the newest assignments a merge leaves alone, and also how many of those that members
// were last applied from, and of those that delete hooks come from.
const keepUnmerged = 3

// inventoryBuilder is the part of computing one inventory that has to read revisions, and whose result is cached.
type inventoryBuilder struct {
	inventories *Inventories
	// current is nil if the cluster is to be emptied.
	current *v1alpha1.Assignment
	// given and skipped are newest first. Of the skipped revisions, build lists only those that matter.
	given, skipped []v1alpha1.Assignment

	// merged is the revision that merge has made, or nil.
	merged *plan.AssignedRevision
	// sawUnreadable is true if a revision could not be read, so that the result must not be cached.
	sawUnreadable bool
}

// assigned returns the current assignment and the given ones, newest first.
func (b *inventoryBuilder) assigned() []v1alpha1.Assignment { return withCurrent(b.current, b.given) }

// build returns the given assignments, plus the skipped revisions that affect the objects to prune.
func (b *inventoryBuilder) build() inventory {
	result := inventory{previous: slices.Clone(b.given)}
	if b.merged != nil {
		result.derived = append(result.derived, *b.merged)
	}
	assigned, unreadableAssigned := b.open(b.assigned())
	allObjects, toPrune := sets.New[plan.ID](), sets.New[plan.ID]()
	var newest int64
	for _, revision := range slices.Backward(assigned) {
		objects := revision.Content.Objects(revision.Omit)
		if b.current != nil && sameAssignment(*b.current, revision.Assignment) {
			toPrune = toPrune.Difference(objects)
		} else {
			toPrune = toPrune.Union(objects)
		}
		allObjects = allObjects.Union(objects)
		newest = max(newest, revision.Number)
	}
	result.prunes = len(toPrune) > 0 || len(unreadableAssigned) > 0

	skipped, unreadableSkipped := b.open(b.skipped)
	affectingRemoval := plan.SkippedAffectingRemoval(assigned, skipped, toPrune)
	skippingNow, skippingLater := plan.SkippedSkippingDeleteHooks(assigned, skipped, b.current != nil)
	affectingRemoval = append(affectingRemoval, skippingNow...)
	for _, revision := range skipped {
		affectsRemoval := slices.ContainsFunc(affectingRemoval, func(other plan.AssignedRevision) bool { return other.Number == revision.Number })
		// A rollback across a revision that asks for recreate may need to recreate objects too.
		rolledBackAcross := b.current != nil && b.current.Number < revision.Number && revision.Number < newest
		if affectsRemoval || (rolledBackAcross && revision.Content.HasRecreate()) {
			result.previous = append(result.previous, revision.Assignment)
			if revision.Content == b.inventories.Keep {
				result.derived = append(result.derived, revision)
			}
		}
	}
	// A revision that cannot be read might say that an object is to be kept.
	if result.prunes {
		result.previous = append(result.previous, unreadableSkipped...)
	}

	for _, revision := range slices.Concat(plan.SkippedAffectingRemoval(assigned, skipped, allObjects), skippingLater) {
		result.needed = append(result.needed, revision.Revision)
	}
	for _, entry := range unreadableSkipped {
		result.needed = append(result.needed, entry.Revision)
	}
	return result
}

// merge replaces most of the given assignments by one derived revision. This bounds the inventory of a cluster
// that is stuck while its stack is edited again and again.
func (b *inventoryBuilder) merge(cluster string, old *v1alpha1.StackBinding) {
	var kept, toMerge []v1alpha1.Assignment
	keptIDs := b.assignmentsToKeep(old)
	for _, entry := range b.given {
		if keptIDs.Has(plan.AssignmentID(entry)) {
			kept = append(kept, entry)
		} else {
			toMerge = append(toMerge, entry)
		}
	}
	parts, unreadable := b.open(toMerge)
	if len(parts) < 2 {
		return
	}
	merged := v1alpha1.Assignment{SelectedFor: parts[len(parts)-1].SelectedFor}
	for _, part := range parts {
		merged.Number = max(merged.Number, part.Number)
	}
	// The merged revision overrides the removal policy of all others up to its number, so it must include theirs.
	others, _ := b.open(slices.Concat(withCurrent(b.current, kept), b.skipped))
	for _, other := range others {
		if other.Number <= merged.Number {
			other.Skipped = true
			parts = append(parts, other)
		}
	}
	content, err := plan.MergeRevisions(cluster, parts)
	if err != nil {
		return // A long inventory does less harm than a wrong one.
	}
	merged.Revision = content.Hash
	b.merged = &plan.AssignedRevision{Assignment: merged, Content: content}
	b.given = slices.Concat(kept, unreadable, []v1alpha1.Assignment{merged})
	// The replaced revisions now count as skipped. They may still set the policy for objects that the merged one lacks.
	b.skipped = b.inventories.skippedRevisions(old, b.assigned())
}

// assignmentsToKeep returns the IDs of the assignments that a merge leaves alone. A merged revision has no content,
// so these are the ones whose content a repair is most likely to need: the newest, the last applied and the oldest.
// The delete hooks of a dropped chart or artifact need theirs too.
func (b *inventoryBuilder) assignmentsToKeep(old *v1alpha1.StackBinding) sets.Set[string] {
	ids := sets.New[string]()
	for _, entry := range b.given[:keepUnmerged] {
		ids.Insert(plan.AssignmentID(entry))
	}
	if old != nil {
		for _, applied := range old.Status.LastApplied[:min(keepUnmerged, len(old.Status.LastApplied))] {
			ids.Insert(applied.Assignment)
		}
	}
	assigned, _ := b.open(b.assigned())
	withHooks := slices.DeleteFunc(plan.SourcesOfDeleteHooks(assigned), func(source plan.AssignedRevision) bool {
		return b.inventories.isDerived(source.Assignment) || b.current != nil && sameAssignment(*b.current, source.Assignment)
	})
	for _, source := range withHooks[:min(keepUnmerged, len(withHooks))] {
		ids.Insert(plan.AssignmentID(source.Assignment))
	}
	for _, entry := range slices.Backward(b.given) {
		if !b.inventories.isDerived(entry) {
			ids.Insert(plan.AssignmentID(entry))
			break
		}
	}
	return ids
}

// open reads the revisions of some entries, including those that are not stored yet.
func (b *inventoryBuilder) open(entries []v1alpha1.Assignment) (opened []plan.AssignedRevision, unreadable []v1alpha1.Assignment) {
	keep := b.inventories.Keep
	for _, entry := range entries {
		switch {
		case keep != nil && entry.Revision == keep.Hash:
			opened = append(opened, plan.AssignedRevision{Assignment: entry, Content: keep})
		case b.merged != nil && entry.Revision == b.merged.Revision:
			opened = append(opened, *b.merged)
		default:
			content, err := b.inventories.Open(entry.Revision)
			if err != nil {
				unreadable = append(unreadable, entry)
				b.sawUnreadable = true
				continue
			}
			opened = append(opened, plan.AssignedRevision{Assignment: entry, Content: content})
		}
	}
	return opened, unreadable
}
