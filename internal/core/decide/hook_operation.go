package decide

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// beginOperation works out which operation a new revision or render is for a group, and asks for that to be recorded.
// If it cannot tell yet, it returns the object that it waits for.
func (d *decision) beginOperation(group *hookGroup) (wait objectStatus) {
	record, attempt := group.record, d.hooks.record.nextAttempt()
	switch {
	case d.snapshot.Suspended:
		return objectStatus{}
	case group.Content.Digest == "" && !record.isInstalling():
		// The group no longer has hooks, and so needs no further writes.
		d.storeHooks(group, GroupRecord{})
		return objectStatus{}
	case !record.exists() || record.Operation == plan.Uninstall:
		found, wait := d.findInstallation(group)
		switch {
		case wait.state != "":
			return wait
		case found == notInstalled:
			d.storeHooks(group, record.begin(group.HookGroup, plan.Install, false, attempt))
			return objectStatus{}
		case !record.exists() && group.Previous.Revision == "" && d.hasCurrentContent(group):
			record = record.begin(group.HookGroup, plan.Resync, false, attempt)
			if found != installedByOtherGroup {
				// The binding has been made anew, and the revision was applied before.
				record.Phase = plan.PhaseDone
			}
			d.storeHooks(group, record)
			return objectStatus{}
		}
		record.GroupContent, record.Phase = group.Previous, plan.PhaseDone
	}
	operation, continues := record.operationFor(group.Content)
	next := record.begin(group.HookGroup, operation, continues, attempt)
	// A revision that leaves the group as it is repeats no phase, unless Argo CD's hooks have to run for it.
	if continues && record.Digest == next.Digest && !slices.ContainsFunc(group.Hooks, func(hook *plan.Node) bool { return hook.Hook.Argo }) {
		next.Phase = record.Phase
	}
	d.storeHooks(group, next)
	return objectStatus{}
}

// ordinaryObjects returns the group's objects that are neither hooks nor protection, nor someone else's to share.
func (g *hookGroup) ordinaryObjects() []*plan.Node {
	return plan.OrdinaryObjects(slices.Concat(g.desired, g.prune))
}

// installation says whether a cluster has a group's application already.
type installation int

const (
	notInstalled installation = iota
	// installed is for one that an earlier revision, another stack or another tool has installed.
	installed
	// installedByOtherGroup is for one whose objects have moved between the stack's members.
	installedByOtherGroup
)

// findInstallation looks for a group's application. It returns a status if an object has yet to be read, or is in conflict.
func (d *decision) findInstallation(group *hookGroup) (found installation, wait objectStatus) {
	objects := group.ordinaryObjects()
	essential := plan.EssentialAmong(objects)
	for _, node := range objects {
		observed := d.snapshot.Objects[node.ID]
		owned := observed.Ownership.State == ownership.Owned
		// What a removal keeps anyway is no sign that the application is still there.
		keptForClaims := node.Policy.LookedUp && observed.Ownership.State == ownership.PreviouslyOwned
		if plan.KeptByDefault(node.ID.GroupKind) || keptForClaims || node.Policy.Removal <= plan.KeepUnlessShared && !essential(node) && !owned {
			continue
		}
		switch observed.Presence {
		case Unknown:
			wait = wait.include(d.unknown(node))
		case Unlisted:
			wait = wait.include(d.read(node))
		case Present:
			if !d.plan.IsDesired(node.ID) && !owned {
				continue
			}
			// No hook may run against an application that is someone else's.
			if status, _ := d.checkOwnership(node, observed); status.state == v1alpha1.StateConflict {
				wait = wait.include(status)
			}
			createdByStack := owned && observed.Ownership.Claim.Created && !observed.Ownership.Claim.HandedOver
			switch moved := owned && node.WasInOtherGroup(); {
			case moved && essential(node):
				found = installedByOtherGroup
			case !moved && (!createdByStack || !d.wasNeverReady(group)):
				found = max(found, installed)
			}
		case Absent, Unserved:
		}
	}
	return found, wait
}

// wasNeverReady is for a group that has no entry in the record, or only that of a removal.
func (d *decision) wasNeverReady(group *hookGroup) bool {
	switch {
	case group.Key != plan.OwnHookGroup && group.record.exists():
		return group.record.NeverReady
	case group.IsChart:
		// Without an earlier render that had no hooks, the chart's objects are there only if the binding was lost.
		return group.Previous.Revision != "" && !d.plan.InstalledGroups.Has(group.Key)
	}
	return d.snapshot.Hooks.Installing
}

// hasCurrentContent reports whether every ordinary object of a group has been applied from the current revision.
func (d *decision) hasCurrentContent(group *hookGroup) bool {
	return !slices.ContainsFunc(group.ordinaryObjects(), func(node *plan.Node) bool {
		observed := d.snapshot.Objects[node.ID]
		return d.plan.IsDesired(node.ID) && node.JobRunHash == "" && (!node.IsCurrent(observed.Applied) || observed.Ownership.Claim.HandedOver)
	})
}
