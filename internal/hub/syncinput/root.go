package syncinput

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// withRoot adds to a wait for a stack the fault that is behind it. What cannot be read only leaves that out.
func (s *Sync) withRoot(ctx context.Context, on plan.Dependency, status decide.DependencyStatus) decide.DependencyStatus {
	waits := status.Outdated != "" || !status.Met && status.Message != ""
	if _, isStack := on.Stack(); !isStack || !waits || status.Permanent || s.binding == nil {
		return status
	}
	status.Root = dependency.Tracer{
		Namespace: s.binding.Namespace,
		Confined:  s.item.Plan.Access.Confined,
		Cluster:   s.request.Cluster,
		GetStack: func(key types.NamespacedName) *v1alpha1.FederatedStack {
			s.track(reference{part: busyClusters, stack: key})
			stack, _ := s.TrackStack(ctx, key) // The cache fails only as it stops.
			return stack
		},
		GetBindings: func(stack types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding {
			return s.trackFaults(ctx, stack, cluster)
		},
	}.Root(on, status.Outdated != "")
	return status
}

// trackFaults returns a stack's binding to a cluster, or with the empty name to all.
func (s *Sync) trackFaults(ctx context.Context, stack types.NamespacedName, cluster string) (byCluster map[string]*v1alpha1.StackBinding) {
	s.track(reference{part: bindingFaults, stack: stack, name: cluster})
	switch {
	case s.options.Sharded && cluster != s.request.Cluster:
		byCluster, _, _ = s.watchBindings(stack, cluster)
	case cluster == "":
		byCluster, _ = hubclient.ListBindings(ctx, s.options.Cache, stack)
	default:
		byCluster, _ = hubclient.GetBindings(ctx, s.options.Cache, stack, cluster)
	}
	return byCluster
}
