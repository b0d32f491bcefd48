package warning

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
)

const (
	// MaxListed is the most entries that a status has.
	MaxListed = 20
	// MaxMessage is the longest message of an entry, in bytes.
	MaxMessage = 256

	// ReasonOmitted is the reason of the last entry of a full list, which counts the warnings that are left out.
	ReasonOmitted = "WarningsOmitted"

	clustersPrefix = " (in "
)

// Sorted returns warnings in order and without duplicates.
func Sorted(warnings []v1alpha1.Warning) []v1alpha1.Warning {
	return slices.Compact(slices.SortedFunc(slices.Values(warnings), compare))
}

func compare(a, b v1alpha1.Warning) int {
	return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Member, b.Member), cmp.Compare(a.Message, b.Message))
}

// Limit returns the list for a binding's status.
func Limit(warnings []v1alpha1.Warning) []v1alpha1.Warning { return Merge(warnings, nil) }

// Merge returns the list for a stack's status, from the warnings that hold everywhere and the lists of its bindings.
// A warning that only bindings have gets one entry, which names their clusters if there is room.
func Merge(everywhere []v1alpha1.Warning, byCluster map[string][]v1alpha1.Warning) []v1alpha1.Warning {
	clustersOf := map[v1alpha1.Warning][]string{}
	// What two bindings have left out is probably the same, so their counts are not added up.
	omitted := 0
	for cluster, warnings := range byCluster {
		for _, entry := range warnings {
			if entry.Reason == ReasonOmitted {
				omitted = max(omitted, Count([]v1alpha1.Warning{entry}))
			} else {
				clustersOf[entry] = append(clustersOf[entry], cluster)
			}
		}
	}
	merged := map[v1alpha1.Warning][]string{}
	for entry, clusters := range clustersOf {
		entry = shortened(entry)
		merged[entry] = append(merged[entry], clusters...)
	}
	for _, entry := range everywhere {
		merged[shortened(entry)] = nil
	}

	listed := slices.SortedFunc(maps.Keys(merged), compare)
	if omitted > 0 || len(listed) > MaxListed {
		listed = takeFromEachReason(listed, MaxListed-1)
		omitted += len(merged) - len(listed)
	}
	for i, entry := range listed {
		listed[i].Message = withClusters(entry.Message, merged[entry])
	}
	slices.SortFunc(listed, compare)
	if omitted > 0 {
		listed = append(listed, Omitted(omitted))
	}
	return listed
}

func shortened(entry v1alpha1.Warning) v1alpha1.Warning {
	entry.Message = text.Shorten(text.Line(entry.Message), MaxMessage)
	return entry
}

// takeFromEachReason picks from a sorted list by turns, so that many warnings of one reason do not hide another.
func takeFromEachReason(sorted []v1alpha1.Warning, limit int) []v1alpha1.Warning {
	turn := make(map[v1alpha1.Warning]int, len(sorted))
	for i, entry := range sorted {
		if i > 0 && sorted[i-1].Reason == entry.Reason {
			turn[entry] = turn[sorted[i-1]] + 1
		}
	}
	byTurn := slices.SortedStableFunc(slices.Values(sorted), func(a, b v1alpha1.Warning) int { return cmp.Compare(turn[a], turn[b]) })
	return byTurn[:min(len(byTurn), limit)]
}

// withClusters never shortens the message, whose end may be the advice.
func withClusters(message string, clusters []string) string {
	if len(clusters) == 0 {
		return message
	}
	slices.Sort(clusters)
	clusters = slices.Compact(clusters)
	for _, where := range []string{text.List(clusters), text.Count(len(clusters), "cluster")} {
		if full := message + clustersPrefix + where + ")"; len(full) <= MaxMessage {
			return full
		}
	}
	return message
}

// Omitted returns the entry that stands for a number of warnings.
func Omitted(count int) v1alpha1.Warning {
	return v1alpha1.Warning{Reason: ReasonOmitted, Message: text.Count(count, "more warning") + " not listed"}
}

// Count returns how many warnings a list stands for.
func Count(listed []v1alpha1.Warning) (total int) {
	for _, entry := range listed {
		count := 1
		if entry.Reason == ReasonOmitted {
			// The API has no field for the count. An entry that cannot be read counts as one.
			_, _ = fmt.Sscanf(entry.Message, "%d", &count)
		}
		total += count
	}
	return total
}

// IsListed reports whether a list already has an entry, perhaps for other clusters or with another count.
func IsListed(listed []v1alpha1.Warning, entry v1alpha1.Warning) bool {
	return slices.ContainsFunc(listed, func(other v1alpha1.Warning) bool {
		if other.Reason != entry.Reason || other.Member != entry.Member {
			return false
		}
		return entry.Reason == ReasonOmitted || withoutClusters(other.Message) == withoutClusters(entry.Message)
	})
}

func withoutClusters(message string) string {
	if start := strings.LastIndex(message, clustersPrefix); start >= 0 && strings.HasSuffix(message, ")") {
		return message[:start]
	}
	return message
}

// Describe returns a warning's member and message as one line.
func Describe(entry v1alpha1.Warning) string {
	if entry.Member == "" {
		return text.Line(entry.Message)
	}
	return text.Line("member " + entry.Member + ": " + entry.Message)
}
