package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/scheduler"
)

// A chart that has no outline may turn out to have any object, so other stacks wait for its render before they prune.
// They don't if the chart's stack depends on them, since the render may be waiting for that very removal.

// mayRender reports whether a chart with no outline could take over an object of another owner. A chart can fail for
// good, so it holds only the removals that are near it: in its stack's namespace on the hub, or in its release's.
func (m *compiledMember) mayRender(id ID, stackNamespace string, owner Owner) bool {
	return m.hasArchive() && m.chart.outline == nil && (owner.Namespace == stackNamespace || id.Namespace == m.Chart.Namespace)
}

// addUnlistedNextOwners finds, for the objects that a plan prunes, the owners whose charts may have them.
func (c *ClusterPlans) addUnlistedNextOwners(plan *Plan, nextOwners map[ID]Owner) {
	if len(plan.Prune) == 0 {
		return
	}
	for other := range c.withCharts {
		if other.Owner == plan.Owner || !other.MayAffect(plan.Owner) {
			continue
		}
		for _, member := range other.Members {
			if !member.Unrendered || member.Chart == nil || member.Chart.member.chart.outline != nil || c.dependsOn(other, plan.Owner) {
				continue
			}
			for _, node := range plan.Prune {
				earlier, found := nextOwners[node.ID]
				if member.Chart.member.mayRender(node.ID, other.Owner.Namespace, plan.Owner) && (!found || other.Owner.Compare(earlier) < 0) {
					nextOwners[node.ID] = other.Owner
				}
			}
		}
	}
}

func (c *ClusterPlans) dependsOn(dependent *Plan, owner Owner) bool {
	dependencies := reachablePlans(dependent, func(from *Plan, external *externalDependency) []*Plan {
		return c.targetPlans(from, external.Dependency)
	})
	return slices.ContainsFunc(dependencies, func(dependency *Plan) bool { return dependency.Owner == owner })
}

// MayRender reports whether a chart of the latest revision has no outline, and so may have an object of another owner.
func (u *UpcomingObjects) MayRender(id ID, owner Owner, cluster scheduler.Cluster) bool {
	if u.latest == nil {
		return false
	}
	return slices.ContainsFunc(u.latest.members, func(member *compiledMember) bool {
		return member.mayRender(id, u.namespace, owner) && mayPlaceMember(member.Placement, cluster)
	}) && !u.latest.dependsOnStack(owner.Key())
}

func (r *Revision) dependsOnStack(stack types.NamespacedName) bool {
	return slices.ContainsFunc(r.Edges(nil), func(edge MemberEdge) bool { return edge.To.Stack == stack })
}

// keepsUnlisted is true for a chart with onRemoval: Keep whose objects are not known. They may be those that its member
// had before it became a chart.
func (m *compiledMember) keepsUnlisted() bool {
	return m.OnRemoval == v1alpha1.RemovalKeep && m.hasArchive() && m.chart.outline == nil && m.state != rendered
}
