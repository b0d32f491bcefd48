package syncinput

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/timing"
)

// clusterScan is one reading of all of a cluster's bindings, which has brought their cached plans up to date. It has what
// those plans do not show. A sync needs one before it prunes.
type clusterScan struct {
	// began is on the tracker's clock.
	began int64
	// expires is when the next scan may begin. Until then, syncs share this one.
	expires time.Time
	// rollouts has the stacks that may be about to get a new plan, sorted by name.
	rollouts []rollout
	// unreadable has the stacks of which a revision cannot be read, sorted.
	unreadable []types.NamespacedName
}

type rollout struct {
	stack *v1alpha1.FederatedStack
	// binding is nil if the stack has none to the cluster.
	binding *v1alpha1.StackBinding
}

// recentScan returns a scan that began after the owner's plan, and all that it tracks, last changed. It returns nil if
// the sync has to wait for one. If each sync scanned, removing all of a cluster's stacks would take quadratic time.
func (s *Sync) recentScan(ctx context.Context) (*clusterScan, error) {
	s.trackWhatScansRead()
	plans, timers := s.state.plans, s.options.Timers
	interval := timing.Scaled(timers.ScanIntervalPerStack, plans.ownerCount())
	if interval == 0 {
		return s.scanCluster(ctx)
	}
	if err := plans.scanning.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer plans.scanning.Release(1)
	if scan := plans.scan.Load(); scan != nil && timers.Clock.Now().Before(scan.expires) {
		if scan.began > max(s.state.subscription.changedAt.Load(), plans.planLostAt.Load()) {
			return scan, nil
		}
		s.request.RetryAfter(max(scan.expires.Sub(timers.Clock.Now()), time.Millisecond))
		return nil, nil //nolint:nilnil // There is none yet.
	}
	scan, err := s.scanCluster(ctx)
	if err != nil {
		return nil, err
	}
	scan.expires = timers.Clock.Now().Add(interval)
	plans.scan.Store(scan)
	timers.Clock.AfterFunc(interval, func() { plans.scan.CompareAndSwap(scan, nil) })
	return scan, nil
}

func (s *Sync) trackWhatScansRead() {
	subscription, version := &s.state.subscription, planVersion{plan: s.item.Plan}
	if s.binding != nil {
		version.generation = s.binding.Generation
	}
	s.track(reference{part: allNamespaces})
	if isNew := subscription.track(reference{part: clusterPlans, name: s.request.Cluster}); isNew || s.state.scannedFor != version {
		s.state.scannedFor = version
		subscription.markChanged()
	}
}

// planVersion needs the generation because a binding can come back to a plan that is still in use elsewhere.
type planVersion struct {
	plan       *plan.Plan
	generation int64
}

func (s *Sync) scanCluster(ctx context.Context) (*clusterScan, error) {
	scan := &clusterScan{began: s.reader.tracker.now()}
	// A stack's bindings are written before its status ends the rollout, so in this order one of the two shows an edit.
	stacks, err := s.options.ListRollouts(ctx)
	if err != nil {
		return nil, err
	}
	clusterBindings, err := s.listClusterBindings(ctx)
	if err != nil {
		return nil, err
	}
	environments := map[string]environment{}
	scan.unreadable = s.state.plans.refreshOthers(ctx, s.request.Owner, clusterBindings, func(namespace string) environment {
		if _, found := environments[namespace]; !found {
			// If a namespace cannot be read, its stacks count as unconfined, and so hold all that they might.
			access := s.access
			access.Confined = s.isConfined(ctx, namespace) == plan.Yes
			environments[namespace] = environment{catalog: s.item.Catalog, access: access}
		}
		return environments[namespace]
	})
	if len(s.lost)+len(s.renders.Lost) > 0 {
		scan.unreadable = append(scan.unreadable, s.request.Owner.NamespacedName)
	}
	// The first of each gives a message, which must not change from one sync to the next.
	slices.SortFunc(scan.unreadable, func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) })
	scan.rollouts = rolloutsIn(clusterBindings, stacks)
	return scan, ctx.Err()
}

func rolloutsIn(clusterBindings []*v1alpha1.StackBinding, stacks []v1alpha1.FederatedStack) []rollout {
	if len(stacks) == 0 {
		return nil
	}
	bindingOf := make(map[types.NamespacedName]*v1alpha1.StackBinding, len(clusterBindings))
	for _, binding := range slices.Backward(clusterBindings) {
		bindingOf[bindings.StackOf(binding)] = binding
	}
	rollouts := make([]rollout, len(stacks))
	for i := range stacks {
		rollouts[i] = rollout{stack: &stacks[i], binding: bindingOf[client.ObjectKeyFromObject(&stacks[i])]}
	}
	slices.SortFunc(rollouts, func(a, b rollout) int {
		return cmp.Or(cmp.Compare(a.stack.Namespace, b.stack.Namespace), cmp.Compare(a.stack.Name, b.stack.Name))
	})
	return rollouts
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
