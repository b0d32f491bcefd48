package syncer

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/queue"
)

// controllerName labels the metrics of all clusters' workers, so that they do not grow with the fleet.
const controllerName = "binding"

// One namespace can never take all of a cluster's syncs.
const (
	syncsPerCluster   = 12
	syncsPerNamespace = 8
)

// clusterWorker syncs the owners of one cluster. It outlives the cluster's connections, so that owners can report
// when there is none.
type clusterWorker struct {
	syncer  *Syncer
	cluster string
	queue   queue.Interface
	stop    context.CancelFunc
	done    chan struct{}
	// stopping is guarded by the Syncer's lock.
	stopping bool

	mu      sync.Mutex
	sources map[plan.Owner]Source
	owners  map[plan.Owner]*ownerState
}

func newClusterWorker(syncer *Syncer, cluster string, stop context.CancelFunc) *clusterWorker {
	return &clusterWorker{
		syncer:  syncer,
		cluster: cluster,
		queue:   syncer.queues.NewFair(syncsPerNamespace),
		stop:    stop,
		done:    make(chan struct{}),
		sources: map[plan.Owner]Source{},
		owners:  map[plan.Owner]*ownerState{},
	}
}

func (w *clusterWorker) run(ctx context.Context) {
	defer close(w.done)
	defer w.queue.ShutDown()
	// Workers come and go with a cluster's owners, which is not worth a log line. Errors are still logged.
	logger := w.syncer.options.Logger.WithValues("cluster", w.cluster).V(1)
	loop, err := controller.NewUnmanaged(controllerName, controller.Options{
		Reconciler:              w,
		Logger:                  logger,
		SkipNameValidation:      new(true),
		MaxConcurrentReconciles: syncsPerCluster,
		ReconciliationTimeout:   queue.ReconcileTimeout,
		NewQueue:                queue.Use(w.queue),
	})
	if err == nil {
		err = loop.Start(ctx)
	}
	if err != nil {
		logger.Error(err, "Cannot run the cluster's worker")
	}
	for _, state := range w.owners {
		state.close()
	}
}

// Reconcile syncs one owner, or drops the state of one that has been unregistered.
func (w *clusterWorker) Reconcile(ctx context.Context, queued reconcile.Request) (reconcile.Result, error) {
	state, registered := w.stateOf(plan.OwnerFromKey(queued.NamespacedName))
	if !registered {
		if state != nil {
			state.close()
		}
		return reconcile.Result{}, nil
	}
	cluster := w.syncer.options.Clusters.State(w.cluster)
	request := &Request{Key: state.key, Connection: cluster.Connection, WhyUnreachable: cluster.Message, KubeVersion: cluster.Info.Version, Notify: state.notify}
	logger := w.syncer.options.Logger.WithValues("cluster", w.cluster, "owner", state.key.Owner.String())
	err := state.sync(log.IntoContext(ctx, logger), request)
	// The owner may be deleted from the hub in the middle of a sync.
	return queue.Result(request.retryAfter, client.IgnoreNotFound(err))
}

// stateOf returns a registered owner's state, with its current source. For any other owner it removes the state,
// if there is one, and returns it.
func (w *clusterWorker) stateOf(owner plan.Owner) (state *ownerState, registered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	state = w.owners[owner]
	source, registered := w.sources[owner]
	if !registered {
		delete(w.owners, owner)
		return state, false
	}
	if state == nil {
		state = newOwnerState(w.syncer, Key{Cluster: w.cluster, Owner: owner}, func() { w.enqueue(owner) })
		w.owners[owner] = state
	}
	state.source = source
	return state, true
}

func (w *clusterWorker) register(owner plan.Owner, source Source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sources[owner] = source
	w.enqueue(owner)
}

func (w *clusterWorker) unregister(owner plan.Owner) (remaining int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.sources, owner)
	w.enqueue(owner)
	return len(w.sources)
}

func (w *clusterWorker) enqueue(owner plan.Owner) {
	w.queue.Add(reconcile.Request{NamespacedName: owner.Key()})
}

func (w *clusterWorker) enqueueAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for owner := range w.sources {
		w.enqueue(owner)
	}
}

func (w *clusterWorker) interrupt(owner plan.Owner) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if state := w.owners[owner]; state != nil {
		state.budget.Interrupt()
	}
}
