package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/internal/core/plan"
)

// removals orders the delete hooks of the groups that are leaving against the objects of other groups. A group's
// pre-delete hooks wait until its dependents are gone, and what it depends on waits for its post-delete hooks.
type removals struct {
	groups []*hookGroup
	// dependents has the objects that a group's pre-delete hooks wait for, and hooks that stand for the post-delete
	// phase of their group.
	dependents, postDeleteOfDependents map[*hookGroup][]*plan.Node
	// awaitsPostDelete has the objects that wait for the post-delete hooks of another group.
	awaitsPostDelete sets.Set[plan.ID]
	// delaysOwnList has the groups that must go before some reader of a list of the stack's own can.
	delaysOwnList sets.Set[*hookGroup]
	// left has the objects that the decision has found not to be gone. It is nil if no group is leaving.
	left sets.Set[plan.ID]
}

func (r removals) markLeft(node *plan.Node) {
	if r.left != nil {
		r.left.Insert(node.ID)
	}
}

// firstDependent returns an object that a group's pre-delete hooks still wait for, or nil.
func (r removals) firstDependent(group *hookGroup) *plan.Node {
	if i := slices.IndexFunc(r.dependents[group], func(node *plan.Node) bool { return r.left.Has(node.ID) }); i >= 0 {
		return r.dependents[group][i]
	}
	if hooks := r.postDeleteOfDependents[group]; len(hooks) > 0 {
		return hooks[0]
	}
	return nil
}

// removalVertex is a teardown step, or a phase of a group's delete hooks. An edge leads to what it waits for.
type removalVertex struct {
	step  int
	group *hookGroup
	phase plan.Phase
}

func stepVertex(step int) removalVertex { return removalVertex{step: step} }

func (g *hookGroup) vertex(phase plan.Phase) removalVertex {
	return removalVertex{group: g, phase: phase}
}

// orderRemovals leaves out each wait that would never end. The stack's own group can have members on both sides of a
// chart, and its hooks then run before and after the whole of the chart's removal.
func (d *decision) orderRemovals(leaving []*hookGroup, steps []plan.TeardownStep) removals {
	if len(leaving) == 0 {
		return removals{}
	}
	r := removals{
		groups: leaving, left: sets.New[plan.ID](), awaitsPostDelete: sets.New[plan.ID](), delaysOwnList: sets.New[*hookGroup](),
		dependents: map[*hookGroup][]*plan.Node{}, postDeleteOfDependents: map[*hookGroup][]*plan.Node{},
	}
	if readers := d.plan.OwnListReaders(); len(readers) > 0 {
		for _, group := range leaving {
			for i, needed := range stepsNeededBy(group, steps) {
				if step := steps[i]; (needed || isIn(group, step)) && step.Prune != nil && readers.Has(step.Prune.ID) {
					r.delaysOwnList.Insert(group)
				}
			}
		}
	}
	var waits []graph.Edge[removalVertex]
	// Earlier edges take precedence, and the stack's own group is the first.
	for _, group := range slices.Backward(leaving) {
		if group.retains {
			waits = append(waits, d.waitsForDependents(group, steps)...)
		}
	}
	for _, group := range slices.Backward(leaving) {
		if len(group.postDeleteHooks()) > 0 {
			waits = append(waits, waitsOfDependencies(group, steps)...)
		}
	}
	if len(waits) == 0 {
		return r
	}
	for i, added := range d.removalGraph(steps).AddYielding(waits) {
		switch from, to := waits[i].From, waits[i].To; {
		case !added:
		case from.group == nil:
			r.awaitsPostDelete.Insert(steps[from.step].Prune.ID)
		case to.group == nil:
			r.dependents[from.group] = append(r.dependents[from.group], steps[to.step].Prune)
		default:
			r.postDeleteOfDependents[from.group] = append(r.postDeleteOfDependents[from.group], to.group.postDeleteHooks()[0])
		}
	}
	return r
}

// removalGraph has the order of the steps, and that of the phases within each group.
func (d *decision) removalGraph(steps []plan.TeardownStep) *graph.Graph[removalVertex] {
	order := graph.New[removalVertex]()
	for i, step := range steps {
		for _, dependency := range step.Dependencies {
			order.AddEdge(stepVertex(dependency), stepVertex(i))
		}
		if step.Prune == nil {
			continue
		}
		group := d.hooks.byKey[step.Prune.HookGroup]
		if group == nil || !group.Leaving {
			continue
		}
		if group.retains {
			order.AddEdge(stepVertex(i), group.vertex(plan.PhasePre))
			order.AddEdge(group.vertex(plan.PhasePost), group.vertex(plan.PhasePre))
		}
		if !d.isSparedForHooks(step.Prune) {
			order.AddEdge(group.vertex(plan.PhasePost), stepVertex(i))
		}
	}
	return order
}

// isIn reports whether a step removes an object of a group. Protection has everything depend on it, and does not count.
func isIn(group *hookGroup, step plan.TeardownStep) bool {
	return step.Prune != nil && step.Prune.HookGroup == group.Key && step.Prune.Member != plan.ProtectionMember
}

// waitsForDependents leads from a group's pre-delete hooks to whatever else depends on its objects, directly or not.
func (d *decision) waitsForDependents(group *hookGroup, steps []plan.TeardownStep) (waits []graph.Edge[removalVertex]) {
	leadsToGroup, awaited := make([]bool, len(steps)), sets.New[*hookGroup]()
	for i, step := range slices.Backward(steps) {
		leadsToGroup[i] = isIn(group, step) || slices.ContainsFunc(step.Dependencies, func(next int) bool { return leadsToGroup[next] })
		if !leadsToGroup[i] || step.Prune == nil || step.Prune.HookGroup == group.Key {
			continue
		}
		if !d.isSparedForHooks(step.Prune) {
			waits = append(waits, graph.Edge[removalVertex]{From: group.vertex(plan.PhasePre), To: stepVertex(i)})
		}
		if other := d.hooks.byKey[step.Prune.HookGroup]; other != nil && other.Leaving && !awaited.Has(other) && len(other.postDeleteHooks()) > 0 {
			awaited.Insert(other)
			waits = append(waits, graph.Edge[removalVertex]{From: group.vertex(plan.PhasePre), To: other.vertex(plan.PhasePost)})
		}
	}
	return waits
}

// waitsOfDependencies leads to a group's post-delete hooks from whatever else its objects depend on, directly or not.
func waitsOfDependencies(group *hookGroup, steps []plan.TeardownStep) (waits []graph.Edge[removalVertex]) {
	for i, needed := range stepsNeededBy(group, steps) {
		if node := steps[i].Prune; needed && node != nil && node.HookGroup != group.Key {
			waits = append(waits, graph.Edge[removalVertex]{From: stepVertex(i), To: group.vertex(plan.PhasePost)})
		}
	}
	return waits
}

// stepsNeededBy says for each step whether a group's objects depend on it, directly or not.
func stepsNeededBy(group *hookGroup, steps []plan.TeardownStep) []bool {
	needed := make([]bool, len(steps))
	for i, step := range steps {
		for _, dependency := range step.Dependencies {
			needed[dependency] = needed[dependency] || needed[i] || isIn(group, step)
		}
	}
	return needed
}
