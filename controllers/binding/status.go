package binding

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/propagate"
)

func statusOf(binding *v1alpha1.StackBinding, report propagate.Report) v1alpha1.StackBindingStatus {
	status := v1alpha1.StackBindingStatus{State: report.State, Message: report.Message, Members: report.Members, Pruned: report.Pruned}
	ready := 0
	for _, member := range report.Members {
		if member.State == v1alpha1.StateReady {
			ready++
		}
	}
	status.ReadyMembers = fmt.Sprintf("%d/%d", ready, len(report.Members))
	if bindings.Lingers(binding) {
		status.State, status.Message = v1alpha1.StateRemoving, ""
	}
	status.Message = cmp.Or(status.Message, bindings.LeavingMessage(binding))
	return status
}

// withLost keeps revisions that cannot be read in the inventory, where a restore may yet bring them.
func withLost(report propagate.Report, lost []v1alpha1.Assignment) propagate.Report {
	if len(lost) == 0 {
		return report
	}
	if report.Pruned && (report.State == v1alpha1.StateReady || report.State == v1alpha1.StateRemoving) {
		wayOut := "delete this cluster's binding"
		if report.State == v1alpha1.StateRemoving {
			wayOut = "run fedstackctl abandon"
		}
		report.State = v1alpha1.StateFailed
		report.Message = fmt.Sprintf("revision %d cannot be read, so its objects cannot be removed: restore it, or to forget them %s", lost[0].Number, wayOut)
	}
	report.Pruned = false
	return report
}

func (p pass) publish(ctx context.Context, status v1alpha1.StackBindingStatus) error {
	status.ObservedGeneration = p.binding.Generation
	if equality.Semantic.DeepEqual(p.binding.Status, status) {
		return nil
	}
	return hub.SetStatus(ctx, p.client, p.binding, status)
}

func (p pass) contested() map[string]bool {
	contested := map[string]bool{}
	for _, member := range p.binding.Status.Members {
		if member.State == v1alpha1.StateConflict {
			contested[member.Name] = true
		}
	}
	return contested
}
