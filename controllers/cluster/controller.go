// Package cluster is the controller for KubeFedClusters. It tells the connection registry which clusters to probe, and
// writes the result to each cluster's status. It also pins each cluster's ID, renews tokens that expire, and switches
// a cluster over to its agent.
//
// On the hub it writes only KubeFedClusters and their Secrets. In a member cluster it only requests and revokes
// tokens, and uninstalls the agent when unjoin asks for that.
package cluster

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/shard"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/timing"
)

const (
	workers = 4

	// idIndex is a cache index of KubeFedClusters by their pinned ID.
	idIndex = "metadata.annotations." + v1alpha1.ClusterIDAnnotation
)

// Options configure the controller.
type Options struct {
	Timers *timing.Timers
	// Namespace is the hub's system namespace.
	Namespace string
	Registry  *connection.Registry
	// ObserveOnly stops the controller from writing to KubeFedClusters, because KubeFed may still be doing so.
	ObserveOnly bool
	// Namespaced is true if KubeFed was installed with credentials that have rights only in the system namespace.
	Namespaced bool
	// Slots selects the clusters that this process serves. Nil means all.
	Slots shard.Slots
	// Gateway is nil if the process has none.
	Gateway Gateway
}

type reconciler struct {
	Options
	client client.Client
}

// Setup adds the controller to a manager, whose cache must have hubclient.IndexClusters.
func Setup(ctx context.Context, manager ctrl.Manager, options Options) error {
	pinnedID := func(object client.Object) []string {
		return []string{object.GetAnnotations()[v1alpha1.ClusterIDAnnotation]}
	}
	if err := manager.GetFieldIndexer().IndexField(ctx, &kubefedv1.KubeFedCluster{}, idIndex, pinnedID); err != nil {
		return err
	}
	r := &reconciler{Options: options, client: manager.GetClient()}
	return ctrl.NewControllerManagedBy(manager).
		Named("cluster").
		For(&kubefedv1.KubeFedCluster{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(hubclient.ClustersUsingSecret(r.client))).
		WatchesRawSource(source.Func(r.watchProbes)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: queue.NewRateLimiter[reconcile.Request]()}).
		Complete(r)
}

// watchProbes has a cluster reconciled whenever a probe changes its state, or its agent comes or goes.
func (r *reconciler) watchProbes(ctx context.Context, requests queue.Interface) error {
	enqueue := func(cluster string) {
		requests.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: r.Namespace, Name: cluster}})
	}
	r.Registry.OnChange(enqueue)
	if r.Gateway != nil {
		r.Gateway.OnChange(ctx, func(cluster string) {
			r.Registry.Probe(cluster)
			enqueue(cluster)
		})
	}
	return nil
}

// Reconcile never waits for a probe. The registry requeues the cluster when one has a new result.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !r.Slots.Serves(request.Name) {
		return reconcile.Result{}, nil
	}
	cluster := &kubefedv1.KubeFedCluster{}
	if err := r.client.Get(ctx, request.NamespacedName, cluster); err != nil {
		if apierrors.IsNotFound(err) {
			r.Registry.Remove(request.Name)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	secret, err := hubclient.GetClusterSecret(ctx, r.client, cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.register(ctx, cluster, secret)

	state := r.Registry.State(cluster.Name)
	nextHeartbeat, err := r.updateStatus(ctx, cluster, state)
	if err != nil {
		return queue.Result(nextHeartbeat, err)
	}
	agentErr := r.reconcileAgent(ctx, cluster, secret)
	if state.Connection == nil {
		return queue.Result(nextHeartbeat, agentErr)
	}
	nextRenewal, renewErr := r.renewToken(ctx, secret, state.Connection)
	pinErr := r.pinID(ctx, cluster, state.Connection.ID)
	return queue.Result(queue.Sooner(nextHeartbeat, nextRenewal), errors.Join(agentErr, renewErr, pinErr))
}

// register gives the registry the cluster's current endpoint and token.
func (r *reconciler) register(ctx context.Context, cluster *kubefedv1.KubeFedCluster, secret *corev1.Secret) {
	target := hubclient.TargetOf(cluster, secret, r.Gateway)
	// Otherwise the stacks would put back the protection that is being removed.
	if isUninstalling(cluster) {
		target = target.Through(connection.Agent{Uninstalling: true})
	}
	// Only fedstackctl join records the hub's name.
	joinedByKubeFed := target.Hub == ""
	if r.Namespaced && joinedByKubeFed {
		target.Namespaces = cmp.Or(target.Namespaces, r.Namespace)
	}
	// The probes outlive this reconcile, and must not read the object that it goes on to change.
	probeCtx, name := context.WithoutCancel(ctx), cluster.Name
	r.Registry.Set(name, target, func(id types.UID) string { return r.joinedAs(probeCtx, name, id) })
}
