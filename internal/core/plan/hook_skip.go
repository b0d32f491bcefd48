package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// skipsDeleteHooks reports whether a later list of members has the delete hooks of a member skipped. decided is false
// if the list says nothing about them, because it has dropped a chart or an artifact.
func skipsDeleteHooks(member *v1alpha1.Member, later []*v1alpha1.Member) (skips, decided bool) {
	heir := heirOf(member, later)
	switch {
	case heir != nil && member.Chart != nil:
		return heir.DeleteHooks == v1alpha1.DeleteHooksSkip, true
	case heir != nil:
		return !runsDeleteHooks(heir), true
	case LocationOf(member) != nil:
		return false, false
	}
	// The member may have been renamed, so it follows the others of its group.
	return !slices.ContainsFunc(later, func(other *v1alpha1.Member) bool { return LocationOf(other) == nil && runsDeleteHooks(other) }), true
}

// heirOf returns the one of some later members that has a member's name, or else its chart or artifact. It may be nil.
func heirOf(member *v1alpha1.Member, later []*v1alpha1.Member) *v1alpha1.Member {
	sameName := func(other *v1alpha1.Member) bool { return other.Name == member.Name }
	for _, matches := range []func(*v1alpha1.Member) bool{sameName, func(other *v1alpha1.Member) bool { return samePackage(member, other) }} {
		if i := slices.IndexFunc(later, matches); i >= 0 {
			return later[i]
		}
	}
	return nil
}

// samePackage reports whether two members are the same release or artifact. Only other may be from a spec, where a
// chart's defaults are not filled in.
func samePackage(member, other *v1alpha1.Member) bool {
	sameAddress := func() bool { return equality.Semantic.DeepEqual(addressOf(member), addressOf(other)) }
	if member.Chart == nil || other.Chart == nil {
		return member.Artifact != nil && other.Artifact != nil && sameAddress()
	}
	sameName := other.Chart.ReleaseName == member.Chart.ReleaseName || other.Chart.ReleaseName == "" && sameAddress()
	return sameName && cmp.Or(other.Chart.Namespace, member.Chart.Namespace) == member.Chart.Namespace
}

func (r *Revision) specMembers() []*v1alpha1.Member {
	members := make([]*v1alpha1.Member, len(r.members))
	for i, member := range r.members {
		members[i] = &member.Member
	}
	return members
}

// revisionsAfter returns, oldest first, the revisions that have a say in the delete hooks of an assignment: the
// cluster has been given them since, or has skipped them although they are newer.
func revisionsAfter(assigned AssignedRevision, givenSince, skipped []AssignedRevision) []AssignedRevision {
	return sortedByNumber(givenSince, slices.DeleteFunc(slices.Clone(skipped), func(other AssignedRevision) bool { return other.Number <= assigned.Number }))
}

// lastWord is what the newest of some revisions that speaks of a member's delete hooks says.
type lastWord struct {
	skips bool
	of    AssignedRevision
}

func lastWordOnDeleteHooks(member *v1alpha1.Member, oldestFirst []AssignedRevision) lastWord {
	for _, assigned := range slices.Backward(oldestFirst) {
		if skips, decided := skipsDeleteHooks(member, assigned.Content.specMembers()); decided {
			return lastWord{skips: skips, of: assigned}
		}
	}
	return lastWord{}
}

// packageWithDeleteHooks is a chart or an artifact that runs its delete hooks, as the cluster was last given it.
type packageWithDeleteHooks struct {
	member *compiledMember
	// age is the position of the assignment among those that the cluster was given.
	age int
}

// packagesWithDeleteHooks takes assignments newest first.
func packagesWithDeleteHooks(given []AssignedRevision) (packages []packageWithDeleteHooks) {
	seen := sets.New(OwnHookGroup)
	for age, assigned := range given {
		for _, member := range assigned.Content.members {
			if key := member.hookGroup(); !seen.Has(key) && !slices.Contains(assigned.Omit, member.Name) {
				seen.Insert(key)
				if member.runsDeleteHooks() {
					packages = append(packages, packageWithDeleteHooks{member: member, age: age})
				}
			}
		}
	}
	return packages
}

// SourcesOfDeleteHooks returns those of some assignments from which the delete hooks of a chart or an artifact would
// come. Both lists are newest first.
func SourcesOfDeleteHooks(given []AssignedRevision) (sources []AssignedRevision) {
	last := -1
	for _, found := range packagesWithDeleteHooks(given) {
		if found.age != last {
			sources, last = append(sources, given[found.age]), found.age
		}
	}
	return sources
}

// SkippedSkippingDeleteHooks returns the skipped revisions that have the last word on the delete hooks of a chart or
// an artifact, and have them skipped. Those in now do so for one that is being removed, and those in later for one
// that stays. given is newest first, and starts with the current assignment if there is one.
func SkippedSkippingDeleteHooks(given, skipped []AssignedRevision, hasCurrent bool) (now, later []AssignedRevision) {
	for _, found := range packagesWithDeleteHooks(given) {
		switch word := lastWordOnDeleteHooks(&found.member.Member, revisionsAfter(given[found.age], given[:found.age], skipped)); {
		case !word.skips || !word.of.Skipped:
		case found.age == 0 && hasCurrent:
			later = append(later, word.of)
		default:
			now = append(now, word.of)
		}
	}
	return now, later
}
