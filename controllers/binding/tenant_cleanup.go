package binding

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// tenantKey identifies a tenant RoleBinding.
type tenantKey struct{ cluster, namespace string }

func tenantOf(binding *v1alpha1.StackBinding) tenantKey {
	return tenantKey{cluster: binding.Spec.Cluster, namespace: binding.Namespace}
}

// deleteUnusedRoleBinding deletes the tenant RoleBinding when the last stack of a namespace has left the cluster.
// Each stack sets its own removed flag first, so of two that finish together at least one sees that both have.
func (s *bindingSync) deleteUnusedRoleBinding(ctx context.Context) error {
	if s.hub.HasPlanners(s.binding.Namespace) {
		return nil
	}
	if remains, err := s.controller.anyStackRemains(ctx, tenantOf(s.binding)); remains || err != nil {
		return err
	}
	return apply.DeleteTenantRoleBinding(ctx, s.request.Connection, s.binding.Namespace)
}

// anyStackRemains reports whether a stack of a namespace has yet to leave a cluster. The one that it found last time
// nearly always has. If each call listed the bindings, removing all stacks would take quadratic time.
func (c *Controller) anyStackRemains(ctx context.Context, tenant tenantKey) (bool, error) {
	c.mu.Lock()
	name, found := c.lastRemaining[tenant]
	c.mu.Unlock()
	if found {
		binding, key := &v1alpha1.StackBinding{}, client.ObjectKey{Namespace: tenant.namespace, Name: name}
		if c.options.Client.Get(ctx, key, binding, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency) == nil && c.remains(binding) {
			return true, nil
		}
	}

	var list v1alpha1.StackBindingList
	inCluster := client.MatchingFields{hubclient.BindingClusterField: tenant.cluster}
	if err := c.options.Client.List(ctx, &list, client.InNamespace(tenant.namespace), inCluster, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	// The cache lists in random order, so the first is no likelier than any other to be the next to leave.
	for i := range list.Items {
		if binding := &list.Items[i]; c.remains(binding) {
			c.mu.Lock()
			c.lastRemaining[tenant] = binding.Name
			c.mu.Unlock()
			return true, nil
		}
	}
	return false, nil
}

// remains reports whether a binding's stack has yet to leave the cluster.
func (c *Controller) remains(binding *v1alpha1.StackBinding) bool {
	pruned := bindings.StatusIsCurrent(binding) && binding.Status.Pruned || c.isRemoved(keyOf(binding))
	return binding.Spec.Assignment != nil || !pruned
}

func (c *Controller) forgetRemaining(deleted *v1alpha1.StackBinding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tenant := tenantOf(deleted); c.lastRemaining[tenant] == deleted.Name {
		delete(c.lastRemaining, tenant)
	}
}
