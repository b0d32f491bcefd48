package gateway

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"fedstack.io/fedstack/internal/gateway"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/queue"
)

// A replica's Lease has its address and its public key. It is never renewed: a replica that cannot be reached is
// deleted by the others, and one that is still running then creates it again.
const (
	// ReplicaLabel is "true" on such a Lease. The manager's cache should have no others.
	ReplicaLabel = "fedstack.io/gateway-replica"

	addressAnnotation   = "fedstack.io/address"
	keyAnnotation       = "fedstack.io/public-key"
	signatureAnnotation = "fedstack.io/signature"

	// signingSecret has the key that signs the Leases. It is also the start of their names.
	signingSecret   = "fedstack-gateway"
	signingKeyField = "signing-key"
	// nameSuffixLength is how much of its key makes a replica's name unique.
	nameSuffixLength = 12
)

// replicaReconciler keeps this replica's Lease, and makes a peer of every other. It has one request for all of them.
type replicaReconciler struct {
	Options
	client  client.Client
	gateway *gateway.Gateway
	// lifetime is set before anything is queued.
	lifetime context.Context //nolint:containedctx // A tunnel to a peer outlives the reconcile that starts it.
}

func (r *replicaReconciler) setup(manager ctrl.Manager) error {
	only := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: r.Namespace, Name: signingSecret}}
	enqueue := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{only} })
	isSigningSecret := predicate.NewPredicateFuncs(func(secret client.Object) bool { return secret.GetName() == signingSecret })
	return ctrl.NewControllerManagedBy(manager).
		Named("gateway-replica").
		WatchesRawSource(source.Func(func(ctx context.Context, requests queue.Interface) error {
			r.lifetime = ctx
			requests.Add(only)
			return nil
		})).
		Watches(&coordinationv1.Lease{}, enqueue).
		Watches(&corev1.Secret{}, enqueue, builder.WithPredicates(isSigningSecret)).
		WithOptions(inEveryReplica()).
		Complete(r)
}

func (r *replicaReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	secret := &corev1.Secret{}
	switch err := r.client.Get(ctx, request.NamespacedName, secret); {
	case apierrors.IsNotFound(err):
		// An event follows, whichever replica creates it.
		secret.Namespace, secret.Name, secret.Data = request.Namespace, request.Name, map[string][]byte{signingKeyField: []byte(rand.Text())}
		return queue.Result(0, client.IgnoreAlreadyExists(r.client.Create(ctx, secret)))
	case err != nil:
		return queue.Result(0, err)
	case len(secret.Data[signingKeyField]) == 0:
		return reconcile.Result{}, reconcile.TerminalError(errors.New("the Secret " + signingSecret + " has no " + signingKeyField + ": delete it to have one made"))
	}
	var leases coordinationv1.LeaseList
	if err := r.client.List(ctx, &leases, client.InNamespace(r.Namespace), client.MatchingLabels{ReplicaLabel: "true"}); err != nil {
		return queue.Result(0, err)
	}

	signingKey, own, peers := secret.Data[signingKeyField], r.ownLease(), map[string]gateway.Peer{}
	for _, lease := range leases.Items {
		if lease.Name == own.Name {
			own = &lease
		} else {
			peers[lease.Name] = peerIn(lease.Annotations, signingKey)
		}
	}
	errs, recheck := []error{r.publish(ctx, own, signingKey)}, r.Timers.PeerExpiry
	for name, down := range r.gateway.SetPeers(r.lifetime, peers) {
		if down < r.Timers.PeerExpiry {
			recheck = min(recheck, r.Timers.PeerExpiry-down)
			continue
		}
		ctrl.LoggerFrom(ctx).Info("Another replica's gateway cannot be reached, and is taken to have stopped", "address", peers[name].Address)
		errs = append(errs, client.IgnoreNotFound(r.client.Delete(ctx, r.lease(name))))
	}
	return queue.Result(recheck, errors.Join(errs...))
}

func (r *replicaReconciler) lease(name string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name, Labels: map[string]string{ReplicaLabel: "true"}}}
}

func (r *replicaReconciler) ownLease() *coordinationv1.Lease {
	return r.lease(signingSecret + "-" + string(r.gateway.Key()[:nameSuffixLength]))
}

// publish creates this replica's Lease if it has no resource version, and otherwise corrects it.
func (r *replicaReconciler) publish(ctx context.Context, own *coordinationv1.Lease, signingKey []byte) error {
	self := gateway.Peer{Address: r.Address, Key: r.gateway.Key()}
	switch annotations := annotationsOf(self, signingKey); {
	case own.ResourceVersion == "":
		own.Annotations = annotations
		return client.IgnoreAlreadyExists(r.client.Create(ctx, own))
	case peerIn(own.Annotations, signingKey) != self:
		return hubclient.PatchWithLock(ctx, r.client, own, func() { own.Annotations = annotations })
	}
	return nil
}

// withdraw spares the other replicas the wait for this one to expire. If it fails, they wait.
func (r *replicaReconciler) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.Timers.ProbeTimeout)
	defer cancel()
	_ = r.Uncached.Delete(ctx, r.ownLease())
}

func annotationsOf(peer gateway.Peer, signingKey []byte) map[string]string {
	signature := hmac.New(sha256.New, signingKey)
	signature.Write([]byte(string(peer.Key) + " " + peer.Address))
	return map[string]string{addressAnnotation: peer.Address, keyAnnotation: string(peer.Key), signatureAnnotation: hex.EncodeToString(signature.Sum(nil))}
}

// peerIn returns the zero Peer unless a Lease's annotations are signed with the key.
func peerIn(annotations map[string]string, signingKey []byte) gateway.Peer {
	peer := gateway.Peer{Address: annotations[addressAnnotation], Key: tunnel.PublicKey(annotations[keyAnnotation])}
	if !hmac.Equal([]byte(annotations[signatureAnnotation]), []byte(annotationsOf(peer, signingKey)[signatureAnnotation])) {
		return gateway.Peer{}
	}
	return peer
}
