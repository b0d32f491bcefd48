package bench

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/connection"
)

const (
	stacks          = 100
	objectsPerStack = 10
	floorInFlight   = 32
	chainLength     = 10
	samples         = 9
)

// BenchmarkFanOut sends many stacks to all clusters at once, and compares that with the floor: a
// bare client that applies the same objects straight to the clusters.
func BenchmarkFanOut(b *testing.B) {
	h := newHarness(b)
	for b.Loop() {
		floor := h.floor()
		namespace, start := h.namespace(), time.Now()
		ready := h.untilReady(namespace, stacks, func() {
			for i := range stacks {
				h.create(stackOf(namespace, fmt.Sprint("stack-", i), objectsPerStack, "1"))
			}
		})
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(floor.Seconds(), "floor-s")
		b.ReportMetric(ready.Seconds(), "ready-s")
		b.ReportMetric(ready.Seconds()/floor.Seconds(), "x-floor")
		b.ReportMetric(float64(h.writesSince(start, h.Hub)), "hub-writes")
		b.ReportMetric(float64(h.writesSince(start, h.Clusters...))/float64(stacks*objectsPerStack*len(h.Clusters)), "writes/object")
	}
}

// floor uses the controller's own tokens, so that both pay the same for authentication and audit.
func (h *harness) floor() time.Duration {
	namespace := h.namespace()
	var clients []*kubernetes.Clientset
	for _, cluster := range h.Clusters {
		secret := &corev1.Secret{}
		h.must(h.Hub.Client.Get(h.Context(), client.ObjectKey{Namespace: v1alpha1.DefaultSystemNamespace, Name: "fedstack-cluster-" + cluster.Name}, secret))
		config := rest.CopyConfig(cluster.Config)
		config.BearerToken = string(secret.Data[connection.TokenKey])
		clients = append(clients, kubernetes.NewForConfigOrDie(config))
	}
	var group errgroup.Group
	group.SetLimit(floorInFlight)
	start := time.Now()
	for i := range stacks * objectsPerStack {
		object := configMap(fmt.Sprint("object-", i), "1")
		for _, clientset := range clients {
			group.Go(func() error {
				_, err := clientset.CoreV1().ConfigMaps(namespace).Patch(h.Context(), object.Name, types.ApplyPatchType, encode(object), metav1.PatchOptions{FieldManager: "floor"})
				return err
			})
		}
	}
	h.must(group.Wait())
	return time.Since(start)
}

// BenchmarkChain creates stacks that each depend on the last, and compares the time until all are in
// every cluster with that of updating one object everywhere. A hop that cost a timer would show.
func BenchmarkChain(b *testing.B) {
	h := newHarness(b)
	for b.Loop() {
		update := h.update()
		chains := make([]time.Duration, samples)
		for i := range chains {
			chains[i] = h.chain()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(update.Seconds()*1000, "update-ms")
		b.ReportMetric(median(chains).Seconds()*1000, "chain-ms")
		b.ReportMetric(median(chains).Seconds()/update.Seconds(), "x-update")
	}
}

func (h *harness) update() time.Duration {
	namespace := h.namespace()
	h.untilReady(namespace, 1, func() { h.create(stackOf(namespace, "single", 1, "first")) })
	updates := make([]time.Duration, samples)
	for i := range updates {
		version := fmt.Sprint(i)
		stack := stackOf(namespace, "single", 1, version)
		patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":"/spec/members/0/template","value":%s}]`, stack.Spec.Members[0].Template.Raw))
		h.untilReady(namespace, 1, func() {
			updates[i] = h.untilApplied(h.Clusters, namespace, 1, version, func() { h.must(h.Hub.Client.Patch(h.Context(), stack, patch)) })
		})
	}
	return median(updates)
}

// chain creates the stacks last first, so that every one has to wait.
func (h *harness) chain() (elapsed time.Duration) {
	namespace := h.namespace()
	h.untilReady(namespace, chainLength, func() {
		elapsed = h.untilApplied(h.Clusters, namespace, chainLength, "1", func() {
			for i := chainLength - 1; i >= 0; i-- {
				stack := stackOf(namespace, fmt.Sprint("link-", i), 1, "1")
				if i > 0 {
					stack.Spec.Dependencies = &v1alpha1.Dependencies{InKubefedCluster: []v1alpha1.HubDependency{
						{ObjectReference: v1alpha1.ObjectReference{Kind: v1alpha1.StackKind, Name: fmt.Sprint("link-", i-1)}},
					}}
				}
				h.create(stack)
			}
		})
	})
	return elapsed
}
