package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/scheduler"
)

// RenderInput is everything that a plan depends on.
type RenderInput struct {
	Stack   types.NamespacedName
	Cluster string
	// Catalog has the kinds that the cluster serves.
	Catalog *apicatalog.Catalog
	Access  Access
	// Current is nil when the stack is leaving the cluster.
	Current *AssignedRevision
	// Previous is newest first.
	Previous []AssignedRevision
	Renders  ChartRenders
	// Values has the values of inputs that the cluster's objects may have, newest first.
	Values []*ValueSet

	// skipOverrides leaves the objects as they are written, without overrides and per-cluster values.
	skipOverrides bool
}

// renderedAssignment is the members and objects of one assignment. Render combines several into a plan.
type renderedAssignment struct {
	id string
	// legacyRules is as in Revision.LegacyRules.
	legacyRules bool
	// skipped is true if the cluster was never given the assignment, which then only orders the teardown.
	skipped bool
	members []*Member
	// nodes has the objects of all members.
	nodes []*Node
	// errors has a render error for each member that has one.
	errors   map[string]string
	warnings []v1alpha1.Warning
	// protection is the member with the admission policy, or nil.
	protection *Member
}

// Render returns the plan of a stack in one cluster. Errors are reported in the plan's RenderErrors.
func Render(in RenderInput) *Plan {
	plan := &Plan{Owner: StackOwner(in.Stack), Leaving: in.Current == nil, Access: in.Access, byID: map[ID]*Node{}, pruneIDs: sets.New[ID]()}
	plan.remoteEdges, plan.InstalledGroups = RemoteEdges(in.Current, in.Previous), in.Renders.Installed
	in = in.withValues().resolveCharts()
	given, skipped := splitSkipped(in.Current, in.Previous)
	plan.describeCharts(given)
	if len(given) > 0 {
		plan.ServiceAccount = given[0].Content.stored.ServiceAccountName
	}
	newestFirst := make([]*renderedAssignment, len(given))
	for age, assigned := range given {
		newestFirst[age] = in.renderAssignment(assigned)
		plan.Assignments = append(plan.Assignments, newestFirst[age].id)
	}
	in.addProtection(newestFirst, given, plan.ServiceAccount)
	// A revision that never reached the cluster can still add dependencies that order the teardown.
	if plan.Leaving && len(skipped) > 0 {
		rendered := in.renderAssignment(skipped[0])
		rendered.skipped = true
		newestFirst = append(newestFirst, rendered)
	}

	order := newOrderBuilder(plan)
	for age, rendered := range newestFirst {
		current := age == 0 && !plan.Leaving
		in.restrictNodes(rendered, current)
		in.addAnnotationDependencies(rendered)
		in.restrictDependencies(rendered)
		if !rendered.skipped {
			plan.addNodes(rendered.nodes, current)
		}
		order.add(age, rendered)
		plan.addExternalDependencies(rendered, current, in.Catalog)
		plan.hadErrors = plan.hadErrors || len(rendered.errors) > 0
		if current {
			order.setDesiredOrder(rendered)
			plan.RenderErrors, plan.Warnings = rendered.errors, rendered.warnings
			plan.LegacyRules = rendered.legacyRules
			in.addDividedWorkloads(plan)
			plan.addOutputs(in.Current.Content)
		}
	}
	plan.addInputs(given, in.Values)
	in.setDeletionPolicies(plan, given, skipped)
	plan.addHookGroups(newestFirst, given, skipped)
	if len(plan.Prune) > 0 {
		order.setTeardownOrder()
	}
	plan.redactMessages()
	return plan
}

// addNodes adds the objects of one assignment. Assignments must be added newest first.
func (p *Plan) addNodes(nodes []*Node, current bool) {
	for _, node := range nodes {
		if newest := p.byID[node.ID]; newest != nil {
			newest.PreviousVersions = append(append(newest.PreviousVersions, node), node.OtherHooks...)
			continue
		}
		p.byID[node.ID] = node
		if !current {
			p.Prune = append(p.Prune, node)
			p.pruneIDs.Insert(node.ID)
		}
		if node.Member == ProtectionMember {
			p.Protection = append(p.Protection, node)
		}
	}
}

func (in RenderInput) renderAssignment(assigned AssignedRevision) *renderedAssignment {
	revision, omitted := assigned.Content, sets.New(assigned.Omit...)
	rendered := &renderedAssignment{id: AssignmentID(assigned.Assignment), legacyRules: revision.LegacyRules(), errors: map[string]string{}}
	cluster, inserted := scheduler.Cluster{Name: in.Cluster, Labels: assigned.ClusterLabels}, 0
	for _, compiled := range revision.members {
		if omitted.Has(compiled.Name) {
			continue
		}
		member := &Member{Name: compiled.Name, HookGroup: compiled.hookGroup(), Dependencies: in.memberDependencies(revision, compiled, omitted)}
		member.Dependencies = append(member.Dependencies, compiled.inputDependencies(in.Stack, assigned.Omit)...)
		filler := inputFiller{cluster: cluster, member: compiled, inserted: &inserted}
		filler.values, filler.err = compiled.inputValues(assigned.values)
		member.Emptied = compiled.Package != nil && compiled.Package.Emptied
		for i := range compiled.contents {
			if !compiled.hasNode(revision, i) {
				continue
			}
			node, err := in.renderNode(assigned, compiled, i, &filler)
			if err != nil && compiled.state != unrendered {
				rendered.errors[member.Name] = err.Error()
			}
			node.Assignment, node.Values, node.HookGroup = rendered.id, assigned.values, member.HookGroup
			member.Nodes = append(member.Nodes, node)
		}
		member.InputErr = cmp.Or(filler.err, compiled.inputsErr)
		if compiled.Chart != nil {
			rendered.warnings = append(rendered.warnings, compiled.chartWarnings...)
			if err := cmp.Or(in.finishChartMember(assigned, compiled, member), in.checkReleaseIsUnique(rendered, compiled)); err != nil {
				rendered.errors[member.Name] = err.Error()
			}
		}
		rendered.members = append(rendered.members, member)
		rendered.nodes = append(rendered.nodes, member.Nodes...)
	}
	dropYieldingNodes(rendered)
	in.mergeDuplicates(rendered)
	in.adjustNodes(assigned, rendered)
	if revision.HasCharts() {
		keyHashes(rendered.nodes)
	}
	return rendered
}

// renderNode renders one of a member's objects. It returns a node even with an error, because the object must
// stay in the inventory. If several steps fail, it returns the error of the last.
func (in RenderInput) renderNode(assigned AssignedRevision, member *compiledMember, index int, filler *inputFiller) (node *Node, err error) {
	revision, content := assigned.Content, member.contents[index]
	if !in.skipOverrides && (member.Chart == nil || member.state == rendered) {
		content, err = member.renderObject(index, filler.cluster)
	}
	compiled, manifestHash := member.contents[index], content.Hash
	content = filler.fill(content)
	content.Hook, content.chartCRD, content.outlineOnly = compiled.Hook, compiled.chartCRD, compiled.outlineOnly
	assumedID := revision.assumedID(content)
	id := in.resolveScope(assumedID)
	content, replicasErr := in.withReplicaShare(id, content, assigned.Shares)
	node = &Node{ID: id, Member: member.Name, Content: content, assumedID: assumedID, manifestHash: manifestHash, Policy: Policy{
		Health:                 revision.healthRuleFor(content, member.healthRule),
		Removal:                revision.removalSettingOf(member, index).withAnnotationsOf(content).removalFor(id),
		StaysWithGroup:         content.hookStays(),
		Recreate:               ptr.Deref(member.Recreate, id.GroupKind == JobKind),
		StrictDrift:            revision.stored.Drift == v1alpha1.DriftStrict && member.Ownership != v1alpha1.OwnershipShared,
		LegacyRules:            revision.LegacyRules(),
		UnselectedSinceRestore: member.Selector != nil && in.selectedBeforeRestore(assigned),
	}}
	fieldsErr := member.applyFieldSettings(node)
	node.Hash = node.keyed(node.Hash)
	// Whether a list can be merged may be up to an input, and then concerns only its member.
	if fieldsErr != nil && node.inputs != nil {
		if !node.LacksInputs() {
			filler.err = fieldsErr
		}
		fieldsErr = nil
	}
	return node, cmp.Or(fieldsErr, replicasErr, err)
}

// resolveScope drops the namespace from an ID whose kind is cluster-scoped. It looks the kind up at any version,
// so that all revisions agree on the ID. A kind that is not served yet is assumed to be namespaced.
func (in RenderInput) resolveScope(id ID) ID {
	if resource, err := in.Catalog.Find(id.WithVersion("")); err == nil {
		return IDFor(resource, id.Namespace, id.Name)
	}
	return id
}

// memberDependencies returns the stack's dependencies, then the member's own, and then those from dependsOn.
func (in RenderInput) memberDependencies(revision *Revision, member *compiledMember, omitted sets.Set[string]) []Dependency {
	var dependencies []Dependency
	for _, unresolved := range slices.Concat(revision.dependencies, member.dependencies) {
		dependencies = append(dependencies, unresolved.resolve(in.Catalog))
	}
	for _, name := range member.DependsOn {
		dependency := Dependency{Location: InStack, Member: name, Until: v1alpha1.LevelReady}
		// A member that is not placed in this cluster must be ready wherever it is placed.
		if omitted.Has(name) {
			dependency.Location, dependency.AllClusters = OnHub, true
			dependency.Target = stackID(in.Stack)
		}
		dependencies = append(dependencies, dependency)
	}
	return dependencies
}

func idsOf(nodes []*Node) sets.Set[ID] {
	ids := make(sets.Set[ID], len(nodes))
	for _, node := range nodes {
		ids.Insert(node.ID)
	}
	return ids
}
