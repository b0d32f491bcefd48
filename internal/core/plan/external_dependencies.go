package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/core/apicatalog"
)

// externalDependency is a dependency whose target may belong to another plan, with the objects that have it.
type externalDependency struct {
	Dependency
	// nodes has every version of an object that has the dependency.
	nodes []*Node
	// blocksApply is true if the current revision waits for the target. Otherwise the dependency only orders removal.
	blocksApply bool
	// upcoming is true if the dependency is in the current revision, or in one that has not reached the cluster.
	upcoming bool
}

// HasExternalDependencies reports whether any member waits for something outside the plan.
func (p *Plan) HasExternalDependencies() bool {
	return slices.ContainsFunc(p.external, func(external externalDependency) bool { return external.blocksApply })
}

// isOwnList is MemberEdge.IsOwnList for one of the plan's dependencies.
func (p *Plan) isOwnList(dependency Dependency) bool {
	stack, isStack := dependency.Stack()
	return isStack && p.Owner == StackOwner(stack) && dependency.AllClusters && dependency.AnyRevision
}

// OwnListReaders returns the objects that read a member of their own stack in all clusters, in any version.
func (p *Plan) OwnListReaders() sets.Set[ID] {
	readers := sets.New[ID]()
	for _, external := range p.external {
		if p.isOwnList(external.Dependency) {
			readers = readers.Union(idsOf(external.nodes))
		}
	}
	return readers
}

// addExternalDependencies records the external dependencies of an assignment. Besides the declared ones, every
// object depends on its Namespace and its CustomResourceDefinition, which another stack may own.
func (p *Plan) addExternalDependencies(rendered *renderedAssignment, current bool, catalog *apicatalog.Catalog) {
	position := map[Dependency]int{}
	add := func(dependency Dependency, nodes ...*Node) {
		if _, found := position[dependency]; !found {
			position[dependency] = len(p.external)
			p.external = append(p.external, externalDependency{
				Dependency:  dependency,
				blocksApply: current && !dependency.Inferred,
				upcoming:    current || rendered.skipped,
			})
		}
		external := &p.external[position[dependency]]
		for _, node := range nodes {
			if p.byID[node.ID] != nil {
				external.nodes = append(external.nodes, node)
			}
		}
	}
	for _, member := range rendered.members {
		for dependency, nodes := range member.ExternalDependencies {
			add(*dependency, nodes...)
		}
	}
	for _, node := range rendered.nodes {
		if node.ID.Namespace != "" {
			add(Dependency{Location: InCluster, Inferred: true, Target: namespaceID(node.ID.Namespace)}, node)
		}
		if resource, err := catalog.Find(node.ID.WithVersion("")); err == nil && !apicatalog.IsBuiltInGroup(node.ID.Group) {
			add(Dependency{Location: InCluster, Inferred: true, Target: ID{GroupKind: CRDKind, Name: resource.CRDName()}}, node)
		}
	}
}

// desiredTargets returns the plan's desired objects that another plan's dependency waits for.
func (p *Plan) desiredTargets(dependency Dependency) []*Node {
	if dependency.Location == InCluster {
		if p.IsDesired(dependency.Target) {
			return []*Node{p.byID[dependency.Target]}
		}
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Desired), func(node *Node) bool { return dependency.Member != "" && node.Member != dependency.Member })
}

// pruneTargets returns the plan's objects whose removal would take away the target of another plan's dependency.
// A stack or a member that keeps any desired object is still there for its dependents, whatever else it prunes.
func (p *Plan) pruneTargets(dependency Dependency) []*Node {
	switch {
	case dependency.Location == InCluster && !p.IsDesired(dependency.Target):
		return []*Node{p.byID[dependency.Target]}
	case dependency.Location == OnHub && len(p.desiredTargets(dependency)) == 0:
		return p.PruneNodesOf(dependency.Member)
	}
	return nil
}
