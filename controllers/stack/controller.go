package stack

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/scheduler"
)

// workers exceeds queue.WorkersPerNamespace, so that one namespace cannot occupy them all.
const workers = 12

// Options configure the controller.
type Options struct {
	Timers *timing.Timers
	// Namespace is the system namespace, which has the KubeFedClusters and the revisions.
	Namespace string
	Revisions *revisionstore.Store
	// HubWatches watches the sources of members.
	HubWatches *watch.Pool
	// Packages loads charts and artifacts.
	Packages *source.Loader
	// AllowedSources has the comma-separated URL prefixes that every namespace may fetch them from.
	AllowedSources string
	// EarlyFinalizers is nil if another process may sync the bindings.
	EarlyFinalizers *hubclient.EarlyFinalizers
}

// reconciler has the state that lasts as long as the process.
type reconciler struct {
	options Options
	client  client.Client
	// apiReader bypasses the cache, for the few decisions that cannot be taken back.
	apiReader   client.Reader
	recorder    events.EventRecorder
	readyEvents *readyEventLimit
	// started returns the time of its first call. A standby process observes nothing until it first reconciles.
	started func() time.Time

	tracker *changeTracker
	caches  *stackCaches
	// newResolver returns the resolver for a stack, which queues that stack when a fetch or a render ends.
	newResolver func(stack types.NamespacedName) *source.Resolver
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, manager ctrl.Manager, options Options) error {
	if err := manager.GetFieldIndexer().IndexField(ctx, &v1alpha1.FederatedStack{}, remoteDependencyIndex, indexByRemoteDependency); err != nil {
		return err
	}
	requests := queue.NewFair("stack", options.Timers.Clock, queue.WorkersPerNamespace)
	enqueueAfter := func(stack types.NamespacedName, delay time.Duration) {
		requests.AddAfter(reconcile.Request{NamespacedName: stack}, delay)
	}
	r := newReconciler(ctx, options, manager.GetClient(), manager.GetAPIReader(), manager.GetEventRecorder("fedstack"), enqueueAfter)
	return r.addWatches(ctrl.NewControllerManagedBy(manager).Named("stack")).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, NewQueue: queue.Use(requests)}).
		Complete(r)
}

// newReconciler returns a reconciler whose background work ends with ctx.
func newReconciler(
	ctx context.Context, options Options, c client.Client, apiReader client.Reader, recorder events.EventRecorder, enqueueAfter func(types.NamespacedName, time.Duration),
) *reconciler {
	enqueue := func(stack types.NamespacedName) { enqueueAfter(stack, 0) }
	return &reconciler{
		options:     options,
		client:      c,
		apiReader:   apiReader,
		recorder:    recorder,
		readyEvents: newReadyEventLimit(options.Timers.Clock),
		started:     sync.OnceValue(options.Timers.Clock.Now),
		tracker:     newChangeTracker(enqueueAfter),
		caches:      newStackCaches(options.HubWatches, enqueue),
		newResolver: func(stack types.NamespacedName) *source.Resolver {
			return options.Packages.NewResolver(ctx, options.Timers, func() { enqueue(stack) })
		},
	}
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, stack := request.NamespacedName, &v1alpha1.FederatedStack{}
	err := r.client.Get(ctx, key, stack, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		r.caches.remove(key)
		r.tracker.forget(key)
		return queue.Result(0, r.releaseDeletedBindings(ctx, key))
	}
	if err != nil {
		return queue.Result(0, err)
	}
	// Only the metadata is changed here. The spec may be large, and stays shared with the informer's cache.
	stack.ObjectMeta = *stack.ObjectMeta.DeepCopy()
	return queue.Result(r.reconcileStack(ctx, stack))
}

func (r *reconciler) reconcileStack(ctx context.Context, stack *v1alpha1.FederatedStack) (requeueAfter time.Duration, err error) {
	cache := r.caches.get(stack)
	if loading, err := r.compile(ctx, stack, cache); loading || err != nil {
		return r.timeUntil(cache.packages.recheck), err
	}

	s := newScope(stack, cache)
	err = r.reconcileDirtyClusters(ctx, s)
	if errors.Is(err, errNeedsFullReconcile) {
		s = newScope(stack, cache)
		if err := r.readAllClusters(ctx, s); err != nil {
			return 0, err
		}
		err = r.reconcileAllClusters(ctx, s)
	}
	if s.finalizerRemoved || queue.IsStaleWrite(err) {
		return 0, err
	}

	statusDelay, statusErr := r.updateStatus(ctx, s, err)
	return queue.Sooner(statusDelay, r.timeUntil(scheduler.Earliest(s.recheck, cache.packages.recheck))), errors.Join(err, statusErr)
}

// readAllClusters reads all joined clusters and all of the stack's bindings into the scope.
func (r *reconciler) readAllClusters(ctx context.Context, s *scope) (err error) {
	s.bindings, err = hubclient.ListBindings(ctx, r.client, s.key)
	if err != nil {
		return err
	}
	s.clusters, err = hubclient.ListClusters(ctx, r.client, r.options.Namespace)
	if err != nil {
		return err
	}
	return r.resumeReplacements(ctx, s)
}

func (r *reconciler) reconcileAllClusters(ctx context.Context, s *scope) error {
	defer r.tracker.unsubscribeExcept(s.key, s.peers)
	if s.isDeleting() {
		return r.tearDown(ctx, s)
	}
	return r.schedule(ctx, s)
}

// timeUntil returns the delay to requeue with. It is zero, which means never, only for the zero time.
func (r *reconciler) timeUntil(moment time.Time) time.Duration {
	if moment.IsZero() {
		return 0
	}
	return max(moment.Sub(r.options.Timers.Clock.Now()), time.Millisecond)
}
