// Package fair shares workers and request slots between namespaces, so that a busy namespace cannot starve the rest. It
// does no I/O.
package fair

import "slices"

// RoundRobin is a queue that takes turns between namespaces, and is first in, first out within each. It is not safe for
// concurrent use.
type RoundRobin[T comparable] struct {
	perNamespace int
	queues       map[string]*namespaceQueue[T]
	// ready has the namespaces with an item that may start, in the order of their turns.
	ready []*namespaceQueue[T]
}

type namespaceQueue[T comparable] struct {
	waiting, lowPriority []T
	// active counts the items between Pop and Done.
	active int
	// ready is true while the queue is in RoundRobin.ready.
	ready bool
}

func (q *namespaceQueue[T]) isEmpty() bool { return len(q.waiting)+len(q.lowPriority) == 0 }

// NewRoundRobin lets each namespace have at most perNamespace items between Pop and Done.
func NewRoundRobin[T comparable](perNamespace int) *RoundRobin[T] {
	return &RoundRobin[T]{perNamespace: perNamespace, queues: map[string]*namespaceQueue[T]{}}
}

// Push adds an item after the others of its namespace, but before those with low priority.
func (r *RoundRobin[T]) Push(namespace string, item T) {
	queue := r.queueOf(namespace)
	queue.waiting = append(queue.waiting, item)
	r.markIfReady(queue)
}

// PushLowPriority adds an item that starts only when no ordinary one of its namespace waits.
func (r *RoundRobin[T]) PushLowPriority(namespace string, item T) {
	queue := r.queueOf(namespace)
	queue.lowPriority = append(queue.lowPriority, item)
	r.markIfReady(queue)
}

// Promote makes an item an ordinary one, if it waits with low priority.
func (r *RoundRobin[T]) Promote(namespace string, item T) {
	queue := r.queues[namespace]
	if queue == nil {
		return
	}
	if i := slices.Index(queue.lowPriority, item); i >= 0 {
		queue.lowPriority, queue.waiting = slices.Delete(queue.lowPriority, i, i+1), append(queue.waiting, item)
	}
}

func (r *RoundRobin[T]) queueOf(namespace string) *namespaceQueue[T] {
	if r.queues[namespace] == nil {
		r.queues[namespace] = &namespaceQueue[T]{}
	}
	return r.queues[namespace]
}

// Pop returns the item whose turn it is, or false if none may start.
func (r *RoundRobin[T]) Pop() (item T, found bool) {
	if len(r.ready) == 0 {
		return item, false
	}
	queue := r.ready[0]
	r.ready = slices.Delete(r.ready, 0, 1)
	queue.ready = false

	from := &queue.waiting
	if len(*from) == 0 {
		from = &queue.lowPriority
	}
	item = (*from)[0]
	clear((*from)[:1]) // The array must not keep the item alive.
	*from = (*from)[1:]
	queue.active++
	r.markIfReady(queue)
	return item, true
}

// Done reports that one of the namespace's items from Pop has finished.
func (r *RoundRobin[T]) Done(namespace string) {
	queue := r.queues[namespace]
	queue.active--
	if queue.active == 0 && queue.isEmpty() {
		delete(r.queues, namespace)
	}
	r.markIfReady(queue)
}

func (r *RoundRobin[T]) markIfReady(queue *namespaceQueue[T]) {
	if !queue.ready && !queue.isEmpty() && queue.active < r.perNamespace {
		r.ready = append(r.ready, queue)
		queue.ready = true
	}
}
