package connection

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/util/timing"
)

// Registry has the State of each cluster, by the name of its KubeFedCluster. It is a manager.Runnable.
type Registry struct {
	// Transports lets a test reach clusters in memory, by their names. It must not change after the first Set.
	Transports map[string]Transport

	timers      *timing.Timers
	probePeriod time.Duration
	fence       func() error
	lifetime    context.Context //nolint:containedctx // Probes outlive the calls that start them.
	shutdown    context.CancelFunc

	mu        sync.Mutex
	listeners []func(cluster string)
	clusters  map[string]*registration
}

// registration is one cluster with one Target. It is replaced when the Target changes.
type registration struct {
	target Target
	stop   context.CancelFunc
	// uid is that of the cluster that the Target has led to. It is empty until a probe has read it.
	uid   types.UID
	state State
	// client is nil until the cluster's goroutine has made it.
	client atomic.Pointer[clusterClient]
}

// NewRegistry returns an empty Registry. If fence is not nil, it is called before every write to a cluster, and its
// error refuses the write.
func NewRegistry(timers *timing.Timers, probePeriod time.Duration, fence func() error) *Registry {
	ctx, cancel := context.WithCancel(context.Background())
	return &Registry{
		timers:      timers,
		probePeriod: probePeriod,
		fence:       fence,
		lifetime:    ctx,
		shutdown:    cancel,
		clusters:    map[string]*registration{},
	}
}

// Start waits for ctx to end, and then closes all connections.
func (r *Registry) Start(ctx context.Context) error {
	<-ctx.Done()
	r.shutdown()
	return nil
}

// OnChange adds a listener that is called when a cluster's State has changed.
func (r *Registry) OnChange(listener func(cluster string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = append(r.listeners, listener)
}

// State returns what is known about a cluster.
func (r *Registry) State(cluster string) State {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.clusters[cluster]; found != nil {
		return found.state
	}
	return State{}
}

// IsConnected reports whether a cluster has a Connection.
func (r *Registry) IsConnected(cluster string) bool { return r.State(cluster).Connection != nil }

// Probe has a cluster probed early.
func (r *Registry) Probe(cluster string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.clusters[cluster]; found != nil {
		if client := found.client.Load(); client != nil {
			client.requestProbe()
		}
	}
}

// Set starts to probe a cluster, or reconnects if its Target has changed. It does not wait for the result.
// joinedAs returns the name of another KubeFedCluster that is pinned to a cluster's UID and takes precedence, or "".
func (r *Registry) Set(cluster string, target Target, joinedAs func(types.UID) string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.clusters[cluster]; old != nil {
		// A UID that a probe has found stays pinned, even if this process may not write it to the KubeFedCluster.
		target.ID = cmp.Or(target.ID, old.uid)
		// Pinning the UID that was found is no reason to reconnect.
		if target.ID == old.uid {
			old.target.ID = old.uid
		}
		if reflect.DeepEqual(old.target, target) {
			return
		}
		old.stop()
	}

	ctx, stop := context.WithCancel(r.lifetime)
	added := &registration{target: target, stop: stop}
	r.clusters[cluster] = added
	checks := writeChecks{
		fence: r.fence,
		joinedAs: func(uid types.UID) string {
			if other := joinedAs(uid); other != "" {
				return other
			}
			return r.reserveUID(added, uid, target.ID != "")
		},
	}
	publish := func(state State) { r.publish(cluster, added, state) }
	go func() {
		client, err := newClusterClient(target, checks, r.timers, r.Transports[cluster])
		if err != nil {
			publish(unusable(err))
			return
		}
		added.client.Store(client)
		client.monitor(ctx, r.probePeriod, publish)
	}()
}

// Remove closes a cluster's connection and forgets the cluster.
func (r *Registry) Remove(cluster string) {
	r.mu.Lock()
	old := r.clusters[cluster]
	delete(r.clusters, cluster)
	r.mu.Unlock()
	if old != nil {
		old.stop()
		r.notify(cluster)
	}
}

// reserveUID records which cluster a registration has led to. If the registration is not pinned to that UID and another
// has found it first, it records nothing and returns the other's name.
func (r *Registry) reserveUID(by *registration, uid types.UID, pinned bool) (reservedBy string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if by.uid == uid {
		return ""
	}
	for name, other := range r.clusters {
		if other.uid == uid && !pinned {
			return name
		}
	}
	by.uid = uid
	return ""
}

// publish stores a State. Listeners hear of it if it has changed, unless the registration has been replaced.
func (r *Registry) publish(cluster string, from *registration, state State) {
	r.mu.Lock()
	changed := r.clusters[cluster] == from && !from.state.equal(state)
	from.state = state
	r.mu.Unlock()
	if changed {
		r.notify(cluster)
	}
}

func (r *Registry) notify(cluster string) {
	r.mu.Lock()
	listeners := r.listeners
	r.mu.Unlock()
	for _, listener := range listeners {
		listener(cluster)
	}
}
