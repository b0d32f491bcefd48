package bench

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

const (
	limitBytes        = 126 << 20
	deploymentsInPart = 500
	maxLimitMiB       = 2048
)

var limitClusters = flag.Int("limit-clusters", 1, "The number of real clusters in BenchmarkLimit.")

// BenchmarkLimit sends the largest stack that is allowed to real clusters, restarts the controller, and edits the stack. Its
// Deployments have no replicas, and consist mostly of environment variables, which take far more room decoded than as text.
func BenchmarkLimit(b *testing.B) {
	h := newFleet(b, strings.Split("abcdefgh"[:*limitClusters], "")...)
	h.must(h.Install(b.Context(), withProfiler()...))
	namespace := h.namespace()
	stack, bundle, size := stackOf(namespace, "largest", 0, ""), &v1alpha1.Bundle{Kind: "ConfigMap"}, 0
	stack.Spec.Members = []v1alpha1.Member{{Name: "all", Bundle: bundle}}
	for first := 0; first < plan.MaxObjects; first += deploymentsInPart {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		for i := first; i < first+deploymentsInPart; i++ {
			written, err := writer.Write(largeDeployment(i))
			h.must(err)
			size += written
		}
		h.must(writer.Close())
		part := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("part-", first)}
		h.must(h.Hub.Client.Create(b.Context(), &corev1.ConfigMap{ObjectMeta: part, BinaryData: map[string][]byte{"objects.json.gz": compressed.Bytes()}}))
		bundle.Names = append(bundle.Names, part.Name)
	}
	// Their ReplicaSets would take several times as long as the benchmark, and the controller does not read them.
	for _, cluster := range h.Clusters {
		resume, err := cluster.FreezeControllers()
		h.must(err)
		b.Cleanup(func() { h.must(resume()) })
	}
	h.grantClusterAccess(namespace)
	start := time.Now()
	h.create(stack)
	h.await(func(context.Context) (bool, error) {
		return h.metric(`fedstack_writes_total{result="ok"`) >= float64(plan.MaxObjects*len(h.Clusters)), nil
	})
	h.report(mebibytes(int64(size)), "stack-MiB")
	h.report(time.Since(start).Seconds(), "applied-s")
	h.expectMemoryAtRest("peak-MiB")

	h.KillController()
	h.must(h.StartController(b.Context(), withProfiler()...))
	h.await(func(context.Context) (bool, error) { return h.metric(bindingSyncs) >= float64(len(h.Clusters)), nil })
	h.expectMemoryAtRest("restart-peak-MiB")

	// Nothing is pruned while the Deployments are not ready, so the controller goes on needing both revisions.
	edit := `[{"op":"add","path":"/spec/members/-","value":{"name":"added","template":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"added"}}}},` +
		`{"op":"remove","path":"/spec/members/0/bundle/names/0"}]`
	h.must(h.Hub.Client.Patch(b.Context(), stack, client.RawPatch(types.JSONPatchType, []byte(edit))))
	h.await(func(context.Context) (bool, error) {
		return h.metric(`fedstack_writes_total{result="ok"`) >= float64(len(h.Clusters)), nil
	})
	h.expectMemoryAtRest("edit-peak-MiB")
}

func (h *harness) expectMemoryAtRest(unit string) {
	h.settle(h.Controller().Process, 5*time.Second)
	peak := mebibytes(h.usage(h.Controller().Process).PeakMemory)
	h.profileHeap(unit)
	h.report(peak, unit)
	if peak >= maxLimitMiB {
		h.Errorf("%s: the goal is under %d", unit, maxLimitMiB)
	}
}

// largeDeployment has its share of limitBytes. One variable in four has a value that no other Deployment has.
func largeDeployment(index int) []byte {
	name := fmt.Sprint("service-", index)
	room := limitBytes/plan.MaxObjects - len(fmt.Sprintf(deploymentFormat, name, ""))
	var env []string
	for i := 0; room > 0; i++ {
		host := "shared"
		if i%4 == 0 {
			host = name
		}
		env = append(env, fmt.Sprintf(`{"name":"SETTING_%d","value":"https://%s.example.com/%d"}`, i, host, i))
		room -= len(env[i]) + 1
	}
	return fmt.Appendf(nil, deploymentFormat, name, strings.Join(env, ","))
}
