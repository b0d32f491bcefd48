package clusterproxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/apiproxy"
	"fedstack.io/fedstack/internal/metrics"
)

var proxyResource = schema.GroupResource{Group: v1alpha1.ProxyGroup, Resource: "clusters/proxy"}

// verbs has the verb by which the hub's RBAC knows each method, as for pods/proxy.
var verbs = map[string]string{
	http.MethodGet: "get", http.MethodHead: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// accessChecker asks the hub about a caller.
type accessChecker interface {
	// authenticate returns nil for a caller that the hub does not know.
	authenticate(*http.Request) user.Info
	allows(context.Context, user.Info, authorizationv1.ResourceAttributes) (bool, error)
}

// clusterFunc returns the handler that passes requests on to a cluster, with the hub's credential.
type clusterFunc func(ctx context.Context, name string) (http.Handler, error)

type proxyHandler struct {
	access  accessChecker
	cluster clusterFunc
}

func newHandler(access accessChecker, cluster clusterFunc) http.Handler {
	h, mux := proxyHandler{access: access, cluster: cluster}, http.NewServeMux()
	mux.HandleFunc("GET "+hubclient.ProxyAPIPath, serveDiscovery)
	// The proxy has no schema, but the hub's API server logs an error every few minutes unless it gets a document.
	mux.HandleFunc("GET /openapi/v2", serveJSON(`{"swagger":"2.0","info":{"title":"FedStack","version":"v1alpha1"},"paths":{}}`))
	mux.HandleFunc("GET /openapi/v3", serveJSON(`{"paths":{}}`))
	mux.Handle(hubclient.ProxyPath("{name}"), h)
	mux.Handle(hubclient.ProxyPath("{name}")+"/", h)
	return mux
}

func serveJSON(document string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, document)
	}
}

// serveDiscovery needs no credential, because it says the same of every hub.
func serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(metav1.APIResourceList{ //nolint:errchkjson // The caller may have gone.
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: v1alpha1.ProxyGroup + "/" + v1alpha1.ProxyVersion,
		// There is no resource "clusters", which kubectl would confuse with Cluster API's.
		APIResources: []metav1.APIResource{{Name: proxyResource.Resource, Kind: "ClusterProxyOptions", Verbs: []string{"create", "delete", "get", "patch", "update"}}},
	})
}

func (h proxyHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	caller, err := h.admit(r, name)
	var cluster http.Handler
	if err == nil {
		cluster, err = h.cluster(r.Context(), name)
	}
	if err != nil {
		metrics.ProxyRequests.WithLabelValues("refused").Inc()
		refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
		if !isStatus {
			refusal = apierrors.NewServiceUnavailable(err.Error())
		}
		apiproxy.WriteStatus(w, refusal.Status())
		return
	}
	metrics.ProxyRequests.WithLabelValues("forwarded").Inc()
	forwarded := r.Clone(r.Context())
	impersonate(forwarded.Header, caller)
	http.StripPrefix(hubclient.ProxyPath(name), cluster).ServeHTTP(w, forwarded)
}

// admit returns who the caller is, or why they may not use the proxy for a cluster.
func (h proxyHandler) admit(r *http.Request, cluster string) (user.Info, error) {
	caller := h.access.authenticate(r)
	if caller == nil || caller.GetName() == user.Anonymous {
		return nil, apierrors.NewUnauthorized("the hub does not know the caller")
	}
	for header := range r.Header {
		if strings.HasPrefix(header, "Impersonate-") {
			return nil, apierrors.NewForbidden(proxyResource, cluster, fmt.Errorf("the header %s is not allowed, because a request runs as its caller", header))
		}
	}
	verb := verbs[r.Method]
	if verb == "" {
		return nil, apierrors.NewMethodNotSupported(proxyResource, r.Method)
	}
	allowed, err := h.access.allows(r.Context(), caller, authorizationv1.ResourceAttributes{
		Verb: verb, Group: v1alpha1.ProxyGroup, Version: v1alpha1.ProxyVersion, Resource: "clusters", Subresource: "proxy", Name: cluster,
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the hub cannot say what the caller may do: %s", err.Error())
	case !allowed:
		return nil, apierrors.NewForbidden(proxyResource, cluster, fmt.Errorf("user %q may not %s it on the hub", caller.GetName(), verb))
	}
	return caller, nil
}

// impersonate replaces all that says who the caller is on the hub by their name and groups for the cluster.
func impersonate(header http.Header, caller user.Info) {
	for name := range header {
		if strings.HasPrefix(name, "X-Remote-") || name == "Cookie" {
			delete(header, name)
		}
	}
	// A proxy drops each header that Connection names. Without those below, the request would run with the hub's rights.
	header.Del("Connection")
	if header.Get("Upgrade") != "" {
		header.Set("Connection", "Upgrade")
	}
	header.Set(authenticationv1.ImpersonateUserHeader, v1alpha1.ProxyUserPrefix+caller.GetName())
	for _, group := range caller.GetGroups() {
		header.Add(authenticationv1.ImpersonateGroupHeader, v1alpha1.ProxyUserPrefix+group)
	}
}
