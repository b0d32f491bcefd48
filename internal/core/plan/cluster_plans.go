package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ClusterPlans indexes the plans of all owners in one cluster, to find cycles, dependents and handovers between
// them. It is not safe for concurrent use.
type ClusterPlans struct {
	// IsDeleted reports whether a stack is being deleted, which its plan may not show yet. It may be nil.
	IsDeleted func(types.NamespacedName) bool

	byOwner map[Owner]*Plan
	// byObject has the plans that desire or prune each object, sorted by owner.
	byObject map[ID][]*Plan
	// byTarget has the plans that have a dependency, by its targetKey.
	byTarget map[ID]sets.Set[*Plan]
	// withCharts has the plans for which HasCharts is true.
	withCharts sets.Set[*Plan]
	// These cache isAcyclic until the next Set. Without them, a chain of stacks would take quadratic time.
	awaitsNoCycle, holdsNoCycle map[*Plan]bool
}

// NewClusterPlans returns an empty index.
func NewClusterPlans() *ClusterPlans {
	return &ClusterPlans{
		byOwner: map[Owner]*Plan{}, byObject: map[ID][]*Plan{}, byTarget: map[ID]sets.Set[*Plan]{}, withCharts: sets.New[*Plan](),
		awaitsNoCycle: map[*Plan]bool{}, holdsNoCycle: map[*Plan]bool{},
	}
}

// Set adds a plan, replacing any earlier plan of its owner.
func (c *ClusterPlans) Set(plan *Plan) {
	c.Remove(plan.Owner)
	c.byOwner[plan.Owner] = plan
	c.awaitsNoCycle, c.holdsNoCycle = map[*Plan]bool{}, map[*Plan]bool{}
	for id := range plan.byID {
		c.byObject[id] = append(c.byObject[id], plan)
		slices.SortFunc(c.byObject[id], func(a, b *Plan) int { return a.Owner.Compare(b.Owner) })
	}
	for i := range plan.external {
		key := targetKey(plan.external[i].Dependency)
		if c.byTarget[key] == nil {
			c.byTarget[key] = sets.New[*Plan]()
		}
		c.byTarget[key].Insert(plan)
	}
	if plan.HasCharts {
		c.withCharts.Insert(plan)
	}
}

// targetKey is the object that a dependency names. Of an owner on the hub it has only the name.
func targetKey(dependency Dependency) ID {
	if dependency.Location == OnHub {
		return ID{Name: dependency.Target.Name}
	}
	return dependency.Target
}

// possibleDependents returns at least the plans that depend on a plan's owner, or on an object that it prunes.
func (c *ClusterPlans) possibleDependents(plan *Plan) sets.Set[*Plan] {
	dependents := sets.New[*Plan]()
	maps.Copy(dependents, c.byTarget[ID{Name: plan.Owner.Name}])
	for _, node := range plan.Prune {
		maps.Copy(dependents, c.byTarget[node.ID])
	}
	return dependents
}

// Get returns an owner's plan, or nil.
func (c *ClusterPlans) Get(owner Owner) *Plan { return c.byOwner[owner] }

// Remove removes an owner's plan.
func (c *ClusterPlans) Remove(owner Owner) {
	old := c.byOwner[owner]
	if old == nil {
		return
	}
	delete(c.byOwner, owner)
	delete(c.awaitsNoCycle, old)
	delete(c.holdsNoCycle, old)
	delete(c.withCharts, old)
	for i := range old.external {
		if key := targetKey(old.external[i].Dependency); len(c.byTarget[key].Delete(old)) == 0 {
			delete(c.byTarget, key)
		}
	}
	for id := range old.byID {
		c.byObject[id] = slices.DeleteFunc(c.byObject[id], func(plan *Plan) bool { return plan == old })
		if len(c.byObject[id]) == 0 {
			delete(c.byObject, id)
		}
	}
}

// targetPlans returns the plans that contain the target of a dependency, regardless of access.
func (c *ClusterPlans) targetPlans(from *Plan, dependency Dependency) []*Plan {
	target := dependency.Target
	if dependency.Location == OnHub {
		stack, isStack := dependency.Stack()
		plan := c.byOwner[StackOwner(stack)]
		if !isStack {
			// It is not known here whether the federated kind is namespaced.
			plan = cmp.Or(c.byOwner[FederatedOwner(target.Kind, target.Namespace, target.Name)], c.byOwner[FederatedOwner(target.Kind, "", target.Name)])
		}
		if plan == nil {
			return nil
		}
		return []*Plan{plan}
	}
	if dependency.Inferred && from.byID[target] != nil {
		// The plan's own graph already orders an inferred dependency on one of its own objects.
		return withoutPlans(c.byObject[target], func(plan *Plan) bool { return plan == from })
	}
	return c.byObject[target]
}

// heldPlans returns the plans whose removals a dependency can hold: those target plans that from may affect.
func (c *ClusterPlans) heldPlans(from *Plan, external *externalDependency) []*Plan {
	return withoutPlans(c.targetPlans(from, external.Dependency), func(target *Plan) bool { return !from.MayAffect(target.Owner) })
}

// withoutPlans filters a list without modifying it. It allocates only if there is something to drop.
func withoutPlans(plans []*Plan, drop func(*Plan) bool) []*Plan {
	if !slices.ContainsFunc(plans, drop) {
		return plans
	}
	return slices.DeleteFunc(slices.Clone(plans), drop)
}

// reachablePlans returns the plans that start depends on, directly or not, where follow gives the plans that one
// dependency leads to. The result includes start only if it is on a cycle.
func reachablePlans(start *Plan, follow func(*Plan, *externalDependency) []*Plan) []*Plan {
	var reached []*Plan
	seen := sets.New[*Plan]()
	for queue := []*Plan{start}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for i := range from.external {
			for _, plan := range follow(from, &from.external[i]) {
				if !seen.Has(plan) {
					seen.Insert(plan)
					reached = append(reached, plan)
					queue = append(queue, plan)
				}
			}
		}
	}
	return reached
}

// reachableIfOnCycle is reachablePlans, or nil if start is on no cycle.
func reachableIfOnCycle(start *Plan, follow func(*Plan, *externalDependency) []*Plan, acyclic map[*Plan]bool) []*Plan {
	if isAcyclic(start, follow, acyclic) {
		return nil
	}
	if reached := reachablePlans(start, follow); slices.Contains(reached, start) {
		return reached
	}
	return nil
}

// isAcyclic is a fast check that a plan's dependencies lead to no cycle of plans at all.
func isAcyclic(plan *Plan, follow func(*Plan, *externalDependency) []*Plan, cache map[*Plan]bool) bool {
	if acyclic, cached := cache[plan]; cached {
		return acyclic
	}
	// If the search comes back to this plan, it finds false.
	cache[plan] = false
	for i := range plan.external {
		for _, target := range follow(plan, &plan.external[i]) {
			if !isAcyclic(target, follow, cache) {
				return false
			}
		}
	}
	cache[plan] = true
	return true
}
