package binding

import (
	"context"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/syncinput"
)

const renderMissing = "a chart's stored render cannot be read: unless it is restored, the stored chart is rendered again"

// chartState is what lasts from one sync to the next for a binding that has charts.
type chartState struct {
	jobs *resolve.Jobs
	// lostSince is when a render was first found missing, or zero.
	lostSince time.Time
}

// prepareCharts does the part of the resolve step that comes before a decision. It returns the item to go on with.
func (s *bindingSync) prepareCharts(ctx context.Context, item *syncer.WorkItem) (*syncer.WorkItem, error) {
	opened, current := s.hub.Renders(), item.Plan
	if current == nil || !current.HasCharts && len(opened.Record) == 0 {
		return item, nil
	}
	if s.state.charts == nil {
		s.state.charts = &chartState{jobs: resolve.NewJobs(s.controller.options.Timers, s.request.Notify)}
	}
	jobs := s.state.charts.jobs
	s.tasks = map[string]renders.Task{}
	inventoryTasks := opened.InventoryTasks(current)
	tasks := slices.Clone(inventoryTasks)
	for _, member := range current.Members {
		if member.Unrendered && member.Chart != nil {
			s.tasks[member.Name] = opened.TaskFor(s.binding, member)
			tasks = append(tasks, s.tasks[member.Name])
		}
	}
	jobs.Retain(tasks)

	if results := jobs.Results(); len(results) > 0 {
		return nil, s.recordResults(ctx, results)
	}
	if current.Leaving {
		if recovered, err := s.recoverRecord(ctx); recovered || err != nil {
			return nil, err
		}
	} else if err := s.saveRenders(ctx, opened.InUse...); err != nil {
		// This puts back what someone has deleted from the hub. In a teardown, that may have been the stack controller.
		return nil, err
	}

	awaitsRestore := s.awaitRestore(opened)
	item.RenderFailures = map[string]decide.RenderFailure{}
	for member, task := range s.tasks {
		if task.Replaces != "" && awaitsRestore {
			item.RenderFailures[member] = decide.RenderFailure{Message: renderMissing}
			delete(s.tasks, member)
		} else if failure, failed := jobs.Failure(task); failed {
			item.RenderFailures[member] = failure
		} else if failure, failed := reportedFailure(s.binding, member); failed {
			item.RenderFailures[member] = failure
		}
	}
	if !awaitsRestore {
		s.startJobs(current, inventoryTasks...)
	}
	// Without the render, the removal would not know of the chart's delete hooks.
	if current.Leaving && len(opened.Lost) > 0 {
		return syncinput.Halted(v1alpha1.StateRemoving, renderMissing), nil
	}
	return item, nil
}

// reportedFailure returns the failure that the status has for an unrendered chart. After a restart it stands until the
// chart has been tried once more, which takes the whole time limit if the chart loops.
func reportedFailure(binding *v1alpha1.StackBinding, name string) (failure decide.RenderFailure, failed bool) {
	i := slices.IndexFunc(binding.Status.Members, func(member v1alpha1.MemberStatus) bool {
		return member.Name == name && member.State == v1alpha1.StateFailed && member.WaitsFor == nil
	})
	if i < 0 || !bindings.StatusIsCurrent(binding) {
		return failure, false
	}
	return decide.RenderFailure{Message: binding.Status.Members[i].Message, Permanent: true}, true
}

// awaitRestore reports whether to go on waiting for missing renders. A new render could have other random values.
func (s *bindingSync) awaitRestore(opened renders.Opened) bool {
	state, timers := s.state.charts, s.controller.options.Timers
	if len(opened.Lost) == 0 {
		state.lostSince = time.Time{}
		return false
	}
	if state.lostSince.IsZero() {
		state.lostSince = timers.Clock.Now()
	}
	left := timers.RenderRestoreWindow - timers.Clock.Since(state.lostSince)
	s.request.RetryAfter(max(left, 0))
	return left > 0
}

func (s *bindingSync) startJobs(current *plan.Plan, tasks ...renders.Task) {
	options, cluster := s.controller.options, s.request.Connection
	resolver := resolve.Resolver{
		Renderer: options.Renderer, Cluster: resolve.Connected(cluster), Plan: current,
		Open: options.Revisions.RenderOpener(cluster.Lifetime, bindings.StackOf(s.binding)), Key: options.Revisions.HashKey,
	}
	for _, task := range tasks {
		s.request.RetryAfter(s.state.charts.jobs.Start(cluster.Lifetime, task, resolver))
	}
}

func (s *bindingSync) saveRenders(ctx context.Context, all ...*plan.RenderedChart) error {
	options := s.controller.options
	for _, render := range all {
		if err := options.Revisions.SaveRender(ctx, bindings.StackOf(s.binding), s.request.Cluster, render, options.Timers.Clock.Now()); err != nil {
			return err
		}
	}
	return nil
}

func (s *bindingSync) recordResults(ctx context.Context, results []resolve.Result) error {
	record := s.hub.Renders().Record
	for _, result := range results {
		if result.Render != nil {
			if err := s.saveRenders(ctx, result.Render); err != nil {
				return err
			}
		}
		record = record.With(result.Task, result.Render)
	}
	return s.writeRecord(ctx, record)
}

// writeRecord also queues a sync, with the plan that follows from the record.
func (s *bindingSync) writeRecord(ctx context.Context, record renders.Record) error {
	s.request.RetryAfter(time.Millisecond)
	return s.patchRecord(ctx, record.Store)
}

// recoverRecord gives a binding that was made anew the renders that are stored for its cluster, if there are any.
func (s *bindingSync) recoverRecord(ctx context.Context) (recovered bool, err error) {
	if renders.IsRecorded(s.binding) {
		return false, nil
	}
	stored, err := s.controller.options.Revisions.RendersMadeFor(ctx, bindings.StackOf(s.binding), s.request.Cluster)
	if err != nil || len(stored) == 0 {
		return false, err
	}
	return true, s.writeRecord(ctx, renders.Recovered(stored))
}

// advanceCharts does the part of the resolve step that follows a decision. It returns true if another sync follows so
// soon that the status is not worth writing.
func (s *bindingSync) advanceCharts(ctx context.Context, current *plan.Plan, result apply.Result) (transient bool, err error) {
	if s.tasks == nil {
		return false, nil
	}
	if len(result.Renderable) > 0 && mayRunCharts(current, result.Objects) {
		if recovered, err := s.recoverRecord(ctx); recovered || err != nil {
			return true, err
		}
	}
	for _, member := range result.Renderable {
		if task, found := s.tasks[member.Name]; found {
			s.startJobs(current, task)
		}
	}
	if !result.Transient {
		if err := s.recordProgress(ctx, current, result.Report); err != nil {
			return true, err
		}
	}
	quiet := s.state.charts.jobs.QuietFor()
	s.request.RetryAfter(quiet)
	return quiet > 0 || len(s.state.charts.jobs.Results()) > 0, nil
}

func (s *bindingSync) recordProgress(ctx context.Context, current *plan.Plan, report decide.Report) error {
	opened := s.hub.Renders()
	if next := opened.Record.WithProgress(opened.ProgressOf(s.binding, current, report, s.hub.LostRevisions())); !slices.Equal(next, opened.Record) {
		return s.writeRecord(ctx, next)
	}
	merged, next, err := opened.Merge()
	if merged == nil {
		return err
	}
	if err := s.saveRenders(ctx, merged); err != nil {
		return err
	}
	return s.writeRecord(ctx, next)
}

// mayRunCharts reports whether a cluster may have objects of renders that its binding does not record. The stack's
// other objects count only if a chart has no outline, since they are applied first in a new install too.
func mayRunCharts(current *plan.Plan, objects map[plan.ID]decide.Observed) bool {
	isOwned := func(node *plan.Node) bool { return objects[node.ID].Ownership.State == ownership.Owned }
	return slices.ContainsFunc(current.Members, func(member *plan.Member) bool {
		if member.Chart != nil && len(member.Nodes) == 0 {
			return slices.ContainsFunc(current.Desired, isOwned)
		}
		return member.Chart != nil && slices.ContainsFunc(member.Nodes, isOwned)
	})
}

// withLostRenders keeps the whole inventory while a render is missing, since any revision may be needed to make it again.
func withLostRenders(report decide.Report, current *plan.Plan, lost []renders.Entry) decide.Report {
	if len(lost) == 0 {
		return report
	}
	if report.State == v1alpha1.StateReady {
		report.State, report.Message = v1alpha1.StateProgressing, renderMissing
	}
	report.Pruned, report.UnusedDependencies = false, nil
	report.InUse.Insert(current.Assignments...)
	return report
}
