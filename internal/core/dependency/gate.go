package dependency

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// RolloutGate keeps a stack's latest revision from the clusters in which one of its dependencies is outdated. Such a
// cluster would wait even if it had the revision, but it would take up a place in its stage meanwhile.
//
// A gate caches what it reads, so it serves one reconcile.
type RolloutGate struct {
	Stack    *v1alpha1.FederatedStack
	Latest   *plan.Revision
	Bindings map[string]*v1alpha1.StackBinding
	Clusters map[string]scheduler.Cluster
	GetStack StackGetter
	// Target is called only with a stack that GetStack has returned.
	Target func(*v1alpha1.FederatedStack) Target

	// edges are the latest revision's dependencies on the latest revision of other stacks.
	edges []plan.MemberEdge
	// targets has nil for a stack that is missing or being deleted.
	targets  map[types.NamespacedName]*gateTarget
	outdated map[outdatedKey]string
}

type gateTarget struct {
	target Target
	// mutual is true if the target depends on the gated stack in turn. Neither may then wait for the other to go first.
	mutual bool
	// root is as in decide.DependencyStatus, once it has been traced.
	root *string
}

type outdatedKey struct {
	target plan.MemberRef
	// cluster is empty for all clusters.
	cluster string
}

// WhyBlocked says which dependency blocks the latest revision in a cluster, or is empty. omit has the members that
// the cluster does not get.
func (g *RolloutGate) WhyBlocked(cluster string, omit []string) string {
	if g.targets == nil {
		g.readTargets()
	}
	binding := g.Bindings[cluster]
	hasLatest := hasRevision(binding, g.Latest.Hash)
	// A cluster that has the revision already is blocked only while it says so itself.
	if hasLatest && !binding.Status.Paused {
		return ""
	}
	for _, edge := range g.edges {
		found := g.targets[edge.To.Stack]
		if found == nil || (found.mutual && !hasLatest) || slices.Contains(omit, edge.From.Member) {
			continue
		}
		if message := g.whyOutdated(found.target, edge, cluster); message != "" {
			if root := g.rootOf(edge.To.Stack, found); root != "" {
				message += ": " + root
			}
			return text.Line(fmt.Sprintf("waits for %s (%s)", edge.To, message))
		}
	}
	return ""
}

// rootOf says which fault holds up a target's rollout. A gate does not know whether its stack is confined, so it stays
// within the namespace.
func (g *RolloutGate) rootOf(key types.NamespacedName, found *gateTarget) string {
	getBindings := func(key types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding {
		stack := g.GetStack(key)
		if stack == nil {
			return nil
		}
		byCluster := maps.Clone(g.Target(stack).Bindings)
		maps.DeleteFunc(byCluster, func(name string, _ *v1alpha1.StackBinding) bool { return cluster != "" && name != cluster })
		return byCluster
	}
	if found.root == nil {
		tracer := Tracer{Namespace: g.Stack.Namespace, Confined: true, GetStack: g.GetStack, GetBindings: getBindings}
		found.root = new(tracer.start(key).followRollout(key))
	}
	return *found.root
}

func (g *RolloutGate) readTargets() {
	g.targets, g.outdated = map[types.NamespacedName]*gateTarget{}, map[outdatedKey]string{}
	if Completed(g.Stack, g.Latest.Hash) {
		return
	}
	g.edges = slices.DeleteFunc(g.Latest.Edges(nil), func(edge plan.MemberEdge) bool {
		return edge.AnyRevision || edge.To.Stack == edge.From.Stack
	})
	for _, edge := range g.edges {
		key := edge.To.Stack
		if _, known := g.targets[key]; known {
			continue
		}
		g.targets[key] = nil
		if stack := g.GetStack(key); stack != nil && stack.DeletionTimestamp.IsZero() {
			g.targets[key] = &gateTarget{target: g.Target(stack), mutual: Reaches(key, edge.From.Stack, g.GetStack)}
		}
	}
}

// whyOutdated returns Target.WhyOutdated for the first cluster in an edge's scope that is outdated.
func (g *RolloutGate) whyOutdated(target Target, edge plan.MemberEdge, cluster string) string {
	if edge.PreferLocal && target.Selects(edge.To.Member, g.Clusters[cluster]) {
		edge.AllClusters = false
	}
	key := outdatedKey{target: edge.To, cluster: scopeOf(edge.AllClusters, cluster)}
	message, cached := g.outdated[key]
	if cached {
		return message
	}
	scope := []string{cluster}
	if edge.AllClusters {
		scope = slices.DeleteFunc(slices.Sorted(maps.Keys(g.Clusters)), target.isLeaving)
	}
	member := edge.To.Member
	for _, name := range scope {
		if bindings.Places(target.Bindings[name], member) || target.Selects(member, g.Clusters[name]) {
			message = target.WhyOutdated(member, g.Clusters[name])
		}
		if message != "" {
			break
		}
	}
	g.outdated[key] = message
	return message
}
