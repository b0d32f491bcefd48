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

// advance decides wanted objects, dependencies first.
func (d *decision) advance(nodes []*plan.Node) {
	for _, node := range nodes {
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
		d.report.Paused = d.report.Paused || result.paused
		member.include(result)
		if node.Member != plan.GuardMember && severity[result.state] > severity[d.waves[node.Wave].state] {
			d.waves[node.Wave] = result
		}
	}
}

// member returns how a member stands once its objects are decided. One that has none still waits for
// its needs, so that order carries across it.
func (d *decision) member(name string) *memberProgress {
	member := d.members[name]
	if len(member.Nodes) == 0 && !member.judged {
		if wait, blocked := d.firstUnmet(member, &plan.Node{}); blocked {
			member.include(wait)
		}
	}
	return member
}

func (d *decision) firstUnmet(member *memberProgress, node *plan.Node) (progress, bool) {
	if !member.judged {
		member.judged = true
		if member.wait, member.blocked = d.unmet(member.Needs); member.Undecided {
			member.wait, member.blocked = progress{state: v1alpha1.StateProgressing, awaited: "the division of replicas", cause: "clusters are reporting"}, true
		}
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
		if stack, isStack := need.Stack(); isStack {
			wait.waitsFor = v1alpha1.Awaited{Namespace: stack.Namespace, Stack: stack.Name, Member: need.Member, AllClusters: need.AllClusters}
		}
		if verdict.Permanent {
			wait.state = v1alpha1.StateFailed
		}
		return wait, true
	case need.Member != "":
		on := d.member(need.Member).worst
		return waitFor(need.Member, need.Member, on), on.state != v1alpha1.StateReady
	case need.OnWave:
		on := d.waves[need.Wave]
		wait = waitFor(need.String(), "", on)
		if on.node != nil {
			wait.cause, wait.waitsFor.Member = on.sentence(), on.node.Member
		}
		return wait, on.state != v1alpha1.StateReady
	}
	on := d.nodes[need.On]
	if on.state == v1alpha1.StateReady || on.applied && need.Until == v1alpha1.LevelApplied {
		return wait, false
	}
	return waitFor(need.On.String(), d.plan.MemberOf(need.On), on), true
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
	if node.Policy.Source {
		if observed.Presence == Absent {
			return progressOf(node, v1alpha1.StateProgressing, "is its own source here, and is missing")
		}
		return d.act(Action{Verb: Read, Node: node}, "is being looked up")
	}
	if outcome, ran := d.ran(node); ran {
		return progressByHealth(node, outcome)
	}
	// What runs already counts in the division of replicas.
	if blocked && (!d.members[node.Member].Undecided || node.Policy.Ownership == v1alpha1.OwnershipExclusive || observed.Presence == Absent) {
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
	case node.Policy.Source:
		return progressByHealth(node, observed.Health)
	case standing.Inherited:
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

	if d.retries(node, observed) {
		if blocked {
			return progress{}
		}
		return d.act(Action{Verb: Delete, Node: node}, "is being run again")
	}
	apply := Action{Node: node, Hold: node.Run != "" && !ran}
	switch current := standing.Tenure == ownership.Claimed && standing.Claim.Hash == node.Hash; {
	case !current && blocked:
		return progress{}
	case foreign && node.Policy.Ownership == v1alpha1.OwnershipAdopt, standing.Inherited:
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
	run, found := d.Runs.find(node.ID, node.Run)
	return run.outcome(), found && (run.Failure == "" || run.Retry >= d.lastRetry(node))
}

func (d *decision) lastRetry(node *plan.Node) int64 {
	return max(d.Retries[node.Member], d.Retries[v1alpha1.RetryAll])
}

// retries reports whether a live Job is the failed run that a retry is to replace.
func (d *decision) retries(node *plan.Node, observed Observed) bool {
	run, found := d.Runs.find(node.ID, node.Run)
	return found && run.Failure != "" && run.Retry < d.lastRetry(node) && run.UID == observed.Live.GetUID()
}

// settleJob has the outcome of a finished Job recorded, and only then lets the Job go.
func (d *decision) settleJob(node *plan.Node, observed Observed) (result progress, unsettled bool) {
	run := observed.Standing.Claim.Run
	if node.ID.GroupKind != plan.JobKind || run == "" {
		return result, false
	}
	outcome, finished := health.JobFinished(observed.Live)
	if last, found := d.Runs.find(node.ID, run); finished && (!found || last.Failure != "" && last.UID != observed.Live.GetUID()) {
		record := Run{Job: jobName(node.ID), Hash: run}
		if outcome.State == health.Failed {
			record.Failure, record.UID, record.Retry = text.Line(outcome.Cause), observed.Live.GetUID(), d.lastRetry(node)
		}
		d.report.Finished = append(d.report.Finished, record)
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
