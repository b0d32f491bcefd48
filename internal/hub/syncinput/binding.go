package syncinput

import (
	"context"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/renders"
)

// ForBinding returns the work item for a stack's binding. It has no Sink yet.
func (s *Sync) ForBinding(ctx context.Context, binding *v1alpha1.StackBinding, stack *v1alpha1.FederatedStack) (*syncer.WorkItem, error) {
	tenant, err := s.trackTenant(ctx, binding.Namespace)
	if err != nil {
		return nil, err
	}
	// A stack may always be removed from a cluster.
	if binding.Spec.Assignment != nil && !tenant.Clusters.Matches(s.cluster) {
		return Halted(v1alpha1.StateFailed, tenant.DeniedMessage), nil
	}
	env, err := s.environment(ctx, tenant)
	if err != nil {
		return nil, err
	}
	rendered, err := s.state.plans.ownPlan(ctx, binding, env)
	if err != nil || rendered.isIncomplete() {
		// Revisions are tracked only while one is missing, and it may have arrived in between.
		s.track(reference{part: stackRevisions, stack: bindings.StackOf(binding)})
		rendered, err = s.state.plans.ownPlan(ctx, binding, env)
	}
	if err != nil || rendered.isIncomplete() {
		s.request.RetryAfter(s.options.Timers.RevisionRetry)
	}
	if err != nil {
		return Halted(v1alpha1.StateFailed, err.Error()), nil
	}
	jobRuns, err := decide.JobRunsOf(binding)
	if err != nil {
		return Halted(v1alpha1.StateFailed, err.Error()), nil
	}
	hooks, err := decide.HookStateOf(binding)
	if err != nil {
		return Halted(v1alpha1.StateFailed, err.Error()), nil
	}

	s.binding, s.stack, s.lost, s.renders = binding, stack, rendered.lost, rendered.renders
	s.values = rendered.values
	for _, hash := range s.values.Lost {
		s.TrackValue(bindings.StackOf(binding), hash)
	}
	s.item = &syncer.WorkItem{
		Plan:    rendered.plan,
		Catalog: env.catalog,
		// After a restart, a request to suspend may not have reached the binding yet.
		Suspended:    binding.Spec.Suspend || bindings.RequestsOf(stack).Suspends(s.cluster.Suspended, s.request.Cluster),
		JobRuns:      jobRuns,
		Hooks:        hooks,
		Retries:      binding.Spec.Retries,
		InConflict:   membersInConflict(binding),
		LastApplied:  bindings.LastApplied(binding),
		Diagnosed:    diagnosedObjects(binding),
		Dependencies: s,
	}
	return s.item, nil
}

// LostRevisions returns the binding's earlier assignments whose revisions cannot be read. The plan lacks their objects.
func (s *Sync) LostRevisions() []v1alpha1.Assignment { return s.lost }

// Renders returns the renders that the plan was made with.
func (s *Sync) Renders() renders.Opened { return s.renders }

func diagnosedObjects(binding *v1alpha1.StackBinding) map[string]bool {
	diagnosed := map[string]bool{}
	for _, member := range binding.Status.Members {
		if member.Cause.Reason != "" {
			diagnosed[member.Cause.Object] = true
		}
	}
	return diagnosed
}

func membersInConflict(binding *v1alpha1.StackBinding) map[string]bool {
	inConflict := map[string]bool{}
	for _, member := range binding.Status.Members {
		if member.State == v1alpha1.StateConflict {
			inConflict[member.Name] = true
		}
	}
	return inConflict
}
