// Package cluster keeps a connection to each KubeFedCluster, and reports its health in its status.
package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/connection"
	"fedstack.io/fedstack/internal/hub"
)

const (
	bySecret = "spec.secretRef.name"
	workers  = 4
	// heartbeat is how often lastProbeTime is written while nothing else changes.
	heartbeat = 5 * time.Minute
)

type reconciler struct {
	client   client.Client
	registry *connection.Registry
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, manager ctrl.Manager, namespace string, registry *connection.Registry) error {
	r := &reconciler{client: manager.GetClient(), registry: registry}
	err := manager.GetFieldIndexer().IndexField(ctx, &kubefedv1.KubeFedCluster{}, bySecret, func(object client.Object) []string {
		cluster, _ := object.(*kubefedv1.KubeFedCluster)
		return []string{cluster.Spec.SecretRef.Name}
	})
	if err != nil {
		return err
	}
	probes := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		registry.OnChange(func(cluster string) {
			queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: cluster}})
		})
		return nil
	})
	return ctrl.NewControllerManagedBy(manager).
		Named("cluster").
		For(&kubefedv1.KubeFedCluster{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WatchesRawSource(probes).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: hub.Backoff()}).
		Complete(r)
}

func (r *reconciler) usersOf(ctx context.Context, secret client.Object) []reconcile.Request {
	var clusters kubefedv1.KubeFedClusterList
	if err := r.client.List(ctx, &clusters, client.MatchingFields{bySecret: secret.GetName()}, client.DisableReadYourWritesConsistency); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the clusters that use a Secret")
	}
	requests := make([]reconcile.Request, len(clusters.Items))
	for i := range clusters.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&clusters.Items[i])
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &kubefedv1.KubeFedCluster{}
	if err := r.client.Get(ctx, request.NamespacedName, cluster); err != nil {
		if apierrors.IsNotFound(err) {
			r.registry.Remove(request.Name)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	secret := &corev1.Secret{}
	err := r.client.Get(ctx, types.NamespacedName{Namespace: cluster.Namespace, Name: cluster.Spec.SecretRef.Name}, secret)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	r.registry.Set(cluster.Name, connection.TargetOf(cluster, secret))

	state := r.registry.State(cluster.Name)
	if state.Health == connection.Unprobed {
		return reconcile.Result{}, nil
	}
	if len(cluster.Status.Conditions) > 0 {
		probed := cluster.Status.Conditions[0].LastProbeTime
		if due := time.Until(probed.Add(heartbeat)); due > 0 && equality.Semantic.DeepEqual(cluster.Status, statusOf(state, cluster.Status, probed)) {
			return reconcile.Result{RequeueAfter: due}, nil
		}
	}
	return hub.Result(heartbeat, hub.SetStatus(ctx, r.client, cluster, statusOf(state, cluster.Status, metav1.Now())))
}
