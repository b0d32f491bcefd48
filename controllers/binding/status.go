package binding

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/metrics"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// BeforeWrite implements syncer.Sink.
func (s *bindingSync) BeforeWrite(ctx context.Context) error {
	s.controller.options.EarlyFinalizers.Forget(client.ObjectKeyFromObject(s.binding))
	return hubclient.AddFinalizer(ctx, s.client, s.binding)
}

// Report implements syncer.Sink.
func (s *bindingSync) Report(ctx context.Context, result syncer.SyncResult) error {
	item := result.Item
	s.reportRepairs(result.Repairs, item.Plan)
	switch {
	case item.Plan == nil:
		if err := s.controller.options.EarlyFinalizers.RemoveIfUnused(ctx, s.client, s.binding); err != nil {
			return err
		}
		return s.writeStatus(ctx, s.completed(haltedStatus(s.binding, item.Halt)))
	case result.NeedsRecording():
		// A Job counts as running until its outcome is stored, and likewise a phase, so the next sync has more to report.
		s.request.RetryAfter(time.Millisecond)
		return hubclient.PatchWithLock(ctx, s.client, s.binding, func() { result.Record(s.binding, item.Plan, item.JobRuns, item.Hooks.HookRecord) })
	}
	if recorded, err := s.advanceInputs(ctx, item.Plan, result.Report); recorded || err != nil {
		return err
	}
	if transient, err := s.advanceCharts(ctx, item.Plan, result.Result); transient || result.Transient || err != nil {
		return err
	}

	report := withLostRevisions(result.Report, s.hub.LostRevisions(), item.Plan.Leaving)
	report = withLostRenders(report, item.Plan, s.hub.Renders().Lost)
	s.state.removed.Store(item.Plan.Leaving && report.Pruned)
	switch {
	case !s.state.removed.Load():
		s.state.roleBindingCheckedAt = 0
	case !item.Suspended && s.state.roleBindingCheckedAt != s.binding.Generation:
		if err := s.deleteUnusedRoleBinding(ctx); err != nil {
			return err
		}
		s.state.roleBindingCheckedAt = s.binding.Generation
	}
	if err := s.reportStatus(ctx, item, report); err != nil {
		return err
	}
	return s.forgetUnusedValues(ctx, item.Plan, report)
}

func (s *bindingSync) reportStatus(ctx context.Context, item *syncer.WorkItem, report decide.Report) error {
	current := item.Plan
	published, err := inputs.Publish(s.binding, current, report, s.hashKey(ctx))
	if err != nil {
		return err
	}
	report.Warnings = slices.Concat(report.Warnings, s.repairWarnings(current), s.valueWarnings(current, report, published),
		current.OutdatedRenderWarnings(s.request.KubeVersion, item.Catalog))
	status := bindings.StatusOf(s.binding, report)
	status.Outputs, status.SensitiveOutputs, status.Inputs = published.Plain, published.Sensitive, inputs.Statuses(s.binding, current, s.resolutions)
	if len(current.RenderErrors) > 0 {
		status = bindings.KeepInventoryStatus(s.binding, status)
	}
	if delay := s.debounceOf(status); delay > 0 {
		s.request.RetryAfter(delay)
		return nil
	}
	if status = s.completed(status); s.delaysValues(current, status) {
		return nil
	}
	if err := s.saveValues(ctx, published.Stored); err != nil {
		return err
	}
	return s.writeStatus(ctx, status)
}

func haltedStatus(binding *v1alpha1.StackBinding, halt syncer.Halt) v1alpha1.StackBindingStatus {
	status := v1alpha1.StackBindingStatus{State: halt.State, Message: text.Line(halt.Message)}
	// Nothing is written to a cluster before its binding has the finalizer, so without it there is nothing to prune.
	status.Pruned = halt.State == v1alpha1.StateUnreachable && binding.Spec.Assignment == nil && !hubclient.HasFinalizer(binding)
	return bindings.KeepInventoryStatus(binding, status)
}

// withLostRevisions keeps revisions that cannot be read in the inventory, because a restore may bring them back.
func withLostRevisions(report decide.Report, lost []v1alpha1.Assignment, leaving bool) decide.Report {
	if len(lost) == 0 {
		return report
	}
	if report.State == v1alpha1.StateReady || report.State == v1alpha1.StateRemoving {
		advice := "delete this cluster's binding"
		if leaving {
			advice = "run fedstackctl abandon"
		}
		report.State = v1alpha1.StateFailed
		report.Message = fmt.Sprintf("revision %d cannot be read, so nothing is removed: restore it, or to forget its objects %s", lost[0].Number, advice)
	}
	report.Pruned, report.UnusedDependencies = false, nil
	for _, assignment := range lost {
		report.InUse.Insert(plan.AssignmentID(assignment))
	}
	return report
}

// debounceOf delays the first status of a spec if it has nothing that could unblock another stack. In a chain of stacks
// most waits are short, and in a large fleet most renders are only queued.
func (s *bindingSync) debounceOf(status v1alpha1.StackBindingStatus) time.Duration {
	if bindings.StatusIsCurrent(s.binding) || len(status.Workloads) > 0 {
		return 0
	}
	isRendering := func(member v1alpha1.MemberStatus) bool {
		_, unrendered := s.tasks[member.Name]
		return unrendered && member.State == v1alpha1.StateProgressing
	}
	hasProgress := func(member v1alpha1.MemberStatus) bool {
		return !isRendering(member) && (member.Applied || member.WaitsFor == nil)
	}
	switch timers := s.controller.options.Timers; {
	case status.State == v1alpha1.StateFailed, slices.ContainsFunc(status.Members, hasProgress):
	case slices.ContainsFunc(status.Members, isRendering):
		return s.state.charts.jobs.QueuedFor()
	case status.State == v1alpha1.StateWaiting:
		return timers.WaitingDebounce - timers.Clock.Since(s.state.specSeenAt)
	}
	return 0
}

// completed adds what follows from the binding's last status.
func (s *bindingSync) completed(status v1alpha1.StackBindingStatus) v1alpha1.StackBindingStatus {
	status.Installing = bindings.StillInstalling(s.binding, status.State)
	bindings.SetTimestamps(&status, s.binding, s.controller.options.Timers.Clock.Now())
	return status
}

func (s *bindingSync) writeStatus(ctx context.Context, status v1alpha1.StackBindingStatus) error {
	if equality.Semantic.DeepEqual(s.binding.Status, status) {
		return nil
	}
	updated := &v1alpha1.StackBinding{ObjectMeta: hubclient.MetaForStatusUpdate(s.binding.ObjectMeta), Status: status}
	if err := s.client.Status().Update(ctx, updated); err != nil {
		return err
	}
	s.binding.ResourceVersion = updated.ResourceVersion
	if !s.state.revisionSeenAt.IsZero() && bindings.StandingOf(&status) == scheduler.Ready && status.Revision != "" {
		metrics.Propagation.Observe(s.controller.options.Timers.Clock.Since(s.state.revisionSeenAt).Seconds())
		s.state.revisionSeenAt = time.Time{}
	}
	return nil
}
