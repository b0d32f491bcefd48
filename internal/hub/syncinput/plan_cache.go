package syncinput

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
)

// planCache has the rendered plan of each owner in one cluster. Rendering happens outside its lock.
type planCache struct {
	cluster   string
	revisions Revisions
	// references is guarded by the Reader's lock.
	references int

	// scan is the one that syncs may share, or nil. Only one of those is made at a time.
	scan     atomic.Pointer[clusterScan]
	scanning *semaphore.Weighted
	// planLostAt is when a plan that may still count was last removed, on the tracker's clock. Only a later scan has it again.
	planLostAt atomic.Int64

	mu       sync.Mutex
	stacks   map[types.NamespacedName]*renderedBinding
	planners map[plan.Owner]Planner
	// all indexes the plans of both.
	all *plan.ClusterPlans
}

// environment is what a plan depends on besides its binding.
type environment struct {
	catalog *apicatalog.Catalog
	access  plan.Access
}

type renderedBinding struct {
	uid        types.UID
	generation int64
	records    records
	renders    renders.Opened
	values     inputs.Record
	env        environment
	// current and previous keep the revisions in memory, where other clusters share them.
	current  *plan.Revision
	previous []*plan.Revision
	plan     *plan.Plan
	// lost has the earlier assignments whose revisions cannot be read.
	lost []v1alpha1.Assignment
	// emptied is true once the cluster has none of the plan's objects. It is guarded by the cache's lock.
	emptied bool
}

// records has a binding's records of renders and of inputs, as they are stored.
type records struct{ renders, inputs string }

func recordsOf(binding *v1alpha1.StackBinding) records {
	return records{renders: binding.Annotations[renders.Annotation], inputs: binding.Annotations[inputs.Annotation]}
}

func (r *renderedBinding) isFor(binding *v1alpha1.StackBinding, env environment) bool {
	return r != nil && r.uid == binding.UID && r.generation == binding.Generation && r.records == recordsOf(binding) && r.env == env
}

// isIncomplete is true if the plan lacks the objects of a revision or a render.
func (r *renderedBinding) isIncomplete() bool { return len(r.lost)+len(r.renders.Lost) > 0 }

func newPlanCache(cluster string, revisions Revisions, isDeleted func(types.NamespacedName) bool) *planCache {
	all := plan.NewClusterPlans()
	all.IsDeleted = isDeleted
	return &planCache{
		cluster: cluster, revisions: revisions, scanning: semaphore.NewWeighted(1),
		stacks: map[types.NamespacedName]*renderedBinding{}, planners: map[plan.Owner]Planner{}, all: all,
	}
}

// ownPlan returns the plan for a binding's own sync. It is rendered again as soon as the binding's status shows that
// fewer revisions will do, which frees their memory.
func (c *planCache) ownPlan(ctx context.Context, binding *v1alpha1.StackBinding, env environment) (*renderedBinding, error) {
	return c.getOrRender(ctx, binding, env, func(cached *renderedBinding) bool {
		return cached.isFor(binding, env) && len(cached.previous)+len(cached.lost) == len(bindings.Previous(binding))
	})
}

// otherPlan returns a binding's plan for the sync of another owner.
func (c *planCache) otherPlan(ctx context.Context, binding *v1alpha1.StackBinding, env environment) (*renderedBinding, error) {
	return c.getOrRender(ctx, binding, env, func(cached *renderedBinding) bool { return cached.isFor(binding, env) })
}

func (c *planCache) getOrRender(ctx context.Context, binding *v1alpha1.StackBinding, env environment, isValid func(*renderedBinding) bool) (*renderedBinding, error) {
	stack := bindings.StackOf(binding)
	open := opener(ctx, c.revisions, stack)
	isReadable := func(assignment v1alpha1.Assignment) bool {
		_, err := open(assignment.Revision)
		return err == nil
	}
	openRender := func(hash string) (*plan.RenderedChart, error) { return c.revisions.OpenRender(ctx, stack, hash) }
	isRestored := func(entry renders.Entry) bool {
		_, err := openRender(entry.Hash)
		return err == nil
	}
	openValue := func(hash string) (*plan.Value, error) { return c.revisions.OpenValue(ctx, stack, hash) }
	isStoredAgain := func(hash string) bool {
		_, err := openValue(hash)
		return err == nil
	}
	c.mu.Lock()
	cached := c.stacks[stack]
	c.mu.Unlock()
	if isValid(cached) && !slices.ContainsFunc(cached.lost, isReadable) && !slices.ContainsFunc(cached.renders.Lost, isRestored) &&
		!slices.ContainsFunc(cached.values.Lost, isStoredAgain) {
		return cached, nil
	}

	current, previous, lost, err := bindings.OpenRevisions(binding, open)
	// With a context that has ended, a revision only seems to be lost.
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	opened, err := renders.Open(binding, current, openRender)
	if err != nil {
		return nil, err
	}
	values, err := inputs.Open(binding, openValue)
	if err != nil {
		return nil, err
	}
	input := plan.RenderInput{
		Stack: stack, Cluster: c.cluster, Catalog: env.catalog, Access: env.access,
		Current: current, Previous: previous, Renders: opened.ChartRenders, Values: values.Sets,
	}
	rendered := &renderedBinding{
		uid: binding.UID, generation: binding.Generation, records: recordsOf(binding), renders: opened, values: values,
		env: env, plan: plan.RenderShared(input), lost: lost,
	}
	if current != nil {
		rendered.current = current.Content
	}
	for _, assigned := range previous {
		rendered.previous = append(rendered.previous, assigned.Content)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// Another owner's sync may have rendered this binding meanwhile, or a newer version of it.
	latest := c.stacks[stack]
	if latest != cached && isValid(latest) {
		return latest, nil
	}
	if latest == nil || latest.uid != rendered.uid || latest.generation <= rendered.generation {
		c.stacks[stack] = rendered
		c.all.Set(rendered.plan)
	}
	return rendered, nil
}

func (c *planCache) ownerCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.stacks) + len(c.planners)
}

func (c *planCache) markEmptied(binding *v1alpha1.StackBinding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.stacks[bindings.StackOf(binding)]; cached != nil && cached.uid == binding.UID && cached.generation == binding.Generation {
		cached.emptied = true
	}
}

// remove drops the plan of an owner that is no longer synced. Its binding may be being replaced, and then it still holds
// the removal of its dependencies.
func (c *planCache) remove(owner plan.Owner, now func() int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.stacks[owner.Key()]; c.all.Get(owner) != nil && (cached == nil || !cached.emptied) {
		c.planLostAt.Store(now())
	}
	delete(c.stacks, owner.Key())
	c.all.Remove(owner)
}

// refreshOthers brings the plans of all owners but one in line with the cluster's bindings and planners. Of two
// bindings of one stack, the first counts. It returns the stacks of which a revision cannot be read.
func (c *planCache) refreshOthers(ctx context.Context, own plan.Owner, clusterBindings []*v1alpha1.StackBinding, environmentOf func(namespace string) environment) (unreadable []types.NamespacedName) {
	listed := sets.New(own.Key())
	for _, binding := range clusterBindings {
		stack := bindings.StackOf(binding)
		if listed.Has(stack) || !bindings.HasCanonicalName(binding) {
			continue
		}
		listed.Insert(stack)
		if rendered, err := c.otherPlan(ctx, binding, environmentOf(stack.Namespace)); err != nil || rendered.isIncomplete() {
			unreadable = append(unreadable, stack)
		}
	}

	c.mu.Lock()
	planners := maps.Clone(c.planners)
	c.mu.Unlock()
	for owner, planner := range planners {
		c.planOfPlanner(owner, planner, environmentOf(own.Key().Namespace))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for stack := range c.stacks {
		if !listed.Has(stack) {
			delete(c.stacks, stack)
			c.all.Remove(plan.StackOwner(stack))
		}
	}
	return unreadable
}

// readIfCurrent calls read with the lock held, and returns true, unless the cache has a newer plan than own.
func (c *planCache) readIfCurrent(own *plan.Plan, read func(*plan.ClusterPlans)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all.Get(own.Owner) != own {
		return false
	}
	read(c.all)
	return true
}

// setPlanner reports whether the owner had a planner before.
func (c *planCache) setPlanner(owner plan.Owner, planner Planner) (replaced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, replaced = c.planners[owner]
	if planner == nil {
		delete(c.planners, owner)
		c.all.Remove(owner)
	} else {
		c.planners[owner] = planner
	}
	return replaced
}

// planOfPlanner returns a planner's plan. It is cached unless the planner has been replaced meanwhile.
func (c *planCache) planOfPlanner(owner plan.Owner, planner Planner, env environment) *plan.Plan {
	// The planner ignores this field, but would render again whenever it differed.
	env.access.Confined = false
	rendered := planner.Plan(env.catalog, env.access)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.planners[owner] != planner, c.all.Get(owner) == rendered:
	case rendered == nil:
		c.all.Remove(owner)
	default:
		c.all.Set(rendered)
	}
	return rendered
}

func (c *planCache) hasPlanners(namespace string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for owner := range c.planners {
		if owner.Namespace == namespace {
			return true
		}
	}
	return false
}
