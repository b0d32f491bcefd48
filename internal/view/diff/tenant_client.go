package diff

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/plan"
)

// tenantClient gives the dry run of a confined stack no more rights in its namespace than the stack has. In other
// namespaces the dry run only reads the claims of the stacks that depend on it, with the hub's credential.
type tenantClient struct {
	// Interface has the hub's credential.
	dynamic.Interface
	namespace string
	// writer is the user that the stack writes as, and tenant the user of its namespace. They differ for a ServiceAccount.
	writer, tenant dynamic.Interface
	// pendingRules are those that the tenant gets with its RoleBinding, if that does not exist yet. Only a write makes it.
	pendingRules []rbacv1.PolicyRule
}

// actAsTenant replaces the client of a connection, which must serve nothing but this plan.
func actAsTenant(ctx context.Context, cluster *connection.Connection, of *plan.Plan) error {
	tenant, isImpersonated := apply.ImpersonatedUser(cluster, &plan.Plan{Owner: of.Owner, Access: of.Access})
	if !isImpersonated {
		return nil
	}
	c := &tenantClient{Interface: cluster.Client, namespace: of.Owner.Namespace}
	writer, _ := apply.ImpersonatedUser(cluster, of)
	var err error
	if c.writer, err = cluster.Impersonate(writer); err != nil {
		return err
	}
	if c.tenant, err = cluster.Impersonate(tenant); err != nil {
		return err
	}
	rbac := cluster.RBAC
	err = cluster.Read(ctx, c.namespace, func(ctx context.Context) error {
		if _, err := rbac.RoleBindings(c.namespace).Get(ctx, apply.TenantRoleBinding, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		role, err := rbac.ClusterRoles().Get(ctx, apply.TenantRole, metav1.GetOptions{})
		if err == nil {
			c.pendingRules = role.Rules
		}
		return client.IgnoreNotFound(err)
	})
	if err != nil {
		return fmt.Errorf("reading the rights of namespace %s: %w", c.namespace, err)
	}
	cluster.Client = c
	return nil
}

func (c *tenantClient) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return tenantResources{NamespaceableResourceInterface: c.writer.Resource(resource), client: c, resource: resource}
}

type tenantResources struct {
	dynamic.NamespaceableResourceInterface
	client   *tenantClient
	resource schema.GroupVersionResource
}

func (r tenantResources) Namespace(namespace string) dynamic.ResourceInterface {
	return tenantResource{ResourceInterface: r.NamespaceableResourceInterface.Namespace(namespace), client: r.client, resource: r.resource, namespace: namespace}
}

// tenantResource sends as the stack's writer whatever it does not override.
type tenantResource struct {
	dynamic.ResourceInterface
	client    *tenantClient
	resource  schema.GroupVersionResource
	namespace string
}

type sender func(dynamic.ResourceInterface) (*unstructured.Unstructured, error)

func (r tenantResource) as(user dynamic.Interface) dynamic.ResourceInterface {
	return user.Resource(r.resource).Namespace(r.namespace)
}

// asTenant has the hub send what only the missing RoleBinding keeps the tenant from.
func (r tenantResource) asTenant(verb, name string, send sender) (*unstructured.Unstructured, error) {
	object, err := send(r.as(r.client.tenant))
	allows := func(rule rbacv1.PolicyRule) bool { return lookup.RuleAllows(rule, verb, r.resource, name) }
	if apierrors.IsForbidden(err) && r.namespace == r.client.namespace && slices.ContainsFunc(r.client.pendingRules, allows) {
		return send(r.as(r.client.Interface))
	}
	return object, err
}

func (r tenantResource) write(verb, name string, send sender) (*unstructured.Unstructured, error) {
	if r.client.writer != r.client.tenant {
		return send(r.ResourceInterface)
	}
	return r.asTenant(verb, name, send)
}

func (r tenantResource) Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error) {
	send := func(to dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return to.Get(ctx, name, options, subresources...)
	}
	if r.namespace != r.client.namespace {
		return send(r.as(r.client.Interface))
	}
	// A ServiceAccount need not be allowed to read what it writes, and may be allowed more than the tenant.
	if r.client.writer != r.client.tenant {
		if object, err := send(r.ResourceInterface); !apierrors.IsForbidden(err) {
			return object, err
		}
	}
	return r.asTenant("get", name, send)
}

func (r tenantResource) Create(ctx context.Context, object *unstructured.Unstructured, options metav1.CreateOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return r.write("create", "", func(to dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return to.Create(ctx, object, options, subresources...)
	})
}

func (r tenantResource) Update(ctx context.Context, object *unstructured.Unstructured, options metav1.UpdateOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return r.write("update", object.GetName(), func(to dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return to.Update(ctx, object, options, subresources...)
	})
}

func (r tenantResource) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*unstructured.Unstructured, error) {
	return r.write("patch", name, func(to dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return to.Patch(ctx, name, kind, patch, options, subresources...)
	})
}
