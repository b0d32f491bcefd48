package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// MergeRevisions returns one revision that can replace several in a cluster's inventory, which keeps the
// inventory bounded. It has only a stub of each object, with its dependencies and its removal setting. That is
// enough to prune in the right order, but it must never be applied.
//
// The assignments are newest first. Skipped ones contribute only their removal settings.
func MergeRevisions(cluster string, assignments []AssignedRevision) (*Revision, error) {
	revisions := make([]*Revision, len(assignments))
	for i, assigned := range assignments {
		revisions[i] = assigned.Content
	}
	in := RenderInput{Stack: revisions[0].Stack(), Cluster: cluster, Catalog: offlineCatalog(revisions...)}
	m := merger{
		merged:       storedRevision{Format: Format, Namespace: in.Stack.Namespace, Name: in.Stack.Name},
		memberIndex:  map[string]int{},
		dependencies: map[ID]sets.Set[ID]{},
	}
	given, skipped := splitSkipped(nil, assignments)
	for _, assigned := range given {
		rendered := in.renderAssignment(assigned)
		in.addAnnotationDependencies(rendered)
		m.addMembers(assigned)
		// A chart's objects stay in the inventory through its renders.
		m.addObjects(slices.DeleteFunc(rendered.nodes, func(node *Node) bool { return strings.HasPrefix(node.HookGroup, chartGroupPrefix) }))
	}
	oldestFirst := sortedByNumber(skipped, given)
	for _, node := range m.nodes {
		encoded, err := json.Marshal(m.stub(node))
		if err != nil {
			return nil, err
		}
		member := &m.merged.Members[m.memberIndex[node.Member]]
		member.Objects = append(member.Objects, encoded)
		member.Removals = append(member.Removals, finalRemovalSetting(oldestFirst, node))
	}
	for i := range m.merged.Members {
		if member := (compiledMember{storedMember: &m.merged.Members[i]}); member.Chart != nil {
			release := &Node{assumedID: member.releaseID(), Content: Content{Object: &unstructured.Unstructured{}}}
			member.Package = &storedPackage{Removal: new(finalRemovalSetting(oldestFirst, release))}
		}
	}
	return newRevision(m.merged)
}

// merger accumulates the union of several assignments.
type merger struct {
	merged storedRevision
	// memberIndex has the position of each member in merged.Members, by its name or, for a chart, by its hook group.
	memberIndex map[string]int
	// nodes has the newest version of each object.
	nodes []*Node
	// dependencies has, for each object, what any version of it depends on.
	dependencies map[ID]sets.Set[ID]
}

func (m *merger) addMembers(assigned AssignedRevision) {
	stored := &assigned.Content.stored
	m.merged.Protection = cmp.Or(m.merged.Protection, stored.Protection)
	m.merged.Dependencies = mergeDependencies(m.merged.Dependencies, stored.Dependencies)
	for _, member := range stored.Members {
		if slices.Contains(assigned.Omit, member.Name) {
			continue
		}
		merged := m.memberFor(&member.Member)
		merged.Dependencies = mergeDependencies(merged.Dependencies, member.Dependencies)
		for _, edge := range EdgesOf(assigned.Content.Stack(), nil, &v1alpha1.Member{DependsOn: member.DependsOn, Inputs: member.Inputs}, assigned.Omit) {
			if !edge.AllClusters {
				merged.DependsOn = appendUnique(merged.DependsOn, edge.To.Member)
				continue
			}
			// The merged revision omits nothing and has no inputs, so it has to spell out that this member is in other clusters.
			target := v1alpha1.ObjectReference{Kind: v1alpha1.StackKind, Name: edge.To.Stack.Name}
			if edge.To.Stack.Namespace != stored.Namespace {
				target.Namespace = edge.To.Stack.Namespace
			}
			dependency := v1alpha1.HubDependency{ObjectReference: target, Member: edge.To.Member, Scope: v1alpha1.ScopeAllClusters}
			if edge.AnyRevision {
				dependency.Revision = v1alpha1.RevisionAny
			}
			merged.Dependencies = mergeDependencies(merged.Dependencies, &v1alpha1.Dependencies{InKubefedCluster: []v1alpha1.HubDependency{dependency}})
		}
	}
}

// memberFor returns the merged member for a member of some revision, and adds it if necessary. Where one name has stood
// for several releases, or also for other objects, several merged members have it.
func (m *merger) memberFor(member *v1alpha1.Member) *storedMember {
	key, stub := member.Name, v1alpha1.Member{Name: member.Name, Ref: member.Ref, Selector: member.Selector}
	if member.Artifact != nil {
		stub.Artifact = &v1alpha1.Artifact{} // It keeps its hook group.
	}
	if chart := member.Chart; chart != nil {
		key = chartGroup(chart.Namespace, chart.ReleaseName)
		stub.Chart, stub.DeleteHooks = &v1alpha1.Chart{Namespace: chart.Namespace, ReleaseName: chart.ReleaseName}, member.DeleteHooks
	}
	if _, known := m.memberIndex[key]; !known {
		m.memberIndex[key] = len(m.merged.Members)
		m.merged.Members = append(m.merged.Members, storedMember{Member: stub})
	}
	return &m.merged.Members[m.memberIndex[key]]
}

func (m *merger) addObjects(nodes []*Node) {
	for _, node := range nodes {
		if m.dependencies[node.ID] == nil {
			m.nodes = append(m.nodes, node)
			m.dependencies[node.ID] = sets.New[ID]()
		}
		for _, dependency := range node.Dependencies {
			if !dependency.OnWave {
				m.dependencies[node.ID].Insert(dependency.Target)
			}
		}
	}
	for _, edge := range slices.Concat(inferEdges(nodes), serverEdges(nodes)) {
		m.dependencies[edge.From].Insert(edge.To)
	}
}

// stub returns just enough of an object to identify it and to order its removal.
func (m *merger) stub(node *Node) tree.Map {
	var references []string
	for id := range m.dependencies[node.ID] {
		references = append(references, formatDependsOnReference(id))
	}
	slices.Sort(references)
	// The annotations also ensure that a stub never has the hash of real content.
	stub := tree.Map{"apiVersion": node.Object.GetAPIVersion(), "kind": node.ID.Kind, "metadata": tree.Map{
		"namespace": node.assumedID.Namespace, "name": node.ID.Name,
		"annotations": tree.Map{dependsOnAnnotation: strings.Join(references, ","), waveAnnotation: strconv.Itoa(node.Wave)},
	}}
	if kind, defines := node.DefinedKind(); defines {
		stub["spec"] = tree.Map{"group": kind.Group, "names": tree.Map{"kind": kind.Kind}, "scope": tree.String(node.Object.Object, "spec", "scope")}
	}
	return stub
}

// mergeDependencies adds to into the entries that it lacks, and returns it. Either argument may be nil.
func mergeDependencies(into, from *v1alpha1.Dependencies) *v1alpha1.Dependencies {
	if into == nil || from == nil {
		return cmp.Or(into, from.DeepCopy())
	}
	into.InTargetCluster = appendUnique(into.InTargetCluster, from.InTargetCluster...)
	into.InKubefedCluster = appendUnique(into.InKubefedCluster, from.InKubefedCluster...)
	return into
}

func appendUnique[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
