package plan

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/internal/util/tree"
)

// memberAffinity records which members of a revision belong together. The members that belong only to a divided
// workload follow it: a cluster with no share of the workload does not get them either.
type memberAffinity struct {
	// dependencies has, by member name, the members that it depends on. dependents is the reverse.
	dependencies, dependents map[string][]string
	// companions has, by member name, the members that have no use without it, such as its Service, Ingress,
	// PodDisruptionBudget or autoscaler.
	companions map[string][]string
	// ownPlacement has the members with a placement of their own, which follow no other member.
	ownPlacement sets.Set[string]
	// memberByKey has the member of each object, by ID.Key.
	memberByKey map[string]string
	// definedKinds has the kinds that the revision's CustomResourceDefinitions define.
	definedKinds sets.Set[schema.GroupKind]
}

func (r *Revision) affinity() *memberAffinity {
	// The hub decides from the outlines of charts, and every cluster must agree with it.
	if r.compiled != nil {
		return r.compiled.affinity()
	}
	r.affinityOnce.Do(func() { r.cachedAffinity = newMemberAffinity(r) })
	return r.cachedAffinity
}

func newMemberAffinity(r *Revision) *memberAffinity {
	a := &memberAffinity{
		dependencies: map[string][]string{},
		dependents:   map[string][]string{},
		companions:   map[string][]string{},
		ownPlacement: sets.New[string](),
		memberByKey:  map[string]string{},
		definedKinds: sets.New[schema.GroupKind](),
	}
	for _, member := range r.members {
		if member.Placement != nil {
			a.ownPlacement.Insert(member.Name)
		}
		for _, name := range member.orderingEdges() {
			a.addDependency(member.Name, name)
		}
	}
	offline := r.renderOffline(Access{})
	nodes := offline.Desired
	var workloads []*Node
	for _, node := range nodes {
		a.memberByKey[node.ID.Key()] = node.Member
		if node.ID.GroupKind == CRDKind {
			a.definedKinds.Insert(node.definedKind())
		} else if podLabelsOf(node) != nil {
			workloads = append(workloads, node)
		}
	}
	yielding := sets.New(offline.yieldingEdges()...)
	for _, node := range nodes {
		for _, dependency := range node.Dependencies {
			// A webhook does not belong with the objects that it merely admits.
			belongs := !dependency.Inferred || !yielding.Has(graph.Edge[ID]{From: node.ID, To: dependency.Target})
			if dependency.Location == InStack && !dependency.OnWave && belongs {
				a.addDependency(node.Member, a.memberByKey[dependency.Target.Key()])
			}
		}
		// An Ingress does not wait for its TLS Secrets, but they belong with it.
		for _, entry := range tree.Objects(node.Object.Object, "spec", "tls") {
			a.addDependency(node.Member, a.memberByKey[node.ID.sibling(SecretKind, tree.String(entry, "secretName")).Key()])
		}
		for _, id := range companionTargets(node, workloads) {
			if member := a.memberByKey[id.Key()]; member != "" {
				a.companions[member] = append(a.companions[member], node.Member)
			}
		}
	}
	return a
}

func (a *memberAffinity) addDependency(from, to string) {
	if to != "" && to != from {
		a.dependencies[from] = append(a.dependencies[from], to)
		a.dependents[to] = append(a.dependents[to], from)
	}
}

func podLabelsOf(node *Node) tree.Map {
	return tree.Object(node.Object.Object, "spec", "template", "metadata", "labels")
}

// companionTargets returns the objects that an object exists for: the workloads whose pods it selects, the
// Services that it routes to, or the workload that it scales.
func companionTargets(node *Node, workloads []*Node) []ID {
	spec := tree.Object(node.Object.Object, "spec")
	switch node.ID.Kind {
	case serviceKind.Kind:
		return selectedWorkloads(node.ID.Namespace, tree.Object(spec, "selector"), workloads)
	case "PodDisruptionBudget", "PodMonitor":
		return selectedWorkloads(node.ID.Namespace, tree.Object(spec, "selector", "matchLabels"), workloads)
	case "NetworkPolicy":
		return selectedWorkloads(node.ID.Namespace, tree.Object(spec, "podSelector", "matchLabels"), workloads)
	case "Ingress", "HTTPRoute", "GRPCRoute":
		return backendServices(node.ID, spec)
	case "HorizontalPodAutoscaler", "VerticalPodAutoscaler", "ScaledObject":
		return objectReferences(node)
	}
	return nil
}

// selectedWorkloads returns the workloads in a namespace whose pods have all the labels. No labels select none.
func selectedWorkloads(namespace string, matchLabels tree.Map, workloads []*Node) (ids []ID) {
	for _, workload := range workloads {
		matches := len(matchLabels) > 0 && workload.ID.Namespace == namespace
		for key := range matchLabels {
			matches = matches && tree.String(podLabelsOf(workload), key) == tree.String(matchLabels, key)
		}
		if matches {
			ids = append(ids, workload.ID)
		}
	}
	return ids
}

// backendServices returns the Services that an Ingress or a Gateway API route sends traffic to.
func backendServices(route ID, spec tree.Map) (ids []ID) {
	backends := []tree.Map{tree.Object(spec, "defaultBackend", "service")}
	for _, rule := range tree.Objects(spec, "rules") {
		backends = append(backends, tree.Objects(rule, "backendRefs")...)
		for _, path := range tree.Objects(rule, "http", "paths") {
			backends = append(backends, tree.Object(path, "backend", "service"))
		}
	}
	for _, backend := range backends {
		ids = append(ids, route.sibling(serviceKind, tree.String(backend, "name")))
	}
	return ids
}

// addReachable adds to members every member that the relations lead to, directly or not. It neither adds nor
// passes through a member for which skip is true.
func addReachable(members sets.Set[string], skip func(string) bool, relations ...map[string][]string) {
	for queue := members.UnsortedList(); len(queue) > 0; queue = queue[1:] {
		for _, relation := range relations {
			for _, next := range relation[queue[0]] {
				if !members.Has(next) && !skip(next) {
					members.Insert(next)
					queue = append(queue, next)
				}
			}
		}
	}
}

// groupOf returns a divided member and the members that follow it: its dependents, their dependencies and its
// own, and the companions of all of these.
func (a *memberAffinity) groupOf(member string, divided sets.Set[string]) sets.Set[string] {
	placedSeparately := func(other string) bool { return divided.Has(other) || a.ownPlacement.Has(other) }
	group := sets.New(member)
	addReachable(group, placedSeparately, a.dependents, a.companions)
	addReachable(group, placedSeparately, a.dependencies, a.companions)
	return group
}

// UnneededMembers returns the members that a cluster does not need because it has no share of some workloads.
// divided names all members with divided replicas, and withoutShare those of them that have no share in the
// cluster. The omitted members, which are not placed there anyway, are left out of the result.
func (r *Revision) UnneededMembers(divided, withoutShare, omitted []string) []string {
	if len(withoutShare) == 0 {
		return nil
	}
	affinity, dividedSet := r.affinity(), sets.New(divided...)
	absent := sets.New(withoutShare...).Insert(omitted...)
	followers, needed := sets.New[string](), sets.New[string]()
	for _, name := range divided {
		group := affinity.groupOf(name, dividedSet)
		followers = followers.Union(group)
		if !absent.Has(name) {
			needed = needed.Union(group)
		}
	}
	for _, member := range r.members {
		if !followers.Has(member.Name) && !absent.Has(member.Name) {
			needed.Insert(member.Name)
		}
	}
	addReachable(needed, absent.Has, affinity.dependencies, affinity.companions)
	return sets.List(followers.Difference(needed).Delete(omitted...))
}
