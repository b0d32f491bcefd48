package syncer

import (
	"context"
	"errors"

	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/timing"
)

var errNotKnown = errors.New("the hub changed while it was being read: try again")

// DryRun predicts what syncing a key would eventually change in a cluster. It writes nothing, and uses no Sink.
func DryRun(ctx context.Context, timers *timing.Timers, cluster *connection.Connection, key Key, source Source) ([]apply.Change, error) {
	defer source.Forget(key)
	defer source.EndSync(key)
	input, err := plannedInput(ctx, cluster, key, source, nil)
	if err != nil {
		return nil, err
	}
	return apply.DryRun(ctx, timers, cluster, input)
}

// PlanOf returns the plan that syncing a key would apply. It writes nothing.
func PlanOf(ctx context.Context, cluster *connection.Connection, key Key, source Source) (*plan.Plan, error) {
	defer source.Forget(key)
	defer source.EndSync(key)
	item, err := plannedItem(ctx, cluster, key, source)
	if err != nil {
		return nil, err
	}
	return item.Plan, nil
}

func plannedInput(ctx context.Context, cluster *connection.Connection, key Key, source Source, budget *apply.CELBudget) (apply.Input, error) {
	item, err := plannedItem(ctx, cluster, key, source)
	if err != nil {
		return apply.Input{}, err
	}
	input, known, err := item.input(ctx, budget)
	if err == nil && !known {
		err = errNotKnown
	}
	return input, err
}

func plannedItem(ctx context.Context, cluster *connection.Connection, key Key, source Source) (*WorkItem, error) {
	item, err := source.WorkItem(ctx, &Request{Key: key, Connection: cluster, Notify: func() {}})
	switch {
	case err != nil:
		return nil, err
	case item == nil:
		return nil, errNotKnown
	case item.Plan == nil:
		return nil, errors.New(item.Halt.Message)
	}
	return item, nil
}
