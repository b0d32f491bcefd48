package stack

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/status"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/timing"
)

const eventAction = "Reconcile"

// updateStatus writes the stack's status if it has changed. If the write is debounced, it returns for how long.
func (r *reconciler) updateStatus(ctx context.Context, s *scope, reconcileErr error) (time.Duration, error) {
	timers := r.options.Timers
	rows := s.statusRows()
	r.tracker.setReportDelay(s.key, timing.Scaled(timers.ReportDebouncePerCluster, len(rows)))
	if reconcileErr == nil {
		s.saveSnapshot(rows)
	}
	old, next := s.stack.Status, s.aggregateStatus(rows, timers.Clock.Now(), reconcileErr)
	candidates := status.Candidates(next, old)
	unchanged := slices.ContainsFunc(candidates, func(candidate v1alpha1.FederatedStackStatus) bool { return equality.Semantic.DeepEqual(old, candidate) })
	if unchanged || s.cache.tooLargeGeneration == s.stack.Generation {
		return 0, nil
	}
	if delay := s.cache.debounce.delay(timers, timers.Clock.Now(), old, next); delay > 0 {
		return delay, nil
	}
	written, err := r.writeFirstThatFits(ctx, s, candidates)
	if err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	s.cache.debounce.statusWritten(timers.Clock.Now())
	if event, found := status.EventFor(old, next); found && (event.Reason != string(v1alpha1.StateReady) || r.readyEvents.allow(s.key.Namespace)) {
		r.recorder.Eventf(s.stack, nil, event.Type, event.Reason, eventAction, "%s", event.Message)
	}
	r.recordNewWarnings(s.stack, old.Warnings, written.Warnings)
	return 0, nil
}

// statusRows returns a row for each cluster of the stack. A partial reconcile updates those of its snapshot in place.
func (s *scope) statusRows() map[string]status.Row {
	rows := status.BindingRows(s.bindings, s.clusters, s.assigned)
	maps.Copy(rows, s.unbound.Rows)
	if s.partial == nil {
		return rows
	}
	all := s.partial.previous.rows
	for cluster := range s.partial.dirtyClusters {
		delete(all, cluster)
	}
	maps.Copy(all, rows)
	return all
}

func (s *scope) aggregateStatus(rows map[string]status.Row, now time.Time, reconcileErr error) v1alpha1.FederatedStackStatus {
	revisions := make([]v1alpha1.Assignment, len(s.history.Revisions))
	for i, record := range s.history.Revisions {
		revisions[i] = record.Assignment()
	}
	aggregated := status.Aggregate(status.Input{
		Now:            now,
		Stack:          s.stack,
		Rows:           rows,
		DeniedMessage:  s.unbound.DeniedMessage,
		Revisions:      revisions,
		Sources:        s.history.Sources(),
		Assigned:       s.assigned,
		Warnings:       s.stackWarnings(),
		CompileErr:     s.cache.compiled.err,
		WaitsForSource: errors.As(s.cache.compiled.err, new(*source.PendingError)),
		ReconcileErr:   reconcileErr,
	})
	for i := range min(len(aggregated.History), len(s.history.Revisions)) {
		aggregated.History[i].ChangeCause = s.history.Revisions[i].ChangeCause
	}
	return aggregated
}

// writeFirstThatFits writes the first status that the hub has room for, and returns it. If there is none, an Event says so.
func (r *reconciler) writeFirstThatFits(ctx context.Context, s *scope, candidates []v1alpha1.FederatedStackStatus) (v1alpha1.FederatedStackStatus, error) {
	for _, candidate := range candidates {
		update := &v1alpha1.FederatedStack{ObjectMeta: hubclient.MetaForStatusUpdate(s.stack.ObjectMeta), Status: candidate}
		if err := r.client.Status().Update(ctx, update); !isTooLarge(err) {
			return candidate, err
		}
	}
	s.cache.tooLargeGeneration = s.stack.Generation
	r.recorder.Eventf(s.stack, nil, corev1.EventTypeWarning, v1alpha1.ReasonHubError, eventAction, "The stack is %s", status.TooLargeMessage)
	return v1alpha1.FederatedStackStatus{}, nil
}

// isTooLarge has to look at the message too, because the API server passes etcd's refusal on with no reason.
func isTooLarge(err error) bool {
	if err == nil {
		return false
	}
	message := err.Error()
	return apierrors.IsRequestEntityTooLargeError(err) || strings.Contains(message, "request is too large") || strings.Contains(message, "larger than max")
}
