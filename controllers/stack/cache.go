package stack

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/watch"
)

// stackCache is the state that lasts from one reconcile of a stack to the next. It needs no lock, because the queue
// gives a stack to one worker at a time.
type stackCache struct {
	// sources watches the objects on the hub that the stack's members come from.
	sources  *watch.Watcher
	packages packageState
	compiled compileResult
	// snapshot is nil unless the next reconcile may be a partial one.
	snapshot          *snapshot
	debounce          statusDebounce
	placementWarnings placementWarnings

	// restored is true for a stack that arrived with a finalizer but no status, as one from a backup does, until all
	// its bindings have been written.
	restored bool
	// committedGeneration is the last generation for which this process has written all bindings.
	committedGeneration int64
	// tooLargeGeneration is the last generation that left no room for even the smallest status.
	tooLargeGeneration int64
}

// stackCaches has a stackCache for each stack. It is safe for concurrent use.
type stackCaches struct {
	watches *watch.Pool
	// enqueue is called when a source of a stack changes.
	enqueue func(stack types.NamespacedName)

	mu      sync.Mutex
	byStack map[types.NamespacedName]*stackCache
}

func newStackCaches(watches *watch.Pool, enqueue func(types.NamespacedName)) *stackCaches {
	return &stackCaches{watches: watches, enqueue: enqueue, byStack: map[types.NamespacedName]*stackCache{}}
}

// get returns a stack's cache, and creates it on first use.
func (c *stackCaches) get(stack *v1alpha1.FederatedStack) *stackCache {
	key := client.ObjectKeyFromObject(stack)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byStack[key] == nil {
		c.byStack[key] = &stackCache{
			sources:  c.watches.NewWatcher(func() { c.enqueue(key) }),
			restored: hubclient.HasFinalizer(stack) && stack.Status.ObservedGeneration == 0,
		}
	}
	return c.byStack[key]
}

// remove drops a stack's cache, and stops watching and fetching its sources.
func (c *stackCaches) remove(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cache := c.byStack[key]; cache != nil {
		cache.sources.Close()
		cache.packages.close()
		delete(c.byStack, key)
	}
}
