package diff

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/mask"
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

// Compare returns what applying a stack would change, once all its stages and delays are over. latest is the stack's
// compiled revision.
func (h Hub) Compare(ctx context.Context, stack *v1alpha1.FederatedStack, latest *plan.Revision) ([]Cluster, error) {
	store := revisionstore.NewReader(h, h.Namespace)
	predicted, tenant, err := h.predictBindings(ctx, store, stack, latest)
	if err != nil {
		return nil, err
	}
	var results, refused []Cluster
	for _, name := range slices.Sorted(maps.Keys(predicted.Decisions)) {
		switch verdict := predicted.Decisions[name].Verdict; {
		case verdict == scheduler.Await:
			results = append(results, Cluster{Name: name, Err: errors.New(bindings.NotJoined)})
		case verdict == scheduler.Refuse:
			refused = append(refused, Cluster{Name: name, Warnings: []string{"cluster " + name + " would get nothing: " + tenant.DeniedMessage}})
		case predicted.Bindings[name] != nil && (verdict == scheduler.Place || verdict == scheduler.Remove):
			results = append(results, Cluster{Name: name})
		}
	}

	source := newPredictedSource(h, store, stack, predicted)
	var group errgroup.Group
	group.SetLimit(parallelClusters)
	for i := range results {
		if result := &results[i]; result.Err == nil {
			group.Go(func() error {
				result.Err = h.withCluster(ctx, result.Name, func(ctx context.Context, cluster *connection.Connection) (err error) {
					result.Changes, result.Warnings, err = h.dryRun(ctx, cluster, syncKey(stack, result.Name), source)
					return err
				})
				return nil
			})
		}
	}
	err = group.Wait()
	return append(results, refused...), err
}

// predictBindings starts from what the hub has now.
func (h Hub) predictBindings(ctx context.Context, store *revisionstore.Store, stack *v1alpha1.FederatedStack, latest *plan.Revision) (predict.Result, tenancy.Tenant, error) {
	key, live := client.ObjectKeyFromObject(stack), &v1alpha1.FederatedStack{}
	clusters, clustersErr := hubclient.ListClusters(ctx, h, h.Namespace)
	liveBindings, bindingsErr := hubclient.ListBindings(ctx, h, key)
	tenant, tenantErr := tenancy.Get(ctx, h, key.Namespace, h.Namespace)
	if err := cmp.Or(clustersErr, bindingsErr, tenantErr, client.IgnoreNotFound(h.Get(ctx, key, live))); err != nil {
		return predict.Result{}, tenant, err
	}
	predicted, err := predict.Bindings(ctx, store, predict.Input{
		Now: h.Timers.Clock.Now(), Stack: stack, Latest: latest, Live: live, Clusters: clusters, Permitted: tenant.Clusters, Bindings: liveBindings,
	})
	return predicted, tenant, err
}

func syncKey(stack *v1alpha1.FederatedStack, cluster string) syncer.Key {
	return syncer.Key{Cluster: cluster, Owner: plan.StackOwner(client.ObjectKeyFromObject(stack))}
}

func (h Hub) dryRun(ctx context.Context, cluster *connection.Connection, key syncer.Key, source predictedSource) ([]Change, []string, error) {
	// The source keeps what it renders for this plan, so the dry run has the same generated values.
	current, err := syncer.PlanOf(ctx, cluster, key, source)
	if err != nil {
		return nil, nil, err
	}
	isConfined := h.Audience != Administrator && current.Access.Confined
	if isConfined {
		if err := actAsTenant(ctx, cluster, current); err != nil {
			return nil, nil, err
		}
	}
	predicted, err := syncer.DryRun(ctx, h.Timers, cluster, key, source)
	if err != nil {
		return nil, nil, err
	}
	var changes []Change
	var objects []mask.Object
	notes := source.inputNotes(key.Cluster, current)
	for _, change := range predicted {
		object := mask.Object{ID: change.ID, Before: shown(change.Before), After: shown(change.After), Message: change.Obstacle}
		if isConfined {
			object = confined(object, key.Owner.Namespace)
		}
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

// ownerPattern matches a plan.Owner in a message, and captures its namespace.
var ownerPattern = regexp.MustCompile(`\b(?:stack|` + plan.FederatedPrefix + `\w+) ([-a-z0-9]+)/[-.a-z0-9]+`)

// confined takes out of an object what lies outside a namespace. A stack that has lost its cluster access may still
// have objects there.
func confined(object mask.Object, namespace string) mask.Object {
	if object.ID.Namespace != namespace {
		object.Before, object.After = nil, nil
	}
	object.Message = ownerPattern.ReplaceAllStringFunc(object.Message, func(owner string) string {
		if ownerPattern.FindStringSubmatch(owner)[1] == namespace {
			return owner
		}
		return "a stack of another namespace"
	})
	return object
}

// shown returns a copy without what the server and the controller keep for themselves.
func shown(object *unstructured.Unstructured) tree.Map {
	if object == nil {
		return nil
	}
	return plan.StripServerFields(object).Object
}
