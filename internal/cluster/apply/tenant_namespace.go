package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

// An owner's tenant namespace is the namespace in the cluster that has the name of the owner's on the hub.
// It is created when it is missing. It carries no claim, so it is never deleted.

const (
	// TenantRoleBinding gives the confined stacks of a namespace the TenantRole there.
	TenantRoleBinding = "fedstack:tenant"
	// TenantRole is a ClusterRole.
	TenantRole = "admin"
)

func tenantUser(namespace string) string { return TenantRoleBinding + ":" + namespace }

// ImpersonatedUser returns the user whose rights a plan's owner has in a cluster, or "" for the hub's own credential.
// isTenant is true for the user of the TenantRoleBinding.
func ImpersonatedUser(cluster *connection.Connection, current *plan.Plan) (user string, isTenant bool) {
	switch {
	case current.ServiceAccount != "":
		return plan.ServiceAccountUsername(current.Owner.Namespace, current.ServiceAccount), false
	case current.Access.Confined && cluster.Namespaces == "":
		return tenantUser(current.Owner.Namespace), true
	}
	return "", false
}

// clientFor returns a client with the rights that an action must run with. It first sets up the tenant namespace.
func (a *Applier) clientFor(ctx context.Context, action decide.Action, current *plan.Plan) (dynamic.Interface, error) {
	// These use the hub's own rights. A terminating namespace has lost its RoleBindings, and a Job's finalizer
	// must not block its deletion.
	if action.Verb == decide.Read || action.Verb == decide.ReleaseJob || action.Node.Member == plan.ProtectionMember || action.Node.Policy.UseHubCredential {
		return a.cluster.Client, nil
	}
	namespace := current.Owner.Namespace
	// A credential that is limited to some namespaces has only their admin's rights, and can create no namespace.
	clusterWide := a.cluster.Namespaces == ""
	needsNamespace := clusterWide && action.Verb == decide.Create && action.Node.ID.Namespace == namespace && !current.Owner.IsFederated()
	user, asTenant := ImpersonatedUser(a.cluster, current)
	if err := a.ensureTenantNamespace(ctx, namespace, needsNamespace, asTenant); err != nil {
		// The namespace may have been deleted since it was seen.
		forgetTenantNamespace(a.cluster, namespace)
		return nil, fmt.Errorf("preparing namespace %s: %w", namespace, err)
	}
	if user == "" {
		return a.cluster.Client, nil
	}
	return a.cluster.Impersonate(user)
}

func (a *Applier) ensureTenantNamespace(ctx context.Context, namespace string, needsNamespace, needsRoleBinding bool) error {
	known := a.cluster.TenantNamespace(namespace)
	known.Lock()
	defer known.Unlock()
	if needsNamespace && !known.Exists {
		if err := a.ensureNamespace(ctx, namespace); err != nil {
			return err
		}
		known.Exists = true
	}
	if needsRoleBinding && !known.HasRoleBinding {
		if err := a.ensureTenantRoleBinding(ctx, namespace); err != nil {
			return err
		}
		known.HasRoleBinding = true
	}
	return nil
}

// forgetTenantNamespace has the next write check the namespace and its RoleBinding again.
func forgetTenantNamespace(cluster *connection.Connection, namespace string) {
	known := cluster.TenantNamespace(namespace)
	known.Lock()
	defer known.Unlock()
	known.Exists, known.HasRoleBinding = false, false
}

func (a *Applier) ensureNamespace(ctx context.Context, name string) error {
	namespaces := a.cluster.Core.Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{FieldManager: decide.TenantNamespaceManager})
		if err == nil {
			logWrite(ctx, decide.Create, "Namespace "+name)
		}
	case apierrors.IsForbidden(err):
		// A credential that fedstackctl did not make may have no right to read namespaces.
		return nil
	}
	return client.IgnoreAlreadyExists(err)
}

func (a *Applier) ensureTenantRoleBinding(ctx context.Context, namespace string) error {
	roleBindings := a.cluster.RBAC.RoleBindings(namespace)
	existing, err := roleBindings.Get(ctx, TenantRoleBinding, metav1.GetOptions{})
	if err == nil && a.timers.Clock.Since(existing.CreationTimestamp.Time) > policyTimeout {
		return nil
	}
	if apierrors.IsNotFound(err) {
		_, err = roleBindings.Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: TenantRoleBinding},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: TenantRole},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: tenantUser(namespace)}},
		}, metav1.CreateOptions{})
		if err == nil {
			logWrite(ctx, decide.Create, "RoleBinding "+namespace+"/"+TenantRoleBinding)
		}
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	waitForAuthorization(ctx, a.cluster, namespace)
	return nil
}

// DeleteTenantRoleBinding deletes the RoleBinding that the confined stacks of a namespace act with. A stack that
// still needs it creates it again.
func DeleteTenantRoleBinding(ctx context.Context, cluster *connection.Connection, namespace string) error {
	if cluster.Namespaces != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	forgetTenantNamespace(cluster, namespace)
	roleBindings := cluster.RBAC.RoleBindings(namespace)
	// Reading first keeps a namespace that has none free of writes.
	_, err := roleBindings.Get(ctx, TenantRoleBinding, metav1.GetOptions{})
	if err == nil {
		err = roleBindings.Delete(ctx, TenantRoleBinding, metav1.DeleteOptions{})
	}
	if err == nil {
		logWrite(ctx, decide.Delete, "RoleBinding "+namespace+"/"+TenantRoleBinding)
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
