package manager

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/util/poll"
)

const catchUpPeriod = 500 * time.Millisecond

type newInformerFunc func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer

// ownWrites keeps a client that reads its own writes from waiting forever. controller-runtime holds a read until the
// events of earlier writes have arrived. But an informer that lists again after a broken watch skips events: it gets
// none for a write to an object that is gone by then. So the client is also told how far the informer's store has come.
//
// It is for one cache and its client.
type ownWrites struct {
	clock clock.Clock
	inner newInformerFunc

	mu        sync.Mutex
	informers sets.Set[*catchingUpInformer]
}

func newOwnWrites(clock clock.Clock, inner newInformerFunc) *ownWrites {
	return &ownWrites{clock: clock, inner: inner, informers: sets.New[*catchingUpInformer]()}
}

// newInformer is a cache.Options.NewInformer.
func (w *ownWrites) newInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	informer := &catchingUpInformer{SharedIndexInformer: w.inner(source, kind, resync, indexers), clock: w.clock, kind: reflect.TypeOf(kind)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.informers.Insert(informer)
	return informer
}

// newClient is a client.NewClientFunc.
func (w *ownWrites) newClient(config *rest.Config, options client.Options) (client.Client, error) {
	c, err := client.New(config, options)
	if err != nil {
		return nil, err
	}
	return deleteRecorder{Client: c, writes: w}, nil
}

type deleteRecorder struct {
	client.Client
	writes *ownWrites
}

func (r deleteRecorder) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	// The client waits for a deletion by its UID, and would look that up in the same way.
	if object.GetUID() == "" {
		object, _ = object.DeepCopyObject().(client.Object)
		if err := r.Get(ctx, client.ObjectKeyFromObject(object), object, client.DisableReadYourWritesConsistency); err != nil {
			return err
		}
	}
	if err := r.Client.Delete(ctx, object, options...); err != nil {
		return err
	}
	r.writes.mu.Lock()
	defer r.writes.mu.Unlock()
	for informer := range r.writes.informers {
		if informer.kind == reflect.TypeOf(object) {
			informer.expectDeletion(object)
		}
	}
	return nil
}

// writeObserver is the event handler with which controller-runtime's client waits for its writes.
type writeObserver interface {
	toolscache.ResourceEventHandler
	RemovePendingDelete(key types.NamespacedName, uid types.UID)
}

type deletedObject struct {
	key types.NamespacedName
	uid types.UID
	// resourceVersion is one that the object had before its deletion.
	resourceVersion string
}

// catchingUpInformer tells its writeObserver of the writes that its store has passed without an event.
type catchingUpInformer struct {
	toolscache.SharedIndexInformer
	clock clock.Clock
	kind  reflect.Type

	mu sync.Mutex
	// observer is nil until the client has used the informer.
	observer writeObserver
	deleted  []deletedObject
}

func (c *catchingUpInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	if observer, ok := handler.(writeObserver); ok {
		c.mu.Lock()
		c.observer = observer
		c.mu.Unlock()
	}
	return c.SharedIndexInformer.AddEventHandler(handler)
}

func (c *catchingUpInformer) RunWithContext(ctx context.Context) {
	go poll.Every(ctx, c.clock, catchUpPeriod, func(context.Context) { c.catchUp() })
	c.SharedIndexInformer.RunWithContext(ctx)
}

func (c *catchingUpInformer) Run(stop <-chan struct{}) {
	c.RunWithContext(wait.ContextForChannel(stop))
}

func (c *catchingUpInformer) expectDeletion(object client.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.observer != nil {
		c.deleted = append(c.deleted, deletedObject{key: client.ObjectKeyFromObject(object), uid: object.GetUID(), resourceVersion: object.GetResourceVersion()})
	}
}

func (c *catchingUpInformer) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	reached := c.GetStore().LastStoreSyncResourceVersion()
	if c.observer == nil || reached == "" {
		return
	}
	c.observer.OnAdd(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: reached}}, false)
	c.deleted = slices.DeleteFunc(c.deleted, func(deleted deletedObject) bool {
		if isOlder(reached, deleted.resourceVersion) {
			return false
		}
		// The store has passed the object's creation, so it has the object unless it has passed its deletion too.
		stored, _, _ := c.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(deleted.key).String())
		if object, found := stored.(metav1.Object); found && object.GetUID() == deleted.uid && object.GetDeletionTimestamp() == nil {
			return false
		}
		c.observer.RemovePendingDelete(deleted.key, deleted.uid)
		return true
	})
}
