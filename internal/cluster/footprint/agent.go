package footprint

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/agent"
)

// AgentSecret has the agent's settings. Updating it leaves the agent's keys alone.
func (f Footprint) AgentSecret(settings agent.Settings) Desired {
	secret := &corev1.Secret{ObjectMeta: f.inSystemNamespace(f.Agent)}
	return Desired{secret, func() {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.HubNameAnnotation, f.Hub)
		data := map[string][]byte{}
		maps.Copy(data, secret.Data)
		maps.Copy(data, settings.Data())
		secret.Data = data
	}}
}

// AgentRBAC lets an agent that has no other right in the system namespace use its Secret, and uninstall itself.
func (f Footprint) AgentRBAC() []Desired {
	if !f.IsNamespaceScoped() {
		return nil
	}
	role, binding := &rbacv1.Role{ObjectMeta: f.inSystemNamespace(f.Agent)}, &rbacv1.RoleBinding{ObjectMeta: f.inSystemNamespace(f.Agent)}
	account, names := f.ServiceAccount(), []string{f.Agent}
	return []Desired{
		{role, func() {
			role.Rules = []rbacv1.PolicyRule{
				{APIGroups: []string{corev1.GroupName}, Resources: []string{"secrets"}, ResourceNames: names, Verbs: []string{"get", "patch", "delete"}},
				{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"roles", "rolebindings"}, ResourceNames: names, Verbs: []string{"patch", "delete"}},
			}
		}},
		{binding, func() {
			binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: f.Agent}
			binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
		}},
	}
}

// AgentDeployment runs the agent as the hub's ServiceAccount, so that the cluster sees the same user with or without
// an agent. Updating it changes only the image and the account, and so keeps tolerations and the like.
func (f Footprint) AgentDeployment(image string) Desired {
	account := f.ServiceAccount()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: f.Agent}}
	return Desired{deployment, func() {
		if deployment.Spec.Selector == nil {
			deployment.Spec = f.agentDeploymentSpec()
			deployment.Labels = deployment.Spec.Template.Labels
		}
		pod := &deployment.Spec.Template.Spec
		pod.ServiceAccountName, pod.Containers[0].Image = account.Name, image
	}}
}

// AgentArgs are the flags that the agent needs in order to find its Secret.
func (f Footprint) AgentArgs() (args []string) {
	if f.SystemNamespace != v1alpha1.DefaultSystemNamespace {
		args = append(args, "--kubefed-namespace="+f.SystemNamespace)
	}
	if f.Agent != agent.DefaultName {
		args = append(args, "--name="+f.Agent)
	}
	return args
}

func (f Footprint) agentDeploymentSpec() appsv1.DeploymentSpec {
	labels := map[string]string{"app.kubernetes.io/name": agent.DefaultName, "app.kubernetes.io/instance": f.Agent}
	return appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				AutomountServiceAccountToken: new(true),
				SecurityContext: &corev1.PodSecurityContext{
					RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
				Containers: []corev1.Container{{
					Name:    "agent",
					Command: []string{"/" + agent.DefaultName},
					Args:    f.AgentArgs(),
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
						corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
					}},
					SecurityContext: &corev1.SecurityContext{
						AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
						Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					},
				}},
			},
		},
	}
}

// AgentObjects names all objects that only an agent needs, for deleting them. It is empty if there is no agent.
func (f Footprint) AgentObjects() []Desired {
	if f.Agent == "" {
		return nil
	}
	return append(f.AgentRBAC(), f.AgentSecret(agent.Settings{}), f.AgentDeployment(""))
}
