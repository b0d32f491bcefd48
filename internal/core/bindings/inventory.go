package bindings

import (
	"cmp"
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Unused reports whether the cluster is known to have nothing of an entry of spec.previous.
func Unused(binding *v1alpha1.StackBinding, entry v1alpha1.Assignment) bool {
	return StatusStillValid(binding) && slices.Contains(binding.Status.UnusedPrevious, plan.AssignmentID(entry))
}

// Previous returns the entries of spec.previous to render a plan from. After an ordinary update the earlier
// revision stays in the spec, because dropping it is not worth a write. Previous then returns nil.
func Previous(binding *v1alpha1.StackBinding) []v1alpha1.Assignment {
	inUse := func(entry v1alpha1.Assignment) bool { return !entry.Skipped && !Unused(binding, entry) }
	if binding.Spec.Assignment != nil && !slices.ContainsFunc(binding.Spec.Previous, inUse) {
		return nil
	}
	return binding.Spec.Previous
}

// LastApplied returns, by member, the ID of the assignment that the member was last applied from. It is nil if the
// status is more than one spec behind, because a spec in between may have had objects removed.
func LastApplied(binding *v1alpha1.StackBinding) map[string]string {
	status := &binding.Status
	missedASpec := !StatusStillValid(binding) && status.ObservedGeneration != binding.Generation-1
	if missedASpec || binding.Spec.Assignment == nil {
		return nil
	}
	applied := map[string]string{}
	for _, group := range status.LastApplied {
		for _, member := range group.Members {
			applied[member] = group.Assignment
		}
	}
	reported := reportedAssignment(binding)
	if reported.Revision != status.Revision {
		return applied
	}
	id := plan.AssignmentID(reported)
	for _, member := range status.Members {
		if member.Applied {
			applied[member.Name] = id
		}
	}
	return applied
}

// reportedAssignment returns the assignment that a binding's status describes, or the current one if the spec
// does not list that one.
func reportedAssignment(binding *v1alpha1.StackBinding) v1alpha1.Assignment {
	if StatusStillValid(binding) {
		return *binding.Spec.Assignment
	}
	status := &binding.Status
	for _, entry := range binding.Spec.Previous {
		if !entry.Skipped && entry.Revision == status.Revision && !slices.Contains(status.UnusedPrevious, plan.AssignmentID(entry)) {
			return entry
		}
	}
	return *binding.Spec.Assignment
}

// UnchangedSince returns spec.unchangedSince for a binding's next spec: the oldest generation that asked the same
// of the cluster, or zero if the next spec asks for something new.
func UnchangedSince(old *v1alpha1.StackBinding, next *v1alpha1.StackBindingSpec) int64 {
	compared := *next
	compared.UnchangedSince = old.Spec.UnchangedSince
	if EqualSpecs(&compared, &old.Spec) {
		return old.Spec.UnchangedSince
	}

	// A change of these fields leaves the status of the members true, unless it adds objects to the inventory.
	compared.Previous, compared.RollingBack = old.Spec.Previous, old.Spec.RollingBack
	compared.Holds, compared.PlacedElsewhere = old.Spec.Holds, old.Spec.PlacedElsewhere
	addsObjects := slices.ContainsFunc(next.Previous, func(entry v1alpha1.Assignment) bool {
		isEntry := func(listed v1alpha1.Assignment) bool { return equalAssignments(listed, entry) }
		return !entry.Skipped && !slices.ContainsFunc(old.Spec.Previous, isEntry)
	})
	if addsObjects || !EqualSpecs(&compared, &old.Spec) {
		return 0
	}
	// A restore from a backup resets the generation, so the stored value may lie ahead of it.
	return min(cmp.Or(old.Spec.UnchangedSince, old.Generation), old.Generation)
}

// RevisionOpener reads a revision of one stack by its hash.
type RevisionOpener func(hash string) (*plan.Revision, error)

// OpenRevisions reads the revisions of a binding's inventory. It fails only if the current one cannot be read.
// Previous entries that cannot be read are returned as lost.
func OpenRevisions(
	binding *v1alpha1.StackBinding, open RevisionOpener,
) (current *plan.AssignedRevision, previous []plan.AssignedRevision, lost []v1alpha1.Assignment, err error) {
	if assignment := binding.Spec.Assignment; assignment != nil {
		content, err := open(assignment.Revision)
		if err != nil {
			return nil, nil, nil, fmt.Errorf("reading revision %d: %w", assignment.Number, err)
		}
		current = &plan.AssignedRevision{Assignment: *assignment, Content: content}
	}
	for _, assignment := range Previous(binding) {
		content, err := open(assignment.Revision)
		if err != nil {
			lost = append(lost, assignment)
			continue
		}
		previous = append(previous, plan.AssignedRevision{Assignment: assignment, Content: content})
	}
	return current, previous, lost, nil
}
