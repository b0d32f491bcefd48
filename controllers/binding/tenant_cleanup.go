package binding

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

const sampleSize = 16

// deleteUnusedRoleBinding deletes the tenant RoleBinding when the last stack of a namespace has left the cluster.
// Each stack sets its own removed flag first, so of two that finish together at least one sees that both have.
func (s *bindingSync) deleteUnusedRoleBinding(ctx context.Context) error {
	namespace := s.binding.Namespace
	if s.hub.HasPlanners(namespace) {
		return nil
	}
	// A small sample nearly always has a stack that is still there.
	for _, options := range [][]client.ListOption{{client.Limit(sampleSize), client.DisableReadYourWritesConsistency}, nil} {
		if remains, err := s.anyStackRemains(ctx, options...); remains || err != nil {
			return err
		}
	}
	return apply.DeleteTenantRoleBinding(ctx, s.request.Connection, namespace)
}

// anyStackRemains reports whether a stack of the binding's namespace has yet to leave the cluster.
func (s *bindingSync) anyStackRemains(ctx context.Context, options ...client.ListOption) (bool, error) {
	var list v1alpha1.StackBindingList
	inCluster := client.MatchingFields{hubclient.BindingClusterField: s.request.Cluster}
	if err := s.client.List(ctx, &list, append(options, client.InNamespace(s.binding.Namespace), inCluster, client.UnsafeDisableDeepCopy)...); err != nil {
		return false, err
	}
	for i := range list.Items {
		other := &list.Items[i]
		pruned := bindings.StatusIsCurrent(other) && other.Status.Pruned || s.controller.isRemoved(keyOf(other))
		if other.Spec.Assignment != nil || !pruned {
			return true, nil
		}
	}
	return false, nil
}
