package bench

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
)

const (
	fleetStacks  = 50
	changeWindow = 14 * time.Second
)

// BenchmarkSimulatedFleet has a real hub, and simulated clusters. It compares what one cluster's
// change costs in a fleet of 500 with what it does in one of 50.
func BenchmarkSimulatedFleet(b *testing.B) {
	var smaller time.Duration
	for _, size := range []int{50, 500} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			h, namespace, _ := newSimulatedFleet(b, size)
			controller := h.Controller().Process
			start := time.Now()
			elapsed := h.untilReady(namespace, fleetStacks, func() {
				for i := range fleetStacks {
					h.create(stackOf(namespace, fmt.Sprint("stack-", i), 1, "$(fedstack.cluster.labels.version)"))
				}
			})
			h.settle(controller, time.Second)
			writes, err := h.Hub.Writes()
			h.must(err)
			var statuses, throttled float64
			for _, write := range writes {
				if write.Code == http.StatusTooManyRequests {
					throttled++
				} else if write.Resource == "federatedstacks" && write.Subresource == "status" {
					statuses++
				}
			}
			b.ReportMetric(elapsed.Seconds(), "ready-s")
			b.ReportMetric(statuses/fleetStacks, "statuses/stack")
			b.ReportMetric(throttled, "throttled-writes")
			b.ReportMetric(float64(h.writesSince(start, h.Hub))/float64(fleetStacks*size), "hub-writes/binding")
			b.ReportMetric(mebibytes(h.usage(controller).PeakMemory), "peak-MiB")

			// Every stack reads the label, so each has to update its object in that cluster.
			start = time.Now()
			costs := make([]time.Duration, 5)
			for i := range costs {
				idle := h.usage(controller).CPU
				_, err := h.Fleet.Run(b.Context(), "", "kubectl", "label", "kubefedcluster", fmt.Sprint("c", i), "version=2",
					"--overwrite", "-n", v1alpha1.DefaultSystemNamespace)
				h.must(err)
				// A fixed window: 500 connections are never quiet for long.
				<-time.After(changeWindow)
				costs[i] = h.usage(controller).CPU - idle
			}
			b.ReportMetric(median(costs).Seconds()*1000, "change-cpu-ms")
			b.ReportMetric(float64(h.writesSince(start, h.Hub))/float64(len(costs)), "change-hub-writes")
			if smaller > 0 {
				b.ReportMetric(ratio(median(costs), smaller), "change-cpu/50-clusters")
			}
			smaller = median(costs)
		})
	}
}

// rareProbes is needed because probes cost CPU in proportion to the fleet, which would hide the cost of a change.
const rareProbes = "--cluster-probe-period=1h"

// newSimulatedFleet returns a quiet hub, and a namespace of it that has cluster access.
func newSimulatedFleet(b *testing.B, size int) (h *harness, namespace string, clusters map[string]*simulatedCluster) {
	b.Helper()
	h = newFleet(b)
	h.must(h.Install(b.Context(), rareProbes, "--leader-elect"))
	clusters, namespace = h.joinSimulated(size), h.namespace()
	_, err := h.Fleet.Run(b.Context(), "", "kubectl", "label", "namespace", namespace, v1alpha1.AccessLabel+"="+v1alpha1.AccessCluster)
	h.must(err)
	h.settle(h.Controller().Process, time.Second)
	return h, namespace, clusters
}

func (h *harness) joinSimulated(count int) map[string]*simulatedCluster {
	clusters := map[string]*simulatedCluster{}
	for i := range count {
		clusters[fmt.Sprint("Bearer c", i)] = newSimulatedCluster()
	}
	server, err := h.Hub.StartProxy(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		clusters[r.Header.Get("Authorization")].ServeHTTP(w, r)
	})
	h.must(err)
	h.Cleanup(func() {
		h.KillController()
		server.Close()
	})
	h.each(count, func(i int) error {
		meta := metav1.ObjectMeta{Namespace: v1alpha1.DefaultSystemNamespace, Name: fmt.Sprint("c", i), Labels: map[string]string{"version": "1"}}
		record := &kubefedv1.KubeFedCluster{ObjectMeta: meta, Spec: kubefedv1.KubeFedClusterSpec{APIEndpoint: server.URL, CABundle: h.Hub.Config.CAData}}
		record.Spec.SecretRef.Name = meta.Name
		return errors.Join(
			h.Hub.Client.Create(h.Context(), &corev1.Secret{ObjectMeta: *meta.DeepCopy(), StringData: map[string]string{connection.TokenKey: meta.Name}}),
			h.Hub.Client.Create(h.Context(), record),
		)
	})
	return clusters
}
