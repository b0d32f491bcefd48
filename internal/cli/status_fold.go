package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// These keep the status of one stack to a few screens.
const (
	maxGroupsShown  = 6
	maxMembersShown = 20
)

// foldGroups keeps the groups that most need attention, in their order. It merges the rest by state, without members.
func foldGroups(groups []stackstatus.Group) (kept, merged []stackstatus.Group) {
	keep := mostUrgent(groups, maxGroupsShown, func(a, b stackstatus.Group) int {
		return cmp.Or(severityOfGroup(a).Compare(severityOfGroup(b)), len(b.Clusters)-len(a.Clusters))
	})
	clustersByState := map[v1alpha1.State][]string{}
	for i, group := range groups {
		if keep.Has(i) {
			kept = append(kept, group)
		} else {
			clustersByState[group.State] = append(clustersByState[group.State], group.Clusters...)
		}
	}
	for _, state := range slices.Sorted(maps.Keys(clustersByState)) {
		merged = append(merged, stackstatus.Group{Clusters: slices.Sorted(slices.Values(clustersByState[state])), State: state, Message: "(see --cluster or --all)"})
	}
	return kept, merged
}

func severityOfGroup(group stackstatus.Group) fleet.Severity {
	var reason v1alpha1.CauseReason
	for _, cause := range group.Causes {
		reason = cmp.Or(reason, cause.Reason)
	}
	return fleet.SeverityOf(group.State, reason)
}

// foldMembers keeps the first members that are not ready, and prefers those that do not merely wait. It counts the
// rest, in a text such as "12 more members: 10 Ready, 2 Waiting".
func foldMembers(members []stackstatus.Member) (kept []stackstatus.Member, counts string) {
	rank := map[v1alpha1.State]int{v1alpha1.StateWaiting: 1, v1alpha1.StateReady: 2}
	keep := mostUrgent(members, maxMembersShown, func(a, b stackstatus.Member) int { return rank[a.State] - rank[b.State] })
	names, byState := sets.New[string](), map[v1alpha1.State]int{}
	for i, member := range members {
		if keep.Has(i) && member.State != v1alpha1.StateReady {
			kept = append(kept, member)
			names.Insert(member.Name)
		} else {
			byState[member.State]++
		}
	}
	for i := range kept {
		kept[i].After = slices.DeleteFunc(slices.Clone(kept[i].After), func(name string) bool { return !names.Has(name) })
	}
	noun := "member"
	if len(kept) > 0 {
		noun = "more member"
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		if len(byState) == 1 {
			return kept, text.Count(byState[state], noun) + " " + string(state)
		}
		parts = append(parts, fmt.Sprintf("%d %s", byState[state], state))
	}
	if len(parts) == 0 {
		return kept, ""
	}
	return kept, text.Count(len(members)-len(kept), noun) + ": " + strings.Join(parts, ", ")
}

// mostUrgent returns the indexes of the entries that sort first.
func mostUrgent[T any](entries []T, limit int, compare func(a, b T) int) sets.Set[int] {
	indexes := make([]int, len(entries))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return compare(entries[a], entries[b]) })
	return sets.New(indexes[:min(len(indexes), limit)]...)
}
