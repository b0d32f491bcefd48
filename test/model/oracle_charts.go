package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// checkGenerated checks the values that a chart has made up.
func (o *oracle) checkGenerated(write Write, before *objectHistory) *Violation {
	specs := o.specsWith(write.Name, write.Version)
	switch {
	case len(specs) == 0 || write.Late:
		return nil
	case write.Password != "":
		return o.checkPassword(write, before, specs[0])
	case write.Token != "":
		return o.checkToken(write, before, specs[0])
	}
	return nil
}

// checkToken checks that a cluster renders each input once, however often the controller dies or the stack rolls back.
func (o *oracle) checkToken(write Write, before *objectHistory, first Edit) *Violation {
	if earlier := before.tokens[write.Version]; earlier == "" || earlier == write.Token || o.mayRenderAgain(first, write.Cluster) {
		return nil
	}
	// Going forward again after a rollback is an upgrade like any other, or an install if the rollback removed the chart.
	rollback, rolledBack := o.rollbackSince(first)
	uninstalled := rolledBack && before.deleted && !before.deletedByHand && rollback.At.Before(before.deletedAt) &&
		o.from(first).all(desiring(write))
	if before.Version < write.Version || uninstalled {
		return nil
	}
	// A render that made up a password and never became ready is not gone back to, since a later one may have set another.
	if member, _ := first.Spec.member(write.Name); member.Chart.Password && (before.Version != write.Version || before.deleted && !before.deletedByHand) {
		return nil
	}
	return violation(RenderedAgain, "got another token at version %d", write.Version)
}

// mayRenderAgain reports whether a user has asked for a render since a spec, or the cluster may have lost its binding.
func (es edits) mayRenderAgain(spec Edit, cluster string) bool {
	asked := es.any(func(e Edit) bool { return e.Action == Rerender && e.Stack == spec.Stack && e.At.After(spec.At) })
	return asked || es.unjoined(cluster) || !es.from(spec).all(func(e Edit) bool { return e.Spec.places(cluster) })
}

// checkPassword checks that each cluster has a password of its own, and keeps it.
func (o *oracle) checkPassword(write Write, before *objectHistory, first Edit) *Violation {
	for _, cluster := range Clusters() {
		if cluster != write.Cluster && slices.Contains(o.objectHistory(cluster, write.Name).passwords, write.Password) {
			return violation(PasswordShared, "got the password that it has in %s", cluster)
		}
	}
	switch {
	case before.Password == "", before.Password == write.Password, before.late:
		return nil
	case write.Verb == Updated:
		return violation(PasswordChanged, "got another password at version %d", write.Version)
	}
	// Drift is repaired before a render, unless the render may have been under way, or the Secret was not desired.
	listing := o.specsWith(write.Name, before.Version)
	repairable := before.deletedByHand && before.deletedAt.Add(o.inFlight).Before(first.At) && len(before.Claims) > 0 &&
		len(listing) > 0 && o.from(listing[0]).all(desiring(write)) && !o.unjoined(write.Cluster)
	if _, rolledBack := o.rollbackSince(o.where(desiring(write))[0]); repairable && !rolledBack {
		return violation(PasswordChanged, "was deleted by hand, and came back with another password")
	}
	return nil
}

// checkRest checks that nothing is written to a fleet that has converged.
func (o *oracle) checkRest(write Write) *Violation {
	// A finished Job loses its finalizer once its outcome is recorded, which may be after its stack is ready.
	if last := len(o.edits) - 1; last < 0 || o.edits[last].Action != Rest || write.Kind == Job && write.Verb != Created {
		return nil
	}
	return violation(NotQuiet, "got a %s", write.Verb)
}

// isKnownToDesire is false for a chart that does not render without a cluster, if it may depend on the object's owner.
// Such a chart holds none of that owner's removals.
func (es edits) isKnownToDesire(spec Edit, r removal) bool {
	member, _ := spec.Spec.member(r.Name)
	return !member.Chart.NeedsCluster || !es.hasDependedOn(spec.Stack, r.trigger.Stack)
}

// hasDependedOn follows the dependencies of all specs. They lead only to stacks that were created earlier.
func (es edits) hasDependedOn(dependent, stack Stack) bool {
	direct := sets.New[Stack]()
	for _, e := range es.specsOf(dependent) {
		for _, need := range e.Spec.Dependencies {
			direct.Insert(need.Stack)
		}
	}
	return direct.Has(stack) || slices.ContainsFunc(direct.UnsortedList(), func(next Stack) bool { return es.hasDependedOn(next, stack) })
}
