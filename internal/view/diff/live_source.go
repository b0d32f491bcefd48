package diff

import (
	"context"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

// liveSource is a syncer.Source for bindings as they are stored. It resolves no render and no value that they lack.
type liveSource struct{ predictedSource }

func (s liveSource) WorkItem(ctx context.Context, request *syncer.Request) (*syncer.WorkItem, error) {
	hub, binding := s.BeginSync(request), s.bindings[request.Cluster]
	if usable, halted, err := hub.ReadCluster(ctx); !usable {
		return halted, err
	}
	item, err := hub.ForBinding(ctx, binding, s.stack)
	if err != nil || item.Plan == nil {
		return item, err
	}
	if len(item.Plan.Inputs) > 0 && len(item.Plan.RenderErrors) == 0 {
		hub.UseResolutions(hub.InputResolver(ctx, binding).FromHub(ctx, false))
	}
	item.Dependencies = reportedFederated{Dependencies: item.Dependencies, met: metDependencies(item.Plan, binding)}
	return item, nil
}

// reportedFederated takes the state of a dependency on one of KubeFed's objects from a binding's status, because
// evaluating it takes the controller's watches.
type reportedFederated struct {
	syncer.Dependencies
	met map[plan.Dependency]bool
}

func (r reportedFederated) Evaluate(ctx context.Context, on plan.Dependency, inCluster apply.Evaluator, budget *apply.CELBudget) decide.DependencyStatus {
	if _, isStack := on.Stack(); isStack || on.Input != nil {
		return r.Dependencies.Evaluate(ctx, on, inCluster, budget)
	}
	return decide.DependencyStatus{Met: r.met[on], Message: "see the member's status"}
}

// metDependencies returns the external dependencies that some member has got past.
func metDependencies(of *plan.Plan, binding *v1alpha1.StackBinding) map[plan.Dependency]bool {
	isPast := map[string]bool{}
	for _, member := range binding.Status.Members {
		isPast[member.Name] = member.State != v1alpha1.StateWaiting
	}
	met := map[plan.Dependency]bool{}
	for _, member := range of.Members {
		for on := range member.ExternalDependencies {
			met[*on] = met[*on] || isPast[member.Name]
		}
	}
	return met
}
