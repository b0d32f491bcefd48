package multicluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/live"
)

const (
	// maxNamedClusters and maxProblemLines keep the problems of a large fleet on one screen.
	maxNamedClusters = 10
	maxProblemLines  = 10
)

// Failure says why all or part of a cluster's output is missing.
type Failure struct {
	Cluster string `json:"cluster"`
	Message string `json:"message"`
}

// problem is a message that several clusters may have.
type problem struct {
	isFailure bool
	message   string
}

// Outcome is how the reading of some clusters went.
type Outcome struct {
	// Items counts what was read.
	Items int

	clusters int
	problems map[problem]sets.Set[string]
	// unprinted is the part of problems that has not been printed yet.
	unprinted map[problem]sets.Set[string]
	failed    sets.Set[string]
	// lackKind has the clusters that lack a kind, by its name. That is no failure as long as another has it.
	lackKind map[string]sets.Set[string]
}

func newOutcome(clusters int) *Outcome {
	return &Outcome{
		clusters: clusters, failed: sets.New[string](), lackKind: map[string]sets.Set[string]{},
		problems: map[problem]sets.Set[string]{}, unprinted: map[problem]sets.Set[string]{},
	}
}

// add reports whether there is a problem to print.
func (o *Outcome) add(cluster string, items int, note string, err error) bool {
	o.Items += items
	found := problem{message: note}
	if err != nil {
		missing, lacksKind := errors.AsType[*live.NotServedError](err)
		found = problem{isFailure: !lacksKind, message: live.Explain(err)}
		if lacksKind {
			insert(o.lackKind, missing.Name, cluster)
		} else {
			o.failed.Insert(cluster)
		}
	}
	if found.message != "" && !o.problems[found].Has(cluster) {
		insert(o.problems, found, cluster)
		insert(o.unprinted, found, cluster)
	}
	return len(o.unprinted) > 0
}

func insert[K comparable](into map[K]sets.Set[string], key K, cluster string) {
	if into[key] == nil {
		into[key] = sets.New[string]()
	}
	into[key].Insert(cluster)
}

// failures is sorted, and never nil.
func (o *Outcome) failures() []Failure {
	failures := []Failure{}
	for found, clusters := range o.problems {
		for cluster := range clusters {
			if found.isFailure {
				failures = append(failures, Failure{Cluster: cluster, Message: found.message})
			}
		}
	}
	slices.SortFunc(failures, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Message, b.Message))
	})
	return failures
}

// printNewProblems prints a line for each message, failures first, and those of the most clusters first among them.
func (o *Outcome) printNewProblems(errOut io.Writer) {
	level := map[bool]string{true: "warning", false: "note"}
	sorted := slices.SortedFunc(maps.Keys(o.unprinted), func(a, b problem) int {
		return cmp.Or(cmp.Compare(level[b.isFailure], level[a.isFailure]), len(o.unprinted[b])-len(o.unprinted[a]), cmp.Compare(a.message, b.message))
	})
	shown, others := min(len(sorted), maxProblemLines), sets.New[string]()
	for _, found := range sorted[:shown] {
		fmt.Fprintf(errOut, "%s: %s: %s\n", level[found.isFailure], nameClusters(sets.List(o.unprinted[found])), text.Line(found.message))
	}
	for _, found := range sorted[shown:] {
		others.Insert(o.unprinted[found].UnsortedList()...)
	}
	if len(others) > 0 {
		fmt.Fprintf(errOut, "%s: %s: %s, which --cluster shows\n", level[sorted[shown].isFailure], nameClusters(sets.List(others)), text.Count(len(sorted)-shown, "other message"))
	}
	clear(o.unprinted)
}

// Err says what is missing from the output. partial is true if the output is still of some use.
func (o *Outcome) Err() (partial bool, err error) {
	if len(o.failed) > 0 && len(o.failed) == o.clusters && o.Items == 0 {
		return false, errors.New("no cluster could be read")
	}
	for _, kind := range slices.Sorted(maps.Keys(o.lackKind)) {
		if len(o.lackKind[kind].Union(o.failed)) == o.clusters {
			return false, fmt.Errorf("no cluster that answered has the resource type %q", kind)
		}
	}
	if len(o.failed) > 0 {
		return true, fmt.Errorf("the output is incomplete for %d of %s", len(o.failed), text.Count(o.clusters, "cluster"))
	}
	return false, nil
}

// WarnOfNames says that some clusters are reached through contexts that only have their names.
func WarnOfNames(errOut io.Writer, clusters []string) {
	if len(clusters) > 0 {
		fmt.Fprintf(errOut, "note: %s: using the context of that name, although its server is not the one that the hub uses\n", nameClusters(clusters))
	}
}

func nameClusters(names []string) string {
	switch {
	case len(names) == 1:
		return "cluster " + text.Line(names[0])
	case len(names) <= maxNamedClusters:
		return "clusters " + text.Line(strings.Join(names, ", "))
	}
	return fmt.Sprintf("clusters %s and %d more", text.Line(strings.Join(names[:maxNamedClusters], ", ")), len(names)-maxNamedClusters)
}
