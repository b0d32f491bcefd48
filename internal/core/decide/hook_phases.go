package decide

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/plan"
)

// enterOperations prepares the groups that are not leaving for the decision of the desired objects.
func (d *decision) enterOperations() {
	for _, group := range d.hooks.all {
		switch {
		case group.Leaving:
		case group.Unrendered:
			group.gate = new(waiting(group.hooksName(), "the chart has not been rendered"))
		case !group.record.isFor(group.HookGroup):
			group.gate = new(gateFor(group.hooksName(), d.beginOperation(group)))
		default:
			d.enterPhase(group)
			if group.phase == plan.PhasePre {
				group.gate = new(gateFor(group.phaseName()+" hooks", objectStatus{}))
				d.findPrerequisites(group)
			}
		}
	}
	d.orderAcrossGroups()
}

// enterPhase finds the hooks that are due.
func (d *decision) enterPhase(group *hookGroup) {
	group.phase, group.due, group.statuses = group.record.Phase, map[plan.ID]*plan.Node{}, map[plan.ID]objectStatus{}
	group.running = d.hooksIn(group, group.phase)
	for _, hook := range group.running {
		group.due[hook.ID] = hook
	}
}

// hooksIn returns the hooks that run in a phase of a group's operation, in order.
func (d *decision) hooksIn(group *hookGroup, phase plan.Phase) []*plan.Node {
	// Once an ordinary object has been applied, a hook with its ID must not change it back.
	return slices.DeleteFunc(group.In(group.record.Operation, phase), func(hook *plan.Node) bool {
		return d.plan.Node(hook.ID).Hook == nil && phase != plan.PhasePre && !group.Leaving
	})
}

// laterHooks returns the hooks of the phases that a group has yet to enter.
func (d *decision) laterHooks(group *hookGroup) (hooks []*plan.Node) {
	if group.phase == plan.PhaseDone {
		return nil
	}
	for _, phase := range plan.Phases[slices.Index(plan.Phases, group.phase)+1:] {
		hooks = append(hooks, d.hooksIn(group, phase)...)
	}
	return hooks
}

func (d *decision) findPrerequisites(group *hookGroup) {
	group.prerequisites = d.plan.HookPrerequisites(group.HookGroup, group.running, func(node *plan.Node) bool {
		observed := d.snapshot.Objects[node.ID]
		return observed.Presence == Present && observed.Applied != nil && !node.IsCurrent(observed.Applied)
	})
	group.prerequisiteIDs = sets.New[plan.ID]()
	for _, node := range group.prerequisites {
		group.prerequisiteIDs.Insert(node.ID)
	}
}

// decideInPhase is decideInOrder for an object of a group that has hooks, or had some.
func (d *decision) decideInPhase(group *hookGroup, node *plan.Node, dependencies dependenciesStatus) objectStatus {
	due, needed := group.due[node.ID], group.needed.objects.Has(node.ID)
	switch {
	case group.prerequisiteIDs.Has(node.ID):
		dependencies = d.dependenciesOutsideGroup(node)
	case due != nil && group.phase == plan.PhaseMain:
		return d.withDependencies(due, d.decideHook(group, due, dependencies), dependencies)
	case node.Hook != nil, due != nil && needed:
		return d.withDependencies(node, statusFromHealth(node, health.Result{State: health.Ready}), dependencies)
	case group.gate == nil, needed:
	case group.Key != plan.OwnHookGroup && d.members[node.Member].dependencies.unmet:
		// The hooks wait for the same dependency, so it is the cause to name.
	default:
		dependencies.unmet, dependencies.wait = true, *group.gate
	}
	if due != nil {
		// The object is a hook for now, and is decided as one.
		return d.withDependencies(node, objectStatus{}, dependencies)
	}
	return d.withDependencies(node, d.decideObject(node, dependencies), dependencies)
}

// runOperations decides the hooks of the groups that are not leaving, once the desired objects have been decided.
func (d *decision) runOperations() {
	staying := slices.DeleteFunc(slices.Clone(d.hooks.all), func(group *hookGroup) bool { return group.Leaving })
	for _, group := range staying {
		d.runPhase(group)
	}
	// Hooks join the status of their members only now, so that every group has seen the same status of the others.
	for _, group := range staying {
		if group.phase == "" {
			// Any hook may turn out to be due.
			for _, node := range group.desired {
				for hook := range node.HookVersions {
					d.members[hook.Member].include(*group.gate)
				}
			}
			continue
		}
		d.reportHooks(group)
		switch record := group.record; {
		case group.complete:
			d.storeHooks(group, record.advance(group.HookGroup))
		case record.GroupContent != group.Content:
			// The next revision is compared with what the cluster has, which its labels may have changed.
			record.GroupContent = group.Content
			d.storeHooks(group, record)
		}
	}
}

// runPhase decides the hooks that are due outside the order of the plan, and finds whether the phase is complete.
func (d *decision) runPhase(group *hookGroup) {
	applied, ready := d.progressOfOrdinaryObjects(group)
	switch group.phase {
	case plan.PhasePre:
		d.runPreHooks(group)
	case plan.PhaseMain:
		hasPostHooks := len(group.In(group.record.Operation, plan.PhasePost)) > 0
		group.complete = ready || applied && hasPostHooks
	case plan.PhasePost:
		d.runHooks(group, d.orderedDependencies)
	case plan.PhasePostReady:
		d.runHooks(group, func(hook *plan.Node) dependenciesStatus {
			if !ready {
				return dependenciesStatus{unmet: true, wait: awaitsPhase(hook)}
			}
			return d.orderedDependencies(hook)
		})
		group.complete = group.complete && ready
	case plan.PhaseDone:
	}
}

// runPreHooks decides the hooks of the first phase, and tells the members that wait for them how they stand.
func (d *decision) runPreHooks(group *hookGroup) {
	var prerequisites dependenciesStatus
	for _, node := range group.prerequisites {
		if status := d.objects[node.ID]; !status.applied && !prerequisites.unmet {
			prerequisites = dependenciesStatus{unmet: true, wait: waitingOn(status, node.ID.String(), node.Member)}
		}
	}
	first := d.runHooks(group, func(hook *plan.Node) dependenciesStatus {
		if dependencies := d.dependenciesOutsideGroup(hook); dependencies.unmet || !prerequisites.unmet {
			return dependencies
		}
		return prerequisites
	})
	gate := gateFor(group.gate.reason.WaitsFor, first)
	for _, node := range group.desired {
		if member := d.members[node.Member]; member.worst.reason == group.gate.reason {
			member.worst.reason = gate.reason
		}
	}
	group.gate = &gate
}

// gateFor words a wait for hooks. cause is the status of the object that holds them up, if there is one.
func gateFor(hooks string, cause objectStatus) objectStatus {
	gate := waiting(hooks, "starting")
	if cause.state != "" {
		gate.reason.Detail, gate.reason.Awaited = cause.message(), cause.reason.Awaited
		gate.reason.leadTo(cause.reason)
		gate.reason.quotesCause = cause.reason.namesFault()
	}
	if object := cause.reason.Object; object != nil {
		gate.reason.Awaited.Member = object.Member
	}
	return gate
}

// hooksName names all hooks of a group.
func (g *hookGroup) hooksName() string {
	if g.Key == plan.OwnHookGroup {
		return "the stack's hooks"
	}
	return "the hooks of " + g.Member
}

// phaseName names the events of the running hooks.
func (g *hookGroup) phaseName() string {
	events := sets.New[string]()
	for _, hook := range g.running {
		events.Insert(string(hook.Hook.EventIn(g.record.Operation, g.phase)))
	}
	return strings.Join(sets.List(events), " and ")
}

func (d *decision) orderedDependencies(hook *plan.Node) dependenciesStatus {
	return d.dependenciesOf(d.members[hook.Member], hook.Dependencies)
}

// runHooks decides the running hooks in order. It returns the status of the first that has not succeeded.
func (d *decision) runHooks(group *hookGroup, dependenciesOf func(*plan.Node) dependenciesStatus) (first objectStatus) {
	var firstPending *plan.Node
	// pending has the hooks that have not succeeded, by the dependencies that would name them.
	pending := map[plan.Dependency]*plan.Node{}
	for _, hook := range group.running {
		blocker := d.pendingDependency(hook, pending)
		if firstPending != nil && (!firstPending.Hook.Argo || firstPending.Hook.Weight < hook.Hook.Weight) {
			blocker = firstPending
		}
		dependencies := dependenciesOf(hook)
		if blocker != nil && !dependencies.unmet {
			dependencies.unmet, dependencies.wait = true, waitingOn(group.statuses[blocker.ID], blocker.ID.String(), blocker.Member)
		}
		status := d.withDependencies(hook, d.decideHook(group, hook, dependencies), dependencies)
		group.statuses[hook.ID] = status
		if hasSucceeded(hook, status) {
			continue
		}
		pending[plan.Dependency{Target: hook.ID}], pending[plan.Dependency{Member: hook.Member}] = hook, hook
		if firstPending == nil {
			firstPending, first = hook, status
		} else if status.state == v1alpha1.StateFailed && first.state != v1alpha1.StateFailed {
			first = status
		}
	}
	group.complete = firstPending == nil
	return first
}

// pendingDependency returns an earlier hook of the phase that a hook depends on, and that has not succeeded.
func (d *decision) pendingDependency(hook *plan.Node, pending map[plan.Dependency]*plan.Node) *plan.Node {
	dependencies := hook.Dependencies
	if member := d.members[hook.Member]; member != nil && d.plan.IsDesired(hook.ID) {
		dependencies = slices.Concat(dependencies, member.spec.Dependencies)
	}
	for _, dependency := range dependencies {
		if blocker := pending[plan.Dependency{Target: dependency.Target, Member: dependency.Member}]; blocker != nil && dependency.Location == plan.InStack {
			return blocker
		}
	}
	return nil
}

// hasSucceeded follows the hook's tool: Argo CD waits until a hook is healthy, and Helm only for Jobs and Pods.
func hasSucceeded(hook *plan.Node, status objectStatus) bool {
	return status.state == v1alpha1.StateReady || status.applied && !hook.Hook.Argo && !plan.RunsToCompletion(hook.ID.GroupKind)
}

// progressOfOrdinaryObjects reports whether all objects of a group in the order of the plan are applied, and ready.
func (d *decision) progressOfOrdinaryObjects(group *hookGroup) (applied, ready bool) {
	applied, ready = true, true
	for _, node := range group.desired {
		// Nothing waits for protection, which a cluster may not support.
		if status := d.objects[node.ID]; node.Member != plan.ProtectionMember && status.state != v1alpha1.StateReady {
			applied, ready = applied && status.applied && node.Hook == nil, false
		}
	}
	return applied, ready
}

// reportHooks adds the hooks that are outside the order of the plan to the status of their members.
func (d *decision) reportHooks(group *hookGroup) {
	later := sets.New[plan.ID]()
	for _, hook := range d.laterHooks(group) {
		later.Insert(hook.ID)
	}
	for _, node := range group.desired {
		status, decided := group.statuses[node.ID]
		if !decided && (node.Hook == nil || group.due[node.ID] != nil) {
			continue
		}
		if !decided {
			status = d.decideIdleHook(group, node)
		}
		if status.state == v1alpha1.StateReady && later.Has(node.ID) {
			status = awaitsPhase(node)
		}
		if status.state != v1alpha1.StateReady {
			d.objects[node.ID] = status
			d.members[node.Member].include(status)
		}
	}
}

// awaitsPhase is the status of a hook whose turn has not come. It ranks below any other that is not ready, because
// the cause is elsewhere.
func awaitsPhase(hook *plan.Node) objectStatus {
	status := progressing(hook, "is a hook that runs after the other objects")
	status.secondary = true
	return status
}
