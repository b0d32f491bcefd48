package syncer

import (
	"context"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/util/timing"
)

// ownerState is what lasts from one sync of a key to the next.
type ownerState struct {
	timers *timing.Timers
	key    Key
	notify func()
	// registered is nil once the key is unregistered. It is guarded by the Syncer's lock.
	registered Source
	// resumed is true from Syncer.Resume until the first result.
	resumed atomic.Bool
	// lane is where a sync waits or runs, or nil. It is guarded by the queue's lock.
	lane *lane

	// source is that of the last sync. It is nil once it has forgotten the key.
	source Source

	expectations *apply.Expectations
	budget       *apply.CELBudget
	// applier is nil while there is no plan or no connection.
	applier *apply.Applier
}

func newOwnerState(syncer *Syncer, key Key) *ownerState {
	timers := syncer.options.Timers
	state := &ownerState{
		timers:       timers,
		key:          key,
		expectations: apply.NewExpectations(timers, syncer.startTime),
		budget:       apply.NewCELBudget(timers.Clock),
	}
	state.notify = func() { syncer.queue.Add(state) }
	return state
}

// sync takes the owner's plan as far as it can go now, and reports the result.
func (o *ownerState) sync(ctx context.Context, request *Request) error {
	if o.applier != nil && !o.applier.Uses(request.Connection) {
		o.closeApplier()
	}
	defer o.source.EndSync(o.key)
	item, err := o.source.WorkItem(ctx, request)
	if err != nil || item == nil {
		return err
	}
	if item.Plan == nil {
		o.closeApplier()
		return item.Sink.Report(ctx, SyncResult{Item: item})
	}
	input, known, err := item.input(ctx, o.budget)
	if !known {
		return err
	}
	result, err := o.apply(ctx, request, input)
	if err != nil {
		return err
	}
	if !result.Transient {
		o.resumed.Store(false)
	}
	return item.Sink.Report(ctx, SyncResult{Item: item, Result: result})
}

func (o *ownerState) apply(ctx context.Context, request *Request, input apply.Input) (apply.Result, error) {
	if o.applier == nil {
		o.applier = apply.New(o.timers, request.Connection, o.key.Owner, o.expectations, o.notify)
	}
	o.budget.Begin(ctx, input.Plan)
	result, err := o.applier.Run(ctx, input)
	request.RetryAfter(result.RetryAfter)
	if resumeAfter := o.budget.End(); resumeAfter > 0 {
		request.RetryAfter(resumeAfter)
		result.Transient = result.Transient || resumeAfter <= time.Millisecond
	}
	switch {
	case request.Connection.Lifetime.Err() != nil:
		// Requests that failed because the connection closed say nothing about the objects, and another sync follows.
		result.Transient = true
	case result.Failures != nil:
		log.FromContext(ctx).Error(result.Failures, "Some writes failed and will be retried")
	}
	return result, err
}

func (o *ownerState) closeApplier() {
	if o.applier != nil {
		o.applier.Close()
		o.applier = nil
	}
}

func (o *ownerState) close() {
	o.closeApplier()
	if o.source != nil {
		o.source.Forget(o.key)
		o.source = nil
	}
}
