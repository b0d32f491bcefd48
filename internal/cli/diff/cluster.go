package diff

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/cli/mask"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// withCluster connects to a cluster with the hub's credential, for as long as use runs.
func (h Hub) withCluster(ctx context.Context, name string, use func(context.Context, *connection.Connection) error) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	record := &kubefedv1.KubeFedCluster{}
	err := h.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: name}, record)
	if apierrors.IsNotFound(err) {
		return errors.New(bindings.NotJoined)
	}
	if err != nil {
		return err
	}
	target, err := hubclient.GetTarget(ctx, h, record)
	if err != nil {
		return err
	}
	cluster, err := connection.Open(ctx, target)
	if err != nil {
		return err
	}
	return use(ctx, cluster)
}

func (h Hub) masked(ctx context.Context, cluster *connection.Connection, of *plan.Plan, objects []mask.Object) (masked []mask.Object, warnings []string) {
	apiVersions := sync.OnceValues(func() ([]string, error) {
		apis, err := lookup.Capabilities(ctx, cluster)
		return apis.APIVersions, err
	})
	return mask.Objects(ctx, h.Renderer, mask.Cluster{APIVersions: apiVersions, Lookup: lookup.New(cluster, of).Lookup}, of, objects)
}
