package cli

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/hub/hubclient"
)

// loadCluster connects to the hub, and reads a KubeFedCluster.
func (g *globals) loadCluster(ctx context.Context, name string) (*kubefedv1.KubeFedCluster, client.Client, error) {
	if err := validateClusterName(name); err != nil {
		return nil, nil, err
	}
	hub, _, err := g.hub()
	if err != nil {
		return nil, nil, err
	}
	cluster, err := g.getCluster(ctx, hub, name)
	return cluster, hub, err
}

func (g *globals) getCluster(ctx context.Context, hub client.Reader, name string) (*kubefedv1.KubeFedCluster, error) {
	cluster := &kubefedv1.KubeFedCluster{}
	err := hub.Get(ctx, client.ObjectKey{Namespace: g.systemNamespace, Name: name}, cluster)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cluster %s is not joined: list the clusters with kubectl get kubefedclusters -n %s", name, g.systemNamespace)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the KubeFedCluster %s: %w", name, err)
	}
	return cluster, nil
}

// updateCluster patches a KubeFedCluster, and starts again after a conflict.
func (g *globals) updateCluster(ctx context.Context, name string, mutate func(*kubefedv1.KubeFedCluster)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		cluster, hub, err := g.loadCluster(ctx, name)
		if err != nil {
			return err
		}
		if err := hubclient.PatchWithLock(ctx, hub, cluster, func() { mutate(cluster) }); err != nil {
			return fmt.Errorf("updating the KubeFedCluster %s: %w", name, err)
		}
		return nil
	})
}
