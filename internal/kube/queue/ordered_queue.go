package queue

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

// Order decides which of a queue's items may start next. The queue calls it with a lock held.
type Order[T comparable] interface {
	Push(T)
	// Touch is called for an item that is added again while it waits. That may let it start.
	Touch(T)
	// Pop returns false if no item may start.
	Pop() (T, bool)
	// Done follows each Pop, once the item has been processed.
	Done(T)
}

// New returns a work queue with a custom order. The clock times AddAfter and AddRateLimited.
func New[T comparable](name string, clk clock.WithTicker, order Order[T]) workqueue.TypedRateLimitingInterface[T] {
	queue := &orderedQueue[T]{order: order, dirty: sets.New[T](), processing: sets.New[T]()}
	queue.mirror = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: &queue.mirrorOrder})
	queue.available.L, queue.drained.L = &queue.mu, &queue.mu
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Name: name, Queue: queue, Clock: clk})
	return workqueue.NewTypedRateLimitingQueueWithConfig(NewRateLimiter[T](), workqueue.TypedRateLimitingQueueConfig[T]{DelayingQueue: delaying})
}

// orderedQueue is a workqueue.TypedInterface. client-go's queue accepts a custom order, but cannot hold an item back:
// it assumes that every queued item may start, and wakes no worker when finishing one item lets another start.
type orderedQueue[T comparable] struct {
	mu                 sync.Mutex
	available, drained sync.Cond
	order              Order[T]
	// An item that is both dirty and processing is queued again when it is done.
	dirty, processing sets.Set[T]
	shuttingDown      bool
	draining          bool

	// mirror gets every change, because only client-go's own queue can report the standard workqueue metrics.
	mirror      workqueue.TypedInterface[T]
	mirrorOrder dictatedOrder[T]
}

func (q *orderedQueue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.shuttingDown:
		return
	case q.processing.Has(item):
	case q.dirty.Has(item):
		q.order.Touch(item)
		q.available.Signal()
		return
	default:
		q.order.Push(item)
		q.available.Signal()
	}
	q.dirty.Insert(item)
	q.mirror.Add(item)
}

func (q *orderedQueue[T]) Get() (item T, shutdown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		if item, found := q.order.Pop(); found {
			q.dirty.Delete(item)
			q.processing.Insert(item)
			q.mirrorOrder.next = item
			q.mirror.Get()
			return item, false
		}
		if q.shuttingDown {
			return item, true
		}
		q.available.Wait()
	}
}

func (q *orderedQueue[T]) Done(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.processing.Has(item) {
		return
	}
	q.processing.Delete(item)
	q.mirror.Done(item)
	q.order.Done(item)
	if q.dirty.Has(item) {
		q.order.Push(item)
	}
	if q.mirror.Len() > 0 {
		q.available.Signal()
	}
	q.drained.Broadcast()
}

func (q *orderedQueue[T]) Len() int { return q.mirror.Len() }

func (q *orderedQueue[T]) ShutDown() { q.shutDown(false) }

func (q *orderedQueue[T]) ShutDownWithDrain() { q.shutDown(true) }

func (q *orderedQueue[T]) shutDown(drain bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shuttingDown, q.draining = true, drain
	q.mirror.ShutDown()
	q.available.Broadcast()
	q.drained.Broadcast()
	for q.draining && len(q.processing) > 0 {
		q.drained.Wait()
	}
}

func (q *orderedQueue[T]) ShuttingDown() bool { return q.mirror.ShuttingDown() }

// dictatedOrder is a workqueue.Queue that only counts its items, and is told which one to hand out.
type dictatedOrder[T comparable] struct {
	waiting int
	next    T
}

func (*dictatedOrder[T]) Touch(T)    {}
func (o *dictatedOrder[T]) Push(T)   { o.waiting++ }
func (o *dictatedOrder[T]) Len() int { return o.waiting }

func (o *dictatedOrder[T]) Pop() T {
	o.waiting--
	return o.next
}
