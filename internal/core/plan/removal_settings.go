package plan

import (
	"slices"

	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// withAnnotationsOf returns the setting with what an object says about itself.
func (s removalSetting) withAnnotationsOf(content Content) removalSetting {
	if content.AsksToBeKept() {
		s.Member = v1alpha1.RemovalKeep
	}
	return s
}

// after returns an object's settings after one more revision. A revision that lacks the object still counts if it
// has onRemoval: Keep on the stack, because one edit may both set Keep and drop a member.
func (s deletionSettings) after(next AssignedRevision, id ID) deletionSettings {
	settings, found := next.Content.deletionSettings()[id].in(next, s.member)
	// A hook that is left out, as a skipped delete hook is, is still cleaned up.
	if found && (!settings.leftOut || s.Hook == "") {
		return settings
	}
	if next.Content.keepsByDefault() {
		s.Stack = v1alpha1.RemovalKeep
	}
	if member := next.Content.member(s.member); member != nil && member.keepsUnlisted() {
		s.Member = v1alpha1.RemovalKeep
	}
	return s
}

// finalRemovalSetting returns the setting of a node's object after a series of revisions.
func finalRemovalSetting(oldestFirst []AssignedRevision, node *Node) removalSetting {
	var settings deletionSettings
	for _, assigned := range oldestFirst {
		settings = settings.after(assigned, node.assumedID)
	}
	// An override may have added the annotation.
	return settings.withAnnotationsOf(node.Content)
}

// deletionSettings is what one member of a revision says about deleting an object.
type deletionSettings struct {
	removalSetting
	member   string
	recreate bool
	// leftOut is true for an object that is listed but never applied. A cluster that has it keeps it.
	leftOut bool
}

// objectSettings has the settings of each member that lists an object: ordinary objects first, then hooks, and then
// those that are left out.
type objectSettings []deletionSettings

// in returns the settings that count in the cluster of an assignment, where the object last belonged to lastMember.
func (o objectSettings) in(assigned AssignedRevision, lastMember string) (settings deletionSettings, found bool) {
	if len(o) == 0 {
		return settings, false
	}
	// A skipped assignment does not say which members are placed in the cluster.
	placed := func(settings deletionSettings) bool {
		return !assigned.Skipped && !slices.Contains(assigned.Omit, settings.member)
	}
	last := func(settings deletionSettings) bool { return settings.member == lastMember }
	keeps := func(settings deletionSettings) bool {
		return settings.Member == v1alpha1.RemovalKeep && !settings.leftOut
	}
	for _, counts := range []func(deletionSettings) bool{placed, last, keeps} {
		if i := slices.IndexFunc(o, counts); i >= 0 {
			return o[i], true
		}
	}
	return o[0], true
}

// deletionSettings returns the settings of every object by its assumed ID, wherever its member is placed.
func (r *Revision) deletionSettings() map[ID]objectSettings {
	r.settingsOnce.Do(func() {
		r.cachedSettings = map[ID]objectSettings{}
		add := func(content Content, settings deletionSettings) {
			id := r.assumedID(content)
			r.cachedSettings[id] = append(r.cachedSettings[id], settings)
		}
		for _, hooks := range []bool{false, true} {
			for _, member := range r.members {
				for i, content := range member.contents {
					if (content.Hook != nil) == hooks {
						add(content, deletionSettings{removalSetting: r.removalSettingOf(member, i), member: member.Name, recreate: ptr.Deref(member.Recreate, false)})
					}
				}
			}
		}
		for _, member := range r.members {
			if member.Chart != nil {
				id := member.releaseID()
				r.cachedSettings[id] = append(r.cachedSettings[id], deletionSettings{removalSetting: r.memberRemovalSetting(member), member: member.Name})
			}
			for _, content := range member.leftOut {
				add(content, deletionSettings{removalSetting: removalSetting{Member: v1alpha1.RemovalKeep}, member: member.Name, leftOut: true})
			}
		}
	})
	return r.cachedSettings
}

func (r *Revision) removalSettingOf(member *compiledMember, objectIndex int) removalSetting {
	if objectIndex < len(member.Removals) {
		return member.Removals[objectIndex]
	}
	content, setting := member.contents[objectIndex], r.memberRemovalSetting(member)
	switch {
	case content.chartCRD:
		// As with Helm, no removal deletes these, and with them everyone's resources.
		setting.Member = v1alpha1.RemovalKeep
	case content.hookStays():
		setting.Hook = prunedWithGroup
	case content.Hook != nil:
		setting.Hook = prunedAtOnce
	}
	return setting.withAnnotationsOf(content)
}

func (r *Revision) memberRemovalSetting(member *compiledMember) removalSetting {
	if member.Package != nil && member.Package.Removal != nil {
		return *member.Package.Removal
	}
	return removalSetting{Member: member.OnRemoval, Stack: r.stored.OnRemoval}
}

func (r *Revision) keepsByDefault() bool { return r.stored.OnRemoval == v1alpha1.RemovalKeep }

// Keeps reports whether onRemoval: Keep applies to an object, which need not be in the revision. The ID of a
// cluster-scoped object has no namespace.
func (r *Revision) Keeps(id ID) bool {
	for assumed, settings := range r.deletionSettings() {
		if assumed.GroupKind == id.GroupKind && assumed.Name == id.Name && (id.Namespace == "" || id.Namespace == assumed.Namespace) {
			return slices.ContainsFunc(settings, func(settings deletionSettings) bool { return settings.removalFor(id) == Keep })
		}
	}
	return r.keepsByDefault()
}

// HasRecreate reports whether any member sets recreate to true.
func (r *Revision) HasRecreate() bool {
	return slices.ContainsFunc(r.members, func(member *compiledMember) bool { return ptr.Deref(member.Recreate, false) })
}

// WithRemovalOf returns the revision with the onRemoval settings of a spec, and without the delete hooks that the
// spec skips. A deleted stack whose spec does not compile is torn down with an earlier revision, but the settings in
// that spec must still count. If nothing changes, it returns the receiver.
func (r *Revision) WithRemovalOf(spec *v1alpha1.FederatedStackSpec) (*Revision, error) {
	return r.withRemovalPolicies(spec, func(_, inSpec v1alpha1.RemovalPolicy) v1alpha1.RemovalPolicy { return inSpec })
}

// WithKeepOf is like WithRemovalOf, but takes only the Keep settings. It is for a stack that is not deleted, where
// a spec that does not compile may prevent a deletion but must never cause one.
func (r *Revision) WithKeepOf(spec *v1alpha1.FederatedStackSpec) (*Revision, error) {
	return r.withRemovalPolicies(spec, func(inRevision, inSpec v1alpha1.RemovalPolicy) v1alpha1.RemovalPolicy {
		if inSpec == v1alpha1.RemovalKeep {
			return inSpec
		}
		return inRevision
	})
}

func (r *Revision) withRemovalPolicies(spec *v1alpha1.FederatedStackSpec, choose func(inRevision, inSpec v1alpha1.RemovalPolicy) v1alpha1.RemovalPolicy) (*Revision, error) {
	stored := r.stored
	stored.OnRemoval = choose(stored.OnRemoval, spec.OnRemoval)
	changed := stored.OnRemoval != r.stored.OnRemoval
	stored.Members = slices.Clone(stored.Members)
	inSpec, specMembers := make(map[string]*v1alpha1.Member, len(spec.Members)), make([]*v1alpha1.Member, len(spec.Members))
	for i, member := range spec.Members {
		inSpec[member.Name], specMembers[i] = &spec.Members[i], &spec.Members[i]
	}
	for i, member := range r.stored.Members {
		next := &stored.Members[i]
		if edited := inSpec[member.Name]; edited != nil {
			next.OnRemoval = choose(member.OnRemoval, edited.OnRemoval)
		}
		if runsDeleteHooks(&member.Member) {
			if skips, _ := skipsDeleteHooks(&member.Member, specMembers); skips {
				next.DeleteHooks = v1alpha1.DeleteHooksSkip
			}
		}
		changed = changed || next.OnRemoval != member.OnRemoval || next.DeleteHooks != member.DeleteHooks
	}
	if !changed {
		return r, nil
	}
	return newRevision(stored)
}
