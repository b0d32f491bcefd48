// Package footprint describes what joining a hub puts in a member cluster, and takes it out again. It touches only the
// cluster whose client it is given. The ServiceAccount and its RBAC have the names that kubefedctl gives them.
package footprint

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Footprint determines the names of one hub's objects in one cluster.
type Footprint struct {
	Cluster, Hub string
	// SystemNamespace is the same on the hub and in the cluster.
	SystemNamespace string
	// Namespaces are the only ones that the hub has access to. If it is empty, the hub has full access.
	Namespaces []string
	// Agent names the agent's objects. It is empty if there is no agent.
	Agent string
}

// Desired is an object that has only a name, and a function that sets its desired fields.
type Desired struct {
	Object client.Object
	Mutate func()
}

// Of reads what a join has recorded on a KubeFedCluster.
func Of(cluster *kubefedv1.KubeFedCluster) Footprint {
	return Footprint{
		Cluster: cluster.Name, Hub: cluster.Annotations[v1alpha1.HubNameAnnotation], SystemNamespace: cluster.Namespace,
		Namespaces: strings.FieldsFunc(cluster.Annotations[v1alpha1.NamespacesAnnotation], func(r rune) bool { return r == ',' }),
		Agent:      cluster.Annotations[v1alpha1.AgentAnnotation],
	}
}

// IsNamespaceScoped reports whether the hub has access to only some namespaces.
func (f Footprint) IsNamespaceScoped() bool { return len(f.Namespaces) > 0 }

// AccessibleNamespaces returns the namespaces that the hub has access to, or only metav1.NamespaceAll.
func (f Footprint) AccessibleNamespaces() []string {
	if f.IsNamespaceScoped() {
		return f.Namespaces
	}
	return []string{metav1.NamespaceAll}
}

func (f Footprint) inSystemNamespace(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.SystemNamespace, Name: name}
}
