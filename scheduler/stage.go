package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/internal/util/text"
)

// stage is a stage of a rollout. Its clusters are set by groupByStage.
type stage struct {
	v1alpha1.Stage
	matcher  Matcher
	clusters []Participant
}

// concurrency returns how many clusters may be updated at once. It rounds up, so that it is never zero.
func (s stage) concurrency() int {
	count, err := intstr.GetScaledValueFromIntOrPercent(s.MaxConcurrent, len(s.clusters), true)
	if err != nil {
		return len(s.clusters)
	}
	return count
}

func (s stage) soak() time.Duration { return ptr.Deref(s.Soak, metav1.Duration{}).Duration }

// whyTooSmall is empty if the stage has as many clusters as its minClusters asks for. One that is not joined does not
// count, because it may belong to another stage.
func (s stage) whyTooSmall() string {
	joined := 0
	for _, cluster := range s.clusters {
		if !cluster.Unjoined {
			joined++
		}
	}
	if joined >= int(s.MinClusters) {
		return ""
	}
	return fmt.Sprintf("has %s, but minClusters is %d: add clusters to the stage, or lower minClusters", text.Count(joined, "cluster"), s.MinClusters)
}

// Stages returns the stages that a rollout over some clusters goes through, each with the names of its clusters.
func (s Strategy) Stages(clusters []Participant) iter.Seq2[v1alpha1.Stage, []string] {
	return func(yield func(v1alpha1.Stage, []string) bool) {
		for _, stage := range s.groupByStage(clusters) {
			var names []string
			for _, cluster := range stage.clusters {
				names = append(names, cluster.Name)
			}
			if !yield(stage.Stage, names) {
				return
			}
		}
	}
}

// groupByStage returns the stages with their clusters. It leaves out those that have none and need none.
func (s Strategy) groupByStage(clusters []Participant) []stage {
	stages := append(slices.Clone(s.stages), stage{Stage: v1alpha1.Stage{Name: LastStage}, matcher: Everywhere()})
	for _, cluster := range slices.SortedFunc(slices.Values(clusters), func(a, b Participant) int { return cmp.Compare(a.Name, b.Name) }) {
		// The labels of a cluster that is not joined are unknown. It could be the canary, so it goes in the first stage.
		index := slices.IndexFunc(stages, func(s stage) bool { return cluster.Unjoined || s.matcher.Matches(cluster.Cluster) })
		stages[index].clusters = append(stages[index].clusters, cluster)
	}
	return slices.DeleteFunc(stages, func(s stage) bool { return len(s.clusters) == 0 && s.MinClusters == 0 })
}

// batches groups the clusters of a stage that lack a revision. Clusters that wait for each other's members are in
// one batch, because they must be updated together. Each batch comes after those that it waits for.
func (s stage) batches(revision string) (batches [][]Participant) {
	outdated := slices.DeleteFunc(slices.Clone(s.clusters), func(cluster Participant) bool { return cluster.Revision == revision })
	type vertex struct{ cluster, member string }
	var edges []graph.Edge[vertex]
	waits := graph.New[vertex]()
	for _, cluster := range outdated {
		waits.AddVertex(vertex{cluster: cluster.Name})
		for _, member := range cluster.Awaits {
			edges = append(edges, graph.Edge[vertex]{From: vertex{cluster: cluster.Name}, To: vertex{member: member}})
		}
		for _, member := range cluster.Provides {
			edges = append(edges, graph.Edge[vertex]{From: vertex{member: member}, To: vertex{cluster: cluster.Name}})
		}
	}
	for _, edge := range edges {
		waits.AddEdge(edge.From, edge.To)
	}
	component, condensed, byComponent := waits.Components(), graph.New[int](), map[int][]Participant{}
	for _, cluster := range outdated {
		number := component[vertex{cluster: cluster.Name}]
		condensed.AddVertex(number)
		byComponent[number] = append(byComponent[number], cluster)
	}
	for _, edge := range edges {
		if from, to := component[edge.From], component[edge.To]; from != to {
			condensed.AddEdge(from, to)
		}
	}
	order, _ := condensed.Order() // The graph of components has no cycle.
	for _, number := range order {
		if len(byComponent[number]) > 0 {
			batches = append(batches, byComponent[number])
		}
	}
	return batches
}

// whyImpossible says why a revision can never complete all stages. It is empty if the revision can.
func whyImpossible(stages []stage, revision string) string {
	// later has, by member, a cluster of a later stage that provides the member and lacks the revision.
	later := map[string]string{}
	for _, s := range slices.Backward(stages) {
		anyAwaits := false
		for _, cluster := range s.clusters {
			for _, member := range cluster.Awaits {
				anyAwaits = true
				if later[member] != "" {
					return fmt.Sprintf("%s in stage %s waits for member %s in %s, which comes later", cluster.Name, s.Name, member, later[member])
				}
			}
		}
		if anyAwaits && s.MaxConcurrent != nil {
			for _, batch := range s.batches(revision) {
				if len(batch) > s.concurrency() {
					return fmt.Sprintf("%s in stage %s wait for each other's members, but maxConcurrent is %s", joinNames(batch), s.Name, s.MaxConcurrent)
				}
			}
		}
		for _, cluster := range s.clusters {
			for _, member := range cluster.Provides {
				if cluster.Revision != revision {
					later[member] = cluster.Name + " of stage " + s.Name
				}
			}
		}
	}
	return ""
}

func joinNames(clusters []Participant) string {
	names := make([]string, len(clusters))
	for i, cluster := range clusters {
		names[i] = cluster.Name
	}
	return text.List(names)
}
