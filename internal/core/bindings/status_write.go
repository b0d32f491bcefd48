package bindings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/warning"
	"fedstack.io/fedstack/scheduler"
)

// StatusOf turns the report of a sync into the binding's status. SetTimestamps completes it.
func StatusOf(binding *v1alpha1.StackBinding, report decide.Report) v1alpha1.StackBindingStatus {
	ready := 0
	for _, member := range report.Members {
		if member.State == v1alpha1.StateReady {
			ready++
		}
	}
	status := v1alpha1.StackBindingStatus{
		State:              report.State,
		Message:            cmp.Or(report.Message, LeavingMessage(binding)),
		ReadyMembers:       fmt.Sprintf("%d/%d", ready, len(report.Members)),
		Members:            report.Members,
		Warnings:           warning.Limit(report.Warnings),
		Pruned:             report.Pruned,
		Paused:             report.Paused,
		Workloads:          report.Workloads,
		AwaitsHandover:     report.AwaitsHandover,
		LastApplied:        report.LastApplied,
		UnusedPrevious:     unusedPrevious(binding, report),
		UnusedDependencies: report.UnusedDependencies,
	}
	if RemovalDelayed(binding) {
		status.State, status.Message = v1alpha1.StateRemoving, LeavingMessage(binding)
	}
	return status
}

func unusedPrevious(binding *v1alpha1.StackBinding, report decide.Report) (ids []string) {
	// A binding that empties its cluster is deleted with all its entries, so reporting them one by one would only cost writes.
	if binding.Spec.Assignment == nil {
		return nil
	}
	for _, entry := range binding.Spec.Previous {
		if id := plan.AssignmentID(entry); !entry.Skipped && !report.InUse.Has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// SetTimestamps completes a binding's next status with the generation and revision that it describes, and with
// the times of its transitions. Progress deadlines, soaks and failover count from those times.
func SetTimestamps(status *v1alpha1.StackBindingStatus, binding *v1alpha1.StackBinding, at time.Time) {
	old := &binding.Status
	now := new(metav1.NewMicroTime(at.Truncate(time.Microsecond)))
	status.ObservedGeneration, status.Since, status.ReturnedAt = binding.Generation, old.Since, old.ReturnedAt
	if binding.Spec.Assignment != nil {
		status.Revision = binding.Spec.Assignment.Revision
	}

	before, after := StandingOf(old), StandingOf(status)
	switch {
	case before != after:
		status.Since = now
		status.Relapsed = before == scheduler.Ready && after == scheduler.Unready && StatusIsCurrent(binding)
	case status.Revision != old.Revision && after != scheduler.Unreachable:
		status.Since = now
	default:
		status.Relapsed = old.Relapsed
	}
	if before == scheduler.Unreachable && after != scheduler.Unreachable {
		status.ReturnedAt = now
	}
	for i := range status.Workloads {
		setUnblockedAt(&status.Workloads[i], old.Workloads, now)
	}
}

func setUnblockedAt(workload *v1alpha1.WorkloadStatus, old []v1alpha1.WorkloadStatus, now *metav1.MicroTime) {
	if workload.Blocked != "" {
		return
	}
	for _, before := range old {
		switch {
		case before.Workload != workload.Workload:
		case before.Blocked != "":
			workload.UnblockedAt = now
		default:
			workload.UnblockedAt = before.UnblockedAt
		}
	}
}

// KeepInventoryStatus copies what the binding knows of the cluster's content into a status that was made without
// looking at the cluster.
func KeepInventoryStatus(binding *v1alpha1.StackBinding, status v1alpha1.StackBindingStatus) v1alpha1.StackBindingStatus {
	if StatusStillValid(binding) {
		status.UnusedPrevious = binding.Status.UnusedPrevious
	}
	// Consumers keep the last values of a cluster that is down.
	if binding.Spec.Assignment != nil {
		status.Outputs, status.SensitiveOutputs, status.Inputs = binding.Status.Outputs, binding.Status.SensitiveOutputs, binding.Status.Inputs
	}
	// A warning that left the list during an outage would get another Event afterwards.
	if len(status.Warnings) == 0 {
		status.Warnings = binding.Status.Warnings
	}
	membersByAssignment := map[string][]string{}
	for member, assignment := range LastApplied(binding) {
		membersByAssignment[assignment] = append(membersByAssignment[assignment], member)
	}
	for _, assignment := range slices.Sorted(maps.Keys(membersByAssignment)) {
		members := membersByAssignment[assignment]
		slices.Sort(members)
		status.LastApplied = append(status.LastApplied, v1alpha1.AppliedMembers{Assignment: assignment, Members: members})
	}
	return status
}
