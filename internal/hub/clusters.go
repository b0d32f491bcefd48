package hub

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/scheduler"
)

// Clusters returns the joined clusters. Their labels may be the cache's own, and must not be changed.
func Clusters(ctx context.Context, reader client.Reader, namespace string) ([]scheduler.Cluster, error) {
	var list kubefedv1.KubeFedClusterList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
	if err != nil {
		return nil, fmt.Errorf("listing clusters: %w", err)
	}
	clusters := make([]scheduler.Cluster, len(list.Items))
	for i, cluster := range list.Items {
		clusters[i] = scheduler.Cluster{Name: cluster.Name, Labels: cluster.Labels, Draining: cluster.Annotations[v1alpha1.DrainAnnotation] == "true"}
	}
	return clusters, nil
}
