package federated

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/syncinput"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/kubefed"
	"fedstack.io/fedstack/internal/util/timing"
)

const (
	// controllerName is a label of controller-runtime's metrics.
	controllerName = "federated"
	// workers is more than one namespace may use at a time.
	workers = 12
)

// Options configure the controller.
type Options struct {
	Timers *timing.Timers
	// Namespace is the system namespace.
	Namespace string
	Settings  kubefed.Settings
	Syncer    *syncer.Syncer
	Hub       *syncinput.Reader
	// HubWatches follows the federated kinds, which come and go with their FederatedTypeConfigs.
	HubWatches *watch.Pool
	// Uncached writes the federated objects, which the manager's cache does not have.
	Uncached client.Client
}

// reconciler handles scanRequest, which reads the hub, and one request for each federated object, which writes to it.
type reconciler struct {
	Options
	cache    client.Reader
	recorder events.EventRecorder
	queue    queue.Interface
	// startTime is when the first replicas were divided. Earlier time does not count towards a failover.
	startTime func() time.Time

	scanState scanState

	mu      sync.Mutex
	objects map[plan.Owner]*objectState
}

// scanRequest has a name that no object can have.
var scanRequest = reconcile.Request{NamespacedName: types.NamespacedName{Name: "(scan)"}}

// Setup adds the controller to a manager.
func Setup(manager ctrl.Manager, options Options) error {
	r := newReconciler(options, manager.GetClient(), manager.GetEventRecorder("fedstack"))
	r.queue.Add(scanRequest)
	rescan := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{scanRequest} })
	return ctrl.NewControllerManagedBy(manager).
		Named(controllerName).
		Watches(&kubefedv1.KubeFedCluster{}, rescan, queue.LabelsOrAnnotationsChanged).
		Watches(&corev1.Namespace{}, rescan, queue.LabelsOrAnnotationsChanged).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, NewQueue: queue.Use(r.queue)}).
		Complete(r)
}

func newReconciler(options Options, cache client.Reader, recorder events.EventRecorder) *reconciler {
	r := &reconciler{
		Options: options, cache: cache, recorder: recorder, queue: queue.NewFair(controllerName, options.Timers.Clock, queue.WorkersPerNamespace),
		startTime: sync.OnceValue(options.Timers.Clock.Now), objects: map[plan.Owner]*objectState{},
	}
	r.scanState = scanState{
		watcher: options.HubWatches.NewWatcher(func() { r.queue.Add(scanRequest) }),
		loaded:  options.Hub.ExpectPlanners(),
	}
	return r
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	select {
	case <-r.Syncer.Started():
	case <-ctx.Done():
		return queue.Result(0, ctx.Err())
	}
	if request == scanRequest {
		return queue.Result(0, r.scan(ctx))
	}
	r.mu.Lock()
	state := r.objects[plan.OwnerFromKey(request.NamespacedName)]
	r.mu.Unlock()
	if state == nil {
		return reconcile.Result{}, nil
	}
	requeueAfter, err := r.reconcileObject(ctx, state)
	return queue.Result(requeueAfter, client.IgnoreNotFound(err))
}
