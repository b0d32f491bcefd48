package syncinput

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
)

// Values returns the values that the plan was made with.
func (s *Sync) Values() inputs.Record { return s.values }

// TrackValue has the owner synced again when a stored value appears or goes.
func (s *Sync) TrackValue(stack types.NamespacedName, hash string) {
	s.track(reference{part: storedValue, stack: stack, name: hash})
}

// InputResolver returns a resolver for the plan's inputs, as a binding of the stack sees their producers. Call
// ForBinding first.
func (s *Sync) InputResolver(ctx context.Context, binding *v1alpha1.StackBinding) *inputs.Resolver {
	hub := &producerReader{sync: s, ctx: ctx, own: binding, read: map[producerScope]dependency.Target{}}
	return &inputs.Resolver{Hub: hub, Cluster: s.cluster, Binding: binding, Stack: s.stack, Plan: s.item.Plan}
}

// UseResolutions says how the inputs from the hub stand. The plan must have their new values by now.
func (s *Sync) UseResolutions(resolutions inputs.Resolutions) { s.resolutions = resolutions }

func (s *Sync) evaluateInput(ctx context.Context, on plan.Dependency) decide.DependencyStatus {
	resolution := s.resolutions[on.Input.Key]
	if resolution.Err != nil {
		s.request.RetryAfter(pollInterval)
	} else if !resolution.Met {
		if cycle := s.findCycle(ctx, on); cycle != "" {
			return decide.DependencyStatus{Message: cycle, Permanent: true}
		}
	}
	return resolution.DependencyStatus
}

// producerReader implements inputs.Hub for one sync.
type producerReader struct {
	sync *Sync
	ctx  context.Context //nolint:containedctx // Decisions take none.
	own  *v1alpha1.StackBinding
	read map[producerScope]dependency.Target
}

type producerScope struct {
	stack       types.NamespacedName
	allClusters bool
}

func (r *producerReader) Producer(key types.NamespacedName, allClusters bool) (dependency.Target, error) {
	scope, s := producerScope{stack: key, allClusters: allClusters}, r.sync
	if target, found := r.read[scope]; found {
		return target, nil
	}
	stack, err := s.TrackStack(r.ctx, key)
	if stack == nil {
		return dependency.Target{}, err
	}
	byCluster, loaded, err := s.trackBindings(r.ctx, key, allClusters)
	if err != nil {
		return dependency.Target{}, err
	}
	if !loaded {
		return dependency.Target{}, inputs.ErrLoading
	}
	if key == bindings.StackOf(r.own) {
		// The cache may have another version of it than the one that is being synced.
		byCluster[r.own.Spec.Cluster] = r.own
	}
	r.read[scope] = dependency.Target{FederatedStack: stack, Bindings: byCluster, Open: func(hash string) (*plan.Revision, error) {
		revision, err := s.options.Revisions.Open(r.ctx, key, hash)
		if err != nil {
			s.track(reference{part: stackRevisions, stack: key})
			s.request.RetryAfter(s.options.Timers.RevisionRetry)
		}
		return revision, err
	}}
	return r.read[scope], nil
}

func (r *producerReader) Clusters(namespace string) dependency.ClusterLister {
	return r.sync.clusterLister(r.ctx, namespace)
}

func (r *producerReader) OpenValue(stack types.NamespacedName, hash string) (*plan.Value, error) {
	r.sync.TrackValue(stack, hash)
	return r.sync.options.Revisions.OpenValue(r.ctx, stack, hash)
}
