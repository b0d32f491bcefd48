package source

import (
	"errors"
	"time"

	"fedstack.io/fedstack/internal/chart/fetch"
)

// maxDoublings keeps the backoff from overflowing.
const maxDoublings = 20

// attempts is a task that is repeated until it succeeds.
type attempts[T any] struct {
	// task is nil between attempts.
	task *task[T]
	// err is that of the last attempt that ended.
	err      error
	ended    time.Time
	failures int
}

// finish takes in the result of the task, which must have finished.
func (a *attempts[T]) finish(now time.Time) {
	a.task, a.err, a.ended = nil, a.task.err, now
	a.failures++
	if a.err == nil {
		a.failures = 0
	}
}

// reset stops the task, and forgets all failures.
func (a *attempts[T]) reset() {
	a.task.stop()
	*a = attempts[T]{}
}

// retryAt is the zero time unless the last attempt failed. A server that asks for a longer pause than limit gets it.
func (a *attempts[T]) retryAt(base, limit time.Duration) time.Time {
	if a.err == nil {
		return time.Time{}
	}
	pause := min(base<<min(a.failures-1, maxDoublings), limit)
	if unavailable, isUnavailable := errors.AsType[*fetch.UnavailableError](a.err); isUnavailable {
		pause = max(pause, unavailable.RetryAfter)
	}
	return a.ended.Add(pause)
}
