package diff

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/view/mask"
)

var errUnreachable = errors.New("the cluster cannot be reached")

// withCluster connects to a cluster with the hub's credential, for as long as use runs.
func (h Hub) withCluster(ctx context.Context, name string, use func(context.Context, *connection.Connection) error) (err error) {
	// This may be a goroutine of the controller, which a panic over one user's files must not stop.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	record := &kubefedv1.KubeFedCluster{}
	err = h.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: name}, record)
	if apierrors.IsNotFound(err) {
		return errors.New(bindings.NotJoined)
	}
	if err != nil {
		return err
	}
	target, err := hubclient.GetTarget(ctx, h, record, h.Tunnels)
	if err != nil {
		return err
	}
	return connection.Use(ctx, target, h.Timers, use)
}

// masked takes a nil cluster for one that cannot be reached. More of a chart is masked then.
func (h Hub) masked(ctx context.Context, cluster *connection.Connection, of *plan.Plan, objects []mask.Object) (masked []mask.Object, warnings []string) {
	apiVersions := sync.OnceValues(func() ([]string, error) {
		if cluster == nil {
			return nil, errUnreachable
		}
		apis, err := lookup.Capabilities(ctx, cluster)
		return apis.APIVersions, err
	})
	return mask.Objects(ctx, h.Renderer, mask.Cluster{APIVersions: apiVersions, Lookup: lookup.New(cluster, of).Lookup}, of, objects)
}
