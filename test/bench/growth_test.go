package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

// BenchmarkGrowth compares each workload with one a tenth of its size, both when it is sent and when it is removed. Each
// size has a controller of its own.
func BenchmarkGrowth(b *testing.B) {
	one := func(h *harness, namespace string, size int, chained bool) time.Duration {
		stack := stackOf(namespace, "large", size, "1")
		for i := 1; chained && i < size; i++ {
			stack.Spec.Members[i].DependsOn = []string{stack.Spec.Members[i-1].Name}
		}
		return h.untilReady(namespace, 1, func() { h.create(stack) })
	}
	for _, workload := range []struct {
		name string
		send func(h *harness, namespace string, size int) time.Duration
	}{
		{"Stacks", func(h *harness, namespace string, size int) time.Duration {
			return h.untilReady(namespace, size, func() {
				h.each(size, func(i int) error {
					return h.Hub.Client.Create(h.Context(), stackOf(namespace, fmt.Sprint("stack-", i), 1, "1"))
				})
			})
		}},
		{"Objects", func(h *harness, namespace string, size int) time.Duration { return one(h, namespace, size, false) }},
		{"ChainOfMembers", func(h *harness, namespace string, size int) time.Duration { return one(h, namespace, size, true) }},
		{"ChainOfStacks", (*harness).chain},
	} {
		b.Run(workload.name, func(b *testing.B) {
			h := newHarness(b)
			var elapsed, cpu, removal, removalCPU [2]time.Duration
			var memory [2]int64
			for i, size := range []int{100, 1000} {
				h.restart()
				controller, namespace := h.Controller().Process, h.namespace()
				idle := h.settle(controller, time.Second)
				h.profileCPU(fmt.Sprint("send-", size), time.Duration(size)*10*time.Millisecond)
				elapsed[i] = workload.send(h, namespace, size)
				sent := h.settle(controller, time.Second)
				cpu[i], memory[i] = sent-idle, h.usage(controller).PeakMemory
				h.profileCPU(fmt.Sprint("remove-", size), time.Duration(size)*10*time.Millisecond)
				removal[i] = h.removeStacks(namespace)
				removalCPU[i] = h.settle(controller, time.Second) - sent
			}
			h.report(elapsed[1].Seconds(), "1000-s")
			h.report(removal[1].Seconds(), "removal-1000-s")
			h.report(removalCPU[1].Seconds(), "removal-1000-cpu-s")
			h.report(mebibytes(memory[1]), "1000-MiB")
			h.report(ratio(elapsed[1], elapsed[0]), "x-time")
			h.report(ratio(memory[1], memory[0]), "x-memory")
			h.expectLinear("x-cpu", cpu[1], cpu[0])
			h.expectLinear("removal-x-cpu", removalCPU[1], removalCPU[0])
		})
	}
}

// removeStacks deletes all stacks of a namespace, and returns how long it takes until they are gone.
func (h *harness) removeStacks(namespace string) time.Duration {
	var stacks v1alpha1.FederatedStackList
	h.must(h.Hub.Client.List(h.Context(), &stacks, client.InNamespace(namespace)))
	start := time.Now()
	h.each(len(stacks.Items), func(i int) error { return h.Hub.Client.Delete(h.Context(), &stacks.Items[i]) })
	h.await(func(ctx context.Context) (bool, error) {
		var left v1alpha1.FederatedStackList
		err := h.Hub.Client.List(ctx, &left, client.InNamespace(namespace), client.Limit(1))
		return len(left.Items) == 0, err
	})
	return time.Since(start)
}

// BenchmarkBystanders shows what 10,000 unrelated Secrets, in a cluster and on the hub, cost the controller.
func BenchmarkBystanders(b *testing.B) {
	h := newHarness(b)
	peak := func() int64 {
		h.restart()
		namespace := h.namespace()
		stack := stackOf(namespace, "secret", 0, "")
		ref := &v1alpha1.SourceReference{SourceKind: v1alpha1.SourceKind{APIVersion: "v1", Kind: "Secret"}, Name: "key"}
		stack.Spec.Members = []v1alpha1.Member{{Name: "key", Ref: ref}}
		h.must(h.Hub.Client.Create(h.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "key"}}))
		h.untilReady(namespace, 1, func() { h.create(stack) })
		h.settle(h.Controller().Process, time.Second)
		return h.usage(h.Controller().Process).PeakMemory
	}
	without, namespace := peak(), h.namespace()
	for _, cluster := range []*sandbox.Cluster{h.Hub, h.Clusters[0]} {
		h.each(10_000, func(i int) error {
			meta := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("secret-", i)}
			return cluster.Client.Create(h.Context(), &corev1.Secret{ObjectMeta: meta, StringData: configMap("", "").Data})
		})
	}
	b.ReportMetric(ratio(peak(), without), "x-memory")
}
