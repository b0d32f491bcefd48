package decide

import (
	"slices"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// keepsApplication reports whether the removal leaves any of the group's workloads running, which no delete hook
// expects, and whether another stack takes one over. It returns a status if that is not known yet.
func (d *decision) keepsApplication(group *hookGroup) (kept, handedOver bool, wait objectStatus) {
	objects := group.ordinaryObjects()
	essential := plan.EssentialAmong(objects)
	for _, node := range objects {
		observed := d.snapshot.Objects[node.ID]
		_, wanted := d.snapshot.NextOwners[node.ID]
		reservedMessage, reserved := d.snapshot.Reserved[node.ID]
		switch {
		case !essential(node):
		case observed.Presence == Unknown:
			wait = wait.include(d.unknown(node))
		case observed.Presence == Unlisted:
			wait = wait.include(d.read(node))
		case observed.Ownership.State != ownership.Owned:
		case wanted, removalVerb(node, observed.Ownership) != Delete:
			kept, handedOver = true, handedOver || wanted
		case reserved:
			wait = wait.include(progressing(node, reservedMessage))
		case d.snapshot.Unreadable != "":
			wait = wait.include(progressing(node, "is not removed, because "+d.snapshot.Unreadable))
		}
	}
	return kept, handedOver, wait
}

// decideRetained decides an object that is not pruned yet because of its group's hooks. Those may be waiting for a
// dependent or a revision that cannot go on until the object has been handed over, or is out of the way.
func (d *decision) decideRetained(group *hookGroup, node *plan.Node, planReady, hasDependents bool) {
	observed := d.snapshot.Objects[node.ID]
	_, wanted := d.snapshot.NextOwners[node.ID]
	switch {
	case node.Hook != nil, group.due[node.ID] != nil, group.delaysHandover, observed.Presence != Present:
	case wanted:
		d.pruneObject(node, planReady, true)
	case !planReady && (group.phase == "" || d.obstacles.freeing.Has(node.ID) || d.obstacles.isFailingWebhook(node)):
		// Drift is repaired only until the removal begins, because a pre-delete hook may well cause it.
		d.pruneObject(node, false, hasDependents)
	}
}

// firstHeld returns an object that a group's removal would delete if a dependent did not hold it, or nil.
// It leaves out a hold by a list whose readers cannot go before the group's own objects.
func (d *decision) firstHeld(group *hookGroup, r removals) *plan.Node {
	for _, node := range group.prune {
		hold, held := d.snapshot.Holds[node.ID]
		held = held && (!hold.ByOwnList || !r.delaysOwnList.Has(group))
		if owned := d.snapshot.Objects[node.ID].Ownership; held && owned.State == ownership.Owned && removalVerb(node, owned) != Keep {
			return node
		}
	}
	return nil
}

// isSparedForHooks reports whether an object to prune is left in the cluster for now, without holding up any other.
func (d *decision) isSparedForHooks(node *plan.Node) bool {
	if node.Policy.StaysWithGroup && !d.plan.Leaving {
		_, handedOver := d.snapshot.NextOwners[node.ID]
		observed := d.snapshot.Objects[node.ID]
		return observed.Presence == Present && !handedOver && removalVerb(node, observed.Ownership) == Delete
	}
	if len(d.hooks.postDelete) == 0 {
		return false
	}
	if group := d.hooks.byKey[node.HookGroup]; node.Hook != nil && group != nil && group.Leaving && len(group.postDeleteHooks()) > 0 && node.MayOutliveWorkloads() {
		return true
	}
	// Post-delete hooks need their Namespace and their kind.
	kind, isCRD := node.DefinedKind()
	needs := func(hook *plan.Node) bool {
		return hook.ID == node.ID || node.ID.GroupKind == plan.NamespaceKind && node.ID.Name == hook.ID.Namespace || isCRD && hook.ID.GroupKind == kind
	}
	return node.Member == plan.ProtectionMember || slices.ContainsFunc(d.hooks.postDelete, needs)
}
