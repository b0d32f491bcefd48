package syncer

import (
	"context"

	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/timing"
)

// Inspect returns a key's plan, and the state that a sync would find its objects in. It writes nothing, and uses no Sink.
func Inspect(ctx context.Context, timers *timing.Timers, cluster *connection.Connection, key Key, source Source) (*plan.Plan, map[plan.ID]decide.ObjectState, error) {
	defer source.Forget(key)
	defer source.EndSync(key)
	input, err := plannedInput(ctx, cluster, key, source, apply.NewCELBudget(timers.Clock))
	if err != nil {
		return nil, nil, err
	}
	states, err := apply.Inspect(ctx, timers, cluster, input)
	return input.Plan, states, err
}
