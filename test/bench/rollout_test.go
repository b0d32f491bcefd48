package bench

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// maxGrowth is how many times the CPU a workload of ten times the size may take.
const maxGrowth = 12

const deploymentFormat = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%[1]q},"spec":{"replicas":0,` +
	`"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},` +
	`"spec":{"containers":[{"name":"main","image":"example.com/main:1","env":[%[2]s]}]}}}}`

// BenchmarkRollouts compares the controller's CPU time in 1,000 simulated clusters with that in 100, for the stacks whose
// clusters depend on each other. Each is created, and then edited twice. What the probes cost meanwhile is left out.
func BenchmarkRollouts(b *testing.B) {
	workloads := []struct {
		name  string
		stack func(namespace string, clusters, version int) *v1alpha1.FederatedStack
	}{
		{"staged", func(namespace string, _, version int) *v1alpha1.FederatedStack {
			return staged(stackOf(namespace, "staged", 1, fmt.Sprint(version)), intstr.FromString("25%"))
		}},
		{"ten-at-a-time", func(namespace string, _, version int) *v1alpha1.FederatedStack {
			return staged(stackOf(namespace, "ten-at-a-time", 1, fmt.Sprint(version)), intstr.FromInt32(10))
		}},
		{"divided", func(namespace string, clusters, version int) *v1alpha1.FederatedStack {
			stack := stackOf(namespace, "divided", 0, "")
			stack.Spec.Members = []v1alpha1.Member{{
				Name: "web", Template: &runtime.RawExtension{Raw: fmt.Appendf(nil, deploymentFormat, "web", "")},
				Replicas: &v1alpha1.Replicas{Total: int32((1 + version) * clusters)},
			}}
			return stack
		}},
	}
	smaller := map[string]time.Duration{}
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			h, namespace, _ := newSimulatedFleet(b, size)
			atRest := h.coresAtRest()
			for _, workload := range workloads {
				h.profileCPU(workload.name, 8*time.Second)
				before, start := h.usage(h.Controller().Process).CPU, time.Now()
				h.untilReady(namespace, 1, func() { h.create(workload.stack(namespace, size, 0)) })
				for version := 1; version <= 2; version++ {
					h.untilReady(namespace, 1, func() {
						h.must(h.Hub.Client.Patch(b.Context(), workload.stack(namespace, size, version), client.Merge))
					})
				}
				cpu := h.usage(h.Controller().Process).CPU - before - time.Duration(atRest*float64(time.Since(start)))
				h.report(cpu.Seconds(), workload.name+"-cpu-s")
				h.report(time.Since(start).Seconds(), workload.name+"-s")
				if smaller[workload.name] > 0 {
					h.expectLinear(workload.name+"-x-cpu", cpu, smaller[workload.name])
				}
				smaller[workload.name] = cpu
			}
		})
	}
}

// staged sends a revision to a tenth of the fleet, and then to the rest.
func staged(stack *v1alpha1.FederatedStack, maxConcurrent intstr.IntOrString) *v1alpha1.FederatedStack {
	stack.Spec.Rollout = &v1alpha1.Rollout{Stages: []v1alpha1.Stage{
		{Name: "canary", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tenth": "0"}}, MaxConcurrent: &maxConcurrent},
		{Name: "rest", MaxConcurrent: &maxConcurrent},
	}}
	return stack
}

func (h *harness) expectLinear(unit string, larger, smaller time.Duration) {
	h.report(ratio(larger, smaller), unit)
	if larger > maxGrowth*smaller {
		h.Errorf("%s: the goal is at most %d", unit, maxGrowth)
	}
}
