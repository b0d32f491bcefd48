package footprint

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"fedstack.io/fedstack/internal/util/text"
)

// ServiceAccount names both the hub's ServiceAccount in the cluster and the Secret with its token.
func (f Footprint) ServiceAccount() metav1.ObjectMeta {
	meta := f.inSystemNamespace(text.Fit(f.Cluster+"-"+f.Hub, validation.DNS1123SubdomainMaxLength))
	if f.IsNamespaceScoped() {
		meta.Namespace = f.Namespaces[0]
	}
	return meta
}

// Credential returns everything that makes up the hub's credential in the cluster, in the order of creation.
func (f Footprint) Credential() []Desired {
	return append(f.Access(), f.TokenSecret())
}

// Access returns the ServiceAccount that the hub acts as, and then its RBAC.
func (f Footprint) Access() []Desired {
	account := &corev1.ServiceAccount{ObjectMeta: f.ServiceAccount()}
	objects := []Desired{{account, func() { account.AutomountServiceAccountToken = new(false) }}}

	name := "kubefed-controller-manager:" + account.Name
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
	if f.IsNamespaceScoped() {
		for _, namespace := range f.Namespaces {
			binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
			objects = append(objects, Desired{binding, func() { binding.RoleRef, binding.Subjects = clusterRoleRef("admin"), subjects }})
		}
		return objects
	}

	// A stack may contain any kind, including RBAC, so the hub needs every permission.
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{rbacv1.APIGroupAll}, Resources: []string{rbacv1.ResourceAll}, Verbs: []string{rbacv1.VerbAll}},
		{NonResourceURLs: []string{rbacv1.NonResourceAll}, Verbs: []string{"get"}},
	}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return append(objects,
		Desired{role, func() { role.Rules = rules }},
		Desired{binding, func() { binding.RoleRef, binding.Subjects = clusterRoleRef(name), subjects }},
	)
}

// TokenSecret is the Secret into which the cluster writes a token that does not expire.
func (f Footprint) TokenSecret() Desired {
	secret := &corev1.Secret{ObjectMeta: f.ServiceAccount()}
	return Desired{secret, func() {
		secret.Type = corev1.SecretTypeServiceAccountToken
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, corev1.ServiceAccountNameKey, f.ServiceAccount().Name)
	}}
}

func clusterRoleRef(name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
}
