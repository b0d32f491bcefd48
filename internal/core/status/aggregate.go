package status

import (
	"encoding/json"
	"fmt"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/warning"
	"fedstack.io/fedstack/internal/util/text"
)

const (
	maxListedClusters = 50
	// maxListedMessageBytes bounds the messages of the listed clusters together.
	maxListedMessageBytes = 20 << 10
)

// Input is everything that a stack's status is made from.
type Input struct {
	Now time.Time
	// Stack has the previous status.
	Stack *v1alpha1.FederatedStack
	// Rows is by cluster, and comes from BindingRows and FindUnbound.
	Rows map[string]Row
	// DeniedMessage is as in Unbound.
	DeniedMessage string

	// Revisions has the hash and number of each stored revision, newest first. It and Assigned are empty if the
	// reconcile did not get that far.
	Revisions []v1alpha1.Assignment
	// Sources has the charts and artifacts of those revisions, by hash.
	Sources  map[string]*v1alpha1.RevisionSources
	Assigned assign.Result
	// Warnings are those that do not come from a binding.
	Warnings []v1alpha1.Warning

	// CompileErr says why the spec does not compile.
	CompileErr error
	// WaitsForSource is true if CompileErr is about a source on the hub, and may go away without an edit.
	WaitsForSource bool
	// ReconcileErr says why the reconcile failed.
	ReconcileErr error
}

// Aggregate returns the status of a stack.
func Aggregate(in Input) v1alpha1.FederatedStackStatus {
	rows := sortedRows(in.Stack, in.Rows)
	ready, placed := countReady(rows)
	status := v1alpha1.FederatedStackStatus{
		ObservedGeneration: in.Stack.Generation,
		Revision:           in.Stack.Status.Revision,
		ReadyClusters:      fmt.Sprintf("%d/%d", ready, placed),
		Summary:            countStates(rows),
		Clusters:           listClusters(rows),
		Rollout:            in.Assigned.Rollout.DeepCopy(),
		Warnings:           listWarnings(in),
	}
	if len(in.Revisions) > 0 {
		status.Revision = in.Revisions[0].Number
	}
	// A partial reconcile has counted only the clusters that it looked at.
	if status.Rollout != nil && status.Rollout.Phase == v1alpha1.RolloutComplete {
		status.Rollout.Updated = int32(placed)
	}

	overall := overallStateOf(in, rows, placed)
	status.Message = text.Line(overall.message)
	status.History = listHistory(in, overall.trueCondition == v1alpha1.ConditionReady)
	status.Conditions = conditionsOf(in, overall, &status)
	return status
}

func listWarnings(in Input) []v1alpha1.Warning {
	// A failed reconcile may not have found them all, and each that came back would get another Event.
	if in.ReconcileErr != nil {
		return in.Stack.Status.Warnings
	}
	byCluster := map[string][]v1alpha1.Warning{}
	for cluster, row := range in.Rows {
		if len(row.warnings) > 0 {
			byCluster[cluster] = row.warnings
		}
	}
	return warning.Merge(in.Warnings, byCluster)
}

func countReady(rows []Row) (ready, placed int) {
	for _, row := range rows {
		if !row.placed {
			continue
		}
		placed++
		if row.settled && !row.tolerated {
			ready++
		}
	}
	return ready, placed
}

func countStates(rows []Row) v1alpha1.Summary {
	summary := v1alpha1.Summary{Total: int32(len(rows))}
	counts := summary.ByState()
	for _, row := range rows {
		if count := counts[row.State]; count != nil {
			*count++
		}
	}
	return summary
}

// listClusters returns the first rows, and drops their messages once those take too much room.
func listClusters(rows []Row) (listed []v1alpha1.ClusterStatus) {
	room := maxListedMessageBytes
	for _, row := range rows[:min(len(rows), maxListedClusters)] {
		// The encoded size counts, because JSON takes six bytes for some characters.
		encoded, _ := json.Marshal(row.Message) //nolint:errchkjson // A string always encodes.
		room -= len(encoded)
		if room < 0 {
			row.Message = ""
		}
		listed = append(listed, row.ClusterStatus)
	}
	return listed
}
