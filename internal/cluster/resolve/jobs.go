package resolve

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/scheduler"
)

// Jobs runs the tasks of one binding in the background, and remembers how they ended. It is only a cache: after a
// restart, a task that failed is tried once more. Its methods must not be called concurrently.
type Jobs struct {
	timers *timing.Timers
	// notify is called when a job ends.
	notify func()

	mu    sync.Mutex
	byKey map[string]*job
}

type job struct {
	task    renders.Task
	cancel  context.CancelFunc
	running bool
	started time.Time
	// slowAt is when the job counts as slow: a while after its turn at the renderer has come, or after a long wait for it.
	slowAt time.Time
	// slowTimer is nil until its turn has come.
	slowTimer clock.Timer

	// succeeded is true once render is the result.
	succeeded bool
	render    *plan.RenderedChart
	// err is that of the last try. It stays while the next one runs, so that the status does not flap.
	err     error
	backoff time.Duration
	retryAt time.Time
}

func (j *job) hasFailedForGood() bool {
	_, failed := errors.AsType[*FailedError](j.err)
	return failed
}

// Result is a task that has succeeded.
type Result struct {
	Task   renders.Task
	Render *plan.RenderedChart
}

// NewJobs returns Jobs that call notify, which must not block, whenever there is news.
func NewJobs(timers *timing.Timers, notify func()) *Jobs {
	return &Jobs{timers: timers, notify: notify, byKey: map[string]*job{}}
}

// Retain cancels and forgets the jobs of all tasks but the given ones.
func (j *Jobs) Retain(tasks []renders.Task) {
	j.mu.Lock()
	defer j.mu.Unlock()
	kept := make(map[string]*job, len(tasks))
	for _, task := range tasks {
		if found := j.byKey[task.Key]; found != nil {
			kept[task.Key] = found
		}
	}
	for key, old := range j.byKey {
		if kept[key] == nil {
			old.cancel()
		}
	}
	j.byKey = kept
}

// Start runs a task until ctx ends, unless it is running, has ended for good or is backing off. In the last case it
// returns when to call again.
func (j *Jobs) Start(ctx context.Context, task renders.Task, resolver Resolver) (retryAfter time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now, current := j.timers.Clock.Now(), j.byKey[task.Key]
	switch {
	case current == nil:
		current = &job{started: now, slowAt: now.Add(j.timers.RenderQueueDebounce)}
		j.byKey[task.Key] = current
	case current.running, current.succeeded, current.hasFailedForGood():
		return 0
	case now.Before(current.retryAt):
		return current.retryAt.Sub(now)
	}
	ctx, cancel := context.WithCancel(ctx)
	current.task, current.cancel, current.running = task, cancel, true
	resolver.onTurn = func() { j.noteTurn(current) }
	go func() {
		defer cancel()
		render, err := resolver.Resolve(ctx, task)
		j.finish(current, render, err, ctx.Err() != nil)
		j.notify()
	}()
	return 0
}

func (j *Jobs) noteTurn(running *job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if running.slowTimer == nil {
		running.slowAt = scheduler.Earliest(running.slowAt, j.timers.Clock.Now().Add(j.timers.ProgressInterval))
		running.slowTimer = j.timers.Clock.AfterFunc(j.timers.ProgressInterval, j.notify)
	}
}

func (j *Jobs) finish(ended *job, render *plan.RenderedChart, err error, cancelled bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	ended.running = false
	if ended.slowTimer != nil {
		ended.slowTimer.Stop()
	}
	// The end of a connection says nothing about the chart.
	if cancelled {
		return
	}
	ended.succeeded, ended.render, ended.err = err == nil, render, err
	ended.backoff = min(max(2*ended.backoff, j.timers.RetryBase), j.timers.RetryMax)
	ended.retryAt = j.timers.Clock.Now().Add(ended.backoff)
}

// Results returns the tasks that have succeeded.
func (j *Jobs) Results() (results []Result) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, ended := range j.byKey {
		if ended.succeeded {
			results = append(results, Result{Task: ended.task, Render: ended.render})
		}
	}
	return results
}

// Failure returns why a task's last try failed, if it did.
func (j *Jobs) Failure(task renders.Task) (failure decide.RenderFailure, failed bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch found := j.byKey[task.Key]; {
	case found == nil || found.err == nil:
		return failure, false
	case found.hasFailedForGood():
		return decide.RenderFailure{Message: found.err.Error(), Permanent: true}, true
	default:
		return decide.RenderFailure{Message: "the chart cannot be rendered yet: " + found.err.Error()}, true
	}
}

// QuietFor returns how much longer a status is not worth writing, because a job that has only just begun is about to
// change it.
func (j *Jobs) QuietFor() time.Duration {
	return j.timeUntil(func(running *job) time.Time { return running.started.Add(j.timers.ProgressInterval) })
}

// QueuedFor is as QuietFor, for a status that only says that charts are being rendered. In a large fleet, most jobs
// first wait for their turn.
func (j *Jobs) QueuedFor() time.Duration {
	return j.timeUntil(func(running *job) time.Time { return running.slowAt })
}

// timeUntil returns the time until the first moment that is still to come, among the jobs on their first try.
func (j *Jobs) timeUntil(moment func(*job) time.Time) (soonest time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, begun := range j.byKey {
		if left := moment(begun).Sub(j.timers.Clock.Now()); begun.running && begun.err == nil && left > 0 {
			soonest = queue.Sooner(soonest, left)
		}
	}
	return soonest
}
