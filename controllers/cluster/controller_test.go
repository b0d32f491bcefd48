package cluster

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/shard"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/timing"
)

// nextProbes is long enough for a periodic probe and its first retry, with jitter.
const nextProbes = 12 * time.Second

// fixture is a reconciler with a scripted hub, whose KubeFedClusters all lead to one scripted member cluster.
type fixture struct {
	*reconciler
	t           *testing.T
	hub, member *kubetest.Server
	secret      *unstructured.Unstructured
}

func newFixture(t *testing.T, options Options) *fixture {
	t.Helper()
	f := &fixture{
		t:      t,
		hub:    kubetest.NewServer(t, kubetest.Kind{GroupVersionKind: kubefedv1.SchemeGroupVersion.WithKind("KubeFedCluster")}),
		member: kubetest.NewServer(t),
	}
	f.member.Put("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: member-id}}")
	f.secret = f.hub.Put("{apiVersion: v1, kind: Secret, metadata: {namespace: system, name: token}, data: {token: Zmlyc3Q=}}")

	options.Namespace, options.Timers = "system", timing.Default()
	options.Registry = connection.NewRegistry(options.Timers, 10*time.Second, nil)
	options.Registry.Transports = map[string]connection.Transport{"eu": f.member, "eu-again": f.member}
	go func() { _ = options.Registry.Start(t.Context()) }()
	f.reconciler = &reconciler{Options: options, client: f.hub.Client(hubclient.NewScheme())}
	return f
}

func (f *fixture) join(name, metadata string) *unstructured.Unstructured {
	return f.hub.Put(`{apiVersion: core.kubefed.io/v1beta1, kind: KubeFedCluster, metadata: {namespace: system, name: %s, %s},
  spec: {apiEndpoint: 127.0.0.1, secretRef: {name: token}}}`, name, metadata)
}

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "system", Name: name}}
}

// reconcile reconciles a cluster, lets any probe that it starts finish, and reconciles it again.
// It returns the last requeue delay, and the writes to the hub.
func (f *fixture) reconcile(name string) (requeueAfter time.Duration, writes string) {
	f.t.Helper()
	for range 2 {
		result, err := f.Reconcile(f.t.Context(), requestFor(name))
		if err != nil {
			f.t.Fatal(err)
		}
		requeueAfter = result.RequeueAfter
		synctest.Wait()
	}
	return requeueAfter, f.hub.TakeRequests().Writes()
}

func (f *fixture) cluster(name string) *kubefedv1.KubeFedCluster {
	f.t.Helper()
	cluster := &kubefedv1.KubeFedCluster{}
	if err := f.client.Get(f.t.Context(), requestFor(name).NamespacedName, cluster); err != nil {
		f.t.Fatal(err)
	}
	return cluster
}

func (f *fixture) expectConditions(name, want string) {
	f.t.Helper()
	var got []string
	for _, condition := range f.cluster(name).Status.Conditions {
		got = append(got, fmt.Sprintf("%s=%s (%s)", condition.Type, condition.Status, *condition.Reason))
	}
	if strings.Join(got, ", ") != want {
		f.t.Errorf("%s has the conditions %v, want %s", name, got, want)
	}
}

func TestAHealthyClusterIsPinnedAndThenWrittenOnlyAtItsHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		f.join("eu", "")
		f.reconcile("eu")
		f.expectConditions("eu", "Ready=True (ClusterReady)")
		first := f.cluster("eu")
		if first.Annotations[v1alpha1.ClusterIDAnnotation] != "member-id" || first.Status.KubernetesVersion != kubetest.Version {
			t.Errorf("got %+v, want the member's ID and version", first)
		}

		kubetest.Advance(time.Minute)
		requeueAfter, writes := f.reconcile("eu")
		if writes != "" || requeueAfter != f.Timers.ClusterHeartbeat-time.Minute {
			t.Errorf("before the heartbeat, got the writes %q and a requeue after %s", writes, requeueAfter)
		}

		kubetest.Advance(requeueAfter)
		if _, writes := f.reconcile("eu"); writes != "patch kubefedclusters/status" {
			t.Errorf("at the heartbeat, got the writes %q", writes)
		}
		before, after := first.Status.Conditions[0], f.cluster("eu").Status.Conditions[0]
		if !after.LastProbeTime.After(before.LastProbeTime.Time) || !after.LastTransitionTime.Equal(before.LastTransitionTime) {
			t.Errorf("a heartbeat changed %+v to %+v, want only a new probe time", before, after)
		}
	})
}

func TestAFailureIsReportedWithKubeFedsConditions(t *testing.T) {
	failWith := func(err error) func(*fixture) {
		return func(f *fixture) { f.member.Intercept(func(kubetest.Request) error { return err }) }
	}
	for name, test := range map[string]struct {
		fail func(*fixture)
		want string
	}{
		"offline":   {failWith(errors.New("no route to host")), "Ready=False (ClusterNotReachable), Offline=True (ClusterNotReachable)"},
		"not ready": {failWith(apierrors.NewServiceUnavailable("starting")), "Ready=False (ClusterNotReady)"},
		"no token": {
			func(f *fixture) { f.hub.Delete(f.secret) },
			"Ready=False (ClusterConfigMalformed), ConfigMalformed=True (ClusterConfigMalformed)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, Options{})
				f.join("eu", "")
				f.reconcile("eu")

				test.fail(f)
				kubetest.Advance(nextProbes)
				f.reconcile("eu")
				f.expectConditions("eu", test.want)
				if got := f.cluster("eu").Status.KubernetesVersion; got != kubetest.Version {
					t.Errorf("the version has become %q", got)
				}
				kubetest.Advance(time.Minute)
				if _, writes := f.reconcile("eu"); writes != "" {
					t.Errorf("a lasting failure caused the writes %q", writes)
				}
			})
		})
	}
}

func TestAProbeOrASecretRequeuesItsCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		requests := queue.NewFair("test", clock.RealClock{}, 1)
		defer requests.ShutDown()
		if err := f.watchProbes(t.Context(), requests); err != nil {
			t.Fatal(err)
		}
		f.join("eu", "")
		f.reconcile("eu")
		if got, _ := requests.Get(); got != requestFor("eu") {
			t.Errorf("the first probe queued %v", got)
		}

		f.hub.Patch(f.join("us", ""), "{spec: {secretRef: {name: other}}}")
		if got := hubclient.ClustersUsingSecret(f.client)(t.Context(), f.secret); len(got) != 1 || got[0] != requestFor("eu") {
			t.Errorf("the Secret maps to %v", got)
		}
	})
}

func TestADeletedClusterIsDisconnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		cluster := f.join("eu", "")
		f.reconcile("eu")
		old := f.Registry.State("eu").Connection

		f.hub.Delete(cluster)
		f.reconcile("eu")
		if old.Lifetime.Err() == nil || f.Registry.State("eu").Health != connection.Unprobed {
			t.Error("the cluster is still connected")
		}
	})
}

func TestOptionsLimitWhatIsProbedAndWritten(t *testing.T) {
	for name, test := range map[string]struct {
		options            Options
		metadata           string
		health             connection.Health
		namespaces, writes string
	}{
		"observe only":  {options: Options{ObserveOnly: true}, health: connection.Healthy},
		"another shard": {options: Options{Slots: shard.Slots{bindings.SlotOf("us"): {}}}, health: connection.Unprobed},
		"joined by a namespaced KubeFed": {
			options: Options{Namespaced: true}, health: connection.Healthy, namespaces: "system", writes: "patch kubefedclusters/status",
		},
		"joined by fedstackctl beside it": {
			options: Options{Namespaced: true}, metadata: "annotations: {" + v1alpha1.HubNameAnnotation + ": hub}",
			health: connection.Healthy, writes: "patch kubefedclusters/status, patch kubefedclusters",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, test.options)
				f.member.Put("{apiVersion: v1, kind: Namespace, metadata: {name: system}}")
				f.join("eu", test.metadata)
				_, writes := f.reconcile("eu")
				state := f.Registry.State("eu")
				if writes != test.writes || state.Health != test.health {
					t.Fatalf("got the writes %q and %+v", writes, state)
				}
				if state.Connection != nil && state.Connection.Namespaces != test.namespaces {
					t.Errorf("the connection is limited to %q, want %q", state.Connection.Namespaces, test.namespaces)
				}
			})
		})
	}
}

func TestAClusterThatIsJoinedTwiceIsUsedUnderItsOlderName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		pinned := "annotations: {" + v1alpha1.ClusterIDAnnotation + ": member-id}"
		f.join("eu-again", pinned+", creationTimestamp: '1999-01-01T00:00:00Z'")
		f.join("eu", pinned+", creationTimestamp: '1999-02-01T00:00:00Z'")
		f.reconcile("eu")
		f.reconcile("eu-again")
		kubetest.Advance(nextProbes)
		f.reconcile("eu")
		f.expectConditions("eu-again", "Ready=True (ClusterReady)")
		f.expectConditions("eu", "Ready=False (ClusterConfigMalformed), ConfigMalformed=True (ClusterConfigMalformed)")
	})
}

func TestATokenIsRenewedOnceItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		f.hub.Patch(f.secret, `{metadata: {annotations: {
  fedstack.io/token-account: system/hub, fedstack.io/token-ttl: 12m, fedstack.io/renew-at: %q}}}`, time.Now().Add(time.Minute).Format(time.RFC3339))
		f.join("eu", "")
		if requeueAfter, _ := f.reconcile("eu"); requeueAfter != time.Minute {
			t.Errorf("the requeue is after %s, want the time of the renewal", requeueAfter)
		}

		kubetest.Advance(time.Minute)
		f.member.Intercept(func(request kubetest.Request) error {
			if request.Resource == "serviceaccounts/token" {
				return apierrors.NewServiceUnavailable("busy")
			}
			return nil
		})
		if _, err := f.Reconcile(t.Context(), requestFor("eu")); !apierrors.IsServiceUnavailable(err) {
			t.Errorf("a failed renewal gave %v, so it would not be retried", err)
		}

		f.member.Intercept(nil)
		if _, writes := f.reconcile("eu"); writes != "patch secrets" {
			t.Errorf("a renewal caused the writes %q", writes)
		}
		secret := &corev1.Secret{}
		if err := f.client.Get(t.Context(), requestFor("token").NamespacedName, secret); err != nil {
			t.Fatal(err)
		}
		token, dueIn := string(secret.Data[connection.TokenKey]), time.Until(connection.RenewalOf(secret).At)
		if token != kubetest.IssuedToken || dueIn != 4*time.Minute {
			t.Errorf("got the token %q, due in %s, want the new one, due after a third of its lifetime", token, dueIn)
		}
	})
}
