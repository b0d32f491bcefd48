package scheduler

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// DefaultRemovalDelay applies to a stack that sets no removalDelay.
const DefaultRemovalDelay = 5 * time.Minute

// Input is all that a scheduling decision depends on.
type Input struct {
	Now          time.Time
	RemovalDelay time.Duration
	Placement    Matcher
	// Permitted picks the clusters that the stack's namespace may use. Nil permits all.
	Permitted *Matcher
	// Narrowed lists the members that have a placement of their own.
	Narrowed []Member
	Clusters []Cluster
	// Current says what each cluster was last given, by cluster name.
	Current map[string]Current
}

// Member is a member with a placement of its own.
type Member struct {
	Name      string
	Placement Matcher
}

// Current is what a cluster was last given.
type Current struct {
	// Placed is false when the stack is being removed from the cluster.
	Placed bool
	// Has reports whether the cluster was given a member.
	Has     func(member string) bool
	Leaving []v1alpha1.Leaving
	// Outgoing names the members whose replicas here wait for their replacements elsewhere.
	Outgoing []string
}

// Verdict is what becomes of a stack in one cluster.
type Verdict string

const (
	// Place gives the cluster the latest revision.
	Place Verdict = "Place"
	// Linger leaves the cluster as it is, although it is no longer selected.
	Linger Verdict = "Linger"
	// Remove empties the cluster.
	Remove Verdict = "Remove"
	// Await is for a cluster that the placement names but that is not joined.
	Await Verdict = "Await"
	// Refuse is for a cluster that is selected, but not permitted. It gets nothing new, and loses nothing.
	Refuse Verdict = "Refuse"
	// Forget drops the record of a cluster that is no longer joined, and leaves its objects.
	Forget Verdict = "Forget"
)

// Decision is the outcome for one cluster.
type Decision struct {
	Verdict Verdict
	// Omit names the members that the cluster does not get.
	Omit []string
	// Leaving lists the removals that are put off.
	Leaving []v1alpha1.Leaving
}

// Result is the outcome for the fleet.
type Result struct {
	// Clusters has a decision for each cluster that gets, had, or is named by the stack.
	Clusters map[string]Decision
	// Recheck is when the first delay runs out, or zero.
	Recheck time.Time
}

// Schedule decides which clusters get a stack, and which of its members.
func Schedule(in Input) Result {
	s := schedule{Input: in, clock: clock{now: in.Now}, result: Result{Clusters: map[string]Decision{}}}
	stack := s.judge("", in.Placement)
	members := make([]selection, len(in.Narrowed))
	for i, member := range in.Narrowed {
		members[i] = s.judge(member.Name, member.Placement)
	}

	joined := make(map[string]bool, len(in.Clusters))
	for _, cluster := range in.Clusters {
		joined[cluster.Name] = true
		current, known := in.Current[cluster.Name]
		selected := in.Placement.Matches(cluster) && !cluster.Draining
		switch {
		case selected && (in.Permitted == nil || in.Permitted.Matches(cluster)):
			s.result.Clusters[cluster.Name] = s.place(cluster, members)
		case selected && (current.Placed || !known):
			s.result.Clusters[cluster.Name] = Decision{Verdict: Refuse}
		case known && (selected || cluster.Draining):
			s.result.Clusters[cluster.Name] = s.leave(current, selection{}, Remove)
		case known:
			s.result.Clusters[cluster.Name] = s.leave(current, stack, Remove)
		}
	}

	// A missing cluster may be on its way back, as in a restore, so its record gets the same delay.
	for name, current := range in.Current {
		if !joined[name] {
			s.result.Clusters[name] = s.leave(current, selection{delays: true, matchesAny: true}, Forget)
		}
	}
	for name := range in.Placement.names {
		if !joined[name] {
			s.result.Clusters[name] = Decision{Verdict: Await}
		}
	}
	s.result.Recheck = s.recheck
	return s.result
}

type schedule struct {
	Input
	clock
	result Result
}

// selection is a placement, the stack's or a member's, seen against the whole fleet.
type selection struct {
	member     string
	matcher    Matcher
	delays     bool
	matchesAny bool
}

func (s *schedule) judge(member string, matcher Matcher) selection {
	return selection{
		member:     member,
		matcher:    matcher,
		delays:     matcher.selector != nil,
		matchesAny: slices.ContainsFunc(s.Clusters, matcher.Matches),
	}
}

func (s *schedule) place(cluster Cluster, members []selection) Decision {
	decision := Decision{Verdict: Place}
	current := s.Current[cluster.Name]
	for _, member := range members {
		if member.matcher.Matches(cluster) {
			continue
		}
		if current.Placed && current.Has(member.member) {
			if leaving, putOff := s.putOff(current, member); putOff {
				decision.Leaving = append(decision.Leaving, leaving)
				continue
			}
		}
		decision.Omit = append(decision.Omit, member.member)
	}
	return decision
}

func (s *schedule) leave(current Current, stack selection, atLast Verdict) Decision {
	if current.Placed {
		if leaving, putOff := s.putOff(current, stack); putOff {
			return Decision{Verdict: Linger, Leaving: []v1alpha1.Leaving{leaving}}
		}
	}
	return Decision{Verdict: atLast}
}

// putOff reports whether something that a cluster has, but is no longer selected for, stays for now.
func (s *schedule) putOff(current Current, of selection) (v1alpha1.Leaving, bool) {
	leaving, delayed := s.delay(current, of)
	leaving.AwaitsReplacements = !delayed && (slices.Contains(current.Outgoing, of.member) || of.member == "" && len(current.Outgoing) > 0)
	return leaving, delayed || leaving.AwaitsReplacements
}

func (s *schedule) delay(current Current, of selection) (v1alpha1.Leaving, bool) {
	leaving := v1alpha1.Leaving{Member: of.member}
	if !of.delays {
		return leaving, false
	}
	if !of.matchesAny {
		return leaving, true
	}
	if s.RemovalDelay <= 0 {
		return leaving, false
	}
	// The API stores whole seconds. Rounding up keeps the delay from being cut short.
	leaving.Since = &metav1.Time{Time: s.Now.Add(time.Second - 1).Truncate(time.Second)}
	for _, earlier := range current.Leaving {
		if earlier.Member == of.member && earlier.Since != nil {
			leaving.Since = earlier.Since
		}
	}
	due := leaving.Since.Add(s.RemovalDelay)
	if s.passed(due) {
		return leaving, false
	}
	leaving.RemoveAt = &metav1.Time{Time: due.Truncate(time.Second)}
	return leaving, true
}
