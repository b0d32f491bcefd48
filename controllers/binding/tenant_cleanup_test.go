package binding

import (
	"fmt"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

func TestTheTenantRoleBindingIsDeletedWithTheLastStackAndNoEarlier(t *testing.T) {
	run(t, func(f *fixture) {
		f.eu.Serve(kubetest.Kind{GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind("RoleBinding")})
		f.eu.Put("{apiVersion: %s, kind: RoleBinding, metadata: {name: '%s', namespace: shop}}", rbacv1.SchemeGroupVersion, apply.TenantRoleBinding)
		chain := f.deployChain()
		for i := manyStacks - 1; i >= 0; i-- {
			if f.eu.Get("RoleBinding", "shop", apply.TenantRoleBinding) == nil {
				f.t.Fatalf("the RoleBinding was deleted while %d stacks remained", i+1)
			}
			f.assign(chain[i], nil)
			kubetest.Advance(time.Minute)
			f.expectValue(fmt.Sprint("link-", i), "")
			f.deleteBinding(chain[i].Name)
		}
		if f.eu.Get("RoleBinding", "shop", apply.TenantRoleBinding) != nil {
			f.t.Error("the RoleBinding outlasted the last stack")
		}
		f.controller.mu.Lock()
		defer f.controller.mu.Unlock()
		if len(f.controller.lastRemaining) > 0 {
			f.t.Errorf("deleted bindings are still remembered: %v", f.controller.lastRemaining)
		}
	})
}

func TestAnEmptiedBindingLooksForTheRoleBindingOnlyOnce(t *testing.T) {
	run(t, func(f *fixture) {
		f.eu.Serve(kubetest.Kind{GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind("RoleBinding")})
		f.assign(f.deploy("app", configMap("web", "1")), nil)
		kubetest.Advance(time.Minute)
		f.controller.options.Syncer.EnqueueCluster("eu")
		kubetest.Advance(time.Minute)
		if reads := len(f.eu.TakeRequests().Matching("get", "rolebindings")); reads != 1 {
			f.t.Errorf("the RoleBinding was read %d times", reads)
		}
	})
}
