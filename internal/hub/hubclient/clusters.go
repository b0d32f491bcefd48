package hubclient

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/scheduler"
)

const clusterSecretField = "spec.secretRef.name"

// ListClusters returns the joined clusters, by name. Their labels may be shared with the cache, and must not be changed.
func ListClusters(ctx context.Context, reader client.Reader, namespace string) (map[string]scheduler.Cluster, error) {
	var list kubefedv1.KubeFedClusterList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
	if err != nil {
		return nil, fmt.Errorf("listing clusters: %w", err)
	}
	clusters := make(map[string]scheduler.Cluster, len(list.Items))
	for i := range list.Items {
		clusters[list.Items[i].Name] = ClusterOf(&list.Items[i])
	}
	return clusters, nil
}

// ClusterOf returns what the scheduler needs to know about a KubeFedCluster.
func ClusterOf(cluster *kubefedv1.KubeFedCluster) scheduler.Cluster {
	return scheduler.Cluster{
		Name:        cluster.Name,
		Labels:      cluster.Labels,
		Draining:    cluster.Annotations[v1alpha1.DrainAnnotation] == "true",
		Suspended:   cluster.Annotations[v1alpha1.SuspendAnnotation] == "true",
		Maintenance: maintenanceOf(cluster),
	}
}

func maintenanceOf(cluster *kubefedv1.KubeFedCluster) scheduler.Maintenance {
	switch cluster.Annotations[v1alpha1.MaintenanceAnnotation] {
	case "":
		return scheduler.InService
	case v1alpha1.MaintenanceDrain:
		return scheduler.Drained
	}
	return scheduler.Cordoned
}

// IndexClusters adds the cache index that ClustersUsingSecret needs.
func IndexClusters(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &kubefedv1.KubeFedCluster{}, clusterSecretField, func(object client.Object) []string {
		cluster, _ := object.(*kubefedv1.KubeFedCluster)
		return []string{cluster.Spec.SecretRef.Name}
	})
}

// ClustersUsingSecret maps a Secret to the KubeFedClusters that name it.
func ClustersUsingSecret(reader client.Reader) handler.MapFunc {
	return func(ctx context.Context, secret client.Object) []reconcile.Request {
		var clusters kubefedv1.KubeFedClusterList
		if err := reader.List(ctx, &clusters, client.MatchingFields{clusterSecretField: secret.GetName()}, client.DisableReadYourWritesConsistency); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list the clusters that use a Secret")
		}
		requests := make([]reconcile.Request, len(clusters.Items))
		for i := range clusters.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&clusters.Items[i])
		}
		return requests
	}
}
