package dashboard

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/query"
)

const maxClusterRows = 200

type clustersPage struct {
	Clusters excerpt[clusterRow] `json:"clusters"`
	// Total ignores the filter.
	Total   int  `json:"total"`
	Loading bool `json:"loading,omitempty"`
	// Error says why the clusters cannot be listed.
	Error       string `json:"error,omitempty"`
	FilterError string `json:"filterError,omitempty"`
}

type clusterRow struct {
	query.Cluster
	Severity fleet.Severity `json:"severity"`
	// Stacks counts those that are placed in the cluster.
	Stacks map[fleet.Severity]int `json:"stacks"`
}

func newClusterRow(cluster query.Cluster) clusterRow {
	return clusterRow{Cluster: cluster, Severity: fleet.SeverityOf(v1alpha1.State(cluster.State), ""), Stacks: map[fleet.Severity]int{}}
}

func newClustersPage(view hubView, params url.Values) clustersPage {
	page := clustersPage{Total: len(view.clusters.value), Loading: !view.clusters.done}
	if view.clusters.err != nil {
		page.Error = view.clusters.err.Error()
	}
	matches, err := view.clusterFilter(params.Get("clusters"))
	if err != nil {
		page.FilterError = err.Error()
	}
	var rows []clusterRow
	counts := map[string]map[fleet.Severity]int{}
	for _, cluster := range view.clusters.value {
		if matches == nil || matches(cluster.Name) {
			rows = append(rows, newClusterRow(cluster))
			counts[cluster.Name] = rows[len(rows)-1].Stacks
		}
	}
	for _, stack := range view.stacks {
		for _, placement := range fleet.Summarize(stack, nil).Clusters {
			if count := counts[placement.Name]; count != nil {
				count[placement.Severity]++
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b clusterRow) int {
		return cmp.Or(a.Severity.Compare(b.Severity), b.Stacks[fleet.SeverityError]-a.Stacks[fleet.SeverityError], b.Stacks[fleet.SeverityWarning]-a.Stacks[fleet.SeverityWarning])
	})
	page.Clusters = firstOf(rows, maxClusterRows)
	return page
}

type clusterPage struct {
	Cluster  clusterRow           `json:"cluster"`
	Problems excerpt[problemCard] `json:"problems"`
	// Stacks has only this cluster in each.
	Stacks excerpt[fleet.Stack] `json:"stacks"`
}

func newClusterPage(view hubView, name string) (clusterPage, error) {
	cluster, joined := view.cluster(name)
	report := fleet.NewReport(view.stacks.Sorted(), func(other string) bool { return other == name }, view.stacks.Get)
	if !joined && view.clusters.done && len(report.Stacks) == 0 {
		return clusterPage{}, failure(http.StatusNotFound, "there is no cluster %s that you may use", name)
	}
	return clusterPage{Cluster: newClusterRow(cluster), Problems: cardsOf(report.Problems), Stacks: firstOf(report.Stacks, maxClusterRows)}, nil
}
