package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/view/query"
)

// simulatedFleet has the simulated clusters, by the Authorization header that leads to each.
type simulatedFleet map[string]*simulatedCluster

// newSimulatedFleet returns a hub whose clusters are all ready, and a namespace of it that has cluster access.
func newSimulatedFleet(b *testing.B, size int) (h *harness, namespace string, clusters simulatedFleet) {
	b.Helper()
	h = newFleet(b)
	h.must(h.Install(b.Context(), withProfiler("--leader-elect")...))
	clusters, namespace = h.joinSimulated(size), h.namespace()
	h.grantClusterAccess(namespace)
	h.awaitClustersReady()
	return h, namespace, clusters
}

func (h *harness) grantClusterAccess(namespace string) {
	_, err := h.Fleet.Run(h.Context(), "", "kubectl", "label", "namespace", namespace, v1alpha1.AccessLabel+"="+v1alpha1.AccessCluster)
	h.must(err)
}

func (h *harness) awaitClustersReady() {
	h.await(func(ctx context.Context) (bool, error) {
		var records kubefedv1.KubeFedClusterList
		err := h.Hub.Client.List(ctx, &records)
		return !slices.ContainsFunc(records.Items, func(record kubefedv1.KubeFedCluster) bool {
			return query.ClusterOf(&record).State != query.ClusterReady || record.Annotations[v1alpha1.ClusterIDAnnotation] == ""
		}), err
	})
}

// joinSimulated gives each cluster the label version, and the label tenth with a digit.
func (h *harness) joinSimulated(count int) simulatedFleet {
	clusters := simulatedFleet{}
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
		labels := map[string]string{"version": "1", "tenth": fmt.Sprint(i % 10)}
		meta := metav1.ObjectMeta{Namespace: v1alpha1.DefaultSystemNamespace, Name: fmt.Sprint("c", i), Labels: labels}
		record := &kubefedv1.KubeFedCluster{ObjectMeta: meta, Spec: kubefedv1.KubeFedClusterSpec{APIEndpoint: server.URL, CABundle: h.Hub.Config.CAData}}
		record.Spec.SecretRef.Name = meta.Name
		return errors.Join(
			h.Hub.Client.Create(h.Context(), &corev1.Secret{ObjectMeta: *meta.DeepCopy(), StringData: map[string]string{connection.TokenKey: meta.Name}}),
			h.Hub.Client.Create(h.Context(), record),
		)
	})
	return clusters
}

func (f simulatedFleet) writeCount() (count int) {
	for _, cluster := range f {
		count += cluster.writeCount()
	}
	return count
}

// restWindow covers two probes of every cluster.
const restWindow = 22 * time.Second

// coresAtRest is the controller's share of a core while it only probes.
func (h *harness) coresAtRest() float64 {
	before := h.usage(h.Controller().Process).CPU
	<-time.After(restWindow)
	return ratio(h.usage(h.Controller().Process).CPU-before, restWindow)
}
