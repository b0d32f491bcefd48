package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/core/plan"
)

// Across groups a dependency holds for hooks too: a pre hook waits for it, and a member waits for the hooks of those
// that it depends on. That can lead back to the group where it started, as when a migration needs a chart that needs
// a Secret of the migration's own group. The phase then gives way: what it needs does not wait for it.
// The same goes for an input within one group, since a hook cannot do without its value.

// neededSet has the objects that a phase needs, directly or not, and their members.
type neededSet struct {
	objects sets.Set[plan.ID]
	members sets.Set[string]
}

// orderAcrossGroups finds the hooks that other groups have to wait for, and what those hooks need in turn.
func (d *decision) orderAcrossGroups() {
	if len(d.plan.HookGroups) < 2 && !d.plan.HasLocalInputs() {
		return
	}
	roots := map[*hookGroup][]plan.Dependency{}
	for _, group := range d.hooks.all {
		if group.Leaving || group.phase == "" {
			continue
		}
		reached := d.findPendingHooks(group)
		if group.phase == plan.PhasePre {
			for _, node := range slices.Concat(group.prerequisites, reached) {
				roots[group] = append(roots[group], d.outsideGroup(node)...)
			}
		}
	}
	// The stack's own group comes first, and so is the one that gives way. Only it can have members on both sides of another.
	for _, group := range d.hooks.all {
		switch {
		case group.phase == plan.PhasePre:
			group.needed = d.neededBy(group, roots[group], roots)
		case group.Key == plan.OwnHookGroup && len(group.pending) > 0:
			var dependencies []plan.Dependency
			for _, node := range group.desired {
				dependencies = append(dependencies, d.outsideGroup(node)...)
			}
			group.needed.members = d.neededBy(group, dependencies, roots).members
		}
	}
}

// findPendingHooks sets a group's pending hooks. It returns the running ones up to the first that is pending.
func (d *decision) findPendingHooks(group *hookGroup) (reached []*plan.Node) {
	group.pending = map[string]objectStatus{}
	add := func(hook *plan.Node, status objectStatus) {
		if _, found := group.pending[hook.Member]; !found {
			group.pending[hook.Member] = status
		}
	}
	// The hooks of the main phase are in the order of the plan.
	if group.phase != plan.PhaseMain {
		trial := &decision{plan: d.plan, snapshot: d.snapshot}
		for _, hook := range group.running {
			if len(group.pending) == 0 {
				reached = append(reached, hook)
			}
			if status := trial.decideHook(group, hook, dependenciesStatus{}); !hasSucceeded(hook, status) {
				add(hook, status)
			}
		}
	}
	for _, hook := range d.laterHooks(group) {
		add(hook, awaitsPhase(hook))
	}
	return reached
}

// neededBy follows some dependencies of a group. roots has what the gate of each group is waiting for.
func (d *decision) neededBy(group *hookGroup, dependencies []plan.Dependency, roots map[*hookGroup][]plan.Dependency) neededSet {
	needed := neededSet{objects: sets.New[plan.ID](), members: sets.New[string]()}
	followed, gates := sets.New[plan.Dependency](), sets.New(group)
	for queue := slices.Clone(dependencies); len(queue) > 0; queue = queue[1:] {
		dependency := queue[0]
		if dependency.Location != plan.InStack || followed.Has(dependency) {
			continue
		}
		followed.Insert(dependency)
		addMember := func(name string) {
			if !needed.members.Has(name) {
				needed.members.Insert(name)
				queue = append(queue, d.members[name].spec.Dependencies...)
			}
		}
		if dependency.Member != "" {
			addMember(dependency.Member)
		}
		for _, node := range d.targetsOf(dependency) {
			if needed.objects.Has(node.ID) {
				continue
			}
			needed.objects.Insert(node.ID)
			addMember(node.Member)
			for _, next := range node.Dependencies {
				if !d.yieldsTo(group, node, next) {
					queue = append(queue, next)
				}
			}
			if other := d.hooks.byKey[node.HookGroup]; other != nil && !gates.Has(other) && !other.needed.objects.Has(node.ID) {
				gates.Insert(other)
				queue = append(queue, roots[other]...)
			}
		}
	}
	return needed
}

// targetsOf returns the objects that a dependency within the stack stands for.
func (d *decision) targetsOf(dependency plan.Dependency) []*plan.Node {
	switch {
	case dependency.Member != "":
		return d.members[dependency.Member].spec.Nodes
	case dependency.OnWave:
		return slices.DeleteFunc(slices.Clone(d.plan.Desired), func(node *plan.Node) bool { return node.SyncWave() != dependency.SyncWave() })
	}
	return []*plan.Node{d.plan.Node(dependency.Target)}
}

// yieldsTo reports whether a dependency is too weak to take an object ahead of its group's pre hooks. A webhook is
// inferred to follow all that it could block, which may be the whole application.
func (d *decision) yieldsTo(group *hookGroup, node *plan.Node, dependency plan.Dependency) bool {
	return group.phase == plan.PhasePre && dependency.Inferred && dependency.Location == plan.InStack &&
		(plan.IsAdmissionControl(node.ID.GroupKind) || plan.IsAdmissionControl(dependency.Target.GroupKind)) &&
		d.plan.Node(dependency.Target).HookGroup == group.Key
}

// withoutYielding returns an object's dependencies without those that give way to the hooks that need it.
func (d *decision) withoutYielding(node *plan.Node, dependencies []plan.Dependency) []plan.Dependency {
	for _, group := range d.hooks.all {
		if group.needed.objects.Has(node.ID) {
			dependencies = slices.DeleteFunc(slices.Clone(dependencies), func(dependency plan.Dependency) bool {
				return d.yieldsTo(group, node, dependency)
			})
		}
	}
	return dependencies
}

// outsideGroup returns the dependencies of an object and its member that the order of hooks cannot contradict.
func (d *decision) outsideGroup(node *plan.Node) []plan.Dependency {
	return slices.DeleteFunc(slices.Concat(d.members[node.Member].spec.Dependencies, node.Dependencies), func(dependency plan.Dependency) bool {
		switch {
		case dependency.Location != plan.InStack, dependency.Input != nil:
			return false
		case dependency.Member != "":
			return d.members[dependency.Member].spec.HookGroup == node.HookGroup
		}
		return dependency.OnWave || d.plan.Node(dependency.Target).HookGroup == node.HookGroup
	})
}

func (d *decision) dependenciesOutsideGroup(node *plan.Node) dependenciesStatus {
	member := *d.members[node.Member].spec
	member.Dependencies = d.outsideGroup(node)
	return d.dependenciesOf(newMemberStatus(&member), nil)
}

// awaitedHook returns a member's wait for a hook of a member in another group that it depends on.
func (d *decision) awaitedHook(member *plan.Member) (wait objectStatus, unmet bool) {
	for _, dependency := range member.Dependencies {
		if dependency.Location != plan.InStack || dependency.Member == "" {
			continue
		}
		target := d.members[dependency.Member].spec
		group := d.hooks.byKey[target.HookGroup]
		if group == nil || group.Key == member.HookGroup || group.needed.members.Has(member.Name) {
			continue
		}
		status, pending := group.pending[target.Name]
		if group.phase == "" && slices.ContainsFunc(group.Hooks, func(hook *plan.Node) bool { return hook.Member == target.Name }) {
			status, pending = *group.gate, true
		}
		if pending {
			return waitingOn(status, target.Name, target.Name), true
		}
	}
	return wait, false
}
