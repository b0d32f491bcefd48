package decide

import (
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// decidePrune decides the objects to prune, dependents first.
func (d *decision) decidePrune() {
	// What a new revision replaces is removed only once that revision works.
	planReady := d.report.State == v1alpha1.StateReady
	steps := d.plan.TeardownFor(func(id plan.ID) *plan.Node { return d.snapshot.Objects[id].Applied }, d.snapshot.Detours)
	removals := d.enterRemovals(steps, planReady)
	// hasDependents[i] is true while an object that depends on step i, directly or not, may still exist.
	hasDependents := make([]bool, len(steps))
	var worst objectStatus
	remaining := 0
	if planReady && len(d.hooks.all) == 0 {
		d.teardown = steps
	}
	for i, step := range steps {
		holdsDependencies := hasDependents[i]
		if node := step.Prune; node != nil {
			if group := d.hooks.byKey[node.HookGroup]; group != nil && group.retains {
				d.decideRetained(group, node, planReady, hasDependents[i])
				holdsDependencies = true
				removals.markLeft(node)
			} else if status, gone := d.pruneObject(node, planReady, hasDependents[i] || removals.awaitsPostDelete.Has(node.ID)); !gone {
				remaining++
				holdsDependencies = true
				removals.markLeft(node)
				worst = worst.include(status)
			}
		}
		if i == d.goneSteps && !holdsDependencies {
			d.goneSteps++
		}
		for _, dependency := range step.Dependencies {
			hasDependents[dependency] = hasDependents[dependency] || holdsDependencies
		}
	}
	hooks, hooksDone := d.runRemovals(removals, planReady)

	d.report.Pruned = remaining == 0 && hooksDone
	pruning := planReady && !d.report.Pruned
	if d.plan.Leaving || pruning {
		d.report.State = v1alpha1.StateRemoving
	}
	// A delete hook is the likelier cause: objects of other groups may only be waiting for it.
	if !worst.outranks(hooks) {
		worst, remaining = hooks, remaining+1
	}
	if pruning && worst.state != "" {
		message := worst.message()
		if remaining > 1 {
			message += fmt.Sprintf("; %d more to remove", remaining-1)
		}
		d.report.Reason, d.report.Message = worst.reason, text.Line(message)
	}
}

// pruneObject decides one object to prune. It returns the zero status if it is not the object's turn.
func (d *decision) pruneObject(node *plan.Node, planReady, hasDependents bool) (status objectStatus, gone bool) {
	observed := d.snapshot.Objects[node.ID]
	switch {
	case d.isSparedForHooks(node):
		return status, true
	case node.Hook != nil && d.plan.AwaitsRender(node):
		// The render may well have the hook again.
		status, _ = d.finishJob(node, observed)
		return status, observed.Presence != Present
	case observed.InFlight:
		// The request may be a create from an earlier plan, so nothing observed so far is final.
		return d.act(Action{Verb: Read, Node: node}, "is being removed"), false
	case node.Policy.NotInInventory && observed.Presence != Present:
		d.report.Loading = d.report.Loading || observed.Presence == Unknown && observed.Message == ""
		return status, true
	case observed.Ownership.InheritedFromKubeFed:
		return d.act(Action{Verb: Adopt, Node: node}, "is being removed"), false
	case observed.Presence == Unknown:
		return d.unknown(node), false
	case observed.Presence == Unlisted:
		return d.read(node), false
	case len(observed.Orphans) > 0:
		return d.pruneOrphans(node, planReady && !hasDependents)
	case observed.Expected && observed.Presence == Present:
		return progressing(node, "may be about to be handed over by "+observed.Ownership.HandoverFrom.String()), false
	case observed.Expected:
		d.report.AwaitsLostCreate = true
		return progressing(node, "may yet be created by a request that got no answer"), false
	case observed.Presence != Present, observed.Ownership.State != ownership.Owned:
		return status, true
	}
	return d.pruneOwned(node, observed, planReady, hasDependents), false
}

// pruneOwned decides whether an object is removed now. How it is removed follows from ownership.DispositionOf.
func (d *decision) pruneOwned(node *plan.Node, observed Observed, planReady, hasDependents bool) objectStatus {
	if status, finishing := d.finishJob(node, observed); finishing {
		return status
	}
	switch {
	case observed.Live.GetDeletionTimestamp() != nil:
		return progressing(node, terminatingDetail(observed))
	case node.Policy.DeniedMessage != "":
		return statusOf(node, v1alpha1.StateFailed, node.Policy.DeniedMessage)
	case node.Policy.UnselectedSinceRestore:
		const advice = "has not been selected since the hub was restored, so it stays: label it on the hub, or delete it here"
		return statusOf(node, v1alpha1.StateWaiting, advice)
	case node == d.staleProtection:
		return d.act(Action{Verb: Update, Node: node}, "is being updated")
	}

	action := Action{Verb: removalVerb(node, observed.Ownership), Node: node}
	if action.Verb == Delete && isOnlyLabelled(node, observed) {
		action.Verb = Keep
	}
	// An object that others own too, or will get back, cannot be handed over.
	if ownsWhole := !observed.Ownership.Claim.Shared || action.Verb == Delete; ownsWhole {
		// A handover does not wait for the plan to be ready, which may well depend on the next owner.
		if next, found := d.snapshot.NextOwners[node.ID]; found {
			return d.act(Action{Verb: HandOver, Node: node, NextOwner: next}, "is being handed over to "+next.String())
		}
		if message, reserved := d.snapshot.Reserved[node.ID]; reserved {
			return progressing(node, message)
		}
	}
	hold, held := d.snapshot.Holds[node.ID]
	// The plan will not be ready until these are gone.
	if d.obstacles.freeing.Has(node.ID) {
		planReady, hasDependents, held = true, false, false
	}
	planReady = planReady || d.obstacles.isFailingWebhook(node)
	switch {
	case !planReady:
		d.repairAppliedVersion(observed)
		return objectStatus{}
	case d.snapshot.Unreadable != "":
		return progressing(node, "is not removed, because "+d.snapshot.Unreadable)
	case node.Policy.RolledBack && observed.Ownership.Claim.HandedOver:
		return progressing(node, "is not removed, because another stack handed it over and the revision that was rolled back has it")
	case action.Verb == Keep:
		return d.act(action, "is being left in the cluster, with no owner")
	case hasDependents:
		return objectStatus{}
	case held:
		return progressing(node, hold.Message)
	}
	return d.act(action, "is being removed")
}

// removalVerb returns the action with which an owner gives up an object.
func removalVerb(node *plan.Node, owned ownership.Status) Verb {
	switch ownership.DispositionOf(owned, node.Policy.Removal) {
	case ownership.DeleteObject:
		return Delete
	case ownership.WithdrawFields:
		return Withdraw
	default:
		return Keep
	}
}
