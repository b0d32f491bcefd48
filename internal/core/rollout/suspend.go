package rollout

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

// SetSuspended sets spec.suspend, or for one cluster the stack's list of suspended clusters. Neither changes the other.
func SetSuspended(stack *v1alpha1.FederatedStack, cluster string, suspend bool) {
	clusters := bindings.RequestsOf(stack).Suspended
	switch {
	case cluster == "":
		stack.Spec.Suspend = suspend
	case suspend:
		clusters.Insert(cluster)
	default:
		clusters.Delete(cluster)
	}
	delete(stack.Annotations, v1alpha1.SuspendedClustersAnnotation)
	if clusters.Len() > 0 {
		metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.SuspendedClustersAnnotation, strings.Join(sets.List(clusters), ","))
	}
}
