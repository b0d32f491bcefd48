package live

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// fleetOf returns a fleet whose clusters are all behind one transport, and are told apart by the host.
func fleetOf(transport http.RoundTripper) *Fleet {
	fleet := NewFleet(clientcmdapi.Config{}, nil, Options{})
	fleet.configure = func(cluster string) (*rest.Config, error) {
		return &rest.Config{Host: "https://" + cluster, Transport: transport}, nil
	}
	return fleet
}

// testCluster has the Deployments web and db of the stack shop/app, and web-api of another stack. Each has one pod.
type testCluster struct {
	*kubetest.Server
	objects map[string]*unstructured.Unstructured
}

func newTestCluster(t *testing.T) *testCluster {
	t.Helper()
	var kinds []kubetest.Kind
	for _, kind := range []schema.GroupKind{podKind, replicaSetKind, deploymentKind, {Kind: "Event"}} {
		kinds = append(kinds, kubetest.Kind{GroupVersionKind: kind.WithVersion("v1")})
	}
	c := &testCluster{Server: kubetest.NewServer(t, kinds...), objects: map[string]*unstructured.Unstructured{}}
	c.putWorkload("shop", "web", "shop/app")
	c.putWorkload("data", "db", "shop/app")
	c.putWorkload("shop", "web-api", "shop/other")
	return c
}

func (c *testCluster) putWorkload(namespace, name, stack string) {
	claim := fmt.Sprintf(`{%s%s: '{"stack": "%s", "object": "apps/Deployment/%s/%s"}'}`, plan.ClaimPrefix, strings.ReplaceAll(stack, "/", "."), stack, namespace, name)
	c.objects[name] = c.Put("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s, annotations: %s}}", namespace, name, claim)
	c.putChild("apps/v1", "ReplicaSet", name+"-5d8f7", name, "")
	c.putPod(name+"-5d8f7-x2x2x", name+"-5d8f7")
}

func (c *testCluster) putPod(name, owner string) {
	c.putChild("v1", "Pod", name, owner, "spec: {containers: [{name: main}]}, status: {phase: Running, containerStatuses: [{name: main, state: {running: {}}}]}")
}

func (c *testCluster) putChild(apiVersion, kind, name, ownerName, more string) {
	owner := c.objects[ownerName]
	c.objects[name] = c.Put("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}, %s}",
		apiVersion, kind, owner.GetNamespace(), name, owner.GetAPIVersion(), owner.GetKind(), ownerName, owner.GetUID(), more)
}

func (c *testCluster) putEvent(namespace, reason, involved, more string) {
	c.Put("{apiVersion: v1, kind: Event, metadata: {namespace: %s, name: %s}, reason: %[2]s, involvedObject: {namespace: %[1]s, %[3]s}, %s}", namespace, reason, involved, more)
}

var (
	webID = plan.ID{GroupKind: deploymentKind, Namespace: "shop", Name: "web"}
	dbID  = plan.ID{GroupKind: deploymentKind, Namespace: "data", Name: "db"}

	appStack = &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app"}}
)

// scopeOf returns the scope of shop/app in the cluster eu.
func scopeOf(member string, err error, inventory ...plan.ID) *Scope {
	return NewScope(appStack, map[string]*v1alpha1.StackBinding{"eu": {}}, member, func(context.Context, string) ([]plan.ID, error) { return inventory, err })
}

// recording collects the updates of the cluster eu in the background.
type recording struct {
	done chan struct{}

	mu    sync.Mutex
	lines []string
}

func record[T any](t *testing.T, transport http.RoundTripper, read Reader[T], describe func(T) string) *recording {
	t.Helper()
	r, updates := &recording{done: make(chan struct{})}, Each(t.Context(), []string{"eu"}, fleetOf(transport).Connect, read)
	go func() {
		defer close(r.done)
		for update := range updates {
			r.mu.Lock()
			for _, item := range update.Items {
				r.lines = append(r.lines, describe(item))
			}
			if update.Note != "" {
				r.lines = append(r.lines, "note: "+update.Note)
			}
			if update.Err != nil {
				r.lines = append(r.lines, "error: "+Explain(update.Err))
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *recording) finished() *recording {
	<-r.done
	return r
}

// expect compares what has come since the last call, in any order.
func (r *recording) expect(t *testing.T, want ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(r.lines)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", r.lines, want)
	}
	r.lines = nil
}
