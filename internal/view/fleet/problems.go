package fleet

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// Problem is one root cause, with everything that it keeps from being ready.
type Problem struct {
	Severity Severity `json:"severity"`
	// Reason is a fault of pods, or else a state, or the reason of a stack's Ready condition.
	Reason string `json:"reason"`
	// Messages has each wording of the cause, with the one from the most clusters first.
	Messages []Message `json:"messages"`
	// Sources says where the cause is.
	Sources []Location `json:"sources"`
	// Blocked has the stacks that wait for a source in another stack or cluster.
	Blocked []Location         `json:"blocked,omitempty"`
	Remedy  stackstatus.Remedy `json:"remedy,omitzero"`
}

// Message is the wording of a cause in some clusters. There are none if it is about a stack as a whole.
type Message struct {
	Text     string   `json:"text"`
	Clusters []string `json:"clusters,omitempty"`
}

// Location is a stack or one of its members, in some clusters or as a whole.
type Location struct {
	Namespace string `json:"namespace"`
	Stack     string `json:"stack"`
	Member    string `json:"member,omitempty"`
	// Object is the one of the member's objects that is not ready.
	Object   string   `json:"object,omitempty"`
	Clusters []string `json:"clusters,omitempty"`
}

// problemKey is the same for all traces with one root cause.
type problemKey struct {
	reason, subject string
	where           place
}

// place is a Location without its clusters.
type place struct{ namespace, stack, member, object string }

func keyOf(trace stackstatus.Trace, where place) problemKey {
	key := problemKey{reason: cmp.Or(string(trace.Cause.Reason), string(trace.State)), subject: trace.Cause.Subject, where: where}
	switch {
	// These lie outside the stack, so many stacks can have the same one.
	case trace.State == v1alpha1.StateUnreachable, trace.Cause.Reason == v1alpha1.CauseImagePull:
		key.where = place{}
	case trace.State == v1alpha1.StateWaiting:
		key.subject, key.where = trace.Message, place{}
	}
	return key
}

// problemSet collects traces by root cause.
type problemSet map[problemKey]*problemGroup

type problemGroup struct {
	first stackstatus.Trace
	// These have the clusters of each message and place.
	messages         map[string]sets.Set[string]
	sources, blocked map[place]sets.Set[string]
}

func (s problemSet) add(trace stackstatus.Trace) {
	waiter, root := trace.Steps[0], trace.Root()
	source := place{root.Stack.Namespace, root.Stack.Name, root.Member, trace.Cause.Object}
	key := keyOf(trace, source)
	if s[key] == nil {
		s[key] = &problemGroup{first: trace, messages: map[string]sets.Set[string]{}, sources: map[place]sets.Set[string]{}, blocked: map[place]sets.Set[string]{}}
	}
	group := s[key]
	addCluster(group.messages, trace.Message, root.Cluster)
	addCluster(group.sources, source, root.Cluster)
	if waiter.Stack != root.Stack || waiter.Cluster != root.Cluster {
		addCluster(group.blocked, place{namespace: waiter.Stack.Namespace, stack: waiter.Stack.Name}, waiter.Cluster)
	}
}

// addCluster adds only the key if the cluster is empty.
func addCluster[K comparable](clusters map[K]sets.Set[string], key K, cluster string) {
	if clusters[key] == nil {
		clusters[key] = sets.New[string]()
	}
	if cluster != "" {
		clusters[key].Insert(cluster)
	}
}

// sorted puts the most severe problems first, and among those the ones that reach furthest.
func (s problemSet) sorted() []Problem {
	problems := make([]Problem, 0, len(s))
	for key, group := range s {
		problem := Problem{
			Severity: SeverityOf(group.first.State, group.first.Cause.Reason), Reason: key.reason,
			Sources: locations(group.sources), Blocked: locations(group.blocked), Remedy: group.first.Remedy(),
		}
		for text, clusters := range group.messages {
			problem.Messages = append(problem.Messages, Message{Text: text, Clusters: sets.List(clusters)})
		}
		slices.SortFunc(problem.Messages, func(a, b Message) int { return cmp.Or(len(b.Clusters)-len(a.Clusters), cmp.Compare(a.Text, b.Text)) })
		problems = append(problems, problem)
	}
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Severity.Compare(b.Severity), b.reach()-a.reach(), a.Sources[0].place().compare(b.Sources[0].place()),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Messages[0].Text, b.Messages[0].Text))
	})
	return problems
}

// reach counts the places and clusters that a problem affects.
func (p Problem) reach() (count int) {
	for _, locations := range [][]Location{p.Sources, p.Blocked} {
		for _, location := range locations {
			count += max(1, len(location.Clusters))
		}
	}
	return count
}

func locations(clusters map[place]sets.Set[string]) (all []Location) {
	for _, where := range slices.SortedFunc(maps.Keys(clusters), place.compare) {
		all = append(all, Location{Namespace: where.namespace, Stack: where.stack, Member: where.member, Object: where.object, Clusters: sets.List(clusters[where])})
	}
	return all
}

func (l Location) place() place { return place{l.Namespace, l.Stack, l.Member, l.Object} }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.namespace, other.namespace), cmp.Compare(p.stack, other.stack), cmp.Compare(p.member, other.member), cmp.Compare(p.object, other.object))
}
