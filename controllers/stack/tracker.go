package stack

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// allClusters stands for a change that may affect any cluster of a stack.
const allClusters = ""

// changeTracker queues the stacks that a change affects, and records for which of their clusters. It is safe for
// concurrent use.
type changeTracker struct {
	enqueueAfter func(stack types.NamespacedName, delay time.Duration)

	mu sync.Mutex
	// dirtyClusters has, by stack, the clusters that have changed since its last reconcile began. A stack has an entry
	// only from its first reconcile on, which looks at all clusters anyway.
	dirtyClusters map[types.NamespacedName]sets.Set[string]
	// reportDelays has, for a stack in many clusters, how long reports are collected before it is queued.
	reportDelays map[types.NamespacedName]time.Duration
	// subscribers has, by stack, the other stacks that have read it. subscriptions is the inverse.
	subscribers, subscriptions map[types.NamespacedName]sets.Set[types.NamespacedName]
}

func newChangeTracker(enqueueAfter func(types.NamespacedName, time.Duration)) *changeTracker {
	return &changeTracker{
		enqueueAfter:  enqueueAfter,
		reportDelays:  map[types.NamespacedName]time.Duration{},
		dirtyClusters: map[types.NamespacedName]sets.Set[string]{},
		subscribers:   map[types.NamespacedName]sets.Set[types.NamespacedName]{},
		subscriptions: map[types.NamespacedName]sets.Set[types.NamespacedName]{},
	}
}

// markDirty queues a stack because of a change in one cluster, or in allClusters.
func (t *changeTracker) markDirty(stack types.NamespacedName, cluster string) {
	t.record(stack, cluster)
	t.enqueueAfter(stack, 0)
}

// record marks a cluster as dirty, and returns the stack's delay for reports.
func (t *changeTracker) record(stack types.NamespacedName, cluster string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if dirty := t.dirtyClusters[stack]; dirty != nil {
		dirty.Insert(cluster)
	}
	return t.reportDelays[stack]
}

// notifySubscribers queues the stacks that have read one that has changed.
func (t *changeTracker) notifySubscribers(changed types.NamespacedName) {
	for _, subscriber := range t.subscribersOf(changed) {
		t.markDirty(subscriber, allClusters)
	}
}

func (t *changeTracker) subscribersOf(stack types.NamespacedName) []types.NamespacedName {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.subscribers[stack].UnsortedList()
}

// markReported is markDirtyAndNotify for a change to a binding, except that each stack is queued after its delay. A
// reconcile for each would cost the square of the fleet.
func (t *changeTracker) markReported(stack types.NamespacedName, cluster string) {
	t.enqueueAfter(stack, t.record(stack, cluster))
	for _, subscriber := range t.subscribersOf(stack) {
		t.enqueueAfter(subscriber, t.record(subscriber, allClusters))
	}
}

func (t *changeTracker) setReportDelay(stack types.NamespacedName, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reportDelays[stack] = delay
}

func (t *changeTracker) markDirtyAndNotify(stack types.NamespacedName, cluster string) {
	t.markDirty(stack, cluster)
	t.notifySubscribers(stack)
}

// takeDirtyClusters returns a stack's dirty clusters, which may include allClusters, and marks them as clean. A
// reconcile must call it before it reads the clusters, so that it misses no change.
func (t *changeTracker) takeDirtyClusters(stack types.NamespacedName) sets.Set[string] {
	t.mu.Lock()
	defer t.mu.Unlock()
	dirty, tracked := t.dirtyClusters[stack]
	t.dirtyClusters[stack] = sets.New[string]()
	if !tracked {
		return sets.New(allClusters)
	}
	return dirty
}

// subscribe has a stack queued whenever a peer, or one of its bindings or revisions, changes. A reconcile must call
// it before it reads the peer.
func (t *changeTracker) subscribe(stack, peer types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	insertInto(t.subscribers, peer, stack)
	insertInto(t.subscriptions, stack, peer)
}

// unsubscribeExcept ends a stack's subscriptions to all but some peers.
func (t *changeTracker) unsubscribeExcept(stack types.NamespacedName, keep sets.Set[types.NamespacedName]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for peer := range t.subscriptions[stack].Difference(keep) {
		deleteFrom(t.subscribers, peer, stack)
		deleteFrom(t.subscriptions, stack, peer)
	}
}

// forget drops the state of a stack that no longer exists. Its subscribers stay, since it may be created again.
func (t *changeTracker) forget(stack types.NamespacedName) {
	t.unsubscribeExcept(stack, nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.dirtyClusters, stack)
	delete(t.reportDelays, stack)
}

func insertInto(index map[types.NamespacedName]sets.Set[types.NamespacedName], key, value types.NamespacedName) {
	if index[key] == nil {
		index[key] = sets.New[types.NamespacedName]()
	}
	index[key].Insert(value)
}

func deleteFrom(index map[types.NamespacedName]sets.Set[types.NamespacedName], key, value types.NamespacedName) {
	index[key].Delete(value)
	if len(index[key]) == 0 {
		delete(index, key)
	}
}
