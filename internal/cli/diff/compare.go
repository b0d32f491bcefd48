package diff

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/scheduler"
)

const parallelClusters = 8

// Cluster has the changes in one cluster, or why they are not known.
type Cluster struct {
	Name    string
	Changes []apply.Change
	Err     error
}

// Hub is what a comparison reads. Its client must be allowed to read the system namespace.
type Hub struct {
	client.Client
	// Namespace is the system namespace.
	Namespace string
	// Renderer renders the charts that have no stored render.
	Renderer resolve.Renderer
}

// Compare returns what applying a stack would change, once all its stages and delays are over. latest is the stack's
// compiled revision.
func (h Hub) Compare(ctx context.Context, stack *v1alpha1.FederatedStack, latest *plan.Revision) ([]Cluster, error) {
	timers, store := timing.Default(), revisionstore.NewReader(h, h.Namespace)
	predicted, err := h.predictBindings(ctx, store, predict.Input{Now: timers.Clock.Now(), Stack: stack, Latest: latest})
	if err != nil {
		return nil, err
	}
	var results []Cluster
	for _, name := range slices.Sorted(maps.Keys(predicted.Decisions)) {
		switch verdict := predicted.Decisions[name].Verdict; {
		case verdict == scheduler.Await:
			results = append(results, Cluster{Name: name, Err: errors.New(bindings.NotJoined)})
		case predicted.Bindings[name] != nil && (verdict == scheduler.Place || verdict == scheduler.Remove):
			results = append(results, Cluster{Name: name})
		}
	}

	source := newPredictedSource(h, timers, store, stack, predicted)
	var group errgroup.Group
	group.SetLimit(parallelClusters)
	for i := range results {
		if result := &results[i]; result.Err == nil {
			group.Go(func() error {
				key := syncer.Key{Cluster: result.Name, Owner: plan.StackOwner(client.ObjectKeyFromObject(stack))}
				result.Changes, result.Err = h.dryRun(ctx, timers, key, source)
				return nil
			})
		}
	}
	return results, group.Wait()
}

// predictBindings completes the input with what the hub has now.
func (h Hub) predictBindings(ctx context.Context, store *revisionstore.Store, in predict.Input) (predict.Result, error) {
	key := client.ObjectKeyFromObject(in.Stack)
	live := &v1alpha1.FederatedStack{}
	clusters, clustersErr := hubclient.ListClusters(ctx, h, h.Namespace)
	liveBindings, bindingsErr := hubclient.ListBindings(ctx, h, key)
	tenant, tenantErr := tenancy.Get(ctx, h, key.Namespace, h.Namespace)
	if err := cmp.Or(clustersErr, bindingsErr, tenantErr, client.IgnoreNotFound(h.Get(ctx, key, live))); err != nil {
		return predict.Result{}, err
	}
	in.Live, in.Clusters, in.Permitted, in.Bindings = live, clusters, tenant.Clusters, liveBindings
	return predict.Bindings(ctx, store, in)
}

func (h Hub) dryRun(ctx context.Context, timers *timing.Timers, key syncer.Key, source syncer.Source) ([]apply.Change, error) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	record := &kubefedv1.KubeFedCluster{}
	err := h.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: key.Cluster}, record)
	if apierrors.IsNotFound(err) {
		return nil, errors.New(bindings.NotJoined)
	}
	if err != nil {
		return nil, err
	}
	target, err := hubclient.GetTarget(ctx, h, record)
	if err != nil {
		return nil, err
	}
	cluster, err := connection.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	return syncer.DryRun(ctx, timers, cluster, key, source)
}
