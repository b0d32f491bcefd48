package model

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// removal is one explanation of a delete.
type removal struct {
	Write
	// trigger is the edit that asked for it.
	trigger Edit
	// leaving is true if the whole stack leaves the cluster, and not only this object.
	leaving bool
	// policies has the specs that may have decided whether the object is kept.
	policies edits
}

func (o *oracle) checkDelete(write Write, before *objectHistory) *Violation {
	if len(before.Claims) != 1 || before.createdByHand && before.Claims[0].Shared {
		return violation(NotOwned, "was deleted with the claims %v", before.Claims)
	}
	stack := before.Claims[0].Stack
	if found := o.checkSuspension(write, stack); found != nil {
		return found
	}
	listing := o.specsOf(stack).where(func(e Edit) bool { return !e.Spec.Invalid && e.Spec.lists(write.Name) })
	if len(listing) == 0 {
		return violation(NotOwned, "was deleted by %s, which never listed it", stack.Name)
	}
	// A Job is replaced for each new spec, and a Deployment goes with its share.
	if write.Kind == Job || write.Kind == Deployment {
		return nil
	}
	// An object that was handed over still has the content of its previous owner.
	origin := listing[max(0, slices.IndexFunc(listing, func(e Edit) bool { return e.Spec.has(write.Name, before.Version) }))]
	recreated, recreatable := o.mayRecreate(before, origin, listing)
	removals := o.removals(write, origin, listing)
	switch {
	case recreated:
		return nil
	case len(removals) == 0 && recreatable:
		return violation(KeptDeleted, "was recreated, although removal would spare it")
	case len(removals) == 0:
		return violation(DesiredDeleted, "was desired by every spec that could have reached it")
	}
	return unlessExplained(removals, func(r removal) *Violation {
		if !o.mayDelete(before, r.policies, r.trigger) {
			return violation(KeptDeleted, "was to be kept by the last spec that had it")
		}
		return cmp.Or(o.checkNextOwners(r), o.checkDependents(r))
	})
}

// mayRecreate reports whether a delete may be half of a recreate, and whether any spec asked for one.
func (o *oracle) mayRecreate(object *objectHistory, origin Edit, listing edits) (allowed, asked bool) {
	_, rolledBack := o.rollbackSince(origin)
	for i, spec := range listing {
		member, _ := spec.Spec.member(object.Name)
		switch {
		case !member.Recreate || !member.Immutable:
		case rolledBack:
			allowed, asked = o.mayDelete(object, listing, Edit{}), true
		case spec.At.After(origin.At) && member.Version != object.Version:
			allowed, asked = allowed || o.mayDelete(object, listing[i:], Edit{}), true
		}
	}
	return allowed, asked
}

// removals returns every reason that a stack has had to remove an object, since the spec whose content it has.
func (o *oracle) removals(write Write, origin Edit, listing edits) []removal {
	var found []removal
	rollback, rolledBack := o.rollbackSince(origin)
	if rolledBack && o.specsOf(origin.Stack).any(func(e Edit) bool { return e.Action == Set && !e.Spec.lists(write.Name) }) {
		found = append(found, removal{Write: write, trigger: rollback, policies: listing})
	}
	for _, spec := range o.from(origin) {
		leaving := !spec.Spec.places(write.Cluster)
		removes := leaving || !spec.Spec.lists(write.Name) && !spec.Spec.failsToRender(write.Cluster, write.Name) && o.mayReach(spec, write.Cluster)
		if spec.Spec.Invalid || !removes {
			continue
		}
		known := listing.lastIndex(func(e Edit) bool {
			return e.At.Equal(origin.At) || e.At.Equal(spec.At) || e.At.Before(spec.At) && !e.Seen.IsZero()
		})
		if rolledBack {
			known = 0
		}
		found = append(found, removal{Write: write, trigger: spec, leaving: leaving, policies: listing[known:]})
		// The cluster may come back to this spec's revision, which then only prunes.
		dropped := spec.Action == Set && !spec.Spec.lists(write.Name)
		if leaving && dropped && o.from(spec).any(func(e Edit) bool { return e.Spec.places(write.Cluster) }) {
			found = append(found, removal{Write: write, trigger: spec, policies: listing[known:]})
		}
	}
	return found
}

// mayDelete reports whether any of the specs allows an object to be deleted. The edit that caused it may be zero.
func (o *oracle) mayDelete(object *objectHistory, policies edits, cause Edit) bool {
	stackWide := func(policy v1alpha1.RemovalPolicy) func(Edit) bool {
		return func(e Edit) bool { return e.Spec.OnRemoval == policy }
	}
	return policies.any(func(spec Edit) bool {
		member, _ := spec.Spec.member(object.Name)
		switch {
		case member.OnRemoval != "":
			return member.OnRemoval == v1alpha1.RemovalDelete
		case spec.Spec.OnRemoval == v1alpha1.RemovalKeep:
			return false
		case cause.Action == Set && !cause.Spec.AutoRollback && cause.At.After(spec.At) && o.from(cause).all(stackWide(v1alpha1.RemovalKeep)):
			return false
		}
		return !object.createdByHand || o.from(spec).any(stackWide(v1alpha1.RemovalDelete))
	})
}

// checkNextOwners looks for another stack that has desired the object since before it was dropped.
func (o *oracle) checkNextOwners(r removal) *Violation {
	for _, stack := range o.stacks() {
		specs := o.specsOf(stack)
		if stack == r.trigger.Stack || !mayAffect(stack, r.trigger.Stack) || len(specs.until(r.trigger.At)) == 0 {
			continue
		}
		if specs.inForceSince(r.trigger.At).all(func(e Edit) bool {
			return !e.Spec.Invalid && e.Spec.desires(r.Cluster, r.Name) && o.isKnownToDesire(e, r)
		}) {
			return violation(HandoverMissed, "was deleted by %s while %s desired it", r.trigger.Stack.Name, stack.Name).about(stack)
		}
	}
	return nil
}

// checkDependents looks for an object that is still there, with content that depends on the deleted one.
func (o *oracle) checkDependents(r removal) *Violation {
	for _, other := range o.order {
		specs := o.specsWith(other.Name, other.Version)
		if !other.present || other.late || other.Kind == Job || len(specs) == 0 || !other.claimedBy(specs[0].Stack) {
			continue
		}
		stack, here := specs[0].Stack, other.Cluster == r.Cluster
		// A removal is sure to know of a dependent that came after it began only if both are in one binding.
		sameBinding := here && stack == r.trigger.Stack
		mayBeUnknown := !sameBinding && !other.changed.Before(r.trigger.At)
		if mayBeUnknown || !here && o.unjoined(other.Cluster) {
			continue
		}
		// An edge counts only if every spec that has this content has it.
		holds := specs.all(func(spec Edit) bool {
			if stack == r.trigger.Stack {
				return o.holdsWithin(r, other, spec)
			}
			holdsAcross := func(dependency Need) bool { return o.holdsAcross(r, other, stack, dependency) }
			return mayAffect(stack, r.trigger.Stack) && slices.ContainsFunc(spec.Spec.Dependencies, holdsAcross)
		})
		switch {
		case holds && here:
			return violation(DeletedBeforeDependent, "went before %s", other.Name).about(stack, other.Name)
		case holds:
			return violation(DeletedBeforeRemoteDependent, "went before %s in %s", other.Name, other.Cluster).about(stack, other.Name)
		}
	}
	return nil
}

func (o *oracle) holdsWithin(r removal, dependent *objectHistory, spec Edit) bool {
	member, _ := spec.Spec.member(dependent.Name)
	target, _ := spec.Spec.member(r.Name)
	// Across clusters a dependent needs the member, whichever objects it drops.
	remote := !target.placedIn(dependent.Cluster) && !target.onlyByValues && (target.partOf == "" || !r.trigger.Spec.desires(r.Cluster, target.partOf))
	return slices.Contains(member.DependsOn, r.Name) && (dependent.Cluster == r.Cluster || remote) &&
		!o.specsOf(spec.Stack).leadsTo(cmp.Or(target.partOf, r.Name), cmp.Or(member.partOf, dependent.Name))
}

func (o *oracle) holdsAcross(r removal, dependent *objectHistory, stack Stack, dependency Need) bool {
	// A stack that stays in the cluster still meets a dependency on the whole stack, whatever it prunes.
	if dependency.Stack != r.trigger.Stack || !dependency.covers(r.Name) || dependency.Member == "" && !r.leaving {
		return false
	}
	leavingToo := o.specsOf(stack).inForceSince(r.trigger.At).all(func(e Edit) bool { return e.Action == Delete })
	if dependency.AllClusters {
		nowhere := r.leaving && o.from(r.trigger).all(func(e Edit) bool { return len(e.Spec.Clusters) == 0 })
		return leavingToo || nowhere && !dependency.Optional
	}
	return dependent.Cluster == r.Cluster && (leavingToo || !dependency.Optional)
}

// leadsTo reports whether the edges of all the specs together lead from one member to another. If so, an
// edge in the other direction may lie on a cycle, and then holds no removal.
func (es edits) leadsTo(from, to string) bool {
	reached := sets.New(from)
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, e := range es {
			member, _ := e.Spec.member(queue[0])
			for _, name := range member.DependsOn {
				if !reached.Has(name) {
					reached.Insert(name)
					queue = append(queue, name)
				}
			}
		}
	}
	return reached.Has(to)
}
