package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
)

// AssignedRevision is an assignment together with the revision that it names.
type AssignedRevision struct {
	v1alpha1.Assignment
	Content *Revision

	// values are those that it is rendered with. Render sets them.
	values *ValueSet
}

// AssignmentID identifies an assignment. Two assignments have the same ID only if they render to the same
// objects in a cluster. Binding statuses store it, so its format must never change.
func AssignmentID(assignment v1alpha1.Assignment) string {
	if len(assignment.ClusterLabels)+len(assignment.Omit)+len(assignment.Shares) == 0 {
		return assignment.Revision
	}
	inputs := fmt.Appendf(nil, "%q %q", assignment.ClusterLabels, assignment.Omit)
	for _, share := range assignment.Shares {
		inputs = fmt.Appendf(inputs, " %q %d", share.Workload, ptr.Deref(share.Replicas, -1))
	}
	return assignment.Revision + "-" + text.Hash(inputs)[:8]
}

// splitSkipped separates the assignments that a cluster was given from those that it skipped. Both results are
// newest first. current may be nil.
func splitSkipped(current *AssignedRevision, previous []AssignedRevision) (given, skipped []AssignedRevision) {
	if current != nil {
		given = append(given, *current)
	}
	for _, assigned := range previous {
		if assigned.Skipped {
			skipped = append(skipped, assigned)
		} else {
			given = append(given, assigned)
		}
	}
	return given, skipped
}

// sortedByNumber returns assignments from the oldest revision to the newest. After a rollback, that differs from
// the order in which the cluster was given them.
func sortedByNumber(newestFirst ...[]AssignedRevision) []AssignedRevision {
	sorted := slices.Concat(newestFirst...)
	slices.Reverse(sorted)
	slices.SortStableFunc(sorted, func(a, b AssignedRevision) int { return cmp.Compare(a.Number, b.Number) })
	return sorted
}
