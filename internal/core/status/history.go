package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// maxListedRevisions is the highest revisionHistoryLimit, plus the latest revision.
const maxListedRevisions = 101

// listHistory returns status.history, which shows the stored revisions to users who may not read the system
// namespace. ready is true if the stack is.
func listHistory(in Input, ready bool) []v1alpha1.RevisionStatus {
	if len(in.Revisions) == 0 {
		return in.Stack.Status.History
	}
	var history []v1alpha1.RevisionStatus
	state := in.Assigned.State
	for i, revision := range in.Revisions[:min(len(in.Revisions), maxListedRevisions)] {
		entry, everCompleted := previousEntry(in, revision)
		entry.Sources = in.Sources[revision.Revision]
		switch latest := i == 0; {
		case latest && state.Rejected:
			entry.Outcome = v1alpha1.RolloutRolledBack
		case revision.Revision == state.Stable, latest && ready:
			entry.Outcome = v1alpha1.RolloutComplete
		case latest && entry.Outcome == v1alpha1.RolloutRolledBack:
			// A user has retried it.
			entry.Outcome = ""
		}
		entry.CompletedBefore = everCompleted && entry.Outcome != v1alpha1.RolloutComplete
		history = append(history, entry)
	}
	return history
}

// previousEntry returns a revision's entry in the previous status, or a new one. It also reports whether the same
// content has ever completed, under any number.
func previousEntry(in Input, revision v1alpha1.Assignment) (entry v1alpha1.RevisionStatus, everCompleted bool) {
	entry = v1alpha1.RevisionStatus{Number: revision.Number, Revision: revision.Revision, Created: metav1.NewTime(in.Now.Truncate(time.Second))}
	for _, old := range in.Stack.Status.History {
		if old.Revision != revision.Revision {
			continue
		}
		if old.Number == revision.Number {
			entry = old
		}
		everCompleted = everCompleted || old.Outcome == v1alpha1.RolloutComplete || old.CompletedBefore
	}
	return entry, everCompleted
}
