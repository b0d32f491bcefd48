package scheduler

import (
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/util/text"
)

// whyStranded says why no other host takes the replicas that a drained one keeps. It names a few hosts for each cause.
func whyStranded(hosts []Host, parties []Party, targets []int32) string {
	var causes []string
	hostsByCause := map[string][]string{}
	for i, host := range hosts {
		cause := whyFull(host, parties[i], targets[i])
		if cause != "" && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
		hostsByCause[cause] = append(hostsByCause[cause], host.Name)
	}
	if len(causes) == 0 {
		return "it is placed in no other cluster that is in service"
	}
	for i, cause := range causes {
		causes[i] = text.List(hostsByCause[cause]) + ": " + cause
	}
	return text.Line("no other cluster can take them (" + strings.Join(causes, "; ") + ")")
}

// whyFull is empty for a host that is no candidate at all.
func whyFull(host Host, party Party, target int32) string {
	switch {
	case host.Maintenance == Drained, host.Admission == Excluded:
		return ""
	case host.Maintenance == Cordoned:
		return "cordoned"
	case host.Unreachable:
		return "unreachable"
	case host.Admission == Frozen:
		return "suspended or leaving"
	case target >= party.Max, party.Weight == 0:
		return "replicas.clusters allows no more"
	case host.Report != nil && host.Report.Blocked != "":
		return "a dependency is not met"
	case host.Last.Capacity != nil:
		return "no room for more pods"
	}
	return "has only just become reachable"
}
