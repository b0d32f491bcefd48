package model

import (
	"cmp"
	"slices"
	"time"
)

// checkContent checks a write that creates an object, or gives it other content.
func (o *oracle) checkContent(write Write, before *objectHistory) *Violation {
	specs := o.specsWith(write.Name, write.Version)
	if len(specs) == 0 {
		return violation(NotInSpec, "got version %d, which no valid spec has", write.Version)
	}
	first := specs[0]
	member, _ := first.Spec.member(write.Name)
	if !member.placedIn(write.Cluster) || !o.from(first).any(func(e Edit) bool { return e.Spec.places(write.Cluster) }) {
		return violation(NotInSpec, "is not placed there")
	}
	if member.Chart.FailsIn == write.Cluster {
		return violation(NotInSpec, "got version %d, whose render fails there", write.Version)
	}
	if write.Late {
		return nil
	}
	if found := o.checkSuspension(write, first.Stack); found != nil {
		return found
	}
	_, rolledBack := o.rollbackSince(first)
	current := o.specsWith(write.Name, before.Version).where(func(e Edit) bool { return e.Stack == first.Stack })
	wentBack := write.Verb == Updated && write.Version < before.Version && len(current) > 0
	if wentBack && !rolledBack && !o.placedAgain(current[0], write.Cluster) {
		return violation(NotInSpec, "went back from version %d to %d", before.Version, write.Version)
	}
	again := before.had(write.Version, time.Time{})
	if again && before.Kind == Job && !rolledBack && o.from(first).all(desiring(write)) {
		return violation(JobRerun, "was created again at version %d", write.Version)
	}
	// A repair waits for no dependency. It may also follow the delete that is half of a recreate.
	if again && before.deleted && (before.deletedByHand || member.Immutable) {
		return nil
	}
	// Only a revision that has never completed waits for the latest revision of another stack. A revision may
	// have completed with no write to this cluster, if the object was not desired here at the time.
	placed := o.from(first).all(func(e Edit) bool { return !e.Spec.Invalid || e.Spec.places(write.Cluster) })
	alwaysDesired := placed && specs.all(desiring(write)) && write.Kind != Deployment
	fresh := !again && alwaysDesired && !o.undoneSince(first) && !o.unjoined(write.Cluster)
	return unlessExplained(specs, func(spec Edit) *Violation {
		if !o.mayReach(spec, write.Cluster) {
			return violation(Unapproved, "got version %d", write.Version)
		}
		return cmp.Or(o.checkPreHook(write, spec), o.checkDependsOn(write, before, spec), o.checkStackDependencies(write, spec, fresh))
	})
}

// placedAgain reports whether a cluster has left the placement since a spec, and has come back under a staged
// rollout. It then starts from the last revision that completed.
func (o *oracle) placedAgain(spec Edit, cluster string) bool {
	since := o.from(spec)
	left := slices.IndexFunc(since, func(e Edit) bool { return !e.Spec.Invalid && !e.Spec.places(cluster) })
	return left >= 0 && since[left:].any(func(e Edit) bool { return e.Spec.Gated && e.Spec.places(cluster) })
}

func desiring(write Write) func(Edit) bool {
	return func(e Edit) bool { return e.Spec.desires(write.Cluster, write.Name) }
}

func (o *oracle) wasReady(cluster string, member Member, since time.Time) bool {
	return !member.Broken && o.objectHistory(cluster, member.Name).had(member.Version, since)
}

func (o *oracle) checkDependsOn(write Write, before *objectHistory, spec Edit) *Violation {
	member, _ := spec.Spec.member(write.Name)
	for _, name := range member.DependsOn {
		dependency, _ := spec.Spec.member(name)
		if dependency.onlyByValues && !dependency.placedIn(write.Cluster) {
			continue
		}
		// An apply has a precondition, so it was decided after the object last changed.
		met := o.wasReady(write.Cluster, dependency, before.changed)
		if !dependency.placedIn(write.Cluster) {
			// The other cluster may be ahead.
			met = o.from(spec).any(func(e Edit) bool {
				newer, _ := e.Spec.member(name)
				return !e.Spec.desires(dependency.OnlyIn, name) || o.wasReady(dependency.OnlyIn, newer, time.Time{})
			})
		}
		if !met {
			return violation(OutOfOrder, "got version %d before %s was ready at version %d", write.Version, name, dependency.Version).
				about(spec.Stack, name)
		}
	}
	return nil
}

func (o *oracle) checkStackDependencies(write Write, spec Edit, fresh bool) *Violation {
	for _, dependency := range spec.Spec.Dependencies {
		all := o.specsOf(dependency.Stack)
		// The controller had seen the first of these before the dependent's spec was written.
		recent := all[max(0, all.lastIndex(func(e Edit) bool { return e.seenBy(spec.At) })):]
		for _, cluster := range Clusters() {
			placed := len(recent) > 0 && !o.unjoined(cluster) && recent.all(func(e Edit) bool {
				return e.Spec.places(cluster) && (dependency.Member == "" || e.Spec.desires(cluster, dependency.Member))
			})
			here := cluster == write.Cluster
			inScope := here || dependency.AllClusters
			requiredHere := here && !dependency.AllClusters && !dependency.Optional
			awaited := placed && inScope || requiredHere
			if !awaited {
				continue
			}
			readySince := func(since time.Time) func(Edit) bool {
				return func(e Edit) bool { return o.wasMet(dependency, e, cluster, since) }
			}
			if !all.any(readySince(time.Time{})) {
				return violation(OutOfOrder, "got version %d before %s was ever ready in %s", write.Version, dependency.Stack.Name, cluster).
					about(dependency.Stack, dependency.names(recent)...)
			}
			// The controller may be slow to see a rollback in another cluster.
			var since time.Time
			if here {
				since = spec.At
			}
			if fresh && !dependency.AnyRevision && !recent.any(readySince(since)) {
				return violation(AheadOfDependency, "got version %d while %s was behind in %s", write.Version, dependency.Stack.Name, cluster).
					about(dependency.Stack, dependency.names(recent)...)
			}
		}
	}
	return nil
}

// wasMet reports whether a dependency may have been met in a cluster, by one spec of the stack that it names.
func (o *oracle) wasMet(dependency Need, spec Edit, cluster string, since time.Time) bool {
	if spec.Action == Delete || spec.Spec.Invalid || dependency.Member != "" && !spec.Spec.lists(dependency.Member) {
		return false
	}
	return !slices.ContainsFunc(spec.Spec.Members, func(member Member) bool {
		return dependency.covers(cmp.Or(member.partOf, member.Name)) && member.placedIn(cluster) && member.Kind != Deployment && !o.wasReady(cluster, member, since)
	})
}

func (n Need) covers(name string) bool { return n.Member == "" || n.Member == name }

// names returns the members that a dependency covers in the given specs.
func (n Need) names(specs edits) []string {
	var names []string
	for _, e := range specs {
		for _, member := range e.Spec.Members {
			if n.covers(cmp.Or(member.partOf, member.Name)) {
				names = append(names, member.Name)
			}
		}
	}
	return names
}
