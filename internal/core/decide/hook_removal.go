package decide

import (
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// enterRemovals prepares the groups that are leaving for the decision of the objects to prune. due is true if the
// plan is ready to prune.
func (d *decision) enterRemovals(steps []plan.TeardownStep, due bool) removals {
	var leaving []*hookGroup
	for _, group := range d.hooks.all {
		if group.Leaving {
			d.enterRemoval(group, due)
			leaving, d.hooks.postDelete = append(leaving, group), append(d.hooks.postDelete, group.postDeleteHooks()...)
		}
	}
	return d.orderRemovals(leaving, steps)
}

// enterRemoval finds the phase of a group's removal, and whether its objects have to stay for now.
func (d *decision) enterRemoval(group *hookGroup, due bool) {
	record, begun := group.record, group.record.isFor(group.HookGroup)
	if begun {
		d.enterPhase(group)
	}
	hasHooks := len(group.In(plan.Uninstall, plan.PhasePre))+len(group.In(plan.Uninstall, plan.PhasePost)) > 0
	if !record.exists() && !hasHooks {
		group.phase = plan.PhaseDone
	}
	if group.phase == plan.PhaseDone || group.phase == plan.PhasePost {
		return
	}
	var kept bool
	if hasHooks {
		// Asked at each decision, because onRemoval: Keep takes effect at once.
		kept, group.delaysHandover, group.wait = d.keepsApplication(group)
	}
	switch {
	case !due && !group.delaysHandover:
		// The revision that drops the group may yet be rolled back, and the group then goes on as it was.
	case !begun:
		d.beginUninstall(group, kept)
	case kept:
		record.Phase = plan.PhaseDone
		d.storeHooks(group, record)
	}
	group.retains = group.phase != plan.PhaseDone && (group.phase != plan.PhaseMain || kept || group.wait.state != "")
}

// beginUninstall asks for a group's removal to be recorded. If kept is true, it runs no hook.
func (d *decision) beginUninstall(group *hookGroup, kept bool) {
	record := group.record
	continues := record.Operation == plan.Uninstall
	next := record.begin(group.HookGroup, plan.Uninstall, continues, d.hooks.record.nextAttempt())
	switch {
	case continues:
		// An edit during the removal runs a failed hook again, but no phase that is over.
		next.Phase = record.Phase
	case record.exists():
		next.NeverReady = record.isInstalling()
	default:
		found, wait := d.findInstallation(group)
		if group.wait = wait; wait.state != "" {
			return
		}
		if found == notInstalled && !d.ownsAnyOf(group) {
			// The inventory may list a group for a while after its entry has been dropped.
			group.phase = plan.PhaseDone
			return
		}
		next.NeverReady = found == notInstalled
	}
	if kept || next.NeverReady {
		next.Phase = plan.PhaseDone
	}
	d.storeHooks(group, next)
}

func (d *decision) ownsAnyOf(group *hookGroup) bool {
	return slices.ContainsFunc(group.prune, func(node *plan.Node) bool { return d.snapshot.Objects[node.ID].Ownership.State == ownership.Owned })
}

// postDeleteHooks returns those that a group that is leaving may still run.
func (g *hookGroup) postDeleteHooks() []*plan.Node {
	if g.phase == plan.PhaseDone {
		return nil
	}
	return g.In(plan.Uninstall, plan.PhasePost)
}

// runRemovals decides the hooks of the groups that are leaving, once the objects to prune have been decided. It
// returns the status of what they wait for, and whether all of them are done.
func (d *decision) runRemovals(r removals, due bool) (worst objectStatus, done bool) {
	done = true
	for _, group := range r.groups {
		isEmpty := !slices.ContainsFunc(group.prune, func(node *plan.Node) bool { return r.left.Has(node.ID) })
		if group.phase == plan.PhaseDone {
			// A stack that is leaving loses the whole record with its binding.
			if isEmpty && group.record.exists() && !d.plan.Leaving && !d.ownsAnyOf(group) && d.snapshot.Unreadable == "" {
				d.storeHooks(group, GroupRecord{})
			}
			continue
		}
		done = false
		// The removal may just have been found to keep the application.
		settled := d.report.Hooks == nil || d.report.Hooks.groups[group.Key].Phase == group.record.Phase
		switch {
		case !due, !settled, group.phase == "", group.wait.state != "":
			worst = worst.include(group.wait)
		case group.phase == plan.PhaseMain:
			group.complete = isEmpty
		default:
			worst = worst.include(d.runDeleteHooks(group, r))
		}
		d.decideIdleHooksOf(group)
		if group.complete {
			d.storeHooks(group, group.record.advance(group.HookGroup))
		}
	}
	// Protection that stays for the hooks is not updated by pruning it.
	stale := d.staleProtection
	if !done && stale != nil && !d.plan.IsDesired(stale.ID) && !slices.ContainsFunc(d.actions, func(action Action) bool { return action.Node == stale }) {
		worst = d.act(Action{Verb: Update, Node: stale}, "is being updated").include(worst)
	}
	return worst, done
}

// decideIdleHooksOf decides the hooks of a group that is leaving which have been neither run nor pruned.
func (d *decision) decideIdleHooksOf(group *hookGroup) {
	for _, node := range group.prune {
		_, decided := group.statuses[node.ID]
		switch {
		case node.Hook == nil, decided, !group.retains && !d.isSparedForHooks(node):
		case group.phase == "" || group.due[node.ID] != nil:
			d.finishJob(node, d.snapshot.Objects[node.ID])
		default:
			d.decideIdleHook(group, node)
		}
	}
}

// runDeleteHooks returns the status of what the phase waits for.
func (d *decision) runDeleteHooks(group *hookGroup, r removals) objectStatus {
	if stale := d.staleProtection; stale != nil {
		return progressing(stale, "is being updated")
	}
	// A pre-delete hook starts taking the application down, so its dependents must be gone first.
	if len(group.running) > 0 && group.phase == plan.PhasePre {
		if held := d.firstHeld(group, r); held != nil {
			return progressing(held, d.snapshot.Holds[held.ID].Message+", so the pre-delete hooks wait: to go on without them, "+group.skipAdvice(group.running[0]))
		}
		if dependent := r.firstDependent(group); dependent != nil {
			status := progressing(dependent, "is removed before the pre-delete hooks of "+group.running[0].Member+" run")
			status.secondary = true
			return status
		}
	}
	status := d.runHooks(group, func(*plan.Node) dependenciesStatus { return dependenciesStatus{} })
	if group.complete {
		return status
	}
	// The advice comes first, because a long message is cut short.
	hook := group.running[slices.IndexFunc(group.running, func(hook *plan.Node) bool { return group.statuses[hook.ID].reason == status.reason })]
	advice := "to go on without it, " + group.skipAdvice(hook)
	if status.state == v1alpha1.StateFailed && plan.RunsToCompletion(hook.ID.GroupKind) {
		advice = "to run it again, use fedstackctl retry; " + advice
	}
	if status.reason.Object != nil {
		status.reason.Detail = fmt.Sprintf("(a %s hook; %s) %s", hook.Hook.EventIn(plan.Uninstall, group.phase), advice, status.reason.Detail)
	}
	return status
}

// skipAdvice says how to have a delete hook skipped.
func (g *hookGroup) skipAdvice(hook *plan.Node) string {
	switch {
	case g.Key == plan.OwnHookGroup:
		return "set deleteHooks: Skip on member " + hook.Member
	case g.Dropped:
		return "list member " + g.Member + " again, with deleteHooks: Skip and placement: {}"
	}
	return "set deleteHooks: Skip on member " + g.Member
}
