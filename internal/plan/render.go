package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kinds"
	"fedstack.io/fedstack/scheduler"
)

// Spared reports whether deleting an object of a kind would take data, or others' objects, with it.
func Spared(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{NamespaceKind, DefinitionKind, volumeClaimKind, volumeKind}, kind)
}

// Assigned is an assignment with its revision.
type Assigned struct {
	v1alpha1.Assignment
	Content *Revision
}

// Request is all that a plan depends on.
type Request struct {
	Stack   types.NamespacedName
	Cluster string
	Catalog *kinds.Catalog
	Access  Access
	// Current is nil when the stack is leaving the cluster.
	Current *Assigned
	// Previous is newest first.
	Previous []Assigned

	// asWritten leaves out all that differs by cluster.
	asWritten bool
}

// layer is one assignment, rendered.
type layer struct {
	members []*Member
	nodes   []*Node
	faults  map[string]string
	// guard is the member that protects the others, or nil.
	guard *Member
}

// Render makes a cluster's plan.
func Render(request Request) *Plan {
	plan := &Plan{Stack: request.Stack, Leaving: request.Current == nil, Access: request.Access, byID: map[ID]*Node{}, wanted: map[ID]bool{}}
	assignments := request.Previous
	if request.Current != nil {
		assignments = append([]Assigned{*request.Current}, assignments...)
	}

	if len(assignments) > 0 {
		plan.ServiceAccount = assignments[0].Content.source.ServiceAccountName
	}

	order, sources := newOrder(plan), request.sourcesIn(assignments)
	for age, assigned := range assignments {
		rendered := request.render(assigned, assignments[0].Content.source.OnRemoval)
		current := age == 0 && !plan.Leaving
		request.protect(&rendered, assigned.Content)
		request.restrictNodes(&rendered, current)
		request.annotate(&rendered)
		request.restrictNeeds(&rendered)
		for _, node := range rendered.nodes {
			if plan.byID[node.ID] != nil {
				continue
			}
			plan.byID[node.ID], plan.wanted[node.ID] = node, current
			if sources.Has(node.ID) {
				node.Policy.Source, node.Policy.Removal = true, Keep
			}
			if !current {
				plan.Retire = append(plan.Retire, node)
			}
		}
		order.add(age, rendered)
		plan.noteReliances(rendered, current, request.Catalog)
		if current {
			plan.Faults = rendered.faults
			order.fixWanted(rendered)
			request.divide(plan)
		}
	}
	if len(plan.Retire) > 0 {
		plan.spareContainers()
		order.fixTeardown()
	}
	return plan
}

func (r Request) render(assigned Assigned, latestDefault v1alpha1.RemovalPolicy) layer {
	revision := assigned.Content
	cluster := scheduler.Cluster{Name: r.Cluster, Labels: assigned.ClusterLabels}
	omitted := sets.New(assigned.Omit...)
	stackDefault := revision.source.OnRemoval
	if latestDefault == v1alpha1.RemovalKeep {
		// One edit may set Keep and drop a member.
		stackDefault = latestDefault
	}

	rendered := layer{faults: map[string]string{}}
	holders := map[ID]string{}
	for _, source := range revision.members {
		if omitted.Has(source.Name) {
			continue
		}
		member := &Member{Name: source.Name, Needs: r.needsOf(revision, source, omitted)}
		rendered.members = append(rendered.members, member)
		for i := range source.contents {
			content, err := source.contents[i], error(nil)
			if !r.asWritten {
				content, err = source.contentFor(i, cluster)
			}
			id := revision.assumedID(content)
			// The scope is the kind's at any version, so that all revisions agree on the identity.
			if resource, err := r.Catalog.Find(id.WithVersion("")); err == nil {
				id = Locate(resource, id.Namespace, id.Name)
			}
			if holder, taken := holders[id]; taken {
				rendered.faults[member.Name] = errDuplicate(id, holder).Error()
				continue
			}
			if err != nil {
				rendered.faults[member.Name] = err.Error()
			}
			if content, err = r.scaled(id, content, assigned.Shares); err != nil {
				rendered.faults[member.Name] = err.Error()
			}
			holders[id] = member.Name
			node := &Node{ID: id, Member: member.Name, Content: content, Policy: Policy{
				Health:   revision.ruleFor(content, source.rule),
				Removal:  removalOf(id, source.OnRemoval, stackDefault),
				Recreate: ptr.Deref(source.Recreate, id.GroupKind == JobKind),
				Unseen:   source.Selector != nil && r.unseen(assigned),
			}}
			if err := source.setFields(node); err != nil {
				rendered.faults[member.Name] = err.Error()
			}
			member.Nodes = append(member.Nodes, node)
		}
		rendered.nodes = append(rendered.nodes, member.Nodes...)
	}
	return rendered
}

func (r Request) needsOf(revision *Revision, member *compiledMember, omitted sets.Set[string]) []Need {
	var needs []Need
	for _, dependency := range slices.Concat(revision.dependencies, member.dependencies) {
		needs = append(needs, dependency.in(r.Catalog))
	}
	for _, name := range member.DependsOn {
		need := Need{Where: InStack, Member: name, Until: v1alpha1.LevelReady}
		if omitted.Has(name) {
			need.Where, need.AllClusters = OnHub, true
			need.On = ID{GroupKind: StackKind, Namespace: r.Stack.Namespace, Name: r.Stack.Name}
		}
		needs = append(needs, need)
	}
	return needs
}

func removalOf(id ID, ofMember, ofStack v1alpha1.RemovalPolicy) Removal {
	if ofMember == "" && ofStack != v1alpha1.RemovalKeep && Spared(id.GroupKind) {
		return Spare
	}
	switch cmp.Or(ofMember, ofStack) {
	case v1alpha1.RemovalKeep:
		return Keep
	case v1alpha1.RemovalDelete:
		return Delete
	}
	return DeleteIfCreated
}

// spareContainers keeps a retired Namespace or CustomResourceDefinition whose deletion would take
// with it an object that the plan wants or keeps.
func (p *Plan) spareContainers() {
	namespaces, definedKinds := sets.New[string](), sets.New[schema.GroupKind]()
	for id, node := range p.byID {
		if p.wanted[id] || node.Policy.Removal <= Spare {
			namespaces.Insert(id.Namespace)
			definedKinds.Insert(id.GroupKind)
		}
	}
	for _, node := range p.Retire {
		if node.ID.GroupKind == NamespaceKind && namespaces.Has(node.ID.Name) ||
			node.ID.GroupKind == DefinitionKind && definedKinds.Has(definedKind(node)) {
			node.Policy.Removal = min(node.Policy.Removal, Spare)
		}
	}
}
