package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/hashicorp/go-multierror"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/metrics"
)

// maxActionWait is how long a run waits for running actions before it decides again without their results.
const maxActionWait = 250 * time.Millisecond

func (a *Applier) waitForActions(ctx context.Context) {
	a.mu.Lock()
	idle, inFlight := a.idle, a.inFlight
	a.mu.Unlock()
	if inFlight == 0 {
		return
	}
	timer := a.timers.Clock.NewTimer(maxActionWait)
	defer timer.Stop()
	select {
	case <-idle:
	case <-timer.C():
	case <-ctx.Done():
	}
}

// start runs each action in the background.
func (a *Applier) start(ctx context.Context, actions []decide.Action, input *Input) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, action := range actions {
		if a.inFlight == 0 {
			a.idle = make(chan struct{})
		}
		a.inFlight++
		if a.busySince.IsZero() {
			a.busySince = a.timers.Clock.Now()
		}
		state := a.stateOf(action.Node.ID)
		state.inFlight = true
		pending, desiredHash := logr.NewContext(a.pending, logr.FromContextOrDiscard(ctx)), state.desiredHash
		go func() {
			a.finish(action, state, desiredHash, a.executeInSlot(pending, action, input))
			a.changes.record()
		}()
	}
}

// executeInSlot returns nil if the action was cancelled while it waited for a slot.
func (a *Applier) executeInSlot(pending context.Context, action decide.Action, input *Input) *actionResult {
	if a.slots.Acquire(pending, 1) != nil {
		return nil
	}
	defer a.slots.Release(1)
	tenant := a.owner.Owner.Namespace
	if a.cluster.InFlight.Acquire(pending, tenant) != nil {
		return nil
	}
	defer a.cluster.InFlight.Release(tenant)
	// A request that has started is not cancelled with its plan, because it could still take effect unseen.
	ctx := logr.NewContext(a.cluster.Lifetime, logr.FromContextOrDiscard(pending))
	result := a.execute(ctx, action, input)
	if isWrite(action) && result.failure == nil {
		logWrite(ctx, action.Verb, action.Node.ID.String())
	}
	return &result
}

// logWrite logs a write that has succeeded. Those that fail are in Result.Failures.
func logWrite(ctx context.Context, verb decide.Verb, object string) {
	logr.FromContextOrDiscard(ctx).Info("Wrote to a cluster", "verb", verb, "object", object)
}

// finish records the result of an action that was decided for some desired content.
func (a *Applier) finish(action decide.Action, state *objectState, desiredHash string, result *actionResult) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state.inFlight = false
	a.inFlight--
	if a.inFlight == 0 {
		close(a.idle)
	}
	if result == nil {
		return
	}

	now := a.timers.Clock.Now()
	state.recordPresence(action, *result)
	if state.desiredHash == desiredHash {
		state.recordOutcome(a.timers, action, *result, now)
	}
	if repair, isRepair := state.recordRepair(action, *result, desiredHash); isRepair {
		a.repairs = append(a.repairs, repair)
	}
	if result.mayStillTakeEffect && action.Verb == decide.Create {
		a.expectations.expect(action.Node.ID, now)
	}
	if result.failure != nil && !result.stale && !result.failure.FieldConflict {
		a.failures = multierror.Append(a.failures, fmt.Errorf("%s %s", action.Node.ID, result.failure.Message))
		a.failures.ErrorFormat = plan.FormatErrors
	}
	recordMetrics(action, *result)
}

func recordMetrics(action decide.Action, result actionResult) {
	outcome := "ok"
	switch {
	case action.Verb == decide.Read:
		return
	case result.stale:
		outcome = "stale"
	case result.failure != nil:
		outcome = "error"
	case action.Verb == decide.Repair:
		metrics.DriftRepairs.Inc()
	}
	metrics.Writes.WithLabelValues(string(action.Verb), outcome).Inc()
}
