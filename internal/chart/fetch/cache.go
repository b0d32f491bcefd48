package fetch

import (
	"container/list"
	"context"
	"crypto/sha256"
	"net/url"
	"sync"
	"time"
)

const (
	// maxIdle is how long an entry stays while others are used and it is not.
	maxIdle = time.Hour
	// entryOverhead and urlOverhead are estimates, in bytes.
	entryOverhead = 512
	urlOverhead   = 160
)

// accessID is a hash of a server and the credentials for it.
type accessID [sha256.Size]byte

// cacheKey has the credentials in it, so only those who hold the same ones share an entry.
type cacheKey struct {
	access   accessID
	resource string
}

type cached[V any] struct {
	value     V
	fetchedAt time.Time
	// unguarded has the URLs that were requested with no check of their address. A policy must list them all
	// for the entry to be used.
	unguarded []*url.URL
}

type cacheSlot[V any] struct {
	cached[V]
	key    cacheKey
	size   int
	usedAt time.Time
}

// cache drops the least recently used entries to stay within a number of bytes. It always keeps the last one.
type cache[V any] struct {
	limit  int
	sizeOf func(V) int

	mu    sync.Mutex
	size  int
	slots map[cacheKey]*list.Element
	// byUse has *cacheSlot[V], the most recently used first.
	byUse list.List
	// loading has a channel for each locked key, which is closed when it is unlocked.
	loading map[cacheKey]chan struct{}
}

func newCache[V any](limit int, sizeOf func(V) int) *cache[V] {
	return &cache[V]{limit: limit, sizeOf: sizeOf, slots: map[cacheKey]*list.Element{}, loading: map[cacheKey]chan struct{}{}}
}

func (c *cache[V]) get(key cacheKey, now time.Time) (cached[V], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.evict(now)
	element, found := c.slots[key]
	if !found {
		return cached[V]{}, false
	}
	c.byUse.MoveToFront(element)
	slot := element.Value.(*cacheSlot[V])
	slot.usedAt = now
	return slot.cached, true
}

func (c *cache[V]) put(key cacheKey, entry cached[V]) {
	slot := &cacheSlot[V]{cached: entry, key: key, usedAt: entry.fetchedAt, size: entryOverhead + len(key.resource) + c.sizeOf(entry.value)}
	for _, u := range entry.unguarded {
		slot.size += urlOverhead + len(u.Host) + len(u.Path) + len(u.RawPath)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, found := c.slots[key]; found {
		c.remove(old)
	}
	c.slots[key] = c.byUse.PushFront(slot)
	c.size += slot.size
	c.evict(entry.fetchedAt)
}

func (c *cache[V]) evict(now time.Time) {
	for c.byUse.Len() > 1 && (c.size > c.limit || now.Sub(c.byUse.Back().Value.(*cacheSlot[V]).usedAt) > maxIdle) {
		c.remove(c.byUse.Back())
	}
}

func (c *cache[V]) remove(element *list.Element) {
	slot := c.byUse.Remove(element).(*cacheSlot[V])
	delete(c.slots, slot.key)
	c.size -= slot.size
}

// lock lets one caller at a time load a key. The next finds the entry, but never the other's failure, which may be
// due to that caller's policy or context. It reports false if ctx ends first.
func (c *cache[V]) lock(ctx context.Context, key cacheKey) bool {
	for {
		c.mu.Lock()
		unlocked, locked := c.loading[key]
		if !locked {
			c.loading[key] = make(chan struct{})
		}
		c.mu.Unlock()
		if !locked {
			return true
		}
		select {
		case <-unlocked:
		case <-ctx.Done():
			return false
		}
	}
}

func (c *cache[V]) unlock(key cacheKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.loading[key])
	delete(c.loading, key)
}

func sizeOfStrings(values []string) int {
	const header = 16
	size := header * len(values)
	for _, value := range values {
		size += len(value)
	}
	return size
}
