package syncinput

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/weakcache"
)

// Revisions is the part of revisionstore.Store that a Reader uses.
type Revisions interface {
	Open(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Revision, error)
	OpenRender(ctx context.Context, stack types.NamespacedName, hash string) (*plan.RenderedChart, error)
	OpenValue(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Value, error)
	SavedBindingsIn(ctx context.Context, cluster string) ([]*v1alpha1.StackBinding, error)
}

// Options configure a Reader.
type Options struct {
	Timers *timing.Timers
	// Namespace is the system namespace.
	Namespace string
	Client    client.Reader
	// Cache reads other stacks' bindings, without waiting for this process's own writes to arrive.
	Cache client.Reader
	// Fresh reads bindings that are no older than any status of their stacks that Client has shown.
	Fresh     client.Reader
	Revisions Revisions
	// ListRollouts returns the stacks for which dependency.RolloutInProgress is true. They are not modified.
	ListRollouts func(context.Context) ([]v1alpha1.FederatedStack, error)

	// Watches follows what the cache lacks: KubeFed's objects, and the bindings of other shards. Only
	// Sync.Evaluate uses it.
	Watches *watch.Pool
	// Observing is true while KubeFed itself propagates its federated objects.
	Observing bool
	// Sharded is true if the cache has only the bindings of some clusters.
	Sharded bool
}

// Reader prepares syncs. It is safe for concurrent use.
type Reader struct {
	options Options
	tracker tracker
	// upcoming maps a stack with a rollout in progress to its upcomingEntry.
	upcoming sync.Map
	// converted has the bindings that a shard has watched, by UID and resource version.
	converted weakcache.Cache[v1alpha1.StackBinding]

	// loadingPlanners is true until every federated object has had the chance to set its planners.
	loadingPlanners atomic.Bool
	// whyPlannersMissing is nil or empty unless some federated objects cannot be read.
	whyPlannersMissing atomic.Pointer[string]

	mu       sync.Mutex
	owners   map[syncer.Key]*ownerState
	clusters map[string]*planCache
}

// ownerState is what lasts from one sync of a key to the next.
type ownerState struct {
	notify       func()
	plans        *planCache
	subscription subscription
	// watcher is nil until the owner needs one.
	watcher *watch.Watcher
	// scannedFor is the last plan that needed a scan of the cluster.
	scannedFor planVersion
	// cycle has the owners that the last sync found on a dependency cycle with this one.
	cycle sets.Set[plan.Owner]
}

// NewReader returns a Reader. It queues no syncs until WatchHub is called.
func NewReader(options Options) *Reader {
	return &Reader{options: options, owners: map[syncer.Key]*ownerState{}, clusters: map[string]*planCache{}}
}

// BeginSync starts reading for a sync. EndSync must follow.
func (r *Reader) BeginSync(request *syncer.Request) *Sync {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.owners[request.Key]
	if state == nil {
		state = &ownerState{notify: request.Notify, plans: r.acquirePlans(request.Cluster), subscription: r.tracker.subscribe(request.Notify)}
		r.owners[request.Key] = state
	}
	return &Sync{reader: r, options: &r.options, state: state, request: request}
}

// EndSync implements part of syncer.Source. It stops tracking what the sync no longer read.
func (r *Reader) EndSync(key syncer.Key) {
	if state := r.stateOf(key); state != nil {
		state.subscription.releaseUnused()
		if state.watcher != nil {
			state.watcher.ReleaseUnused()
		}
	}
}

// Forget implements part of syncer.Source.
func (r *Reader) Forget(key syncer.Key) {
	state := r.stateOf(key)
	if state == nil {
		return
	}
	state.subscription.close()
	if state.watcher != nil {
		state.watcher.Close()
	}
	state.plans.remove(key.Owner, r.tracker.now)
	r.setCycle(key.Cluster, state, nil)

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.owners, key)
	r.releasePlans(state.plans)
}

func (r *Reader) stateOf(key syncer.Key) *ownerState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.owners[key]
}

// acquirePlans returns a cluster's plan cache, which lasts until each acquirePlans has had its releasePlans.
// Both require the lock.
func (r *Reader) acquirePlans(cluster string) *planCache {
	plans := r.clusters[cluster]
	if plans == nil {
		plans = newPlanCache(cluster, r.options.Revisions, r.isStackDeleted)
		r.clusters[cluster] = plans
	}
	plans.references++
	return plans
}

func (r *Reader) releasePlans(plans *planCache) {
	plans.references--
	if plans.references == 0 {
		delete(r.clusters, plans.cluster)
	}
}

func (r *Reader) isStackDeleted(key types.NamespacedName) bool {
	stack := &v1alpha1.FederatedStack{}
	// The plan cache calls this on behalf of any sync, so no one sync's context applies.
	return r.options.Client.Get(context.Background(), key, stack, uncopied...) == nil && !stack.DeletionTimestamp.IsZero()
}

// setCycle queues the other owners on a cycle when it appears or goes. Nothing that they track may have changed.
func (r *Reader) setCycle(cluster string, state *ownerState, owners sets.Set[plan.Owner]) {
	if state.cycle.Equal(owners) {
		return
	}
	for owner := range state.cycle.Union(owners) {
		if other := r.stateOf(syncer.Key{Cluster: cluster, Owner: owner}); other != nil {
			other.notify()
		}
	}
	state.cycle = owners
}
