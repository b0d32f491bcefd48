package decide

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// RenderFailure is why a chart has no render although its turn has come.
type RenderFailure struct {
	Message string
	// Permanent is true when only an edit or a retry starts another render.
	Permanent bool
}

// awaitRender makes a chart that has no render wait for one, once it waits for nothing else.
func (d *decision) awaitRender(member *memberStatus) {
	dependencies := &member.dependencies
	switch failure, failed := d.snapshot.RenderFailures[member.spec.Name]; {
	case dependencies.unmet:
		return
	case dependencies.inherited.outdated != nil && !member.spec.OnlyInputsChanged():
		dependencies.wait, d.report.Paused = *dependencies.inherited.outdated, true
	case d.snapshot.Suspended:
		dependencies.wait = objectStatus{state: v1alpha1.StateSuspended, reason: Reason{Detail: "the chart has yet to be rendered"}}
	default:
		member.mayRender = true
		dependencies.wait = objectStatus{state: v1alpha1.StateProgressing, reason: Reason{Detail: cmp.Or(failure.Message, "the chart is being rendered")}}
		if failed && failure.Permanent {
			dependencies.wait.state = v1alpha1.StateFailed
		}
	}
	dependencies.unmet = true
}

// decidePlaceholder leaves an object of an unrendered chart with the content that it has. Drift is repaired before the
// render, which may look the object up.
func (d *decision) decidePlaceholder(node *plan.Node, dependencies dependenciesStatus) objectStatus {
	member, observed := d.members[node.Member], d.snapshot.Objects[node.ID]
	actions := len(d.actions)
	if observed.Applied != nil || observed.Presence == Unknown {
		d.decideObject(node, dependencies)
	} else if observed.Presence == Unlisted && member.spec.AwaitsReplicaShare && node.Policy.Ownership == v1alpha1.OwnershipAdopt {
		// The division waits for the replicas that are to be adopted, and the render for the division.
		d.read(node)
	}
	status := d.withDependencies(node, objectStatus{}, dependencies)
	switch {
	case observed.Failure != nil && observed.Applied != nil && observed.Applied.Policy.LookedUp && (observed.Live == nil || len(observed.Drifts) > 0):
		// The chart would make a new password. Any other repair that fails must not block the render that may fix it.
		if !member.dependencies.wait.reason.IsWait() {
			status.state, status.reason = v1alpha1.StateWaiting, Reason{Object: node, Detail: "must be repaired before the chart is rendered, but " + observed.Failure.Message}
		}
		member.mayRender = false
	case observed.Presence == Unknown && observed.Message == "", observed.Failure == nil && (observed.InFlight || len(d.actions) > actions):
		member.mayRender = false
	}
	return status
}

// reportRenders says which charts may be rendered now, and which renders the cluster still needs.
func (d *decision) reportRenders() {
	if !d.plan.HasCharts {
		return
	}
	for _, member := range d.plan.Members {
		if member.Unrendered && d.members[member.Name].mayRender {
			d.report.Renderable = append(d.report.Renderable, member)
		}
	}
	d.report.RendersInUse = sets.New[string]()
	for _, node := range slices.Concat(d.plan.Desired, d.plan.Prune) {
		// Which operation a render starts may depend on the render before it.
		group := d.hooks.byKey[node.HookGroup]
		for version := range node.Versions {
			if version.Render != nil && (d.mayHave(version) || group != nil && group.phase == "") {
				d.report.RendersInUse.Insert(version.Render.Hash())
			}
		}
	}
	for _, group := range d.hooks.all {
		// Its delete hooks come from there, even if the cluster has nothing else of it.
		if group.Render != nil && group.phase != plan.PhaseDone {
			d.report.RendersInUse.Insert(group.Render.Hash())
		}
	}
}
