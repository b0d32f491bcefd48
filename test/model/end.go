package model

import (
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Unsettled returns how all that the clusters have differs from what the last specs ask for. After each of a
// Generator's Endings, it must come to be empty.
func (h *History) Unsettled(live []State) []Violation {
	o := &oracle{edits: h.Edits, tracks: map[place]*track{}}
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
	states := map[place]State{}
	for _, state := range live {
		states[place{state.Cluster, state.Name}] = state
		report(state.Cluster, state.Object, o.checkLeftover(state))
	}
	for _, t := range o.order {
		// This finds what went with no write of the controller's, as by the garbage collector.
		if !t.deleted && t.Kind != Job && states[place{t.Cluster, t.Name}].UID != t.UID {
			report(t.Cluster, t.Object, violation(NotConverged, "is gone, has another UID, or has lost its content"))
		}
	}
	for _, stack := range o.stacks() {
		spec := o.last(stack)
		for _, member := range spec.Members {
			var replicas int32
			for _, cluster := range spec.Clusters {
				state := states[place{cluster, member.Name}]
				claimed := (&track{State: state}).claimedBy(stack)
				if claimed {
					replicas += state.Replicas
				}
				switch {
				case !member.fits(cluster), member.Kind == Deployment && !claimed:
				case member.Kind == Job && o.wasReady(cluster, member, time.Time{}):
				case !claimed || state.Version != member.Version:
					report(cluster, member.Object, violation(NotConverged, "has version %d and the claims %v, not version %d", state.Version, state.Claims, member.Version))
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

// checkLeftover asks why an object is still there.
func (o *oracle) checkLeftover(state State) *Violation {
	for _, claim := range state.Claims {
		if !o.last(claim.Stack).wants(state.Cluster, state.Name) {
			return violation(Leaked, "still has the claim of %s", claim.Stack.Name)
		}
	}
	foreign := o.track(state.Cluster, state.Name).foreign
	mayStay := func(e Edit) bool {
		member, listed := e.Spec.member(state.Name)
		return listed && (member.OnRemoval == v1alpha1.RemovalKeep || foreign && member.Ownership == v1alpha1.OwnershipAdopt ||
			slices.ContainsFunc(o.from(e), func(later Edit) bool { return later.Spec.OnRemoval == v1alpha1.RemovalKeep }))
	}
	switch {
	case len(state.Claims) > 0, foreign && state.Version == 0, o.any(mayStay):
		return nil
	case foreign:
		return violation(NotOurs, "did not get its content back")
	}
	return violation(Leaked, "has no claim, and no spec kept it")
}
