package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// decideHook decides a hook whose phase has come. It returns the zero status if its dependencies block it.
func (d *decision) decideHook(group *hookGroup, hook *plan.Node, dependencies dependenciesStatus) objectStatus {
	// The claim gets the run's hash, which is how a later decision tells this run's object from an earlier one's.
	run := *hook
	run.JobRunHash = group.record.runHash(hook, group.phase)
	observed := d.snapshot.Objects[hook.ID]
	if status, finishing := d.finishJob(&run, observed); finishing {
		return status
	}
	switch denied := d.plan.Node(hook.ID).Policy.DeniedMessage; {
	case dependencies.blockNewContent():
		return objectStatus{}
	case denied != "":
		return statusOf(hook, v1alpha1.StateFailed, denied)
	case plan.RunsToCompletion(hook.ID.GroupKind):
		return d.runToCompletion(&run, observed)
	}

	isEarlierRun := withoutAttempt(observed.Ownership.Claim.JobRunHash) != withoutAttempt(run.JobRunHash)
	if hook.Hook.Replace && isEarlierRun && d.mayDeleteHook(hook.ID) {
		return d.act(Action{Verb: Delete, Node: hook}, "is being replaced")
	}
	decided := len(d.actions)
	status := d.decideObject(hook, dependencies)
	for i := decided; i < len(d.actions); i++ {
		d.actions[i].Node = &run
	}
	// Health is checked only for the desired version of an object.
	if status.applied && (group.Leaving || d.plan.Node(hook.ID) != hook) {
		status.state = v1alpha1.StateReady
	}
	return status
}

// runToCompletion runs a hook once. Unlike an ordinary Job it is never updated or repaired, but only replaced.
func (d *decision) runToCompletion(run *plan.Node, observed Observed) objectStatus {
	liveRun := observed.Ownership.Claim.JobRunHash
	if outcome, ran := d.recordedOutcome(run); ran {
		if outcome.Failure != "" && run.Hook.DeleteOnFailure && liveRun == run.JobRunHash && d.mayDeleteHook(run.ID) {
			d.act(Action{Verb: Delete, Node: run}, "")
		}
		return outcome.status(run)
	}
	if observed.Presence != Present {
		return d.decideObject(run, dependenciesStatus{})
	}
	if status, readOnly := d.checkOwnership(run, observed); readOnly {
		return status
	}
	if observed.Live.GetDeletionTimestamp() != nil {
		return progressing(run, terminatingDetail(observed))
	}
	if verb, doing := claimChange(run, observed.Ownership); verb != "" {
		return d.act(Action{Verb: verb, Node: run}, doing)
	}
	outcome, finished := runOutcome(run.ID, observed.Live)
	isOurs := observed.Ownership.State == ownership.Owned && ownership.MayDelete(observed.Ownership, plan.Delete)
	switch {
	case !isOurs:
		return statusOf(run, v1alpha1.StateConflict, "is someone else's, and a hook is deleted before it runs: to allow that, set ownership to Adopt")
	case d.shouldRetryJob(run, observed):
		return d.act(Action{Verb: Delete, Node: run}, "is being run again")
	case liveRun == run.JobRunHash:
		return d.diagnosedStatus(run, outcome, observed.Live)
	case !finished && (isRunning(observed.Live) || observed.Ownership.Claim.Hash == run.Hash):
		// One that cannot start gives way to new content, or a revision that fixes it would wait for ever.
		return waiting("the earlier run of "+run.ID.String(), "has not finished")
	}
	return d.act(Action{Verb: Delete, Node: run}, "is being run again")
}

// runOutcome says how an object that runs to completion stands, and whether that is final.
func runOutcome(id plan.ID, live *unstructured.Unstructured) (outcome health.Result, finished bool) {
	if id.GroupKind == plan.JobKind {
		return health.JobFinished(live)
	}
	switch phase := tree.String(live.Object, "status", "phase"); {
	case phase == "Succeeded":
		return health.Result{State: health.Ready}, true
	// A Pod also fails when it is deleted, and is then run again.
	case (phase == "Failed" || phase == "Error") && live.GetDeletionTimestamp() == nil:
		outcome = health.Result{State: health.Failed, Message: "has failed"}
		if message := tree.String(live.Object, "status", "message"); message != "" {
			outcome.Message += ": " + message
		}
		return outcome, true
	}
	return health.Result{State: health.NotReady, Message: "has not completed"}, false
}

// isRunning reports whether a Job, a Pod or a Workflow is at work, and not waiting for an image or crashing.
func isRunning(live *unstructured.Unstructured) bool {
	if ready, found, _ := unstructured.NestedInt64(live.Object, "status", "ready"); found {
		return ready > 0
	}
	isWaiting := func(container tree.Map) bool { return tree.Object(container, "state", "waiting") != nil }
	return tree.String(live.Object, "status", "phase") == "Running" && !slices.ContainsFunc(tree.Objects(live.Object, "status", "containerStatuses"), isWaiting)
}

// mayDeleteHook reports whether a delete policy may act on an object now. None deletes what a removal would keep.
func (d *decision) mayDeleteHook(id plan.ID) bool {
	node, observed := d.plan.Node(id), d.snapshot.Objects[id]
	return node.Hook != nil && observed.Ownership.State == ownership.Owned && observed.Live.GetDeletionTimestamp() == nil &&
		ownership.MayDelete(observed.Ownership, node.Policy.Removal)
}

// decideIdleHook decides a hook outside its phases. It gets no new content, but is cleaned up or repaired.
func (d *decision) decideIdleHook(group *hookGroup, hook *plan.Node) objectStatus {
	observed := d.snapshot.Objects[hook.ID]
	if status, finishing := d.finishJob(hook, observed); finishing {
		return status
	}
	switch {
	case observed.Presence == Unknown:
		return d.unknown(hook)
	case d.isSpent(group, hook, observed):
		return d.act(Action{Verb: Delete, Node: hook}, "has succeeded, and is being deleted")
	case observed.InFlight:
		return progressing(hook, "is being cleaned up or repaired")
	case !hook.Policy.StaysWithGroup || group.Leaving:
	case observed.Presence == Present:
		d.repairAppliedVersion(observed)
		if hook.IsCurrent(observed.Applied) {
			return d.diagnosedStatus(hook, observed.Health, observed.Live)
		}
	case observed.Presence != Unserved && slices.Contains(group.record.Staying, stayingKey(hook.ID)):
		version := hook
		if observed.Applied != nil {
			version = observed.Applied
		}
		return d.act(Action{Verb: Create, Node: version}, "was deleted, and is being created again")
	}
	return statusFromHealth(hook, health.Result{State: health.Ready})
}

// isSpent reports whether an idle hook's policy has it deleted now. Argo CD lets a later phase use the objects of
// an earlier one.
func (d *decision) isSpent(group *hookGroup, hook *plan.Node, observed Observed) bool {
	policy := hook.Hook
	if observed.Applied != nil && observed.Applied.Hook != nil {
		policy = observed.Applied.Hook
	}
	if !policy.DeleteOnSuccess || !d.mayDeleteHook(hook.ID) {
		return false
	}
	if plan.RunsToCompletion(hook.ID.GroupKind) {
		outcome, _ := runOutcome(hook.ID, observed.Live)
		return outcome.State == health.Ready
	}
	return !policy.Argo || group.phase == plan.PhaseDone
}
