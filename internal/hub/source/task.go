package source

import (
	"context"
	"errors"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

var errPanicked = errors.New("internal error: see the controller's log")

// task is a call that runs in the background.
type task[T any] struct {
	cancel context.CancelFunc
	done   chan struct{}
	// value and err are valid once finished returns true.
	value T
	err   error
}

// startTask calls notify once the task has finished, unless it was stopped.
func startTask[T any](ctx context.Context, notify func(), run func(context.Context) (T, error)) *task[T] {
	ctx, cancel := context.WithCancel(ctx)
	t := &task[T]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer cancel()
		t.call(ctx, run)
		close(t.done)
		if ctx.Err() == nil {
			notify()
		}
	}()
	return t
}

// call recovers from a panic as a reconcile does, so that what one server sends cannot end the process.
func (t *task[T]) call(ctx context.Context, run func(context.Context) (T, error)) {
	defer func() {
		if cause := recover(); cause != nil {
			for _, handle := range utilruntime.PanicHandlers {
				handle(ctx, cause)
			}
			t.err = errPanicked
		}
	}()
	t.value, t.err = run(ctx)
}

// finished is false for a nil task.
func (t *task[T]) finished() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// stop does nothing for a nil task.
func (t *task[T]) stop() {
	if t != nil {
		t.cancel()
	}
}
