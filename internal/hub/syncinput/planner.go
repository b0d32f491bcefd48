package syncinput

import (
	"context"

	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/tenancy"
)

// Planner renders the plan of an owner that has no binding: a KubeFed federated object in one cluster.
type Planner interface {
	// Plan returns the same pointer for as long as its arguments are the same, or nil if there is nothing to apply.
	// The planner itself knows whether its owner is confined.
	Plan(*apicatalog.Catalog, plan.Access) *plan.Plan
}

// ForPlanner returns the work item for the key's planner. It has no Sink yet.
func (s *Sync) ForPlanner(ctx context.Context, planner Planner) (*syncer.WorkItem, error) {
	env, err := s.environment(ctx, tenancy.Tenant{})
	if err != nil {
		return nil, err
	}
	s.item = &syncer.WorkItem{
		Plan:         s.state.plans.planOfPlanner(s.request.Owner, planner, env),
		Catalog:      env.catalog,
		Suspended:    s.cluster.Suspended,
		Dependencies: s,
	}
	return s.item, nil
}

// SetPlanner makes a key's plan known to the other owners in its cluster, so that they are ordered against it.
// A nil planner removes it.
func (r *Reader) SetPlanner(key syncer.Key, planner Planner) {
	r.mu.Lock()
	plans := r.acquirePlans(key.Cluster)
	r.mu.Unlock()

	replaced := plans.setPlanner(key.Owner, planner)

	// Each planner keeps one reference to the cache.
	r.mu.Lock()
	if replaced {
		r.releasePlans(plans)
	}
	if planner == nil {
		r.releasePlans(plans)
	}
	r.mu.Unlock()
	r.tracker.changedDebounced(reference{part: clusterPlans, name: key.Cluster}, r.options.Timers)
}

// HasPlanners reports whether any federated object of a namespace has a planner for the cluster.
func (s *Sync) HasPlanners(namespace string) bool { return s.state.plans.hasPlanners(namespace) }

// ExpectPlanners delays all pruning until done is called, since any federated object may depend on what is pruned.
func (r *Reader) ExpectPlanners() (done func()) {
	r.loadingPlanners.Store(true)
	return func() { r.loadingPlanners.Store(false) }
}

// SetPlannersMissing holds all pruning, with a message that says which federated objects cannot be read.
// The empty message ends that.
func (r *Reader) SetPlannersMissing(message string) {
	if previous := r.whyPlannersMissing.Swap(&message); ptr.Deref(previous, "") != message {
		r.tracker.changed(reference{part: missingPlanners})
	}
}
