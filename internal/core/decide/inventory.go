package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// reportInventory says which parts of the inventory the cluster still has. The hub forgets the rest.
func (d *decision) reportInventory() {
	d.report.InUse = sets.New[string]()
	for _, node := range slices.Concat(d.plan.Desired, d.plan.Prune) {
		for version := range node.Versions {
			if d.mayHave(version) {
				d.report.InUse.Insert(version.Assignment)
			}
		}
	}
	for _, group := range d.hooks.all {
		switch {
		case group.phase == plan.PhaseDone:
		case group.Leaving, group.Unrendered:
			// Its delete hooks come from there, even if the cluster has nothing else of it.
			d.report.InUse.Insert(group.Assignment)
		case group.phase == "":
			// Which operation a revision starts may depend on the revision before it.
			d.report.InUse.Insert(d.plan.Assignments...)
		}
	}
	d.report.UnusedDependencies = d.plan.UnusedRemoteDependencies(func(version *plan.Node) bool {
		observed := d.snapshot.Objects[version.ID]
		// An object that is waiting for its new content already counts as having the new dependencies.
		return d.mayHave(version) || version == d.plan.Node(version.ID) && observed.Ownership.State == ownership.Owned
	})
	for _, member := range d.plan.Members {
		if !d.members[member.Name].applied && member.Name != plan.ProtectionMember {
			d.reportLastApplied(member)
		}
	}
}

// mayHave is false only if the cluster is known not to have a version of an object, and is not about to get it.
func (d *decision) mayHave(version *plan.Node) bool {
	switch observed, node := d.snapshot.Objects[version.ID], d.plan.Node(version.ID); {
	case node.Hook != nil && d.plan.IsDesired(node.ID):
		// A hook may never get the current content. Its old content is needed only for repairs.
		return version == node || node.Policy.StaysWithGroup && observed.Applied == version
	case observed.InFlight, observed.Expected, len(observed.Orphans) > 0:
		return true
	case observed.Presence == Unknown, observed.Presence == Unlisted && !d.plan.IsDesired(version.ID):
		return true
	case d.plan.IsDesired(node.ID) && usesCRDAsItIs(node, observed):
		return version == node && observed.Ownership.State == ownership.Owned
	case observed.Applied != nil:
		return observed.Applied == version
	default:
		return observed.Ownership.State == ownership.Owned
	}
}

// reportLastApplied finds the newest assignment whose content all of a member's objects have.
func (d *decision) reportLastApplied(member *plan.Member) {
	for _, assignment := range d.plan.Assignments {
		if !d.hasContentOf(member, assignment) {
			continue
		}
		d.report.InUse.Insert(assignment)
		index := slices.IndexFunc(d.report.LastApplied, func(group v1alpha1.AppliedMembers) bool { return group.Assignment == assignment })
		if index < 0 {
			index = len(d.report.LastApplied)
			d.report.LastApplied = append(d.report.LastApplied, v1alpha1.AppliedMembers{Assignment: assignment})
		}
		d.report.LastApplied[index].Members = append(d.report.LastApplied[index].Members, member.Name)
		return
	}
}

// hasContentOf reports whether a member's objects all have the content that an assignment gave them.
func (d *decision) hasContentOf(member *plan.Member, assignment string) (found bool) {
	for _, node := range member.Nodes {
		if node.Hook != nil || usesCRDAsItIs(node, d.snapshot.Objects[node.ID]) {
			continue
		}
		version, applied := node.VersionFrom(assignment), d.snapshot.Objects[node.ID].Applied
		if version != nil && (applied == nil || applied.Hash != version.Hash) {
			return false
		}
		found = found || version != nil
	}
	return found
}
