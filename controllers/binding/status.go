package binding

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/metrics"
	"fedstack.io/fedstack/internal/propagate"
	"fedstack.io/fedstack/scheduler"
)

func statusOf(binding *v1alpha1.StackBinding, report propagate.Report) v1alpha1.StackBindingStatus {
	status := v1alpha1.StackBindingStatus{State: report.State, Message: report.Message, Members: report.Members, Pruned: report.Pruned, Paused: report.Paused, Workloads: report.Workloads}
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

// briefWait is how long a new spec may only wait before that is worth a write. In a chain of stacks, most
// waits are over sooner.
const briefWait = time.Second

// progress is when a task first saw its binding's spec, and its revision.
type progress struct {
	generation         int64
	revision           string
	specAt, assignedAt time.Time
}

func (p *progress) see(binding *v1alpha1.StackBinding) {
	if binding.Generation == p.generation {
		return
	}
	p.generation, p.specAt = binding.Generation, time.Now()
	if assignment := binding.Spec.Assignment; assignment != nil && assignment.Revision != p.revision && assignment.Revision != binding.Status.Revision {
		p.revision, p.assignedAt = assignment.Revision, p.specAt
	}
}

// putOff says how long to hold back the first report on a spec, if nothing in it could let another go on.
func (p *progress) putOff(binding *v1alpha1.StackBinding, status v1alpha1.StackBindingStatus) time.Duration {
	useful := func(member v1alpha1.MemberStatus) bool { return member.Applied || member.WaitsFor == nil }
	if bindings.Reported(binding) || status.State != v1alpha1.StateWaiting || len(status.Workloads) > 0 || slices.ContainsFunc(status.Members, useful) {
		return 0
	}
	return briefWait - time.Since(p.specAt)
}

// stamp gives a status the times of its changes, which deadlines, soaks and failover go by.
func stamp(status *v1alpha1.StackBindingStatus, binding *v1alpha1.StackBinding, at time.Time) {
	old, now := &binding.Status, new(metav1.NewMicroTime(at.Truncate(time.Microsecond)))
	status.ObservedGeneration, status.Since, status.ReturnedAt = binding.Generation, old.Since, old.ReturnedAt
	if binding.Spec.Assignment != nil {
		status.Revision = binding.Spec.Assignment.Revision
	}
	was, is := bindings.StandingOf(old), bindings.StandingOf(status)
	switch {
	case was != is:
		status.Since, status.Relapsed = now, was == scheduler.Ready && is == scheduler.Unready && bindings.Reported(binding)
	case status.Revision != old.Revision && is != scheduler.Unreachable:
		status.Since = now
	default:
		status.Relapsed = old.Relapsed
	}
	if was == scheduler.Unreachable && is != was {
		status.ReturnedAt = now
	}
	for i := range status.Workloads {
		workload := &status.Workloads[i]
		for _, earlier := range old.Workloads {
			if earlier.Workload == workload.Workload && workload.Blocked == "" {
				if workload.UnblockedAt = earlier.UnblockedAt; earlier.Blocked != "" {
					workload.UnblockedAt = now
				}
			}
		}
	}
}

func (p pass) publish(ctx context.Context, status v1alpha1.StackBindingStatus) error {
	stamp(&status, p.binding, time.Now())
	if equality.Semantic.DeepEqual(p.binding.Status, status) {
		return nil
	}
	if err := p.client.Status().Update(ctx, &v1alpha1.StackBinding{ObjectMeta: hub.Version(p.binding.ObjectMeta), Status: status}); err != nil {
		return err
	}
	if !p.assignedAt.IsZero() && bindings.StandingOf(&status) == scheduler.Ready && status.Revision != "" {
		metrics.Propagation.Observe(time.Since(p.assignedAt).Seconds())
		p.assignedAt = time.Time{}
	}
	return nil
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
