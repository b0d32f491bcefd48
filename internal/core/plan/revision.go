package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// Revision is the content of a stack at one time, validated and ready to render. It is immutable.
type Revision struct {
	// Hash identifies the content.
	Hash string

	stored       storedRevision
	dependencies []unresolvedDependency
	members      []*compiledMember
	healthChecks []healthCheck
	// labelKeys has the keys of the cluster labels that overrides and per-cluster values use.
	labelKeys sets.Set[string]
	hasHooks  bool
	// warnings has those that were found while the members were compiled.
	warnings []v1alpha1.Warning
	// compiled is set in a copy that has one cluster's renders of the charts. It is the revision with their outlines.
	compiled *Revision

	// The remaining fields are caches, which are filled on first use.
	affinityOnce        sync.Once
	cachedAffinity      *memberAffinity
	settingsOnce        sync.Once
	cachedSettings      map[ID]objectSettings
	cachedDigests       sync.Map
	identityOnce        sync.Once
	cachedReadsIdentity bool
	warningsOnce        sync.Once
	cachedWarnings      []v1alpha1.Warning
}

// compiledMember is a member of a revision with everything parsed.
type compiledMember struct {
	*storedMember
	// Objects has those of the stored objects that are not left out, each with its name.
	Objects []json.RawMessage
	// contents has the parsed form of each entry of Objects, before overrides and per-cluster values.
	contents []Content
	// leftOut has the objects whose hook annotations keep them out of every cluster.
	leftOut      []Content
	dependencies []unresolvedDependency
	placement    scheduler.Matcher
	// overrides has the stack's overrides, followed by the member's own.
	overrides  []override
	healthRule health.Rule
	outputs    []*Output
	inputs     []*Input
	// legacyRules is as in Revision.LegacyRules.
	legacyRules bool

	// The remaining fields are for a chart.
	chart         *compiledChart
	state         chartState
	chartWarnings []v1alpha1.Warning
	// renderInput and renderInputErr are for the cluster that the contents are for.
	renderInput    *ChartInput
	renderInputErr error
	// inputsErr says why the values of the member's inputs cannot be the chart's.
	inputsErr error
	// render is set in the state rendered, and renderHash is its hash.
	render     *RenderedChart
	renderHash string
	// inRenders has those of the contents of an unrendered previous assignment that a render lists.
	inRenders sets.Set[ID]
}

// Stack returns the name of the stack that this is a revision of.
func (r *Revision) Stack() types.NamespacedName {
	return types.NamespacedName{Namespace: r.stored.Namespace, Name: r.stored.Name}
}

// Warnings returns what is legal in the revision but probably not meant, as far as that is visible with no cluster.
func (r *Revision) Warnings() []v1alpha1.Warning {
	r.warningsOnce.Do(func() { r.cachedWarnings = slices.Concat(r.warnings, r.ineffectiveSettingWarnings()) })
	return slices.Clone(r.cachedWarnings)
}

// HasMember reports whether the revision has a member of that name.
func (r *Revision) HasMember(name string) bool { return r.member(name) != nil }

// HasObjects reports whether the revision has a member of that name with any objects.
func (r *Revision) HasObjects(name string) bool {
	member := r.member(name)
	return member != nil && len(member.contents) > 0
}

// member returns the member of that name, or nil.
func (r *Revision) member(name string) *compiledMember {
	if i := slices.IndexFunc(r.members, func(member *compiledMember) bool { return member.Name == name }); i >= 0 {
		return r.members[i]
	}
	return nil
}

// MemberNames returns the names of all members except the omitted ones.
func (r *Revision) MemberNames(omit []string) sets.Set[string] {
	names := make(sets.Set[string], len(r.members))
	for _, member := range r.members {
		names.Insert(member.Name)
	}
	return names.Delete(omit...)
}

// MembersWithPlacement returns the members that have a placement of their own.
func (r *Revision) MembersWithPlacement() []scheduler.Member {
	var members []scheduler.Member
	for _, member := range r.members {
		if member.Placement != nil {
			members = append(members, scheduler.Member{Name: member.Name, Placement: member.placement})
		}
	}
	return members
}

// Objects returns the IDs of the objects of all members except the omitted ones, and those of the protection
// policy. A revision does not know which kinds are cluster-scoped, so every member's object has a namespace.
func (r *Revision) Objects(omit []string) sets.Set[ID] {
	omitted := sets.New(omit...)
	ids := sets.New[ID]()
	for _, member := range r.members {
		if !omitted.Has(member.Name) {
			ids.Insert(r.assumedIDs(member)...)
		}
	}
	if r.stored.Protection != nil {
		ids.Insert(protectionIDs(r.Stack()))
	}
	return ids
}

// assumedIDs returns the IDs of a member's objects, and for a chart that of its release.
func (r *Revision) assumedIDs(member *compiledMember) []ID {
	ids := make([]ID, len(member.contents), len(member.contents)+1)
	for i, content := range member.contents {
		ids[i] = r.assumedID(content)
	}
	if member.Chart != nil {
		ids = append(ids, member.releaseID())
	}
	return ids
}

// assumedID returns an object's ID on the assumption that its kind is namespaced. Only a cluster can tell.
func (r *Revision) assumedID(content Content) ID {
	id := IDOf(content.Object)
	if id.Namespace == "" {
		id.Namespace = r.stored.Namespace
	}
	return id
}

// LabelsRead returns those of a cluster's labels that rendering reads. An assignment carries only these, so
// that other labels can change without a write to every binding.
func (r *Revision) LabelsRead(labels map[string]string) map[string]string {
	read := maps.Clone(labels)
	maps.DeleteFunc(read, func(key, _ string) bool { return !r.labelKeys.Has(key) })
	return read
}

// MayWaitBeforeFirstWrite reports whether a cluster that gets the assignment might have to wait for something
// before any object can be written to it.
func (r *Revision) MayWaitBeforeFirstWrite(assignment *v1alpha1.Assignment) bool {
	hasNoDependencies := func(member *compiledMember) bool {
		return len(member.dependencies)+len(member.DependsOn)+len(member.inputs) == 0
	}
	return len(r.dependencies)+len(assignment.Omit)+len(assignment.Shares) > 0 || !slices.ContainsFunc(r.members, hasNoDependencies)
}

// MemberDigest returns a hash of a member's objects as rendered for a cluster, for comparing the member between
// revisions. It is empty if there is no such member.
func (r *Revision) MemberDigest(name string, cluster scheduler.Cluster) string {
	member := r.member(name)
	if member == nil {
		return ""
	}
	cluster.Labels = r.LabelsRead(cluster.Labels)
	key := fmt.Sprintf("%q %q %q", name, cluster.Name, cluster.Labels)
	if cached, found := r.cachedDigests.Load(key); found {
		return fmt.Sprint(cached)
	}
	hashes := sets.New(r.restartingConfigHashes(member, cluster)...)
	if input, isChart := r.ChartInput(name, cluster); isChart {
		hashes.Insert(input.digestWithPatches())
	} else {
		for i := range member.contents {
			content, err := member.renderObject(i, cluster)
			hashes.Insert(fmt.Sprint(content.Hash, err))
		}
	}
	for _, input := range member.inputs {
		hashes.Insert(input.Name + " " + input.Key)
	}
	for _, output := range member.outputs {
		hashes.Insert(output.definition())
	}
	digest := text.Hash(fmt.Append(nil, mayPlaceMember(member.Placement, cluster), sets.List(hashes)))
	r.cachedDigests.Store(key, digest)
	return digest
}
