package stack

import (
	"sync"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
)

const (
	readyEventBurst      = 25
	readyEventsPerSecond = 2
	limitedNamespaces    = 256
)

// readyEventLimit drops a namespace's Ready Events when many stacks get one at once. That is when the hub is busiest, and
// they say no more than the statuses do. It is safe for concurrent use.
type readyEventLimit struct {
	clock clock.PassiveClock

	mu          sync.Mutex
	byNamespace *lru.Cache
}

func newReadyEventLimit(clk clock.PassiveClock) *readyEventLimit {
	return &readyEventLimit{clock: clk, byNamespace: lru.New(limitedNamespaces)}
}

func (l *readyEventLimit) allow(namespace string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	cached, _ := l.byNamespace.Get(namespace)
	limiter, found := cached.(flowcontrol.PassiveRateLimiter)
	if !found {
		limiter = flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(readyEventsPerSecond, readyEventBurst, l.clock)
		l.byNamespace.Add(namespace, limiter)
	}
	return limiter.TryAccept()
}
