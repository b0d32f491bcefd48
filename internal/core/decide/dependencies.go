package decide

import (
	"cmp"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// dependenciesStatus sums up the dependencies of an object or a member.
type dependenciesStatus struct {
	unmet bool
	// wait is for the first dependency that is not met. One that never can be comes before the others.
	wait      objectStatus
	inherited inherited
}

// blockNewContent reports whether the object must get no content that it does not already have.
func (s dependenciesStatus) blockNewContent() bool { return s.unmet || s.inherited.outdated != nil }

// dependenciesOf evaluates an object's own dependencies together with those of its member.
func (d *decision) dependenciesOf(member *memberStatus, own []plan.Dependency) dependenciesStatus {
	if !member.evaluated {
		member.evaluated = true
		member.dependencies = d.evaluateAll(member.spec.Dependencies)
		if !member.dependencies.unmet {
			member.dependencies.wait, member.dependencies.unmet = d.awaitedHook(member.spec)
		}
		if err := member.spec.InputErr; err != nil && member.dependencies.wait.state != v1alpha1.StateFailed {
			member.dependencies.wait, member.dependencies.unmet = objectStatus{state: v1alpha1.StateFailed, reason: Reason{Detail: err.Error()}}, true
		}
		if member.spec.AwaitsReplicaShare {
			wait := waiting("the division of replicas", "clusters are reporting")
			wait.state = v1alpha1.StateProgressing
			member.dependencies.wait, member.dependencies.unmet = wait, true
		}
		if member.spec.Unrendered {
			d.awaitRender(member)
		}
	}
	status := d.evaluateAll(own)
	status.inherited = member.dependencies.inherited.merge(status.inherited)
	if member.dependencies.unmet {
		status.wait, status.unmet = member.dependencies.wait, true
	}
	return status
}

// memberNamed returns the status of a member whose objects have been decided. A member with no objects
// still waits for its dependencies, so that order carries across it.
func (d *decision) memberNamed(name string) *memberStatus {
	member := d.members[name]
	if len(member.spec.Nodes) == 0 && !member.evaluated {
		dependencies := d.dependenciesOf(member, nil)
		member.worst.inherited = dependencies.inherited
		if dependencies.unmet {
			member.include(dependencies.wait)
		}
	}
	return member
}

func (d *decision) evaluateAll(dependencies []plan.Dependency) (status dependenciesStatus) {
	for _, dependency := range dependencies {
		wait, unmet := d.evaluate(dependency)
		if unmet && (!status.unmet || wait.outranks(status.wait)) {
			status.wait, status.unmet = wait, true
		}
		status.inherited = status.inherited.merge(wait.inherited)
	}
	return status
}

func (d *decision) evaluate(dependency plan.Dependency) (wait objectStatus, unmet bool) {
	switch {
	case dependency.Location != plan.InStack:
		return d.evaluateExternal(dependency)
	case dependency.Member != "":
		target := d.memberNamed(dependency.Member).worst
		if target.state == v1alpha1.StateReady && dependency.Input != nil {
			wait, unmet = d.awaitLocalInput(dependency)
			wait.inherited = target.inherited
			return wait, unmet
		}
		return waitingOn(target, dependency.String(), dependency.Member), target.state != v1alpha1.StateReady
	case dependency.OnWave:
		target := d.waves[dependency.SyncWave()]
		wait = waitingOn(target, dependency.String(), "")
		if object := target.reason.Object; object != nil {
			wait.reason.Detail, wait.reason.Awaited.Member = target.message(), object.Member
		}
		return wait, target.state != v1alpha1.StateReady
	}
	target := d.objects[dependency.Target]
	if target.state == v1alpha1.StateReady || target.applied && dependency.Until == v1alpha1.LevelApplied {
		return objectStatus{inherited: target.inherited}, false
	}
	return waitingOn(target, dependency.Target.String(), d.plan.MemberOf(dependency.Target)), true
}

// waitingOn words a wait for a target in the same plan. It quotes only the target's own reason, not those
// behind it, so that messages stay short in a deep graph.
func waitingOn(target objectStatus, name, member string) objectStatus {
	wait := waiting(name, "")
	wait.reason.Awaited.Member, wait.inherited = member, target.inherited
	wait.reason.leadTo(target.reason)
	wait.reason.quotesCause = target.reason.Object != nil && target.reason.namesFault()
	switch {
	case target.state == v1alpha1.StateReady:
	case target.reason.IsWait():
		wait.reason.Detail = "waits for " + target.reason.WaitsFor
		if root := wait.reason.describeCulprit(); root != "" {
			wait.reason.Detail, wait.reason.quotesCause = wait.reason.Detail+": "+root, true
		}
	case target.reason.Object == nil:
		wait.reason.Detail = target.reason.Detail
	default:
		wait.reason.Detail = target.reason.Object.ID.Kind + " " + target.reason.Detail
	}
	return wait
}

// evaluateExternal reads the snapshot's answer for a dependency outside the plan.
func (d *decision) evaluateExternal(dependency plan.Dependency) (wait objectStatus, unmet bool) {
	status := d.snapshot.Dependencies[dependency]
	if status.Met && status.Outdated == "" {
		return wait, false
	}
	withRoot := func(detail string) string {
		if status.Root == "" {
			return detail
		}
		return detail + ": " + status.Root
	}
	wait = waiting(dependency.String(), withRoot(status.Outdated))
	wait.reason.quotesCause = status.Root != ""
	if stack, isStack := dependency.Stack(); isStack {
		wait.reason.Awaited = v1alpha1.Awaited{
			Namespace: stack.Namespace, Stack: stack.Name, Member: dependency.Member, AllClusters: dependency.AllClusters,
		}
	}
	if status.Outdated != "" {
		wait.inherited.outdated = new(wait)
	}
	if status.Met {
		return wait, false
	}
	d.report.Loading = d.report.Loading || status.Message == ""
	wait.reason.Detail = withRoot(cmp.Or(status.Message, "being looked up"))
	if status.Permanent {
		wait.state = v1alpha1.StateFailed
	}
	return wait, true
}
