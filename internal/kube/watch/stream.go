package watch

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// retryBackoff spaces out the retries of a failed get, list or watch. Each user takes a copy.
var retryBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 10 * time.Second, Steps: math.MaxInt32}

// userRetryCap is for an impersonated user, who may well lack the right for good.
const userRetryCap = time.Minute

// stream is one running watch, with the cache that it fills.
type stream struct {
	key   streamKey
	cache objectCache
	stop  context.CancelFunc
	// users is guarded by the pool's lock.
	users int
}

type streamKey struct {
	Query
	mode streamMode
}

type streamMode int

const (
	// A byQuery stream caches every object that its query selects.
	byQuery streamMode = iota
	// A oneName stream does the same for a query that selects a single name.
	oneName
	// A manyNames stream receives only metadata, and caches only the objects that have subscribers.
	manyNames
)

// objectCache is written by a stream's reflector and read by Watchers. It is a store or a nameCache.
type objectCache interface {
	cache.ReflectorStore
	// startList is called before each list is requested.
	startList()
	// setError records why the watch is failing, or with nil that it works.
	setError(error)
	// setPolled says whether lists stand in for the watch. Each is then compared with the last, as events would be.
	setPolled(bool)

	subscribe(types.NamespacedName, *Watcher)
	unsubscribe(types.NamespacedName, *Watcher)
	get(types.NamespacedName) Result
}

// store returns nil for a manyNames stream.
func (s *stream) store() *store {
	store, _ := s.cache.(*store)
	return store
}

func (p *Pool) startStream(key streamKey) *stream {
	// Failures reach users through statuses. The reflector would log each one again on every retry.
	ctx, stop := context.WithCancel(logr.NewContext(asUser(p.lifetime, key.User), logr.Discard()))
	clock := p.options.Timers.Clock

	s := &stream{key: key, stop: stop}
	if key.mode == manyNames {
		reader := &nameReader{pool: p, query: key.Query}
		s.cache = newNameCache(ctx, clock, reader.read)
	} else {
		store := newStore()
		store.trim, s.cache = key.Trim, store
	}
	backoff := retryBackoff
	if key.User != "" {
		backoff.Cap = userRetryCap
	}

	source := &listWatcher{pool: p, key: key, cache: s.cache}
	listWatch := &cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}
	reflector := cache.NewReflectorWithOptions(
		cache.ToListWatcherWithWatchListSemantics(listWatch, source), &unstructured.Unstructured{}, s.cache,
		cache.ReflectorOptions{Name: key.Resource.String(), Backoff: &backoff, Clock: clock})
	go reflector.RunWithContext(ctx)
	return s
}

// asObject converts an item that the reflector delivers.
func asObject(item any) (*unstructured.Unstructured, error) {
	object, ok := item.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("unexpected %T in a list or watch", item)
	}
	return object, nil
}

func keyOf(object *unstructured.Unstructured) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
