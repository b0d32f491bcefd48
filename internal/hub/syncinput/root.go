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
	// A fault that appears further away changes the message of the stack that is waited for. So until there is one,
	// that stack is enough to track, and a long chain of stacks wakes each only once.
	if s.findRoot(ctx, on, status.Outdated != "", false) != "" {
		status.Root = s.findRoot(ctx, on, status.Outdated != "", true)
	}
	return status
}

func (s *Sync) findRoot(ctx context.Context, on plan.Dependency, outdated, trackAll bool) string {
	target, _ := on.Stack()
	track := func(read reference) {
		// A confined stack passes on nothing from beyond its namespace.
		trackAll = trackAll || read.stack.Namespace != target.Namespace
		if trackAll || read.stack == target {
			s.track(read)
		}
	}
	return dependency.Tracer{
		Namespace: s.binding.Namespace,
		Confined:  s.item.Plan.Access.Confined,
		Cluster:   s.request.Cluster,
		GetStack: func(key types.NamespacedName) *v1alpha1.FederatedStack {
			track(reference{part: busyClusters, stack: key})
			track(reference{part: stackSpec, stack: key})
			stack, _ := s.GetStack(ctx, key) // The cache fails only as it stops.
			return stack
		},
		GetBindings: func(stack types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding {
			track(reference{part: bindingFaults, stack: stack, name: cluster})
			return s.getBindings(ctx, stack, cluster)
		},
	}.Root(on, outdated)
}

// getBindings returns a stack's binding to a cluster, or with the empty name to all.
func (s *Sync) getBindings(ctx context.Context, stack types.NamespacedName, cluster string) (byCluster map[string]*v1alpha1.StackBinding) {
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
