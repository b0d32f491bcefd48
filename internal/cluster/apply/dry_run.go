package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/timing"
)

// Change is what a plan would do to one object, once its dependencies were met.
type Change struct {
	ID   plan.ID
	Verb decide.Verb
	// Before and After are nil where there is no object.
	Before, After *unstructured.Unstructured
	// Obstacle says what would prevent or delay the change. It is worded to follow the object's name.
	Obstacle string
	// Sensitive is true if a chart may have copied a secret value anywhere into Before or After.
	Sensitive bool
}

// dryRun reads objects with plain requests instead of watches, since it needs each of them only once.
type dryRun struct {
	timers  *timing.Timers
	cluster *connection.Connection
	input   *Input
}

// DryRun predicts what Run would eventually do with the same input. Each object is decided as if its turn had come,
// and the cluster tries each update as a server-side dry run.
func DryRun(ctx context.Context, timers *timing.Timers, cluster *connection.Connection, input Input) ([]Change, error) {
	if len(input.Plan.RenderErrors) > 0 {
		return nil, errors.New(decide.RenderErrorReport(input.Plan).Message)
	}
	d := dryRun{timers: timers, cluster: cluster, input: &input}
	snapshot := input.snapshot(func(of *plan.Plan, id plan.ID) (string, plan.Tristate) {
		// The plan's own dependents will have been updated or pruned by then.
		if of.Owner == input.Plan.Owner {
			return "", plan.No
		}
		r, err := d.newRequest(ctx, of.Owner, of.Node(id))
		if err != nil {
			return "", plan.Unknown
		}
		return claimedHash(r.Live, r.owner)
	})

	nodes := slices.Concat(input.Plan.Desired, input.Plan.Prune)
	requests := make([]request, len(nodes))
	err := forEachNode(ctx, nodes, func(ctx context.Context, i int) (err error) {
		requests[i], err = d.newRequest(ctx, input.Plan.Owner, nodes[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, r := range requests {
		snapshot.Objects[r.Node.ID] = r.observe()
	}
	snapshot.Hooks = decide.PredictOperation(input.Plan, snapshot)

	changes := make([]Change, len(nodes))
	err = forEachNode(ctx, nodes, func(ctx context.Context, i int) error {
		changes[i] = d.predict(ctx, requests[i], snapshot)
		return ctx.Err()
	})
	return slices.DeleteFunc(changes, func(change Change) bool { return change.Verb == "" && change.Obstacle == "" }), err
}

// forEachNode calls do with the index of each node, several at a time, and stops at the first error.
func forEachNode(ctx context.Context, nodes []*plan.Node, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	for i, node := range nodes {
		group.Go(func() error {
			if err := do(ctx, i); err != nil {
				return fmt.Errorf("%s: %s", node.ID, StableMessage(err))
			}
			return nil
		})
	}
	return group.Wait()
}

// newRequest returns a request with the live object, and with no verb yet.
func (d dryRun) newRequest(ctx context.Context, owner plan.Owner, node *plan.Node) (request, error) {
	r := request{Action: decide.Action{Node: node}, cluster: d.cluster, owner: ownership.Claimant{Hub: d.cluster.Hub, Owner: owner}, dryRun: true}
	resource, err := resourceInAnyVersion(node, d.input.Catalog)
	if errors.Is(err, apicatalog.ErrNotServed) {
		// The kind has no objects, and its CRD may be part of the plan.
		return r, nil
	}
	if err != nil {
		return r, err
	}
	r.reader = d.cluster.Client.Resource(resource.GroupVersionResource).Namespace(node.ID.Namespace)
	r.writer = r.reader
	ctx, cancel := context.WithTimeout(ctx, d.timers.RequestTimeout)
	defer cancel()
	r.Live, err = r.get(ctx)
	return r, err
}

// observe compares the live object of a new request with its node.
func (r request) observe() decide.Observed {
	if r.Live == nil {
		return decide.Observed{Presence: decide.Absent}
	}
	state := objectState{desiredHash: r.Node.Hash}
	return state.observeLive(r.Node, r.Live, health.Hints{}, r.owner, nil)
}

func (d dryRun) predict(ctx context.Context, r request, snapshot decide.Snapshot) Change {
	node, observed := r.Node, snapshot.Objects[r.Node.ID]
	prediction := decide.Eventually(d.input.Plan, node, snapshot)
	r.Action = prediction.Action

	change := Change{ID: node.ID, Verb: r.Verb, Before: observed.Live, Obstacle: prediction.Obstacle, Sensitive: node.IsSensitive()}
	switch r.Verb {
	case "", decide.Delete:
	case decide.Create, decide.Recreate:
		change.After = r.desired().Object()
	case decide.Keep, decide.HandOver, decide.Unadopt:
		change.After = r.Live
	default:
		ctx, cancel := context.WithTimeout(ctx, d.timers.WriteTimeout)
		defer cancel()
		var err error
		if change.After, err = r.dryRunApply(ctx, d.input.Catalog); err == nil {
			break
		}
		change.After = r.desired().Object()
		// An object that is first adopted or reclaimed is updated next.
		update := r
		if r.Verb != decide.Repair {
			update.Verb = decide.Update
		}
		switch {
		case !update.changesImmutableField(ctx, err):
			change.Obstacle = failureOf(r.Action, err).Message
		case decide.MayRecreate(node, r.Live, observed.Ownership):
			change.Verb = decide.Recreate
		default:
			change.Obstacle = update.immutableMessage(err)
		}
	}
	return change
}

// dryRunApply returns the object as the server would store it. It starts again if the object changes meanwhile.
func (r request) dryRunApply(ctx context.Context, catalog *apicatalog.Catalog) (after *unstructured.Unstructured, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		after, err = r.dryRunSteps(ctx, catalog)
		if apierrors.IsConflict(err) {
			if live, _ := r.get(ctx); live != nil {
				r.Live = live
			}
		}
		return err
	})
	return after, err
}

// dryRunSteps takes the steps that lead to an apply, each on the result of the one before.
func (r request) dryRunSteps(ctx context.Context, catalog *apicatalog.Catalog) (*unstructured.Unstructured, error) {
	if r.Verb == decide.Withdraw || r.isShared() {
		updated, err := r.updateShared(ctx)
		return updated.live, err
	}
	stored := r.Live
	var err error
	if r.Live, err = r.upgradeManagedFields(ctx, catalog); err == nil && !r.Verb.IsApply() {
		r.Live, err = r.sendWithoutContent(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.liveIsPredicted = r.Live != stored
	updated, err := r.update(ctx)
	return updated.live, err
}
