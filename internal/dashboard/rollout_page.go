package dashboard

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/stackstatus"
	"fedstack.io/fedstack/scheduler"
)

const maxClustersPerStage = 24

type rolloutPage struct {
	Header stackHeader `json:"header"`
	// Stages is empty if the stack has none, or while the clusters' labels are not known.
	Stages  []stageView    `json:"stages"`
	History []revisionView `json:"history"`
	// Error says why the stages cannot be shown.
	Error string `json:"error,omitempty"`
}

type stageView struct {
	v1alpha1.Stage
	// State is Complete, Pending, or the rollout's phase for the current stage.
	State    string                   `json:"state"`
	Severity fleet.Severity           `json:"severity"`
	Approved bool                     `json:"approved,omitempty"`
	Clusters excerpt[fleet.Placement] `json:"clusters"`
	// Updated counts the clusters that are ready at the latest revision.
	Updated int `json:"updated"`
}

type revisionView struct {
	v1alpha1.RevisionStatus
	// Clusters names the first few that are assigned the revision.
	Clusters string `json:"clusters,omitempty"`
	// Undo is set if the stack can go to this revision.
	Undo *action `json:"undo,omitempty"`
}

func newRolloutPage(view hubView, stack stackstatus.Stack) rolloutPage {
	page := rolloutPage{Header: newStackHeader(stack), Stages: []stageView{}, History: []revisionView{}}
	page.Header.Actions = actionsFor(stack, "")
	clustersByRevision := map[int64][]string{}
	for _, placement := range page.Header.Clusters {
		clustersByRevision[placement.Revision] = append(clustersByRevision[placement.Revision], placement.Name)
	}
	for _, revision := range stack.Status.History {
		page.History = append(page.History, revisionView{
			RevisionStatus: revision, Clusters: text.List(slices.Sorted(slices.Values(clustersByRevision[revision.Number]))), Undo: undoTo(stack, revision),
		})
	}
	strategy, err := scheduler.StrategyOf(&stack.Spec)
	switch {
	case err != nil:
		page.Error = err.Error()
	case view.clusters.value == nil && view.clusters.err != nil:
		page.Error = view.clusters.err.Error()
	case view.clusters.done:
		page.Stages = append(page.Stages, stagesOf(view, stack, strategy, page.Header.Clusters)...)
	}
	return page
}

func stagesOf(view hubView, stack stackstatus.Stack, strategy scheduler.Strategy, placements []fleet.Placement) (stages []stageView) {
	byName := map[string]fleet.Placement{}
	// The status lists only so many of the clusters that a first rollout has yet to reach.
	if selected, err := scheduler.ByPlacement(stack.Spec.Placement); err == nil && int(stack.Status.Summary.Total) > len(placements) {
		for _, cluster := range view.clusters.value {
			if selected.Matches(scheduler.Cluster{Name: cluster.Name, Labels: cluster.Labels}) {
				byName[cluster.Name] = fleet.Placement{Name: cluster.Name, State: v1alpha1.StatePending, Severity: fleet.SeverityInfo}
			}
		}
	}
	for _, placement := range placements {
		if placement.State != v1alpha1.StateRemoving {
			byName[placement.Name] = placement
		}
	}
	var participants []scheduler.Participant
	for name := range byName {
		cluster, joined := view.cluster(name)
		participants = append(participants, scheduler.Participant{Cluster: scheduler.Cluster{Name: name, Labels: cluster.Labels}, Unjoined: !joined})
	}
	state := bindings.RolloutOf(stack.FederatedStack)
	for stage, names := range strategy.Stages(participants) {
		entry := stageView{Stage: stage, Approved: slices.Contains(state.Approved, stage.Name)}
		var clusters []fleet.Placement
		for _, name := range names {
			clusters = append(clusters, byName[name])
			if byName[name].State == v1alpha1.StateReady && byName[name].Revision == stack.Status.Revision {
				entry.Updated++
			}
		}
		entry.Clusters = firstOf(problemsFirst(fleet.Stack{Clusters: clusters}).Clusters, maxClustersPerStage)
		entry.State = stateOfStage(stack.Status.Rollout, stage.Name, slices.Contains(state.Passed, stage.Name), entry.Updated == len(names))
		entry.Severity = fleet.SeverityOf(v1alpha1.State(entry.State), "")
		stages = append(stages, entry)
	}
	return stages
}

func stateOfStage(rollout *v1alpha1.RolloutStatus, name string, passed, allUpdated bool) string {
	switch {
	case rollout == nil && !allUpdated:
		return string(v1alpha1.RolloutProgressing)
	case rollout == nil:
		return string(v1alpha1.RolloutComplete)
	case rollout.Stage == name, rollout.Phase == v1alpha1.RolloutComplete, rollout.Phase == v1alpha1.RolloutRolledBack:
		return string(rollout.Phase)
	case passed, allUpdated:
		return string(v1alpha1.RolloutComplete)
	// The status names no stage if there is only one, or if the rollout was promoted.
	case rollout.Stage == "", rollout.Stage == scheduler.LastStage:
		return string(rollout.Phase)
	}
	return string(v1alpha1.StatePending)
}
