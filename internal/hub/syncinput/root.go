package syncinput

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// withRoot adds to a wait for a stack the fault that is behind it. What cannot be read only leaves that out.
func (s *Sync) withRoot(ctx context.Context, on plan.Dependency, status decide.DependencyStatus) decide.DependencyStatus {
	if _, isStack := on.Stack(); !isStack || s.binding == nil || status.Met || status.Permanent || status.Message == "" {
		return status
	}
	status.Root = dependency.Tracer{
		Namespace: s.binding.Namespace,
		Confined:  s.item.Plan.Access.Confined,
		Cluster:   s.request.Cluster,
		Read: func(stack types.NamespacedName, cluster string) (map[string]*v1alpha1.StackBinding, bool) {
			if found, err := s.TrackStack(ctx, stack); found == nil {
				return nil, err != nil
			}
			return s.trackFaults(ctx, stack, cluster), true
		},
	}.Root(on)
	return status
}

// trackFaults returns a stack's binding to a cluster, or with the empty name to all.
func (s *Sync) trackFaults(ctx context.Context, stack types.NamespacedName, cluster string) (byCluster map[string]*v1alpha1.StackBinding) {
	s.track(reference{part: bindingFaults, stack: stack, name: cluster})
	switch {
	case s.options.Sharded && cluster != s.request.Cluster:
		byCluster, _, _ = s.watchBindings(stack)
		maps.DeleteFunc(byCluster, func(name string, _ *v1alpha1.StackBinding) bool { return cluster != "" && name != cluster })
	case cluster == "":
		byCluster, _ = hubclient.ListBindings(ctx, s.options.Cache, stack)
	default:
		byCluster, _ = hubclient.GetBindings(ctx, s.options.Cache, stack, cluster)
	}
	return byCluster
}
