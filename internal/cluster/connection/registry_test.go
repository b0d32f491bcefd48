package connection

import (
	"context"
	"errors"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
)

const (
	probePeriod = 10 * time.Second
	// nextProbes is long enough for a periodic probe and its first retry, with jitter.
	nextProbes = 12 * time.Second
)

var (
	configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")
	errRefused = &net.OpError{Op: "dial", Addr: &net.TCPAddr{Port: 6443}, Err: syscall.ECONNREFUSED}
)

func notJoinedElsewhere(types.UID) string { return "" }

func targetWithToken(token string) Target {
	return Target{Token: token, Hub: "hub", Spec: kubefedv1.KubeFedClusterSpec{APIEndpoint: "127.0.0.1"}}
}

// setClusterUID makes the server look like a cluster with that UID.
func setClusterUID(server *kubetest.Server, uid string) {
	if old := server.Get("Namespace", "", "kube-system"); old != nil {
		server.Delete(old)
	}
	server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: %s}}", uid)
}

func createConfigMap(ctx context.Context, client dynamic.Interface) error {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	object.SetNamespace("shop")
	object.SetName("a")
	_, err := client.Resource(configMaps).Namespace("shop").Create(ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// registryTest is a Registry whose clusters all lead, in memory, to one scripted server.
type registryTest struct {
	*Registry
	t       *testing.T
	server  *kubetest.Server
	changes atomic.Int32
}

func startRegistry(t *testing.T, fence func() error) *registryTest {
	t.Helper()
	r := &registryTest{Registry: NewRegistry(timing.Default(), probePeriod, fence), t: t, server: kubetest.NewServer(t)}
	setClusterUID(r.server, "first")
	r.Transports = map[string]Transport{"eu": r.server, "second": r.server, "third": r.server}
	r.OnChange(func(string) { r.changes.Add(1) })
	go func() { _ = r.Start(t.Context()) }()
	return r
}

// connect registers the cluster "eu", and returns its connection.
func (r *registryTest) connect(target Target) *Connection {
	r.t.Helper()
	r.Set("eu", target, notJoinedElsewhere)
	return r.expect("eu", Healthy, "").Connection
}

func (r *registryTest) expect(cluster string, health Health, message string) State {
	r.t.Helper()
	synctest.Wait()
	state := r.State(cluster)
	if state.Health != health || !strings.Contains(state.Message, message) || (state.Connection != nil) != (health == Healthy) {
		r.t.Fatalf("%s is %+v, want health %d with the message %q", cluster, state, health, message)
	}
	return state
}

func (r *registryTest) failWith(err error) {
	r.server.Intercept(func(kubetest.Request) error { return err })
}

func (r *registryTest) takeProbeCount() int {
	return len(r.server.TakeRequests().Matching("get", "/readyz"))
}

func TestAClustersZonesAreReadAgainWithinSixProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		r.connect(targetWithToken("token"))
		r.server.TakeRequests()
		r.server.Put("{apiVersion: v1, kind: Node, metadata: {name: new, labels: {topology.kubernetes.io/zone: eu-a}}}")
		kubetest.Advance(probesPerServerInfo * nextProbes)
		requests := r.server.TakeRequests()
		lists, versions := len(requests.Matching("list", "nodes")), len(requests.Matching("get", "/version"))
		if zones := r.State("eu").Info.Zones; len(zones) != 1 || lists != 1 || versions != 1 {
			t.Errorf("got the zones %q, after %d lists of nodes and %d reads of the version", zones, lists, versions)
		}
	})
}

func TestAHealthyClusterIsDescribedOnceAndProbedEveryPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		const node = "{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}"
		r.server.Put(node, "new", "topology.kubernetes.io/region: eu, topology.kubernetes.io/zone: eu-b")
		r.server.Put(node, "old", "failure-domain.beta.kubernetes.io/zone: eu-a")

		connection := r.connect(targetWithToken("token"))
		want := ServerInfo{Version: kubetest.Version, Region: "eu", Zones: []string{"eu-a", "eu-b"}}
		if got := r.State("eu").Info; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if connection.User != kubetest.Username || connection.ID != (ClusterID{Namespace: "kube-system", UID: "first"}) {
			t.Errorf("got the user %q and the ID %v", connection.User, connection.ID)
		}

		r.takeProbeCount()
		kubetest.Advance(10 * probePeriod)
		if probes, changes := r.takeProbeCount(), r.changes.Load(); probes < 9 || probes > 10 || changes != 1 {
			t.Errorf("ten periods had %d probes and %d changes, want about ten probes and only the first change", probes, changes)
		}

		r.Remove("eu")
		r.expect("eu", Unprobed, "")
		kubetest.Advance(nextProbes)
		if connection.Lifetime.Err() == nil || r.takeProbeCount() > 0 || r.changes.Load() != 2 {
			t.Error("Remove must close the connection, stop the probes and notify the listeners")
		}
	})
}

func TestOneFailedProbeKeepsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		connection := r.connect(targetWithToken("token"))
		var probes atomic.Int32
		r.server.Intercept(func(request kubetest.Request) error {
			if request.Resource == "/readyz" && probes.Add(1)%2 == 1 {
				return errRefused
			}
			return nil
		})
		kubetest.Advance(5 * nextProbes)
		if r.expect("eu", Healthy, "").Connection != connection || r.changes.Load() != 1 {
			t.Error("the connection was replaced, although no two probes failed in a row")
		}
	})
}

func TestTwoFailedProbesCloseTheConnectionUntilTheClusterRecovers(t *testing.T) {
	for name, test := range map[string]struct {
		err     error
		health  Health
		message string
	}{
		"refused":       {errRefused, Offline, "the cluster cannot be reached: connection refused"},
		"timed out":     {context.DeadlineExceeded, Offline, "does not answer in time"},
		"not ready":     {apierrors.NewServiceUnavailable("starting"), Unhealthy, "not ready (HTTP 503)"},
		"token refused": {apierrors.NewUnauthorized("expired"), Unhealthy, "refuses the hub's token"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startRegistry(t, nil)
				old := r.connect(targetWithToken("token"))

				r.failWith(test.err)
				kubetest.Advance(nextProbes)
				r.expect("eu", test.health, test.message)
				if old.Lifetime.Err() == nil {
					t.Error("the connection is still open")
				}

				kubetest.Advance(time.Minute)
				r.takeProbeCount()
				kubetest.Advance(10 * probePeriod)
				if probes, changes := r.takeProbeCount(), r.changes.Load(); probes < 9 || probes > 10 || changes != 2 {
					t.Errorf("a lasting failure had %d probes in ten periods and %d changes, want about ten and two", probes, changes)
				}

				r.server.Intercept(nil)
				kubetest.Advance(nextProbes)
				if r.expect("eu", Healthy, "").Connection.Lifetime.Err() != nil {
					t.Error("the new connection is closed")
				}
			})
		})
	}
}

func TestOnlyErrorsThatSuggestAnOutageCauseAnEarlyProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		connection := r.connect(targetWithToken("token"))
		r.takeProbeCount()

		connection.ReportError(apierrors.NewNotFound(schema.GroupResource{}, "a"))
		kubetest.Advance(time.Second)
		if probes := r.takeProbeCount(); probes != 0 {
			t.Errorf("a NotFound caused %d probes", probes)
		}

		for range 100 {
			connection.ReportError(errRefused)
			kubetest.Advance(10 * time.Millisecond)
		}
		if probes := r.takeProbeCount(); probes < 4 || probes > 5 {
			t.Errorf("a second of failures caused %d probes, want one for each MinProbeInterval", probes)
		}
	})
}

func TestOnlyAChangedTargetReplacesTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		old := r.connect(targetWithToken("old"))
		pinned := targetWithToken("old")
		pinned.ID = "first"
		if r.connect(targetWithToken("old")) != old || r.connect(pinned) != old {
			t.Fatal("the same Target, or pinning the UID that was found, replaced the connection")
		}

		r.server.TakeRequests()
		if r.connect(targetWithToken("new")) == old || old.Lifetime.Err() == nil {
			t.Error("the connection with the old token is still open")
		}
		kubetest.Advance(nextProbes)
		for _, request := range r.server.TakeRequests() {
			if got := request.Header.Get("Authorization"); got != "Bearer new" {
				t.Errorf("%s %s was sent with %q", request.Verb, request.Resource, got)
			}
		}

		r.Set("eu", targetWithToken(""), notJoinedElsewhere)
		r.expect("eu", Malformed, "has no token")
	})
}

func TestAnEndpointThatLeadsToAnotherClusterIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		connection := r.connect(targetWithToken("token"))

		// No probe comes between the change, the list and the write.
		setClusterUID(r.server, "second")
		if _, err := connection.Client.Resource(configMaps).List(t.Context(), metav1.ListOptions{LabelSelector: "managed"}); err != nil {
			t.Fatal(err)
		}
		r.server.TakeRequests()
		for range 2 {
			if err := createConfigMap(t.Context(), connection.Client); !errors.Is(err, errDifferentCluster) {
				t.Errorf("a write gave %v", err)
			}
		}
		if writes := r.server.TakeRequests().Writes(); writes != "" {
			t.Errorf("the other cluster received: %s", writes)
		}
		kubetest.Advance(nextProbes)
		r.expect("eu", Malformed, "leads to another cluster")

		// The UID stays pinned when the token changes.
		r.Set("eu", targetWithToken("new"), notJoinedElsewhere)
		kubetest.Advance(nextProbes)
		r.expect("eu", Malformed, "leads to another cluster")

		setClusterUID(r.server, "first")
		kubetest.Advance(nextProbes)
		r.expect("eu", Healthy, "")
	})
}

func TestAClusterIsUsedUnderOneNameOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		r.connect(targetWithToken("token"))
		r.Set("second", targetWithToken("token"), notJoinedElsewhere)
		r.Set("third", targetWithToken("token"), func(types.UID) string { return "on-another-shard" })
		kubetest.Advance(nextProbes)
		r.expect("eu", Healthy, "")
		r.expect("second", Malformed, "already joined as eu")
		r.expect("third", Malformed, "already joined as on-another-shard")

		r.Remove("eu")
		kubetest.Advance(nextProbes)
		r.expect("second", Healthy, "")
	})
}

func TestANamespacedCredentialSurvivesItsNamespaceBeingRecreated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t, nil)
		const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
		shop := r.server.Put(namespace)
		target := targetWithToken("token")
		target.Namespaces = "shop,blog"
		if got := r.connect(target).ID; got != (ClusterID{Namespace: "shop", UID: shop.GetUID()}) {
			t.Errorf("got the ID %v, want that of the first namespace", got)
		}

		r.server.Delete(shop)
		r.server.Put(namespace)
		kubetest.Advance(nextProbes)
		r.expect("eu", Healthy, "")
		if lists := r.server.TakeRequests().Matching("list", "nodes"); len(lists) > 0 {
			t.Error("nodes were listed with a namespaced credential")
		}
	})
}

func TestTheFenceStopsWritesButNotReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errFenced := errors.New("fenced")
		var fenced atomic.Bool
		r := startRegistry(t, func() error {
			if fenced.Load() {
				return errFenced
			}
			return nil
		})
		connection := r.connect(targetWithToken("token"))
		asTenant, err := connection.Impersonate("tenant")
		if err != nil {
			t.Fatal(err)
		}
		if err := createConfigMap(t.Context(), asTenant); err != nil {
			t.Fatal(err)
		}
		if got := r.server.TakeRequests().Matching("create", "configmaps")[0].Header.Get("Impersonate-User"); got != "tenant" {
			t.Errorf("the write impersonated %q", got)
		}

		fenced.Store(true)
		for _, client := range []dynamic.Interface{connection.Client, asTenant} {
			if err := createConfigMap(t.Context(), client); !errors.Is(err, errFenced) {
				t.Errorf("a write gave %v", err)
			}
			if _, err := client.Resource(configMaps).Namespace("shop").Get(t.Context(), "a", metav1.GetOptions{}); err != nil {
				t.Errorf("a read gave %v", err)
			}
		}
		if writes := r.server.TakeRequests().Writes(); writes != "" {
			t.Errorf("the cluster received: %s", writes)
		}
	})
}
