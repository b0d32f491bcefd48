package propagate

import (
	"cmp"
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/health"
	"fedstack.io/fedstack/internal/ownership"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/text"
)

// advance decides each wanted object, dependencies first.
func (d *decision) advance() {
	for _, member := range d.plan.Members {
		d.members[member.Name] = &memberProgress{Member: member, worst: progress{state: v1alpha1.StateReady}, applied: true}
	}
	for _, node := range d.plan.Want {
		member := d.members[node.Member]
		wait, blocked := d.firstUnmet(member, node)
		result := d.want(node, blocked)
		// An object whose dependencies are not met does not count for its own dependents, however
		// healthy it is. That is what carries order across a member that has not changed.
		if blocked && severity[wait.state] >= severity[result.state] {
			result = wait
		}
		result.applied = result.applied && !blocked
		d.nodes[node.ID] = result
		member.include(result)
		if node.Member != plan.GuardMember && severity[result.state] > severity[d.waves[node.Wave].state] {
			d.waves[node.Wave] = result
		}
	}
}

func (d *decision) firstUnmet(member *memberProgress, node *plan.Node) (progress, bool) {
	if !member.judged {
		member.judged = true
		member.wait, member.blocked = d.unmet(member.Needs)
	}
	if member.blocked {
		return member.wait, true
	}
	return d.unmet(node.Needs)
}

// unmet returns the first need that is not met, or before it one that never can be.
func (d *decision) unmet(needs []plan.Need) (first progress, found bool) {
	for _, need := range needs {
		if wait, unmet := d.judge(need); unmet && (!found || severity[wait.state] > severity[first.state]) {
			first, found = wait, true
		}
	}
	return first, found
}

func (d *decision) judge(need plan.Need) (wait progress, unmet bool) {
	switch {
	case need.Where != plan.InStack:
		verdict := d.Outside[need]
		if verdict.Met {
			return wait, false
		}
		d.report.Loading = d.report.Loading || verdict.Cause == ""
		wait = progress{state: v1alpha1.StateWaiting, awaited: need.String(), cause: cmp.Or(verdict.Cause, "being looked up")}
		if verdict.Permanent {
			wait.state = v1alpha1.StateFailed
		}
		return wait, true
	case need.Member != "":
		on := d.members[need.Member].worst
		return waitFor(need.Member, on), on.state != v1alpha1.StateReady
	case need.OnWave:
		on := d.waves[need.Wave]
		wait = waitFor(need.String(), on)
		if on.node != nil {
			wait.cause = on.sentence()
		}
		return wait, on.state != v1alpha1.StateReady
	}
	on := d.nodes[need.On]
	if on.state == v1alpha1.StateReady || on.applied && need.Until == v1alpha1.LevelApplied {
		return wait, false
	}
	return waitFor(need.On.String(), on), true
}

// want decides one object. While it is blocked, it gets no content that it does not already have.
func (d *decision) want(node *plan.Node, blocked bool) progress {
	observed := d.Objects[node.ID]
	switch observed.Presence {
	case Unknown:
		return d.unknown(node)
	case Unserved:
		if node.Member == plan.GuardMember {
			return progressOf(node, v1alpha1.StateFailed, "cannot be applied: the cluster is too old for protection, which needs Kubernetes 1.30")
		}
		return progress{state: v1alpha1.StateWaiting, awaited: "its API", cause: observed.Cause}
	case Present:
		return d.wantPresent(node, observed, blocked)
	case Unlisted, Absent:
	}
	if outcome, ran := d.ran(node); ran {
		return progressByHealth(node, outcome)
	}
	if blocked {
		return progress{}
	}
	// These are likely to exist, and a refused create after every restart would not be quiet.
	likely := node.ID.GroupKind == plan.NamespaceKind || d.Contested[node.Member] || node.Policy.Ownership != v1alpha1.OwnershipExclusive
	if observed.Presence == Unlisted && likely {
		return d.act(Action{Verb: Read, Node: node}, "is being looked up")
	}
	return d.act(Action{Verb: Create, Node: node, Hold: node.Run != ""}, "is being created")
}

func (d *decision) wantPresent(node *plan.Node, observed Observed, blocked bool) progress {
	standing := observed.Standing
	foreign := standing.Tenure == ownership.Foreign
	switch mode := node.Policy.Ownership; {
	case mode == v1alpha1.OwnershipExclusive && foreign && node.ID.GroupKind == plan.NamespaceKind:
		return progressByHealth(node, health.Exists(observed.Live))
	case mode == v1alpha1.OwnershipExclusive && foreign, mode != v1alpha1.OwnershipShared && standing.Company:
		return progressOf(node, v1alpha1.StateConflict, standing.Holder)
	case standing.Closed:
		return progressOf(node, v1alpha1.StateConflict, standing.Holder+", which does not share it")
	}
	if result, unsettled := d.settleJob(node, observed); unsettled {
		return result
	}

	outcome, ran := d.ran(node)
	terminating := observed.Live.GetDeletionTimestamp() != nil
	if ran && (terminating || standing.Claim.Run != node.Run && standing.Claim.Run != "") {
		return progressByHealth(node, outcome)
	}
	if terminating {
		return progressOf(node, v1alpha1.StateProgressing, beingDeleted(observed))
	}

	apply := Action{Node: node, Hold: node.Run != "" && !ran}
	switch current := standing.Tenure == ownership.Claimed && standing.Claim.Hash == node.Hash; {
	case !current && blocked:
		return progress{}
	case foreign && node.Policy.Ownership == v1alpha1.OwnershipAdopt:
		return d.act(Action{Verb: Adopt, Node: node}, "is being adopted")
	case standing.Tenure == ownership.Lapsed:
		return d.act(Action{Verb: Reclaim, Node: node}, "is being taken back")
	case !current && observed.Setback != nil && observed.Setback.Immutable:
		return d.replace(node, observed)
	case !current:
		apply.Verb = Update
		return d.act(apply, "is being updated")
	case len(observed.Drifts) > 0:
		apply.Verb = Repair
		return d.act(apply, "has drifted at "+observed.Drifts[0].Path)
	case observed.Busy:
		return progressOf(node, v1alpha1.StateProgressing, "is being applied")
	case ran:
		return progressByHealth(node, outcome)
	}
	result := progressByHealth(node, observed.Health)
	// A kind can be used only once its definition is established.
	result.applied = node.ID.GroupKind != plan.DefinitionKind || health.Exists(observed.Live).State == health.Ready
	return result
}

// replace handles content that is valid, but that the live object cannot be changed into.
func (d *decision) replace(node *plan.Node, observed Observed) progress {
	if !node.Policy.Recreate {
		return d.act(Action{Verb: Update, Node: node, Hold: node.Run != ""}, "")
	}
	if _, finished := health.JobFinished(observed.Live); node.Run != "" && !finished {
		return progress{state: v1alpha1.StateWaiting, awaited: "the earlier run of " + node.ID.String(), cause: "has not finished"}
	}
	if d.Suspended {
		return progressOf(node, v1alpha1.StateSuspended, "has to be recreated")
	}
	// The backoff is the update's, and does not hold the delete.
	if !observed.Busy {
		d.actions = append(d.actions, Action{Verb: Delete, Node: node, Live: observed.Live})
	}
	return progressOf(node, v1alpha1.StateProgressing, "is being recreated")
}

// ran returns the recorded outcome of a Job's current spec.
func (d *decision) ran(node *plan.Node) (health.Result, bool) {
	if node.Run == "" {
		return health.Result{}, false
	}
	return d.Runs.outcome(node.ID, node.Run)
}

// settleJob has the outcome of a finished Job recorded, and only then lets the Job go.
func (d *decision) settleJob(node *plan.Node, observed Observed) (result progress, unsettled bool) {
	run := observed.Standing.Claim.Run
	if node.ID.GroupKind != plan.JobKind || run == "" {
		return result, false
	}
	outcome, finished := health.JobFinished(observed.Live)
	if _, recorded := d.Runs.outcome(node.ID, run); finished && !recorded {
		d.report.Finished = append(d.report.Finished, Run{Job: jobName(node.ID), Hash: run, Failure: text.Line(outcome.Cause)})
		return progressOf(node, v1alpha1.StateProgressing, "has finished"), true
	}
	if ownership.Held(observed.Live) && (finished || observed.Live.GetDeletionTimestamp() != nil) {
		return d.act(Action{Verb: Unhold, Node: node}, "has finished"), true
	}
	return result, false
}

func beingDeleted(observed Observed) string {
	if finalizers := observed.Live.GetFinalizers(); len(finalizers) > 0 {
		return fmt.Sprintf("is being deleted, held by finalizer %s", text.List(finalizers))
	}
	return "is being deleted"
}
