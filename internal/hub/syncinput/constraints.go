package syncinput

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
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
		if err := s.readOtherOwners(ctx, &constraints); err != nil {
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

// readOtherOwners updates the cached plans of the cluster's other owners. It adds to the constraints what those
// plans do not show: owners that cannot be read, and stacks that are about to get a new plan.
func (s *Sync) readOtherOwners(ctx context.Context, constraints *decide.Constraints) error {
	own := s.item.Plan
	s.track(reference{part: clusterPlans, name: s.request.Cluster})
	s.track(reference{part: missingPlanners})
	constraints.Unreadable = cmp.Or(constraints.Unreadable, ptr.Deref(s.reader.whyPlannersMissing.Load(), ""))

	// A stack's bindings are written before its status ends the rollout, so in this order one of the two shows an edit.
	rollouts, err := s.options.ListRollouts(ctx)
	if err != nil {
		return err
	}
	clusterBindings, err := s.listClusterBindings(ctx)
	if err != nil {
		return err
	}

	environments := map[string]environment{}
	environmentOf := func(namespace string) environment {
		if _, found := environments[namespace]; !found {
			// If a namespace cannot be read, its stacks count as unconfined, and so hold all that they might.
			access := s.access
			access.Confined = s.isConfined(ctx, namespace) == plan.Yes
			environments[namespace] = environment{catalog: s.item.Catalog, access: access}
		}
		return environments[namespace]
	}
	unreadable := s.state.plans.refreshOthers(ctx, own.Owner, clusterBindings, environmentOf)
	slices.SortFunc(unreadable, func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) })
	for _, stack := range unreadable {
		if plan.MayAffect(stack.Namespace, environmentOf(stack.Namespace).access.Confined, own.Owner.Namespace) {
			s.track(reference{part: stackRevisions, stack: stack})
			s.request.RetryAfter(s.options.Timers.RevisionRetry)
			constraints.Unreadable = cmp.Or(constraints.Unreadable, "a revision of stack "+stack.String()+" cannot be read, and may depend on it")
		}
	}
	s.reserveForRollouts(ctx, rollouts, clusterBindings, constraints)
	return ctx.Err()
}

// listClusterBindings returns the cluster's bindings, followed by the saved copies of those that are being replaced.
// The copies are read both before and after the bindings, so that no replacement falls between the reads.
func (s *Sync) listClusterBindings(ctx context.Context) ([]*v1alpha1.StackBinding, error) {
	cluster := s.request.Cluster
	var list v1alpha1.StackBindingList
	savedBefore, beforeErr := s.options.Revisions.SavedBindingsIn(ctx, cluster)
	listErr := s.options.Fresh.List(ctx, &list, client.MatchingFields{hubclient.BindingClusterField: cluster}, client.UnsafeDisableDeepCopy)
	savedAfter, afterErr := s.options.Revisions.SavedBindingsIn(ctx, cluster)

	listed := make([]*v1alpha1.StackBinding, len(list.Items))
	for i := range list.Items {
		listed[i] = &list.Items[i]
	}
	return slices.Concat(listed, savedAfter, savedBefore), cmp.Or(beforeErr, listErr, afterErr)
}
