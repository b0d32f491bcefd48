// Package stack turns each FederatedStack into a revision and one binding per cluster, and folds
// the bindings back into the stack's status. It is the only writer of binding specs.
package stack

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/revision"
)

const workers = 8

type reconciler struct {
	client client.Client
	// live reads from the API server, for the few decisions that cannot be taken back.
	live      client.Reader
	revisions *revision.Store
	recorder  events.EventRecorder
	namespace string

	mu    sync.Mutex
	memos map[types.NamespacedName]*memo
}

// memo saves work between reconciles of one stack.
type memo struct {
	uid        types.UID
	generation int64
	compiled   *plan.Revision
	invalid    error
	published  time.Time
}

// Setup adds the controller to a manager.
func Setup(manager ctrl.Manager, namespace string, revisions *revision.Store) error {
	r := &reconciler{
		client: manager.GetClient(), live: manager.GetAPIReader(), revisions: revisions,
		recorder: manager.GetEventRecorder("fedstack"), namespace: namespace, memos: map[types.NamespacedName]*memo{},
	}
	relabelled := builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	return ctrl.NewControllerManagedBy(manager).
		Named("stack").
		For(&v1alpha1.FederatedStack{}).
		Watches(&v1alpha1.StackBinding{}, handler.EnqueueRequestsFromMapFunc(stackOfBinding)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(stackOfRevision)).
		Watches(&kubefedv1.KubeFedCluster{}, handler.EnqueueRequestsFromMapFunc(r.allStacks), relabelled).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.stacksOfNamespace), relabelled).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: hub.Backoff()}).
		Complete(r)
}

func stackOfBinding(_ context.Context, object client.Object) []reconcile.Request {
	binding, _ := object.(*v1alpha1.StackBinding)
	return []reconcile.Request{{NamespacedName: bindings.StackOf(binding)}}
}

func stackOfRevision(_ context.Context, secret client.Object) []reconcile.Request {
	if stack, found := revision.StackOf(secret); found {
		return []reconcile.Request{{NamespacedName: stack}}
	}
	return nil
}

func (r *reconciler) allStacks(ctx context.Context, _ client.Object) []reconcile.Request {
	return r.stacksIn(ctx, corev1.NamespaceAll)
}

func (r *reconciler) stacksOfNamespace(ctx context.Context, namespace client.Object) []reconcile.Request {
	return r.stacksIn(ctx, namespace.GetName())
}

func (r *reconciler) stacksIn(ctx context.Context, namespace string) []reconcile.Request {
	var stacks v1alpha1.FederatedStackList
	if err := r.client.List(ctx, &stacks, client.InNamespace(namespace), client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list stacks")
	}
	requests := make([]reconcile.Request, len(stacks.Items))
	for i := range stacks.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&stacks.Items[i])
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, key: request.NamespacedName, stack: &v1alpha1.FederatedStack{}}
	err := r.client.Get(ctx, p.key, p.stack)
	if apierrors.IsNotFound(err) {
		r.forget(p.key)
		return hub.Result(0, p.releaseOrphans(ctx))
	}
	if err != nil {
		return hub.Result(0, err)
	}
	if p.bindings, err = bindings.OfStack(ctx, r.client, p.key); err != nil {
		return hub.Result(0, err)
	}
	p.memo = r.memoOf(p.stack)

	if p.stack.DeletionTimestamp.IsZero() {
		err = p.schedule(ctx)
	} else {
		err = p.tearDown(ctx)
	}
	if p.released || hub.Stale(err) {
		return hub.Result(0, err)
	}
	retry, statusErr := p.publish(ctx, err)
	return hub.Result(hub.Sooner(retry, p.recheck), errors.Join(err, statusErr))
}

// pass is one reconcile of one stack.
type pass struct {
	*reconciler
	key   types.NamespacedName
	stack *v1alpha1.FederatedStack
	memo  *memo
	// bindings is by cluster, and follows the writes of this pass.
	bindings map[string]*v1alpha1.StackBinding

	// What the pass found, for the status.
	number   int64
	joined   map[string]bool
	unbound  []v1alpha1.ClusterStatus
	refusal  string
	recheck  time.Duration
	released bool
}

func (r *reconciler) memoOf(stack *v1alpha1.FederatedStack) *memo {
	key := client.ObjectKeyFromObject(stack)
	r.mu.Lock()
	m := r.memos[key]
	r.mu.Unlock()
	if m == nil || m.uid != stack.UID || m.generation != stack.Generation {
		m = &memo{uid: stack.UID, generation: stack.Generation}
		m.compiled, m.invalid = plan.Compile(stack)
		r.mu.Lock()
		r.memos[key] = m
		r.mu.Unlock()
	}
	return m
}

func (r *reconciler) forget(key types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memos, key)
}
