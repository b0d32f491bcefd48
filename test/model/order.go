package model

import (
	"cmp"
	"slices"
	"time"
)

// checkContent judges a write that creates an object, or gives it other content.
func (o *oracle) checkContent(write Write, before *track) *Violation {
	specs := o.giving(write.Name, write.Version)
	if len(specs) == 0 {
		return violation(Unasked, "got version %d, which no valid spec has", write.Version)
	}
	first := specs[0]
	member, _ := first.Spec.member(write.Name)
	if !member.fits(write.Cluster) || !o.from(first).any(func(e Edit) bool { return e.Spec.places(write.Cluster) }) {
		return violation(Unasked, "is not placed there")
	}
	if write.Late {
		return nil
	}
	if found := o.checkSuspension(write, first.Stack); found != nil {
		return found
	}
	_, rolledBack := o.rollbackSince(first)
	current := o.giving(write.Name, before.Version).where(func(e Edit) bool { return e.Stack == first.Stack })
	if write.Verb == Updated && write.Version < before.Version && len(current) > 0 && !rolledBack && !o.placedAnew(current[0], write.Cluster) {
		return violation(Unasked, "went back from version %d to %d", before.Version, write.Version)
	}
	again := before.had(write.Version, time.Time{})
	if again && before.Kind == Job && !rolledBack && o.from(first).all(wanting(write)) {
		return violation(JobRerun, "was created again at version %d", write.Version)
	}
	// Repair waits for nothing, and it may also follow the delete of a recreate.
	if again && before.deleted && (before.destroyed || member.Immutable) {
		return nil
	}
	// Only a revision that has never completed waits for the latest of another stack. It may have completed
	// with no write here, if the object was not due here then.
	placed := o.from(first).all(func(e Edit) bool { return !e.Spec.Invalid || e.Spec.places(write.Cluster) })
	fresh := !again && placed && specs.all(wanting(write)) && write.Kind != Deployment && !o.undoneSince(first) && !o.unjoined(write.Cluster)
	return unlessExcused(specs, func(spec Edit) *Violation {
		if !o.mayReach(spec, write.Cluster) {
			return violation(Unapproved, "got version %d", write.Version)
		}
		return cmp.Or(o.checkDependsOn(write, before, spec), o.checkNeeds(write, spec, fresh))
	})
}

// placedAnew reports whether a cluster has left a stack since some spec, and has come back to a gate. It then
// starts from the last revision that completed.
func (o *oracle) placedAnew(spec Edit, cluster string) bool {
	since := o.from(spec)
	left := slices.IndexFunc(since, func(e Edit) bool { return !e.Spec.Invalid && !e.Spec.places(cluster) })
	return left >= 0 && since[left:].any(func(e Edit) bool { return e.Spec.Gated && e.Spec.places(cluster) })
}

func wanting(write Write) func(Edit) bool {
	return func(e Edit) bool { return e.Spec.wants(write.Cluster, write.Name) }
}

func (o *oracle) wasReady(cluster string, member Member, since time.Time) bool {
	return !member.Broken && o.track(cluster, member.Name).had(member.Version, since)
}

func (o *oracle) checkDependsOn(write Write, before *track, spec Edit) *Violation {
	member, _ := spec.Spec.member(write.Name)
	for _, name := range member.DependsOn {
		dependency, _ := spec.Spec.member(name)
		// An apply has a precondition, so it was decided after the object last changed.
		met := o.wasReady(write.Cluster, dependency, before.changed)
		if !dependency.fits(write.Cluster) {
			// The other cluster may be ahead.
			met = o.from(spec).any(func(e Edit) bool {
				newer, _ := e.Spec.member(name)
				return !e.Spec.wants(dependency.Only, name) || o.wasReady(dependency.Only, newer, time.Time{})
			})
		}
		if !met {
			return violation(OutOfOrder, "got version %d before %s was ready at version %d", write.Version, name, dependency.Version).about(spec.Stack, name)
		}
	}
	return nil
}

func (o *oracle) checkNeeds(write Write, spec Edit, fresh bool) *Violation {
	for _, need := range spec.Spec.Needs {
		all := o.specsOf(need.Stack)
		// The controller knew of this one before the waiter's spec was written.
		recent := all[max(0, all.lastIndex(func(e Edit) bool { return e.seenBy(spec.At) })):]
		for _, cluster := range Clusters() {
			placed := len(recent) > 0 && !o.unjoined(cluster) && recent.all(func(e Edit) bool {
				return e.Spec.places(cluster) && (need.Member == "" || e.Spec.wants(cluster, need.Member))
			})
			here := cluster == write.Cluster
			if awaited := placed && (here || need.AllClusters) || here && !need.AllClusters && !need.Optional; !awaited {
				continue
			}
			readySince := func(since time.Time) func(Edit) bool {
				return func(e Edit) bool { return o.wasMet(need, e, cluster, since) }
			}
			if !all.any(readySince(time.Time{})) {
				return violation(OutOfOrder, "got version %d before %s was ever ready in %s", write.Version, need.Stack.Name, cluster).about(need.Stack, need.names(recent)...)
			}
			// News of another cluster's rollback may be slow to arrive.
			var since time.Time
			if here {
				since = spec.At
			}
			if fresh && !need.AnyRevision && !recent.any(readySince(since)) {
				return violation(Overtaking, "got version %d while %s was behind in %s", write.Version, need.Stack.Name, cluster).about(need.Stack, need.names(recent)...)
			}
		}
	}
	return nil
}

// wasMet reports whether what a need waits for may have been ready in a cluster, at one spec of its target.
func (o *oracle) wasMet(need Need, spec Edit, cluster string, since time.Time) bool {
	if spec.Action == Delete || spec.Spec.Invalid || need.Member != "" && !spec.Spec.lists(need.Member) {
		return false
	}
	return !slices.ContainsFunc(spec.Spec.Members, func(member Member) bool {
		return need.covers(member.Name) && member.fits(cluster) && member.Kind != Deployment && !o.wasReady(cluster, member, since)
	})
}

func (n Need) covers(name string) bool { return n.Member == "" || n.Member == name }

// names returns the members that a need waits for in some specs.
func (n Need) names(specs edits) []string {
	var names []string
	for _, e := range specs {
		for _, member := range e.Spec.Members {
			if n.covers(member.Name) {
				names = append(names, member.Name)
			}
		}
	}
	return names
}
