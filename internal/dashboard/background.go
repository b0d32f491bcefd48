package dashboard

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
)

const (
	// maxAge is how long an answer that cannot be watched is shown before it is asked for again.
	maxAge     = 25 * time.Second
	maxAnswers = 16
)

// background keeps answers that are slow to get, so that no page waits for one.
type background[K comparable, V any] struct {
	clock clock.PassiveClock
	// notify is called when an answer has arrived.
	notify func()
	load   func(context.Context, K) (V, error)

	mu      sync.Mutex
	entries *lru.Cache
}

// loaded is the last answer. An error leaves the value before it.
type loaded[V any] struct {
	value V
	err   error
	// done is false until there has been an answer or an error.
	done bool
}

type entry[V any] struct {
	loaded[V]
	version string
	at      time.Time
	loading bool
}

func newBackground[K comparable, V any](clock clock.PassiveClock, notify func(), load func(context.Context, K) (V, error)) *background[K, V] {
	return &background[K, V]{clock: clock, notify: notify, load: load, entries: lru.New(maxAnswers)}
}

// get returns the last answer at once. If that is old, or for another version, it starts to load a new one.
func (b *background[K, V]) get(key K, version string) loaded[V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	cached, _ := b.entries.Get(key)
	current, found := cached.(*entry[V])
	if !found {
		current = &entry[V]{}
		b.entries.Add(key, current)
	}
	if !current.loading && (!current.done || current.version != version || b.clock.Since(current.at) > maxAge) {
		current.loading, current.version = true, version
		go b.reload(key, current)
	}
	return current.loaded
}

func (b *background[K, V]) reload(key K, current *entry[V]) {
	defer b.notify()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	value, err := b.load(ctx, key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		current.value = value
	}
	current.err, current.done, current.loading, current.at = err, true, false, b.clock.Now()
}
