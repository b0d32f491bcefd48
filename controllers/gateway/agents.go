package gateway

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/gateway"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

var errRegistrationChanged = errors.New("the registration has changed during the handshake")

// directory is a gateway.Directory. Its client must read its own writes.
type directory struct {
	client    client.Client
	namespace string
}

// secretOf returns an empty Secret if the cluster is not joined through an agent.
func (d directory) secretOf(ctx context.Context, name string) (*corev1.Secret, error) {
	cluster, secret := &kubefedv1.KubeFedCluster{}, &corev1.Secret{}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return secret, nil
	}
	err := d.client.Get(ctx, client.ObjectKey{Namespace: d.namespace, Name: name}, cluster)
	if err == nil && cluster.Annotations[v1alpha1.AgentAnnotation] != "" {
		return hubclient.GetClusterSecret(ctx, d.client, cluster)
	}
	return secret, client.IgnoreNotFound(err)
}

func (d directory) Registration(ctx context.Context, cluster string) (tunnel.Registration, error) {
	secret, err := d.secretOf(ctx, cluster)
	return tunnel.RegistrationIn(secret.Data), err
}

// Replace uses optimistic locking, so that a join token works once even if two replicas are shown it at the same time.
func (d directory) Replace(ctx context.Context, cluster string, old, changed tunnel.Registration) error {
	secret, err := d.secretOf(ctx, cluster)
	if err != nil {
		return err
	}
	if tunnel.RegistrationIn(secret.Data) != old {
		return errRegistrationChanged
	}
	return hubclient.PatchWithLock(ctx, d.client, secret, func() { secret.Data = changed.StoredIn(secret.Data) })
}

// agentReconciler cuts an agent off as soon as its cluster is unjoined, or its key is replaced.
type agentReconciler struct{ gateway *gateway.Gateway }

func (r *agentReconciler) setup(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).
		Named("gateway-agent").
		For(&kubefedv1.KubeFedCluster{}, builder.WithPredicates(predicate.Or[client.Object](predicate.AnnotationChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(hubclient.ClustersUsingSecret(manager.GetClient()))).
		WithOptions(inEveryReplica()).
		Complete(r)
}

func (r *agentReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, r.gateway.Recheck(ctx, request.Name)
}
