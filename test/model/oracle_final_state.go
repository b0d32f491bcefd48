package model

import (
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Unsettled returns the differences between the live objects and the latest specs. After each group of the
// generator's final edits, it must eventually return none.
func (h *History) Unsettled(live []State) []Violation {
	o := &oracle{edits: h.editsByObject(), objects: map[objectKey]*objectHistory{}}
	for _, write := range h.sortedWrites() {
		o.record(write)
	}
	var violations []Violation
	report := func(cluster string, object Object, found *Violation) {
		if found != nil {
			found.Write.Cluster, found.Write.Object = cluster, object
			violations = append(violations, *found)
		}
	}
	states := map[objectKey]State{}
	for _, state := range live {
		states[objectKey{state.Cluster, state.Name}] = state
		report(state.Cluster, state.Object, o.checkLeftover(state))
	}
	for _, t := range o.order {
		// This finds objects that went with no write by the controller, for example through garbage collection.
		if !t.deleted && t.Kind != Job && states[objectKey{t.Cluster, t.Name}].UID != t.UID {
			report(t.Cluster, t.Object, violation(NotConverged, "is gone, has another UID, or has lost its content"))
		}
	}
	for _, stack := range o.stacks() {
		spec := o.last(stack)
		for _, member := range spec.Members {
			var replicas int32
			for _, cluster := range spec.Clusters {
				state := states[objectKey{cluster, member.Name}]
				claimed := (&objectHistory{State: state}).claimedBy(stack)
				if claimed {
					replicas += state.Replicas
				}
				switch {
				case !member.placedIn(cluster), member.Kind == Deployment && !claimed:
				case member.Kind == Job && o.wasReady(cluster, member, time.Time{}):
				case !claimed || state.Version != member.Version:
					report(cluster, member.Object, violation(NotConverged,
						"has version %d and the claims %v, not version %d", state.Version, state.Claims, member.Version))
				default:
					report(cluster, member.Object, checkFinalInput(state, member.Input, states))
				}
			}
			if replicas != member.Replicas && len(spec.Clusters) > 0 {
				report("all clusters", member.Object, violation(NotConverged, "has %d replicas, not %d", replicas, member.Replicas))
			}
		}
	}
	return violations
}

func (es edits) last(stack Stack) Spec {
	if specs := es.specsOf(stack); len(specs) > 0 {
		return specs[len(specs)-1].Spec
	}
	return Spec{}
}

// checkLeftover returns a violation if nothing explains why an object is still there.
func (o *oracle) checkLeftover(state State) *Violation {
	for _, claim := range state.Claims {
		if spec := o.last(claim.Stack); !spec.desires(state.Cluster, state.Name) && (!spec.hasHook(state.Name) || !spec.places(state.Cluster)) {
			return violation(Leaked, "still has the claim of %s", claim.Stack.Name)
		}
	}
	createdByHand := o.objectHistory(state.Cluster, state.Name).createdByHand
	mayStay := func(e Edit) bool {
		member, listed := e.Spec.member(state.Name)
		if !listed {
			// A cluster that skips this spec does not render it, and so cannot know that its chart has dropped the object.
			return slices.ContainsFunc(e.Spec.Members, func(m Member) bool { return m.Chart.rendersOwn(state.Name) && m.kept() })
		}
		adopted := createdByHand && member.Ownership == v1alpha1.OwnershipAdopt
		keptByStack := o.from(e).any(func(later Edit) bool { return later.Spec.OnRemoval == v1alpha1.RemovalKeep })
		return member.kept() || adopted || keptByStack
	}
	switch {
	case len(state.Claims) > 0, createdByHand && state.Version == 0, o.any(mayStay):
		return nil
	case createdByHand:
		return violation(NotOwned, "did not get its content back")
	}
	return violation(Leaked, "has no claim, and no spec kept it")
}
