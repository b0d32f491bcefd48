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
	waiting []T
	// active counts the items between Pop and Done.
	active int
	// ready is true while the queue is in RoundRobin.ready.
	ready bool
}

func (q *namespaceQueue[T]) isEmpty() bool { return len(q.waiting) == 0 }

// NewRoundRobin lets each namespace have at most perNamespace items between Pop and Done.
func NewRoundRobin[T comparable](perNamespace int) *RoundRobin[T] {
	return &RoundRobin[T]{perNamespace: perNamespace, queues: map[string]*namespaceQueue[T]{}}
}

// Push adds an item after the others of its namespace.
func (r *RoundRobin[T]) Push(namespace string, item T) {
	queue := r.queueOf(namespace)
	queue.waiting = append(queue.waiting, item)
	r.markIfReady(queue)
}

// Remove takes an item out, and reports whether it was waiting.
func (r *RoundRobin[T]) Remove(namespace string, item T) bool {
	queue := r.queues[namespace]
	if queue == nil {
		return false
	}
	i := slices.Index(queue.waiting, item)
	if i < 0 {
		return false
	}
	queue.waiting = slices.Delete(queue.waiting, i, i+1)
	if queue.isEmpty() {
		r.ready, queue.ready = slices.DeleteFunc(r.ready, func(other *namespaceQueue[T]) bool { return other == queue }), false
	}
	r.dropIfIdle(namespace)
	return true
}

func (r *RoundRobin[T]) dropIfIdle(namespace string) {
	if queue := r.queues[namespace]; queue.active == 0 && queue.isEmpty() {
		delete(r.queues, namespace)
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

	item = queue.waiting[0]
	clear(queue.waiting[:1]) // The array must not keep the item alive.
	queue.waiting = queue.waiting[1:]
	queue.active++
	r.markIfReady(queue)
	return item, true
}

// Done reports that one of the namespace's items from Pop has finished.
func (r *RoundRobin[T]) Done(namespace string) {
	queue := r.queues[namespace]
	queue.active--
	r.dropIfIdle(namespace)
	r.markIfReady(queue)
}

func (r *RoundRobin[T]) markIfReady(queue *namespaceQueue[T]) {
	if !queue.ready && !queue.isEmpty() && queue.active < r.perNamespace {
		r.ready = append(r.ready, queue)
		queue.ready = true
	}
}
