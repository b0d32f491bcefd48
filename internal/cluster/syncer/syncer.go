package syncer

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/timing"
)

// controllerName labels the metrics of all clusters' syncs, so that they do not grow with the fleet.
const controllerName = "binding"

// Clusters is the part of connection.Registry that a Syncer uses.
type Clusters interface {
	State(cluster string) connection.State
	OnChange(listener func(cluster string))
}

// Options configure a Syncer.
type Options struct {
	Timers   *timing.Timers
	Clusters Clusters
	Logger   logr.Logger
	// WaitUntilSoleWriter returns once no other process writes to the clusters. It may be nil.
	WaitUntilSoleWriter func(context.Context) error
}

// Syncer syncs the registered owners of all clusters. It is a manager.Runnable, and safe for concurrent use.
type Syncer struct {
	options Options
	// started is closed once queue and startTime are set.
	started   chan struct{}
	queue     workqueue.TypedRateLimitingInterface[*ownerState]
	startTime time.Time

	mu sync.Mutex
	// owners is by cluster. An unregistered owner stays until its source has forgotten it.
	owners map[string]map[plan.Owner]*ownerState
}

// New returns a Syncer that has yet to be started.
func New(options Options) *Syncer {
	return &Syncer{options: options, started: make(chan struct{}), owners: map[string]map[plan.Owner]*ownerState{}}
}

// Start runs until ctx ends and all syncs have returned.
func (s *Syncer) Start(ctx context.Context) error {
	if wait := s.options.WaitUntilSoleWriter; wait != nil && wait(ctx) != nil {
		return ctx.Err()
	}
	clock := s.options.Timers.Clock
	s.queue, s.startTime = queue.New(controllerName, clock, newSyncOrder()), clock.Now()
	s.options.Clusters.OnChange(s.EnqueueCluster)
	close(s.started)
	err := queue.RunOnDemand(ctx, controllerName, s.queue, controller.TypedOptions[*ownerState]{
		Reconciler: reconcile.TypedFunc[*ownerState](s.reconcile), MaxConcurrentReconciles: syncsPerLane, Logger: s.options.Logger.V(1),
	})

	s.mu.Lock()
	stopped := s.owners
	s.owners = map[string]map[plan.Owner]*ownerState{}
	s.mu.Unlock()
	for _, inCluster := range stopped {
		for _, state := range inCluster {
			state.close()
		}
	}
	return err
}

// Started is closed once Register and Resume may be called.
func (s *Syncer) Started() <-chan struct{} { return s.started }

// Register sets or replaces the source of a key, and queues a sync.
func (s *Syncer) Register(key Key, source Source) { s.register(key, source, false) }

// Resume is Register for a key that most likely needs no work, as after a restart. Until its first result, it takes
// turns with all other such keys, and leaves its cluster's syncs to those with work.
func (s *Syncer) Resume(key Key, source Source) { s.register(key, source, true) }

func (s *Syncer) register(key Key, source Source, resumed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owners[key.Cluster] == nil {
		s.owners[key.Cluster] = map[plan.Owner]*ownerState{}
	}
	state := s.owners[key.Cluster][key.Owner]
	if state == nil {
		state = newOwnerState(s, key)
		s.owners[key.Cluster][key.Owner] = state
	}
	state.registered = source
	state.resumed.Store(resumed)
	state.notify()
}

// Unregister stops syncing a key. Its objects stay in the cluster.
func (s *Syncer) Unregister(key Key) {
	s.withOwner(key, func(state *ownerState) {
		state.registered = nil
		state.notify()
	})
}

// Enqueue queues a sync of a key, if it is registered.
func (s *Syncer) Enqueue(key Key) { s.withOwner(key, func(state *ownerState) { state.notify() }) }

// EnqueueCluster queues a sync of every owner in a cluster.
func (s *Syncer) EnqueueCluster(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, state := range s.owners[cluster] {
		state.notify()
	}
}

// Interrupt cuts short the CEL evaluations of a key's running sync, whose plan has become stale.
func (s *Syncer) Interrupt(key Key) {
	s.withOwner(key, func(state *ownerState) { state.budget.Interrupt() })
}

func (s *Syncer) withOwner(key Key, use func(*ownerState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.owners[key.Cluster][key.Owner]; state != nil {
		use(state)
	}
}

// reconcile syncs one owner, or drops the state of one that has been unregistered.
func (s *Syncer) reconcile(ctx context.Context, state *ownerState) (reconcile.Result, error) {
	s.mu.Lock()
	source := state.registered
	s.mu.Unlock()
	if source == nil {
		state.close()
		s.dropUnlessRegistered(state)
		return reconcile.Result{}, nil
	}
	state.source = source
	cluster := s.options.Clusters.State(state.key.Cluster)
	request := &Request{Key: state.key, Connection: cluster.Connection, WhyUnreachable: cluster.Message, KubeVersion: cluster.Info.Version, Notify: state.notify}
	logger := s.options.Logger.WithValues("cluster", state.key.Cluster, "owner", state.key.Owner.String())
	err := state.sync(log.IntoContext(ctx, logger), request)
	// The owner may be deleted from the hub in the middle of a sync.
	result, err := queue.Result(request.retryAfter, client.IgnoreNotFound(err))
	if err != nil {
		logger.Error(err, "Reconciler error", "controller", controllerName)
	}
	return result, err
}

// dropUnlessRegistered comes after the state is closed, so that no sync of the same key can run meanwhile.
func (s *Syncer) dropUnlessRegistered(state *ownerState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inCluster := s.owners[state.key.Cluster]
	// A late notification can queue a state that has been replaced.
	if state.registered != nil || inCluster[state.key.Owner] != state {
		return
	}
	delete(inCluster, state.key.Owner)
	if len(inCluster) == 0 {
		delete(s.owners, state.key.Cluster)
	}
}
