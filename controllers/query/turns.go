package query

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"fedstack.io/fedstack/internal/util/fair"
)

const (
	// maxRunning bounds the memory that queries take. One namespace gets so few of those that several must be slow
	// at once before another waits.
	maxRunning, maxRunningPerNamespace = 8, 2
	// maxAdmittedPerNamespace counts the queries that run and those that wait.
	maxAdmittedPerNamespace = 32
)

// turns decides which queries run. It is safe for concurrent use.
type turns struct {
	running *fair.Semaphore

	mu         sync.Mutex
	namespaces map[string]*namespaceTurns
}

type namespaceTurns struct {
	// admitted is guarded by the lock of turns.
	admitted int
	running  *semaphore.Weighted
}

func newTurns() *turns {
	return &turns{running: fair.NewSemaphore(maxRunning), namespaces: map[string]*namespaceTurns{}}
}

// ticket is one query's place. Its methods must not be called concurrently.
type ticket struct {
	turns     *turns
	namespace string
	own       *namespaceTurns
	hasTurn   bool
}

// admit returns nil if the namespace is at its limit. Otherwise the caller must release the ticket.
func (t *turns) admit(namespace string) *ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.namespaces[namespace]
	if own == nil {
		own = &namespaceTurns{running: semaphore.NewWeighted(maxRunningPerNamespace)}
		t.namespaces[namespace] = own
	}
	if own.admitted == maxAdmittedPerNamespace {
		return nil
	}
	own.admitted++
	return &ticket{turns: t, namespace: namespace, own: own}
}

func (t *ticket) awaitTurn(ctx context.Context) error {
	if err := t.own.running.Acquire(ctx, 1); err != nil {
		return err
	}
	if err := t.turns.running.Acquire(ctx, t.namespace); err != nil {
		t.own.running.Release(1)
		return err
	}
	t.hasTurn = true
	return nil
}

func (t *ticket) release() {
	if t.hasTurn {
		t.turns.running.Release(t.namespace)
		t.own.running.Release(1)
	}
	t.turns.mu.Lock()
	defer t.turns.mu.Unlock()
	t.own.admitted--
	if t.own.admitted == 0 {
		delete(t.turns.namespaces, t.namespace)
	}
}
