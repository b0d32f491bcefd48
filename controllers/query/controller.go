package query

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/view/diff"
	"fedstack.io/fedstack/internal/view/query"
)

const (
	// controllerName is a label of controller-runtime's metrics.
	controllerName = "query"
	// The workers only admit, refuse and delete queries. Sessions answer them.
	workers, workersPerNamespace = 8, 2
)

// Options configure the controller.
type Options struct {
	Timers *timing.Timers
	// Namespace is the system namespace.
	Namespace      string
	AllowedSources string
	// Config is for the hub. Its limit on requests must not be that of the other controllers.
	Config     *rest.Config
	HubWatches *watch.Pool
	// Tunnels is nil if the process has no gateway.
	Tunnels connection.Tunnels
}

// answerFunc answers a request for an audience.
type answerFunc func(context.Context, diff.Audience, query.Request) (query.Answer, error)

type reconciler struct {
	timers *timing.Timers
	hub    client.WithWatch
	answer answerFunc
	// systemNamespace is the only one whose queries may be an administrator's.
	systemNamespace string
	// queries has the metadata of all queries.
	queries cache.Store
	queue   queue.Interface
	turns   *turns
	// lifetime is set before anything is queued.
	lifetime context.Context //nolint:containedctx // A session outlives the reconcile that starts it.

	mu sync.Mutex
	// sessions has an entry from when a query is admitted until it is deleted, unless its session has failed.
	sessions map[types.NamespacedName]*session
}

// Setup adds the controller to a manager. The manager's cache is not used, because it would not start without the CRD.
func Setup(manager ctrl.Manager, options Options) error {
	hub, err := client.NewWithWatch(options.Config, client.Options{Scheme: manager.GetScheme(), Mapper: manager.GetRESTMapper()})
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(options.Config)
	if err != nil {
		return err
	}
	pool := renderer.NewPool(renderer.Options{})
	informer := metadatainformer.NewFilteredMetadataInformer(metadataClient, v1alpha1.GroupVersion.WithResource(v1alpha1.QueryResource), metav1.NamespaceAll, 0, nil, nil).Informer()
	r := newReconciler(options.Timers, options.Namespace, hub, informer.GetStore(), func(ctx context.Context, audience diff.Audience, request query.Request) (query.Answer, error) {
		reader := diff.Hub{Client: hub, Namespace: options.Namespace, Renderer: pool, Timers: options.Timers, Audience: audience, Tunnels: options.Tunnels}
		return query.Answerer{Hub: reader, Renderer: pool, AllowedSources: options.AllowedSources}.Answer(ctx, request)
	})
	events, err := r.eventsFrom(informer, options.HubWatches, pool.Close)
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).
		Named(controllerName).
		WatchesRawSource(events).
		WithOptions(controller.Options{NewQueue: queue.Use(r.queue), MaxConcurrentReconciles: workers}).
		Complete(r)
}

func newReconciler(timers *timing.Timers, systemNamespace string, hub client.WithWatch, queries cache.Store, answer answerFunc) *reconciler {
	return &reconciler{
		timers: timers, systemNamespace: systemNamespace, hub: hub, answer: answer, queries: queries,
		queue:    queue.NewFair(controllerName, timers.Clock, workersPerNamespace),
		turns:    newTurns(),
		sessions: map[types.NamespacedName]*session{},
	}
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stored, _, err := r.queries.GetByKey(request.String())
	asked, exists := stored.(*metav1.PartialObjectMetadata)
	if !exists {
		r.endSession(request.NamespacedName, "")
		return queue.Result(0, err)
	}
	// Whoever may only view a namespace could otherwise keep it from being deleted.
	if len(asked.Finalizers) > 0 {
		err := r.hub.Patch(ctx, exchange.MetadataOf(asked), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
		if err != nil {
			return queue.Result(0, client.IgnoreNotFound(err))
		}
	}
	left := asked.CreationTimestamp.Add(r.timers.QueryTTL).Sub(r.timers.Clock.Now())
	if left <= 0 {
		return queue.Result(0, r.delete(ctx, asked))
	}
	if r.endSession(request.NamespacedName, asked.UID) || r.startSession(asked) {
		return queue.Result(left, nil)
	}
	refusal := fmt.Sprintf("namespace %s has %d unanswered queries, which is the limit: try again later", asked.Namespace, maxAdmittedPerNamespace)
	return queue.Result(0, r.refuse(ctx, asked, refusal))
}

func (r *reconciler) refuse(ctx context.Context, asked client.Object, message string) error {
	if err := r.writeStatus(ctx, asked, v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryRefused, Message: message}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.delete(ctx, asked)
}

func (r *reconciler) delete(ctx context.Context, asked client.Object) error {
	return r.send(ctx, func(ctx context.Context) error {
		return client.IgnoreNotFound(r.hub.Delete(ctx, exchange.MetadataOf(asked), client.Preconditions{UID: new(asked.GetUID())}))
	})
}

func isGone(err error) bool { return apierrors.IsNotFound(err) || errors.Is(err, exchange.ErrDeleted) }

// endSession ends the session for a name, unless it is for the query that has a UID. It reports whether one is left.
func (r *reconciler) endSession(key types.NamespacedName, unlessFor types.UID) (left bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sessions[key]; s != nil && s.query.GetUID() != unlessFor {
		s.cancel()
		delete(r.sessions, key)
	}
	return r.sessions[key] != nil
}

// startSession reports false if the query's namespace has too many.
func (r *reconciler) startSession(asked *metav1.PartialObjectMetadata) bool {
	ticket := r.turns.admit(asked.Namespace)
	if ticket == nil {
		return false
	}
	key := client.ObjectKeyFromObject(asked)
	ctx, cancel := context.WithCancel(r.lifetime)
	s := &session{reconciler: r, query: asked, ticket: ticket, cancel: cancel}
	r.mu.Lock()
	r.sessions[key] = s
	r.mu.Unlock()
	go func() {
		defer cancel()
		err := s.run(ctx)
		ticket.release()
		if ctx.Err() != nil || err == nil || isGone(err) {
			return
		}
		ctrl.LoggerFrom(ctx).Error(err, "A query will be started again", "query", key)
		r.mu.Lock()
		if r.sessions[key] == s {
			delete(r.sessions, key)
		}
		r.mu.Unlock()
		r.queue.AddAfter(reconcile.Request{NamespacedName: key}, r.timers.QueryHeartbeat)
	}()
	return true
}
