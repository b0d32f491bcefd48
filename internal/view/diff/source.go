package diff

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/syncinput"
)

// predictedSource is a syncer.Source for bindings that are predicted, not stored. All else is read from the hub.
type predictedSource struct {
	*syncinput.Reader
	stack *v1alpha1.FederatedStack
	// bindings has the predicted ones, and live those on the hub.
	bindings, live map[string]*v1alpha1.StackBinding
	revisions      predictedRevisions
	hub            Hub
}

func newPredictedSource(hub Hub, store *revisionstore.Store, stack *v1alpha1.FederatedStack, predicted predict.Result) predictedSource {
	revisions := predictedRevisions{Store: store, stack: client.ObjectKeyFromObject(stack), predicted: predicted, unstored: &sync.Map{}}
	reader := syncinput.NewReader(syncinput.Options{
		Timers:       hub.Timers,
		Namespace:    hub.Namespace,
		Client:       hub,
		Cache:        hub,
		Fresh:        hub,
		Revisions:    revisions,
		ListRollouts: hub.rolloutLister(),
	})
	return predictedSource{Reader: reader, stack: stack, bindings: predicted.Bindings, live: predicted.Live, revisions: revisions, hub: hub}
}

func (s predictedSource) WorkItem(ctx context.Context, request *syncer.Request) (*syncer.WorkItem, error) {
	hub, binding := s.BeginSync(request), s.bindings[request.Cluster]
	if usable, halted, err := hub.ReadCluster(ctx); !usable {
		return halted, err
	}
	item, err := hub.ForBinding(ctx, binding, s.stack)
	if lost := hub.LostRevisions(); len(lost) > 0 {
		return nil, fmt.Errorf("revision %d cannot be read", lost[0].Number)
	}
	if err == nil && item.Plan != nil && len(item.Plan.Inputs) > 0 && len(item.Plan.RenderErrors) == 0 {
		item, err = s.resolveInputs(ctx, hub, binding, item)
	}
	if err != nil || item.Plan == nil || !item.Plan.HasCharts || len(item.Plan.RenderErrors) > 0 {
		return item, err
	}
	if err := s.renderCharts(ctx, request, item.Plan, hub.Renders()); err != nil {
		return nil, err
	}
	return hub.ForBinding(ctx, binding, s.stack)
}

// renderCharts renders what the controller would, whether or not its dependencies are met, and records the renders on
// the predicted binding.
func (s predictedSource) renderCharts(ctx context.Context, request *syncer.Request, current *plan.Plan, opened renders.Opened) error {
	binding, record, tasks := s.bindings[request.Cluster], opened.Record, opened.InventoryTasks(current)
	for _, member := range current.Members {
		if member.Unrendered && member.Chart != nil && !member.Chart.LacksInputs() {
			tasks = append(tasks, opened.TaskFor(binding, member))
		}
	}
	resolver := resolve.Resolver{
		Renderer: s.hub.Renderer, Cluster: resolve.Connected(request.Connection), Plan: current,
		Open: s.revisions.RenderOpener(ctx, s.revisions.stack), Key: s.revisions.HashKey,
	}
	for _, task := range tasks {
		render, err := resolver.Resolve(ctx, task)
		if err != nil {
			return fmt.Errorf("member %s: %w", task.Input.Member, err)
		}
		if render != nil {
			s.revisions.unstored.Store(render.Hash(), render)
		}
		record = record.With(task, render)
	}
	record.Store(binding)
	return nil
}

// withheldMembers is Hub.withheldMembers for the revision that a cluster is assigned.
func (s predictedSource) withheldMembers(cluster string) (map[string]string, error) {
	revision, err := s.revisions.predicted.Open(s.bindings[cluster].Spec.Assignment.Revision)
	if err != nil {
		return nil, err
	}
	return s.hub.withheldMembers(revision), nil
}

// predictedRevisions adds the revisions, renders and values that the controller would store for the stack.
type predictedRevisions struct {
	*revisionstore.Store
	stack     types.NamespacedName
	predicted predict.Result
	// unstored maps a hash to its *plan.RenderedChart or *plan.Value.
	unstored *sync.Map
}

func (r predictedRevisions) Open(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Revision, error) {
	if stack == r.stack {
		return r.predicted.Open(hash)
	}
	return r.Store.Open(ctx, stack, hash)
}

func (r predictedRevisions) OpenRender(ctx context.Context, stack types.NamespacedName, hash string) (*plan.RenderedChart, error) {
	stored, _ := r.unstored.Load(hash)
	if render, found := stored.(*plan.RenderedChart); found && stack == r.stack {
		return render, nil
	}
	return r.Store.OpenRender(ctx, stack, hash)
}

func (r predictedRevisions) OpenValue(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Value, error) {
	stored, _ := r.unstored.Load(hash)
	if value, found := stored.(*plan.Value); found && stack == r.stack {
		return value, nil
	}
	return r.Store.OpenValue(ctx, stack, hash)
}

// rolloutLister lists the hub's stacks at most once, however many clusters ask.
func (h Hub) rolloutLister() func(context.Context) ([]v1alpha1.FederatedStack, error) {
	var once sync.Once
	var rollouts []v1alpha1.FederatedStack
	var err error
	return func(ctx context.Context) ([]v1alpha1.FederatedStack, error) {
		once.Do(func() {
			var stacks v1alpha1.FederatedStackList
			err = h.List(ctx, &stacks)
			rollouts = slices.DeleteFunc(stacks.Items, func(stack v1alpha1.FederatedStack) bool { return !dependency.RolloutInProgress(&stack) })
		})
		return rollouts, err
	}
}
