package watch

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/poll"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/weakcache"
)

// Discovery lags behind the event that changes it, so each event is followed by several reads.
var rediscoveryBackoff = wait.Backoff{Duration: 25 * time.Millisecond, Factor: 4, Cap: 30 * time.Second, Steps: math.MaxInt32}

const (
	// discoverySettledDelay ends those reads: once the backoff reaches it, discovery is assumed to have caught up.
	discoverySettledDelay = 2 * time.Second
	// extensionWatchInterval is the least time between two attempts to watch CRDs or APIServices.
	extensionWatchInterval = 30 * time.Second
)

// These are the resources that add kinds to a server.
var (
	crdResource        = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	apiServiceResource = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
)

// sharedCatalogs lets all servers that have the same kinds use one catalog.
var sharedCatalogs weakcache.Cache[apicatalog.Catalog]

// Discover reads a server's API catalog once. Groups that do not answer are listed in the catalog as undiscovered.
func Discover(ctx context.Context, client *discovery.DiscoveryClient) (*apicatalog.Catalog, error) {
	return discover(ctx, client, timing.Default().RequestTimeout)
}

func discover(ctx context.Context, client *discovery.DiscoveryClient, timeout time.Duration) (*apicatalog.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	failedGroups, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return nil, err
	}
	return apicatalog.New(groups, lists, slices.Collect(maps.Keys(failedGroups))), nil
}

// discoverer keeps a server's API catalog up to date, and notifies Watchers when it changes.
type discoverer struct {
	timers *timing.Timers
	client *discovery.DiscoveryClient
	// scales is nil unless the pool reads CRDs.
	scales          *scaleCache
	catalog         atomic.Pointer[apicatalog.Catalog]
	refreshRequests chan struct{}

	mu sync.Mutex
	// subscribers says, for each Watcher, whether it is blocked until the catalog changes.
	subscribers map[*Watcher]bool
}

func newDiscoverer(client *discovery.DiscoveryClient, timers *timing.Timers) *discoverer {
	return &discoverer{timers: timers, client: client, refreshRequests: make(chan struct{}, 1), subscribers: map[*Watcher]bool{}}
}

func (d *discoverer) requestRefresh() {
	select {
	case d.refreshRequests <- struct{}{}:
	default:
	}
}

// run serves refresh requests until ctx ends. It keeps polling for as long as a Watcher is blocked, because the
// credential may not be allowed to watch CRDs at all.
func (d *discoverer) run(ctx context.Context) {
	var backoff wait.Backoff
	var nextRead <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.refreshRequests:
			backoff = rediscoveryBackoff
		case <-nextRead:
		}
		err := d.refresh(ctx)
		delay := backoff.Step()
		if err != nil || delay < discoverySettledDelay || d.hasBlockedSubscriber() {
			nextRead = d.timers.Clock.After(delay)
		} else {
			nextRead = nil
		}
	}
}

func (d *discoverer) refresh(ctx context.Context) error {
	catalog, err := discover(ctx, d.client, d.timers.RequestTimeout)
	if err != nil {
		return err
	}
	if d.scales != nil {
		scaleOf := func(resource apicatalog.Resource) (apicatalog.Scale, error) { return d.scales.get(ctx, resource) }
		if err := catalog.LoadScales(scaleOf); err != nil {
			return err
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if old := d.catalog.Load(); old != nil && old.Hash() == catalog.Hash() {
		return nil
	}
	d.catalog.Store(sharedCatalogs.Intern(catalog.Hash(), catalog))
	for watcher := range d.subscribers {
		watcher.notify()
	}
	return nil
}

// watchAPIExtensions keeps a watch on CRDs or on APIServices until ctx ends. A failed attempt is simply repeated.
func (d *discoverer) watchAPIExtensions(ctx context.Context, client metadata.ResourceInterface) {
	clock := d.timers.Clock
	for ctx.Err() == nil {
		nextAttempt := clock.Now().Add(wait.Jitter(extensionWatchInterval, 0.5))
		d.refreshOnEvents(ctx, client)
		if delay := nextAttempt.Sub(clock.Now()); delay > 0 && poll.Sleep(ctx, clock, delay) != nil {
			return
		}
	}
}

// refreshOnEvents requests a refresh for every event of one watch. It caches none of the objects.
func (d *discoverer) refreshOnEvents(ctx context.Context, client metadata.ResourceInterface) {
	list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return
	}
	events, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return
	}
	defer events.Stop()

	// Anything may have changed while there was no watch.
	if d.scales != nil {
		d.scales.invalidateAll()
	}
	d.requestRefresh()
	for event := range events.ResultChan() {
		if changed, isObject := event.Object.(metav1.Object); isObject && d.scales != nil {
			d.scales.invalidate(changed.GetName())
		}
		d.requestRefresh()
	}
}

// subscribe has a Watcher notified of every new catalog, and at once if the one that it has seen is already stale.
func (d *discoverer) subscribe(watcher *Watcher, seen *apicatalog.Catalog, blocked bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.catalog.Load() != seen {
		watcher.notify()
	}
	wasBlocked := d.subscribers[watcher]
	if blocked && !wasBlocked {
		d.requestRefresh()
	}
	d.subscribers[watcher] = blocked
}

func (d *discoverer) unsubscribe(watcher *Watcher) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.subscribers, watcher)
}

func (d *discoverer) hasBlockedSubscriber() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, blocked := range d.subscribers {
		if blocked {
			return true
		}
	}
	return false
}
