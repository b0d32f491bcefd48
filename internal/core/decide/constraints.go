package decide

import (
	"errors"
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/plan"
)

// Constraints is what other owners, and other clusters, mean for one plan.
type Constraints struct {
	// Cycles describes a cycle for each dependency that lies on one.
	Cycles map[plan.Dependency]string

	// Dependents are the objects in this cluster that depend on objects to prune.
	Dependents []plan.Dependents
	// BreakCycles is ClusterPlans.BreakCycles for those dependents.
	BreakCycles func(plan.MayHaveVersion) []plan.Dependents
	// Detours are the dependencies among the plan's own objects that lead through other plans.
	Detours plan.Detours
	// RemoteHolds are the binding's spec.holds, from dependents in other clusters.
	RemoteHolds []v1alpha1.RemovalHold
	// PlacedElsewhere is the binding's spec.placedElsewhere.
	PlacedElsewhere []string

	// NextOwners has the owner that takes over each object to prune.
	NextOwners map[plan.ID]plan.Owner
	// PreviousOwners has an owner that is pruning the object too, and so may have just handed it to this one.
	PreviousOwners map[plan.ID]plan.Owner
	// Reserved says why an object to prune may be about to get a next owner.
	Reserved map[plan.ID]string
	// Unreadable names something that cannot be read, and might depend on or take over any object to prune.
	Unreadable string
}

// Reserve keeps an object to prune for an owner that cannot take it over yet. The first reservation counts.
func (c *Constraints) Reserve(id plan.ID, next plan.Owner, why string) {
	if c.Reserved == nil {
		c.Reserved = map[plan.ID]string{}
	}
	if _, reserved := c.Reserved[id]; !reserved {
		c.Reserved[id] = fmt.Sprintf("may be taken over by %s (%s)", next, why)
	}
}

// AddDependents fills in what the other plans of a cluster mean for the objects that one of them prunes.
func (c *Constraints) AddDependents(plans *plan.ClusterPlans, own *plan.Plan) {
	dependents, handovers := plans.Dependents(own, c.PlacedElsewhere), plans.Handovers(own)
	c.Dependents, c.NextOwners, c.PreviousOwners = dependents, handovers.NextOwners, handovers.PreviousOwners
	c.Detours = plans.Detours(own, c.RemoteHolds)
	c.BreakCycles = func(mayHave plan.MayHaveVersion) []plan.Dependents {
		return plans.BreakCycles(own, dependents, mayHave)
	}
	for id, next := range handovers.FailedNextOwners {
		c.Reserve(id, next, "it has failed in this cluster")
	}
	for id, next := range handovers.UnrenderedNextOwners {
		c.Reserve(id, next, "its chart has yet to be rendered")
	}
}

// AppliedHash says whether the cluster has an object with the claim of a plan's owner, and the hash of the
// content that this owner applied.
type AppliedHash func(of *plan.Plan, id plan.ID) (hash string, owned plan.Tristate)

// Hold delays the removal of an object.
type Hold struct {
	// Message says what needs the object.
	Message string
	// ByOwnList is as in v1alpha1.RemovalHold.
	ByOwnList bool
}

// Holds says, for each object to prune that is still needed, what needs it.
func (c Constraints) Holds(own *plan.Plan, catalog *apicatalog.Catalog, appliedHash AppliedHash) map[plan.ID]Hold {
	holds := map[plan.ID]Hold{}
	hold := func(next Hold, nodes ...*plan.Node) {
		for _, node := range nodes {
			if first, held := holds[node.ID]; !held || first.ByOwnList && !next.ByOwnList {
				holds[node.ID] = next
			}
		}
	}
	mayHave := func(of *plan.Plan, version *plan.Node, anyVersion bool) bool {
		hash, owned := appliedHash(of, version.ID)
		applied := of.Node(version.ID).Version(hash)
		return owned == plan.Unknown || owned == plan.Yes && (anyVersion || applied == nil || applied == version)
	}
	all := c.Dependents
	if slices.ContainsFunc(all, func(dependents plan.Dependents) bool { return dependents.OnCycle }) {
		all = c.BreakCycles(func(of *plan.Plan, version *plan.Node) bool { return mayHave(of, version, false) })
	}
	for _, dependents := range all {
		first := slices.IndexFunc(dependents.Nodes, func(node *plan.Node) bool { return mayHave(dependents.Plan, node, dependents.Upcoming) })
		if first < 0 {
			continue
		}
		dependent := dependents.Plan.Owner.String()
		// A confined stack must not learn the objects of a stack in another namespace.
		if own.MayAffect(dependents.Plan.Owner) {
			dependent = dependents.Nodes[first].ID.String() + " of " + dependent
		}
		hold(Hold{Message: "is still needed by " + dependent, ByOwnList: dependents.ByOwnList}, dependents.Held...)
	}
	for _, remote := range c.RemoteHolds {
		hold(Hold{Message: "is still needed by " + remote.Message, ByOwnList: remote.ByOwnList}, own.PruneNodesOf(remote.Member)...)
	}
	for _, node := range own.Prune {
		if kind, isCRD := node.DefinedKind(); isCRD {
			if _, err := catalog.Find(kind.WithVersion("")); errors.Is(err, apicatalog.ErrUndiscovered) {
				hold(Hold{Message: "may still have resources: " + err.Error()}, node)
			}
		}
	}
	return holds
}
