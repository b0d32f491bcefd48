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
	// cause is the edit that asked for it.
	cause Edit
	// leaving is true if the whole stack leaves the cluster, and not only this object.
	leaving bool
	// policies has the specs that may have had the last word on whether it is kept.
	policies edits
}

func (o *oracle) checkDelete(write Write, before *track) *Violation {
	if len(before.Claims) != 1 || before.foreign && before.Claims[0].Shared {
		return violation(NotOurs, "was deleted with the claims %v", before.Claims)
	}
	stack := before.Claims[0].Stack
	if found := o.checkSuspension(write, stack); found != nil {
		return found
	}
	listing := o.specsOf(stack).where(func(e Edit) bool { return !e.Spec.Invalid && e.Spec.lists(write.Name) })
	if len(listing) == 0 {
		return violation(NotOurs, "was deleted by %s, which never listed it", stack.Name)
	}
	// A Job is replaced for each new spec, and a Deployment goes with its share.
	if write.Kind != ConfigMap {
		return nil
	}
	// An object that was handed over still has the content of the stack before.
	origin := listing[max(0, slices.IndexFunc(listing, func(e Edit) bool { return e.Spec.has(write.Name, before.Version) }))]
	recreated, recreatable := o.mayRecreate(before, origin, listing)
	removals := o.removals(write, origin, listing)
	switch {
	case recreated:
		return nil
	case len(removals) == 0 && recreatable:
		return violation(KeptDeleted, "was recreated, although removal would spare it")
	case len(removals) == 0:
		return violation(WantedDeleted, "was wanted by every spec that could have reached it")
	}
	return unlessExcused(removals, func(r removal) *Violation {
		if !o.mayDelete(before, r.policies, r.cause) {
			return violation(KeptDeleted, "was to be kept by the last spec that had it")
		}
		return cmp.Or(o.checkReceivers(r), o.checkDependents(r))
	})
}

// mayRecreate reports whether a delete may be half of a recreate, and whether any spec asked for one.
func (o *oracle) mayRecreate(object *track, origin Edit, listing edits) (allowed, asked bool) {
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
		found = append(found, removal{Write: write, cause: rollback, policies: listing})
	}
	for _, spec := range o.from(origin) {
		leaving := !spec.Spec.places(write.Cluster)
		if spec.Spec.Invalid || !leaving && (spec.Spec.lists(write.Name) || !o.mayReach(spec, write.Cluster)) {
			continue
		}
		known := listing.lastIndex(func(e Edit) bool {
			return e.At.Equal(origin.At) || e.At.Equal(spec.At) || e.At.Before(spec.At) && !e.Seen.IsZero()
		})
		if rolledBack {
			known = 0
		}
		found = append(found, removal{Write: write, cause: spec, leaving: leaving, policies: listing[known:]})
		// The cluster may come back to this spec's revision, which then only prunes.
		if leaving && spec.Action == Set && !spec.Spec.lists(write.Name) && o.from(spec).any(func(e Edit) bool { return e.Spec.places(write.Cluster) }) {
			found = append(found, removal{Write: write, cause: spec, policies: listing[known:]})
		}
	}
	return found
}

// mayDelete reports whether any of some specs lets an object be deleted, for a cause that may be zero.
func (o *oracle) mayDelete(object *track, policies edits, cause Edit) bool {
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
		return !object.foreign || o.from(spec).any(stackWide(v1alpha1.RemovalDelete))
	})
}

// checkReceivers looks for a stack that has wanted the object ever since before it was dropped.
func (o *oracle) checkReceivers(r removal) *Violation {
	for _, stack := range o.stacks() {
		specs := o.specsOf(stack)
		if stack == r.cause.Stack || !mayAffect(stack, r.cause.Stack) || len(specs.until(r.cause.At)) == 0 {
			continue
		}
		if specs.inForceSince(r.cause.At).all(func(e Edit) bool { return !e.Spec.Invalid && e.Spec.wants(r.Cluster, r.Name) }) {
			return violation(MovedDeleted, "was deleted by %s while %s wanted it", r.cause.Stack.Name, stack.Name).about(stack)
		}
	}
	return nil
}

// checkDependents looks for an object that is still there, with content that depends on the deleted one.
func (o *oracle) checkDependents(r removal) *Violation {
	for _, other := range o.order {
		specs := o.giving(other.Name, other.Version)
		if !other.present || other.late || other.Kind == Job || len(specs) == 0 || !other.claimedBy(specs[0].Stack) {
			continue
		}
		stack, here := specs[0].Stack, other.Cluster == r.Cluster
		// Only within one binding is a removal sure to know of what has come since it was asked for.
		if (!here || stack != r.cause.Stack) && !other.changed.Before(r.cause.At) || !here && o.unjoined(other.Cluster) {
			continue
		}
		// An edge counts only if every spec that has this content has it.
		holds := specs.all(func(spec Edit) bool {
			if stack == r.cause.Stack {
				return o.holdsWithin(r, other, spec)
			}
			return mayAffect(stack, r.cause.Stack) && slices.ContainsFunc(spec.Spec.Needs, func(need Need) bool { return o.holdsAcross(r, other, stack, need) })
		})
		switch {
		case holds && here:
			return violation(DeletedUnder, "went before %s", other.Name).about(stack, other.Name)
		case holds:
			return violation(DeletedUnderDistant, "went before %s in %s", other.Name, other.Cluster).about(stack, other.Name)
		}
	}
	return nil
}

func (o *oracle) holdsWithin(r removal, dependent *track, spec Edit) bool {
	member, _ := spec.Spec.member(dependent.Name)
	target, _ := spec.Spec.member(r.Name)
	return slices.Contains(member.DependsOn, r.Name) && (dependent.Cluster == r.Cluster || !target.fits(dependent.Cluster)) &&
		!o.specsOf(spec.Stack).leadsTo(r.Name, dependent.Name)
}

func (o *oracle) holdsAcross(r removal, dependent *track, stack Stack, need Need) bool {
	// A stack that stays is still there for its dependents, whatever it prunes.
	if need.Stack != r.cause.Stack || !need.covers(r.Name) || need.Member == "" && !r.leaving {
		return false
	}
	leavingToo := o.specsOf(stack).inForceSince(r.cause.At).all(func(e Edit) bool { return e.Action == Delete })
	if need.AllClusters {
		nowhere := r.leaving && o.from(r.cause).all(func(e Edit) bool { return len(e.Spec.Clusters) == 0 })
		return leavingToo || nowhere && !need.Optional
	}
	return dependent.Cluster == r.Cluster && (leavingToo || !need.Optional)
}

// leadsTo reports whether the edges of all the specs together lead from one member to another. If so, an
// edge back may lie on a cycle, and hold nothing.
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
