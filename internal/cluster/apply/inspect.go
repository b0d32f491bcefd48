package apply

import (
	"context"
	"slices"
	"time"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/timing"
)

// Inspect returns the state that Run would find each desired object in. It only reads, so it cannot know that the
// cluster refuses a write. What has not loaded within the request timeout is reported as being looked up.
// The input must have a CEL budget.
func Inspect(ctx context.Context, timers *timing.Timers, cluster *connection.Connection, input Input) (map[plan.ID]decide.ObjectState, error) {
	if len(input.Plan.RenderErrors) > 0 {
		return map[plan.ID]decide.ObjectState{}, nil
	}
	changed := make(chan struct{}, 1)
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	a := New(timers, cluster, input.Plan.Owner, NewExpectations(timers, time.Time{}), notify)
	defer a.Close()
	a.setPlan(input.Plan, input.Suspended)
	timeout := timers.Clock.NewTimer(timers.RequestTimeout)
	defer timeout.Stop()

	for {
		a.waitForActions(ctx)
		input.CEL.Begin(ctx, input.Plan)
		snapshot, _ := a.observe(&input)
		snapshot.Outputs = a.evaluateOutputs(ctx, &input, snapshot.Objects)
		resumeAfter := input.CEL.End()
		actions, report, states := decide.WithObjectStates(input.Plan, snapshot)
		reads := slices.DeleteFunc(actions, func(action decide.Action) bool {
			return isWrite(action) || snapshot.Objects[action.Node.ID].Failure != nil
		})
		a.start(ctx, reads, &input)
		if !report.Loading && resumeAfter == 0 && len(reads) == 0 && !isAnyInFlight(snapshot) {
			return states, nil
		}
		var resume <-chan time.Time
		if resumeAfter > 0 {
			resume = timers.Clock.After(resumeAfter)
		}
		select {
		case <-changed:
		case <-resume:
		case <-timeout.C():
			return states, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func isAnyInFlight(snapshot decide.Snapshot) bool {
	for _, observed := range snapshot.Objects {
		if observed.InFlight {
			return true
		}
	}
	return false
}
