package decide

import (
	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// decideDesired decides desired objects, which must be in dependency order.
func (d *decision) decideDesired(nodes []*plan.Node) {
	for _, node := range nodes {
		member := d.members[node.Member]
		dependencies := d.dependenciesOf(member, d.withoutYielding(node, d.obstacles.dependenciesOf(node)))
		status := d.decideInOrder(node, dependencies)
		d.objects[node.ID] = status
		d.report.Paused = d.report.Paused || status.paused
		member.include(status)
		if node.Member != plan.ProtectionMember {
			d.waves[node.SyncWave()] = d.waves[node.SyncWave()].include(status)
		}
	}
}

// decideInOrder returns the status that an object's dependents see.
func (d *decision) decideInOrder(node *plan.Node, dependencies dependenciesStatus) objectStatus {
	if node.Policy.Placeholder {
		return d.decidePlaceholder(node, dependencies)
	}
	if group := d.hooks.byKey[node.HookGroup]; group != nil && node.Member != plan.ProtectionMember {
		return d.decideInPhase(group, node, dependencies)
	}
	return d.withDependencies(node, d.decideObject(node, dependencies), dependencies)
}

// withDependencies combines an object's own status with that of its dependencies.
func (d *decision) withDependencies(node *plan.Node, status objectStatus, dependencies dependenciesStatus) objectStatus {
	outdated := dependencies.inherited.outdated
	if status.state == "" && outdated != nil {
		d.report.Paused = true
	}
	switch {
	case !dependencies.unmet && status.state == "":
		status = *outdated
	case dependencies.unmet && !worse(status.state, dependencies.wait.state):
		// However healthy the object is, its dependents must wait too. That carries order across a
		// member that has not changed.
		status = dependencies.wait
	}
	status.applied = status.applied && !dependencies.unmet
	status.inherited = dependencies.inherited
	status.inherited.deleted = status.inherited.deleted || d.wasDeleted(node)
	return status
}

// wasDeleted reports whether someone else has deleted an object. A Job or a hook does not count: it may go.
func (d *decision) wasDeleted(node *plan.Node) bool {
	observed := d.snapshot.Objects[node.ID]
	switch {
	case node.JobRunHash != "", d.plan.Node(node.ID).Hook != nil:
		return false
	case observed.Live == nil:
		return observed.Applied != nil
	}
	return observed.Live.GetDeletionTimestamp() != nil
}

// decideObject decides one desired object. It returns the zero status if the object's dependencies block it.
func (d *decision) decideObject(node *plan.Node, dependencies dependenciesStatus) objectStatus {
	observed := d.snapshot.Objects[node.ID]
	switch observed.Presence {
	case Unknown:
		return d.unknown(node)
	case Unserved:
		if node.Member == plan.ProtectionMember {
			return statusOf(node, v1alpha1.StateFailed, "cannot be applied: the cluster is too old for protection, which needs Kubernetes 1.30")
		}
		return waiting("its API", observed.Message)
	case Present:
		return d.decidePresent(node, observed, dependencies)
	default:
		return d.decideMissing(node, observed, dependencies)
	}
}

// decideMissing is for an object that is absent, or at least not in the watch.
func (d *decision) decideMissing(node *plan.Node, observed Observed, dependencies dependenciesStatus) objectStatus {
	if node.Policy.IsSource {
		if observed.Presence == Absent {
			return progressing(node, "is missing, and is not created here because it is the member's own source on the hub")
		}
		return d.read(node)
	}
	if outcome, ran := d.recordedOutcome(node); ran {
		return outcome.status(node)
	}
	exclusive := node.Policy.Ownership == v1alpha1.OwnershipExclusive
	if dependencies.blockNewContent() {
		if observed.Applied != nil && node.JobRunHash == "" {
			if !dependencies.inherited.deleted {
				return d.act(Action{Verb: Create, Node: observed.Applied}, "was deleted, and is being created again")
			}
			d.report.Reinstall = append(d.report.Reinstall, node.ID)
		}
		// A workload that is to be adopted is read even so, because its replicas count in the division.
		mayHaveReplicas := d.members[node.Member].spec.AwaitsReplicaShare && !exclusive && observed.Presence != Absent
		if !mayHaveReplicas {
			return objectStatus{}
		}
	}
	// Reading these first avoids a failed create after every restart.
	likelyExists := node.ID.GroupKind == plan.NamespaceKind || node.Policy.ChartCRD || d.snapshot.InConflict[node.Member] || !exclusive
	if observed.Presence == Unlisted && likelyExists {
		return d.read(node)
	}
	return d.act(Action{Verb: Create, Node: node, AddJobFinalizer: node.JobRunHash != ""}, "is being created")
}

func (d *decision) decidePresent(node *plan.Node, observed Observed, dependencies dependenciesStatus) objectStatus {
	if status, readOnly := d.checkOwnership(node, observed); readOnly {
		return status
	}
	if status, finishing := d.finishJob(node, observed); finishing {
		return status
	}
	outcome, ran := d.recordedOutcome(node)
	terminating := observed.Live.GetDeletionTimestamp() != nil
	liveRun := observed.Ownership.Claim.JobRunHash
	switch {
	case ran && (terminating || liveRun != node.JobRunHash && liveRun != ""):
		return outcome.status(node)
	case terminating:
		return progressing(node, terminatingDetail(observed))
	case d.shouldRetryJob(node, observed):
		if dependencies.blockNewContent() {
			return objectStatus{}
		}
		return d.act(Action{Verb: Delete, Node: node}, "is being run again")
	}

	current := observed.Ownership.State == ownership.Owned && (observed.Ownership.Claim.Hash == node.Hash || node.IsCurrent(observed.Applied))
	if !current && node.Policy.PartialProtection {
		return progressing(node, "is not updated until every kind that it protects can be discovered")
	}
	if !current && dependencies.unmet {
		d.repairAppliedVersion(observed)
		return objectStatus{}
	}
	if !current && dependencies.blockNewContent() && !d.updateInputs(node, observed) {
		return objectStatus{}
	}
	if verb, doing := claimChange(node, observed.Ownership); verb != "" {
		return d.act(Action{Verb: verb, Node: node}, doing)
	}

	needsFinalizer := node.JobRunHash != "" && !ran
	switch {
	case (!current || len(observed.Drifts) > 0) && observed.Failure != nil && observed.Failure.Immutable:
		return d.decideImmutable(node, observed)
	case !current:
		return d.act(Action{Verb: Update, Node: node, AddJobFinalizer: needsFinalizer}, "is being updated")
	case len(observed.Drifts) > 0:
		return d.act(Action{Verb: Repair, Node: node, AddJobFinalizer: needsFinalizer}, "has drifted at "+observed.Drifts[0].Path)
	case observed.InFlight:
		return progressing(node, "is being applied")
	case ran:
		return outcome.status(node)
	}
	status := d.obstacles.explainUnready(node, d.diagnosedStatus(node, observed.Health, observed.Live))
	// A CRD's kind can be used only once the CRD is established.
	status.applied = node.ID.GroupKind != plan.CRDKind || health.Exists(observed.Live).State == health.Ready
	return status
}

// checkOwnership returns the status of a live object that the owner must not write to.
func (d *decision) checkOwnership(node *plan.Node, observed Observed) (status objectStatus, readOnly bool) {
	owned, mode := observed.Ownership, node.Policy.Ownership
	exclusive, notOwned := mode == v1alpha1.OwnershipExclusive, owned.State == ownership.NotOwned
	switch {
	case node.Policy.IsSource:
		return d.diagnosedStatus(node, observed.Health, observed.Live), true
	case owned.InheritedFromKubeFed:
		return status, false
	case usesCRDAsItIs(node, observed):
		return d.useCRD(node, observed), true
	case exclusive && notOwned && node.ID.GroupKind == plan.NamespaceKind:
		return d.checkUnclaimedNamespace(node, observed)
	case exclusive && notOwned, mode != v1alpha1.OwnershipShared && owned.HasOtherOwners:
		return d.conflict(node, owned, owned.OwnerMessage), true
	case owned.Exclusive:
		return d.conflict(node, owned, owned.OwnerMessage+", which does not share it"), true
	case exclusive && onlyShared(owned):
		const advice = "was only shared, and is not the stack's: set ownership to Shared again, or to Adopt to take it over"
		return statusOf(node, v1alpha1.StateConflict, advice), true
	}
	return status, false
}

// onlyShared is true for an object that someone else created, and of which the owner has only some fields.
func onlyShared(owned ownership.Status) bool { return owned.Claim.Shared && !owned.Claim.Created }

// claimChange returns the action that makes an object's claim match its ownership mode, or no verb if it does.
func claimChange(node *plan.Node, owned ownership.Status) (verb Verb, doing string) {
	mode, notOwned := node.Policy.Ownership, owned.State == ownership.NotOwned
	wasAdopted := !notOwned && !owned.HasOtherOwners && !owned.Claim.Shared && !owned.Claim.Created
	switch {
	case notOwned && mode == v1alpha1.OwnershipAdopt, owned.InheritedFromKubeFed:
		return Adopt, "is being adopted"
	case owned.State == ownership.PreviouslyOwned:
		return Reclaim, "is being claimed again"
	case onlyShared(owned) && mode == v1alpha1.OwnershipAdopt:
		return Adopt, "is being adopted"
	case wasAdopted && mode == v1alpha1.OwnershipShared:
		return Unadopt, "is being updated"
	}
	return "", ""
}

// conflict is for an object that someone else owns. Moving an object between stacks takes two edits, and
// is a conflict until both are made.
func (d *decision) conflict(node *plan.Node, owned ownership.Status, detail string) objectStatus {
	status := statusOf(node, v1alpha1.StateConflict, detail)
	status.awaitsHandover = owned.HandoverFrom.Name != "" && d.plan.MayAffect(owned.HandoverFrom)
	return status
}

// repairAppliedVersion reverts drift in an object that still has the content of an earlier revision.
func (d *decision) repairAppliedVersion(observed Observed) {
	if observed.Applied != nil && len(observed.Drifts) > 0 {
		d.act(Action{Verb: Repair, Node: observed.Applied, AddJobFinalizer: ownership.HasJobFinalizer(observed.Live)}, "")
	}
}

func terminatingDetail(observed Observed) string {
	if finalizers := observed.Live.GetFinalizers(); len(finalizers) > 0 {
		return "is being deleted, held by finalizer " + text.List(finalizers)
	}
	return "is being deleted"
}
