package dashboard

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const maxRows = 100

// fleetPage has the problems and the matrix of what the filters select. Totals and Namespaces ignore them.
type fleetPage struct {
	Totals     totals               `json:"totals"`
	Namespaces []string             `json:"namespaces"`
	Problems   excerpt[problemCard] `json:"problems"`
	matrix
	// FilterError says why the filter on clusters is ignored.
	FilterError string `json:"filterError,omitempty"`
}

type totals struct {
	Stacks        int `json:"stacks"`
	ReadyStacks   int `json:"readyStacks"`
	Clusters      int `json:"clusters"`
	ReadyClusters int `json:"readyClusters"`
	// Placements counts the pairs of a stack and a cluster.
	Placements map[fleet.Severity]int `json:"placements"`
	Problems   map[fleet.Severity]int `json:"problems"`
}

func newFleetPage(view hubView, params url.Values) fleetPage {
	stacks := view.stacks.Sorted()
	report := fleet.NewReport(stacks, nil, view.stacks.Get)
	page, namespaces := fleetPage{Totals: totalsOf(report, view.clusters.value)}, sets.New[string]()
	for _, stack := range stacks {
		namespaces.Insert(stack.Namespace)
	}
	page.Namespaces = sets.List(namespaces)

	inCluster, err := view.clusterFilter(params.Get("clusters"))
	if err != nil {
		page.FilterError = err.Error()
	}
	selected := sets.New[link]()
	for _, row := range report.Stacks {
		if matchesStack(row, params) {
			selected.Insert(link{Namespace: row.Namespace, Stack: row.Name})
		}
	}
	if inCluster != nil || selected.Len() < len(stacks) {
		stacks = slices.DeleteFunc(stacks, func(stack stackstatus.Stack) bool {
			return !selected.Has(link{Namespace: stack.Namespace, Stack: stack.Name})
		})
		report = fleet.NewReport(stacks, inCluster, view.stacks.Get)
	}
	number, _ := strconv.Atoi(params.Get("page"))
	page.Problems, page.matrix = cardsOf(report.Problems), newMatrix(report.Stacks, params.Get("unfold") == "", number)
	return page
}

func totalsOf(report fleet.Report, clusters []query.Cluster) totals {
	sum := totals{Stacks: len(report.Stacks), Clusters: len(clusters), Placements: map[fleet.Severity]int{}, Problems: map[fleet.Severity]int{}}
	for _, stack := range report.Stacks {
		if stack.Ready {
			sum.ReadyStacks++
		}
		for _, placement := range stack.Clusters {
			sum.Placements[placement.Severity]++
		}
	}
	for _, cluster := range clusters {
		if cluster.State == query.ClusterReady {
			sum.ReadyClusters++
		}
	}
	for _, problem := range report.Problems {
		sum.Problems[problem.Severity]++
	}
	return sum
}

// matchesStack applies the filters q, namespace and state.
func matchesStack(row fleet.Stack, params url.Values) bool {
	if namespace := params.Get("namespace"); namespace != "" && namespace != row.Namespace {
		return false
	}
	switch state := params.Get("state"); {
	case state == "Unready" && row.Severity == fleet.SeverityNone, state != "Unready" && state != "" && state != string(row.Severity):
		return false
	case params.Get("q") == "":
		return true
	}
	texts := sets.New(row.Namespace+"/"+row.Name, row.Reason, row.Message)
	for _, placement := range row.Clusters {
		texts.Insert(placement.Name, string(placement.Cause), placement.Message)
	}
	return hasAllWords(params.Get("q"), texts.UnsortedList()...)
}

// hasAllWords reports whether each word of a search is in one of some texts, in any case.
func hasAllWords(search string, texts ...string) bool {
	joined := strings.ToLower(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(joined, word) })
}

// clusterFilter takes a label selector, or a part of a name. It returns nil for all clusters.
func (v hubView) clusterFilter(filter string) (matches func(name string) bool, err error) {
	if strings.TrimSpace(filter) == "" {
		return matches, nil
	}
	if !strings.ContainsAny(filter, "=!(") {
		return func(name string) bool { return hasAllWords(filter, name) }, nil
	}
	selector, err := labels.Parse(filter)
	if err != nil {
		return nil, err
	}
	return func(name string) bool {
		cluster, _ := v.cluster(name)
		return selector.Matches(labels.Set(cluster.Labels))
	}, nil
}
