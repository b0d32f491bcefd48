package syncinput

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

// Constraints implements syncer.Dependencies.
func (s *Sync) Constraints(ctx context.Context) (constraints decide.Constraints, known bool, err error) {
	own := s.item.Plan
	if s.binding != nil {
		constraints.RemoteHolds, constraints.PlacedElsewhere = s.binding.Spec.Holds, s.binding.Spec.PlacedElsewhere
	}
	if len(s.lost) > 0 {
		constraints.Unreadable = fmt.Sprintf("revision %d cannot be read", s.lost[0].Number)
	}
	if len(s.renders.Lost) > 0 {
		constraints.Unreadable = "a chart's stored render cannot be read"
	}
	prunes := len(own.Prune) > 0
	switch {
	case !prunes && !own.HasExternalDependencies():
		s.reader.setCycle(s.request.Cluster, s.state, nil)
		return constraints, true, nil
	case prunes && s.reader.loadingPlanners.Load():
		s.request.RetryAfter(pollInterval)
		return constraints, false, nil
	case prunes:
		// Only pruning needs every plan to be up to date. A cycle is found by the last of its owners to be
		// synced, which queues the others.
		scan, err := s.recentScan(ctx)
		if scan == nil || err != nil {
			return constraints, false, err
		}
		s.addUnplanned(ctx, scan, &constraints)
		if err := ctx.Err(); err != nil {
			return constraints, false, err
		}
	}

	isCurrent := s.state.plans.readIfCurrent(own, func(all *plan.ClusterPlans) {
		cycles := all.Cycles(own)
		constraints.Cycles = cycles.Paths
		s.reader.setCycle(s.request.Cluster, s.state, cycles.Owners)
		if prunes {
			constraints.AddDependents(all, own)
		}
		constraints.Detours.Overruled = cycles.Overruled
	})
	if !isCurrent {
		s.request.RetryAfter(time.Millisecond)
		return constraints, false, nil
	}
	s.trackRelatedBindings(ctx, constraints)
	if breakCycles := constraints.BreakCycles; breakCycles != nil {
		// The applier calls this later, and it reads the cache's plans.
		constraints.BreakCycles = func(mayHave plan.MayHaveVersion) []plan.Dependents {
			s.state.plans.mu.Lock()
			defer s.state.plans.mu.Unlock()
			return breakCycles(mayHave)
		}
	}
	for id, next := range constraints.NextOwners {
		if !next.IsFederated() && s.isConfined(ctx, next.Namespace) == plan.Unknown {
			delete(constraints.NextOwners, id)
			constraints.Reserve(id, next, "its namespace cannot be read")
		}
	}
	return constraints, true, nil
}

// trackRelatedBindings has the owner synced again when a stack that its pruning may wait for has left the cluster.
func (s *Sync) trackRelatedBindings(ctx context.Context, constraints decide.Constraints) {
	related := sets.New(slices.Collect(maps.Values(constraints.PreviousOwners))...)
	for _, dependents := range constraints.Dependents {
		related.Insert(dependents.Plan.Owner)
	}
	for owner := range related {
		if owner.IsFederated() || !s.state.subscription.track(reference{part: bindingExists, stack: owner.NamespacedName, name: s.request.Cluster}) {
			continue
		}
		// The binding may have gone before it was tracked.
		if s.options.Cache.Get(ctx, bindings.Key(owner.NamespacedName, s.request.Cluster), &v1alpha1.StackBinding{}, client.UnsafeDisableDeepCopy) != nil {
			s.state.subscription.markChanged()
			s.request.RetryAfter(pollInterval)
		}
	}
}

// addUnplanned adds to the constraints what the cluster's plans do not show: owners that cannot be read, and stacks that
// are about to get a new plan.
func (s *Sync) addUnplanned(ctx context.Context, scan *clusterScan, constraints *decide.Constraints) {
	own := s.request.Owner
	s.track(reference{part: missingPlanners})
	constraints.Unreadable = cmp.Or(constraints.Unreadable, ptr.Deref(s.reader.whyPlannersMissing.Load(), ""))
	for _, stack := range scan.unreadable {
		if plan.StackOwner(stack) != own && plan.MayAffect(stack.Namespace, s.isConfined(ctx, stack.Namespace) == plan.Yes, own.Namespace) {
			s.track(reference{part: stackRevisions, stack: stack})
			s.request.RetryAfter(s.options.Timers.RevisionRetry)
			constraints.Unreadable = cmp.Or(constraints.Unreadable, "a revision of stack "+stack.String()+" cannot be read, and may depend on it")
		}
	}
	s.reserveForRollouts(ctx, scan.rollouts, constraints)
}
