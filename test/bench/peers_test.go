package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kubefed"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	stacks          = 100
	objectsPerStack = 10
	floorInFlight   = 32
	chainLength     = 10
	samples         = 21
	// kubeFedWorkers is KubeFed's maxConcurrentReconciles. Its default is 1.
	kubeFedWorkers = 16
	// pause lets the work that follows one sample end before the next.
	pause = 100 * time.Millisecond
)

// figures are the measurements of one controller, on a fleet of its own.
type figures struct {
	floor, fanOut, cpu, update time.Duration
	memory                     int64
	hubWrites, clusterWrites   int
}

// BenchmarkPeers runs the same workloads on KubeFed and on FedStack, and beside each the floor: a bare client
// that applies the same objects straight to the clusters.
func BenchmarkPeers(b *testing.B) {
	var kubeFed figures
	b.Run("KubeFed", func(b *testing.B) { kubeFed = measureKubeFed(b) })
	b.Run("FedStack", func(b *testing.B) {
		h := newHarness(b)
		namespace := h.namespace()
		result := h.fanOut(h.Controller().Process, func() {
			h.profileCPU("fanout", 9*time.Second)
			h.untilReady(namespace, stacks, func() {
				h.each(stacks, func(i int) error {
					return h.Hub.Client.Create(h.Context(), stackOf(namespace, fmt.Sprint("stack-", i), objectsPerStack, "1"))
				})
			})
		})
		h.profileHeap("fanout")
		h.atRest()
		result.update = h.update()
		result.report(b)
		drift, chain := h.drift(), h.sample(h.Controller().Process, 9, func(int) time.Duration { return h.chain(h.namespace(), chainLength) })
		b.ReportMetric(drift.Seconds()*1000, "drift-ms")
		b.ReportMetric(ratio(drift, result.update), "drift/update")
		b.ReportMetric(chain.Seconds()*1000, "chain-ms")
		b.ReportMetric(ratio(chain, result.update), "chain/update")
		if kubeFed.update > 0 {
			b.ReportMetric(ratio(result.cpu, kubeFed.cpu), "cpu/KubeFed")
			b.ReportMetric(ratio(result.update, kubeFed.update), "update/KubeFed")
		}
	})
}

func (f figures) report(b *testing.B) {
	b.Helper()
	for unit, value := range map[string]float64{
		"floor-s": f.floor.Seconds(), "fanout-s": f.fanOut.Seconds(), "fanout/floor": ratio(f.fanOut, f.floor),
		"cpu-s": f.cpu.Seconds(), "peak-MiB": mebibytes(f.memory),
		"hub-writes": float64(f.hubWrites), "writes/object": float64(f.clusterWrites) / (3 * stacks * objectsPerStack),
		"update-ms": f.update.Seconds() * 1000,
	} {
		b.ReportMetric(value, unit)
	}
}

// fanOut measures the floor before and after, since the machine's speed may change meanwhile.
func (h *harness) fanOut(controller *sandbox.Process, send func()) (f figures) {
	before := h.floor()
	idle, start := h.settle(controller, time.Second), time.Now()
	hubBefore := h.usage(h.Hub.APIServer()).CPU
	send()
	f.fanOut = time.Since(start)
	f.cpu, f.memory = h.settle(controller, 2*time.Second)-idle, h.usage(controller).PeakMemory
	h.ReportMetric((h.usage(h.Hub.APIServer()).CPU - hubBefore).Seconds(), "hub-cpu-s")
	f.hubWrites, f.clusterWrites = h.writesSince(start, h.Hub), h.writesSince(start, h.Clusters...)
	f.floor = (before + h.floor()) / 2
	return f
}

// floor uses the controller's own tokens, so that both pay the same for authentication and audit.
func (h *harness) floor() time.Duration {
	namespace := h.namespace()
	var clients []*kubernetes.Clientset
	for _, cluster := range h.Clusters {
		record := &kubefedv1.KubeFedCluster{}
		h.must(h.Hub.Client.Get(h.Context(), client.ObjectKey{Namespace: v1alpha1.DefaultSystemNamespace, Name: cluster.Name}, record))
		target, err := hubclient.GetTarget(h.Context(), h.Hub.Client, record, nil)
		h.must(err)
		config := rest.CopyConfig(cluster.Config)
		config.BearerToken = target.Token
		clients = append(clients, kubernetes.NewForConfigOrDie(config))
	}
	start := time.Now()
	h.each(stacks*objectsPerStack*len(clients), func(i int) error {
		object := configMap(fmt.Sprint("object-", i/len(clients)), "1")
		configMaps := clients[i%len(clients)].CoreV1().ConfigMaps(namespace)
		_, err := configMaps.Patch(h.Context(), object.Name, types.ApplyPatchType, encode(object), metav1.PatchOptions{FieldManager: "floor"})
		return err
	})
	return time.Since(start)
}

// atRest counts the writes of a converged fleet, over a restart.
func (h *harness) atRest() {
	start := time.Now()
	h.KillController()
	h.must(h.StartController(h.Context(), withProfiler()...))
	h.settle(h.Controller().Process, 3*time.Second)
	h.ReportMetric(float64(h.writesSince(start, append(slices.Clone(h.Clusters), h.Hub)...)), "writes-at-rest")
}

func (h *harness) sample(controller *sandbox.Process, count int, measure func(i int) time.Duration) time.Duration {
	times := make([]time.Duration, count)
	for i := range times {
		h.settle(controller, pause)
		times[i] = measure(i)
	}
	return median(times)
}

// update times a change to one object until every cluster has it.
func (h *harness) update() time.Duration {
	namespace := h.namespace()
	h.untilReady(namespace, 1, func() { h.create(stackOf(namespace, "single", 1, "first")) })
	return h.sample(h.Controller().Process, samples, func(i int) time.Duration {
		return h.edit(stackOf(namespace, "single", 1, ""), "/spec/members/0/template/data/version", i)
	})
}

func (h *harness) edit(object client.Object, path string, version int) time.Duration {
	patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":"%d"}]`, path, version))
	return h.untilApplied(h.Clusters, object.GetNamespace(), 1, fmt.Sprint(version), func() { h.must(h.Hub.Client.Patch(h.Context(), object, patch)) })
}

func (h *harness) drift() time.Duration {
	namespace, cluster := h.namespace(), h.Clusters[:1]
	h.untilReady(namespace, 1, func() { h.create(stackOf(namespace, "drifting", samples, "right")) })
	return h.sample(h.Controller().Process, samples, func(i int) time.Duration {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("drifting-", i)}}
		return h.untilApplied(cluster, namespace, 1, "right", func() {
			h.must(cluster[0].Client.Patch(h.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"data":{"version":"wrong"}}`))))
		})
	})
}

// chain creates stacks that each depend on the one before. It creates them in reverse, so that every one has to wait.
func (h *harness) chain(namespace string, length int) (elapsed time.Duration) {
	h.untilReady(namespace, length, func() {
		elapsed = h.untilApplied(h.Clusters, namespace, length, "1", func() {
			for i := length - 1; i >= 0; i-- {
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

func federatedObject(kind, namespace, name string, template tree.Map) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: tree.Map{
		"apiVersion": "types.kubefed.io/v1beta1", "kind": kind, "metadata": tree.Map{"namespace": namespace, "name": name},
		"spec": tree.Map{"template": template, "placement": tree.Map{"clusterSelector": tree.Map{}}},
	}}
}

func measureKubeFed(b *testing.B) figures {
	b.Helper()
	h := newFleet(b, "a", "b", "c")
	realKubeFed, err := h.InstallKubeFed(b.Context(), kubeFedWorkers)
	h.must(err)
	b.Cleanup(realKubeFed.Kill)
	h.must(realKubeFed.Start(b.Context()))
	federatedNamespace := func() string {
		namespace := h.namespace()
		h.must(h.Hub.Client.Create(h.Context(), federatedObject("FederatedNamespace", namespace, namespace, tree.Map{})))
		return namespace
	}
	send := func(namespace string, count int) {
		list := &unstructured.UnstructuredList{Object: tree.Map{"apiVersion": "types.kubefed.io/v1beta1", "kind": "FederatedConfigMapList"}}
		until(h, []*sandbox.Cluster{h.Hub}, list, namespace, count, func(object *unstructured.Unstructured) bool {
			codes, _ := kubefed.ClusterCodes(object)
			return len(codes) == len(h.Clusters) && strings.Join(slices.Collect(maps.Values(codes)), "") == ""
		}, func() {
			h.each(count, func(i int) error {
				data := configMap("", "1").Data
				template := tree.Map{"data": tree.Map{"version": "first", "payload": data["payload"]}}
				return h.Hub.Client.Create(h.Context(), federatedObject("FederatedConfigMap", namespace, fmt.Sprint("object-", i), template))
			})
		})
	}
	single, many := federatedNamespace(), federatedNamespace()
	send(single, 1)
	result := h.fanOut(realKubeFed.Process, func() { send(many, stacks*objectsPerStack) })
	// KubeFed reconciles everything once more, ten seconds after each write.
	h.settle(realKubeFed.Process, 11*time.Second)
	result.update = h.sample(realKubeFed.Process, samples, func(i int) time.Duration {
		return h.edit(federatedObject("FederatedConfigMap", single, "object-0", nil), "/spec/template/data/version", i)
	})
	result.report(b)
	return result
}
