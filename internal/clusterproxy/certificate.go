package clusterproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/tree"
)

const (
	serviceName = "fedstack-cluster-proxy"
	// secretName differs from it, because that is the name of the Secret of a cluster named proxy.
	secretName     = "fedstack-proxy-tls"
	apiServiceName = v1alpha1.ProxyVersion + "." + v1alpha1.ProxyGroup
	// certificateLifetime is as good as unlimited. Deleting the Secret has the certificate replaced.
	certificateLifetime = 100 * 365 * 24 * time.Hour
)

var apiServiceKind = schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}

// certificateReconciler gives all replicas one certificate, and has the hub's API server trust it.
type certificateReconciler struct {
	client    client.Client
	uncached  client.Reader
	namespace string
	loaded    atomic.Pointer[tls.Certificate]
}

func (r *certificateReconciler) setup(manager ctrl.Manager) error {
	only := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: r.namespace, Name: secretName}}
	whenNamed := func(name string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			if object.GetName() != name {
				return nil
			}
			return []reconcile.Request{only}
		})
	}
	apiService := &metav1.PartialObjectMetadata{}
	apiService.SetGroupVersionKind(apiServiceKind)
	return ctrl.NewControllerManagedBy(manager).
		Named("cluster-proxy-certificate").
		Watches(&corev1.Secret{}, whenNamed(secretName)).
		Watches(apiService, whenNamed(apiServiceName)).
		WatchesRawSource(source.Func(func(_ context.Context, requests queue.Interface) error {
			requests.Add(only)
			return nil
		})).
		WithOptions(controller.Options{NeedLeaderElection: new(false), RateLimiter: queue.NewRateLimiter[reconcile.Request]()}).
		Complete(r)
}

func (r *certificateReconciler) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := r.loaded.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the certificate has not been read yet")
}

func (r *certificateReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	secret := &corev1.Secret{}
	switch err := r.client.Get(ctx, request.NamespacedName, secret); {
	case apierrors.IsNotFound(err):
		return queue.Result(0, r.createSecret(ctx))
	case err != nil:
		return queue.Result(0, err)
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(fmt.Errorf("the Secret %s has no valid certificate; delete it to have one made: %w", secretName, err))
	}
	r.loaded.Store(&certificate)
	// A Secret that cert-manager keeps names the authority apart.
	authority := cmp.Or(string(secret.Data[corev1.ServiceAccountRootCAKey]), string(secret.Data[corev1.TLSCertKey]))
	return queue.Result(0, client.IgnoreNotFound(r.publish(ctx, base64.StdEncoding.EncodeToString([]byte(authority)))))
}

// createSecret is followed by an event for the Secret, whichever replica has created it.
func (r *certificateReconciler) createSecret(ctx context.Context) error {
	certificate, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: serviceName + "." + r.namespace + ".svc", MaxAge: certificateLifetime})
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(r.client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: secretName},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key},
	}))
}

// publish sets the APIService's caBundle, unless that leads to another Service or verifies no certificate.
func (r *certificateReconciler) publish(ctx context.Context, caBundle string) error {
	apiService := &unstructured.Unstructured{}
	apiService.SetGroupVersionKind(apiServiceKind)
	if err := r.uncached.Get(ctx, client.ObjectKey{Name: apiServiceName}, apiService); err != nil {
		return err
	}
	spec := tree.Object(apiService.Object, "spec")
	isOurs := tree.String(spec, "service", "namespace") == r.namespace && tree.String(spec, "service", "name") == serviceName
	if !isOurs || spec["insecureSkipTLSVerify"] == true || spec["caBundle"] == caBundle {
		return nil
	}
	return hubclient.PatchWithLock(ctx, r.client, apiService, func() { spec["caBundle"] = caBundle })
}
