package diff

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/mask"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

const parallelClusters = 8

// Cluster has the changes in one cluster, or why they are not known.
type Cluster struct {
	Name    string
	Changes []Change
	// Warnings say where more had to be masked than is secret, and which inputs are in doubt.
	Warnings []string
	Err      error
}

// Change is what would happen to one object. The object's Message says what would prevent or delay that.
type Change struct {
	// Object is masked, so even its ID may not tell it from others. key does.
	mask.Object
	key  string
	Verb decide.Verb
	// Inputs describes those that go into the object.
	Inputs []string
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
				result.Err = h.withCluster(ctx, result.Name, func(ctx context.Context, cluster *connection.Connection) (err error) {
					result.Changes, result.Warnings, err = h.dryRun(ctx, timers, cluster, syncKey(stack, result.Name), source)
					return err
				})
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

func syncKey(stack *v1alpha1.FederatedStack, cluster string) syncer.Key {
	return syncer.Key{Cluster: cluster, Owner: plan.StackOwner(client.ObjectKeyFromObject(stack))}
}

func (h Hub) dryRun(ctx context.Context, timers *timing.Timers, cluster *connection.Connection, key syncer.Key, source predictedSource) ([]Change, []string, error) {
	// The source keeps what it renders for this plan, so the dry run has the same generated values.
	current, err := syncer.PlanOf(ctx, cluster, key, source)
	if err != nil {
		return nil, nil, err
	}
	predicted, err := syncer.DryRun(ctx, timers, cluster, key, source)
	if err != nil {
		return nil, nil, err
	}
	var changes []Change
	var objects []mask.Object
	notes := source.inputNotes(key.Cluster, current)
	for _, change := range predicted {
		object := mask.Object{ID: change.ID, Before: shown(change.Before), After: shown(change.After), Message: change.Obstacle}
		// Only the controller would notice such a change.
		isUpdate := change.Verb == decide.Update || change.Verb == decide.Repair
		if isUpdate && change.Obstacle == "" && equality.Semantic.DeepEqual(object.Before, object.After) {
			continue
		}
		changes, objects = append(changes, Change{key: change.ID.Key(), Verb: change.Verb, Inputs: notes.ofObject(change.ID)}), append(objects, object)
	}
	objects, warnings := h.masked(ctx, cluster, current, objects)
	for i := range changes {
		changes[i].Object = objects[i]
	}
	return changes, slices.Concat(warnings, inputFailures(current), source.uncertainInputs(key.Cluster, current)), nil
}

// shown returns a copy without what the server and the controller keep for themselves.
func shown(object *unstructured.Unstructured) tree.Map {
	if object == nil {
		return nil
	}
	return plan.StripServerFields(object).Object
}
