package decide

import (
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Prediction is what will become of one object.
type Prediction struct {
	// Action has no verb if the object is to stay as it is.
	Action Action
	// Obstacle says what the plan's own progress will not clear. It is worded to follow the object's name.
	Obstacle string
}

// Eventually predicts the action on one object once its turn has come: its dependencies are met, the
// plan is ready, the plan's own dependents are gone, and nothing is suspended.
func Eventually(p *plan.Plan, node *plan.Node, snapshot Snapshot) Prediction {
	// A hold only delays a removal, so it is reported together with the action.
	hold := snapshot.Holds[node.ID].Message
	snapshot.Holds, snapshot.Suspended = nil, false
	d := &decision{plan: p, snapshot: snapshot}

	if (node.LacksInputs() || node.Policy.Placeholder) && p.IsDesired(node.ID) {
		return predictWithoutInputs(node, snapshot.Objects[node.ID])
	}
	if node.Hook != nil {
		if run := predictHook(p, node, snapshot); run.Action.Verb != "" || run.Obstacle != "" || p.IsDesired(node.ID) {
			return run
		}
	}
	var obstacle string
	if p.IsDesired(node.ID) {
		if status := d.decideObject(node, dependenciesStatus{}); status.state == v1alpha1.StateConflict {
			obstacle = status.reason.Detail
		}
	} else if status, gone := d.pruneObject(node, true, false); !gone {
		live := snapshot.Objects[node.ID].Live
		if finishing := len(d.actions)+len(d.report.FinishedJobs) > 0; !finishing && live.GetDeletionTimestamp() == nil {
			obstacle = status.reason.Detail
		}
	}
	if len(d.actions) == 0 || d.actions[0].Verb == ReleaseJob {
		return Prediction{Obstacle: obstacle}
	}
	action := d.actions[0]
	if action.Verb != Delete && action.Verb != Withdraw {
		hold = ""
	}
	return Prediction{Action: action, Obstacle: hold}
}

// PredictOperation returns the state of a plan's hooks once the operation of each group has begun, for Eventually.
// The snapshot must have all objects.
func PredictOperation(p *plan.Plan, snapshot Snapshot) HookState {
	snapshot.Suspended = false
	d, state := &decision{plan: p, snapshot: snapshot}, snapshot.Hooks
	d.loadHookGroups()
	for _, group := range d.hooks.all {
		switch {
		case group.Leaving:
			d.enterRemoval(group, true)
		case !group.Unrendered && !group.record.isFor(group.HookGroup):
			d.beginOperation(group)
		}
	}
	state.HookRecord = ptr.Deref(d.report.Hooks, d.hooks.record)
	return state
}

// predictHook predicts the first run of a hook in what remains of its group's operation.
func predictHook(p *plan.Plan, node *plan.Node, snapshot Snapshot) Prediction {
	d, spec, record := &decision{plan: p, snapshot: snapshot}, p.HookGroupOf(node), snapshot.Hooks.groups[node.HookGroup]
	if spec == nil || spec.Unrendered || !record.isFor(spec) {
		return Prediction{}
	}
	for ; record.Phase != plan.PhaseDone; record = record.advance(spec) {
		group := &hookGroup{HookGroup: spec, record: record}
		d.enterPhase(group)
		hook := group.due[node.ID]
		if hook == nil {
			continue
		}
		if status := d.decideHook(group, hook, dependenciesStatus{}); status.state == v1alpha1.StateConflict {
			return Prediction{Obstacle: status.reason.Detail}
		}
		if len(d.actions) > 0 && d.actions[0].Verb != ReleaseJob {
			action := d.actions[0]
			if action.Verb == Delete {
				action.Verb = Recreate
			}
			return Prediction{Action: action}
		}
	}
	return Prediction{}
}

// predictWithoutInputs cannot tell what an existing object will become, nor which objects a chart will have.
func predictWithoutInputs(node *plan.Node, observed Observed) Prediction {
	prediction := Prediction{Obstacle: lacksInputsDetail}
	if observed.Presence != Present && node.Hook == nil && !node.Policy.Placeholder {
		prediction.Action = Action{Verb: Create, Node: node}
	}
	return prediction
}
