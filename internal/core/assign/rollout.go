package assign

import (
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// pickRevisions decides which revision each cluster runs.
func (a *assigner) pickRevisions() {
	stack, placements := a.in.Stack, a.place(a.in.Latest)
	state := bindings.RolloutOf(stack)
	// An edit that removes spec.rollout but does not compile must not skip the stages of the last good revision.
	stateStillApplies := state.Revision == a.in.Latest.Hash && (state.Rejected || a.in.Frozen)
	staged := stack.Spec.Rollout != nil || state.Paused || stateStillApplies
	// A blocked cluster stays on its earlier revision, at which its share of replicas can still change. Without stages
	// or shares it can just as well get the latest revision, and wait there.
	gated := a.in.WhyBlocked != nil && (staged || bindings.DividesReplicas(stack))

	for cluster, placement := range placements {
		placed := placement.Verdict == scheduler.Place
		if placed && gated {
			a.blocked[cluster] = a.in.WhyBlocked(cluster, placement.Omit)
		}
		current := a.currentAssignment(cluster)
		switch {
		case current != nil && (!placed || a.blocked[cluster] != ""):
			a.revisions[cluster] = current.Revision
		case placed:
			a.revisions[cluster] = a.in.Latest.Hash
		}
	}
	if staged && !a.in.FinalState {
		a.advanceRollout(state, placements)
	}
}

// advanceRollout takes one step of a staged rollout, which overrides the revisions of the clusters in it.
func (a *assigner) advanceRollout(state v1alpha1.RolloutState, placements map[string]scheduler.Decision) {
	stack := a.in.Stack
	// If spec.rollout was added in the same edit as the change, only the history knows the stable revision.
	for _, entry := range stack.Status.History {
		if state.Stable == "" && entry.Outcome == v1alpha1.RolloutComplete {
			state.Stable = entry.Revision
		}
	}
	pausedByUser := state.Paused
	strategy, err := scheduler.StrategyOf(&stack.Spec)
	if a.in.Frozen && (err != nil || stack.Spec.Rollout == nil) {
		// The stages are unknown, so the rollout pauses. That pause is not stored.
		strategy, state.Paused = scheduler.Strategy{}, true
	}
	step := scheduler.Roll(scheduler.Rollout{
		Now:      a.in.Now,
		Started:  a.in.Started,
		Strategy: strategy,
		State:    state,
		Latest:   a.in.Latest.Hash,
		Stored:   a.isStored,
		Clusters: append(a.participants(placements), a.unreachedParticipants(placements)...),
	})
	step.State.Paused = pausedByUser
	if step.State.Rejected {
		latest, stable := a.in.Stored[a.in.Latest.Hash], a.in.Stored[step.State.Stable]
		step.Status.Message = fmt.Sprintf("revision %d is rolled back to %d: %s", latest.Number, stable.Number, step.Status.Message)
	}
	step.Status.Message = text.Line(step.Status.Message)

	maps.Copy(a.revisions, step.Revisions)
	a.result.State, a.result.Rollout = step.State, &step.Status
	a.recheckAt(step.Recheck)
}

// participants returns the clusters in the rollout: those that the stack is placed in, and those that have it and
// may be joined again.
func (a *assigner) participants(placements map[string]scheduler.Decision) []scheduler.Participant {
	var participants []scheduler.Participant
	omitted := map[string][]string{}
	suspended := bindings.RequestsOf(a.in.Stack).Suspended
	for name, placement := range placements {
		cluster, joined := a.in.Clusters[name]
		current := a.currentAssignment(name)
		mayRejoin := !joined && current != nil && placement.Verdict != scheduler.Forget
		if placement.Verdict != scheduler.Place && !mayRejoin {
			continue
		}
		cluster.Name = name
		cluster.Suspended = cluster.Suspended || suspended.Has(name)
		participant := scheduler.Participant{Cluster: cluster, Unjoined: !joined, Waits: a.blocked[name]}
		omitted[name] = placement.Omit
		if current != nil {
			setProgress(&participant, a.in.Bindings[name])
			omitted[name] = a.omittedMembers(name, a.in.Latest, placement.Omit, current.Shares)
		}
		if !joined {
			participant.Standing, participant.Cause = scheduler.Unreachable, bindings.NotJoined
		}
		participants = append(participants, participant)
	}
	a.setCrossClusterMembers(participants, omitted)
	return participants
}

// setProgress copies into a participant what its binding says about its revision and its health.
func setProgress(participant *scheduler.Participant, binding *v1alpha1.StackBinding) {
	participant.Revision = binding.Spec.Assignment.Revision
	participant.Cause = bindings.ClusterStatusOf(binding).Message
	participant.Relapsed = binding.Status.Relapsed
	participant.Since = ptr.Deref(binding.Status.Since, metav1.MicroTime{}).Time
	if standing := bindings.StandingOf(&binding.Status); bindings.StatusIsCurrent(binding) || standing == scheduler.Unreachable {
		participant.Standing = standing
	}
}

// setCrossClusterMembers records which members each joined participant awaits in other clusters, and which of all
// the awaited members it runs itself. omitted has, by cluster, the members that it does not get.
func (a *assigner) setCrossClusterMembers(participants []scheduler.Participant, omitted map[string][]string) {
	awaitedByOmitted, allAwaited := map[string][]string{}, sets.New[string]()
	for i := range participants {
		participant := &participants[i]
		if participant.Unjoined {
			continue
		}
		key := strings.Join(omitted[participant.Name], " ")
		if _, cached := awaitedByOmitted[key]; !cached {
			awaitedByOmitted[key] = a.in.Latest.MembersAwaitedElsewhere(omitted[participant.Name])
		}
		participant.Awaits = awaitedByOmitted[key]
		allAwaited.Insert(participant.Awaits...)
	}
	if len(allAwaited) == 0 {
		return
	}
	for i := range participants {
		if participant := &participants[i]; !participant.Unjoined {
			participant.Provides = sets.List(allAwaited.Clone().Delete(omitted[participant.Name]...))
		}
	}
}

// unreachedParticipants returns the clusters that a frozen stack selects, but that its first rollout has not
// reached. Without them, their stages would look empty and pass.
func (a *assigner) unreachedParticipants(placements map[string]scheduler.Decision) (unreached []scheduler.Participant) {
	if !a.in.Frozen || bindings.RolloutOf(a.in.Stack).Stable != "" {
		return nil
	}
	for name, cluster := range a.in.Clusters {
		if placements[name].Verdict == scheduler.Place || !a.in.Permitted.Matches(cluster) {
			continue
		}
		if plan.MayBePlaced(&a.in.Stack.Spec, bindings.WholeStack, cluster) {
			unreached = append(unreached, scheduler.Participant{Cluster: cluster, Waits: "waits for a spec that compiles"})
		}
	}
	return unreached
}
