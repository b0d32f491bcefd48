package ownership

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/tree"
)

// deployers are the field managers of tools that install objects, as opposed to controllers that
// add to them. "controller-manager" is KubeFed's.
var deployers = []string{
	"kubectl", "kubectl-client-side-apply", "kubectl-last-applied", "kubectl-create", "kubectl-replace", "kubectl-edit", "kubectl-patch",
	"kubectl-set", "kubectl-run", "kubectl-expose", "before-first-apply", "helm", "helm-controller", "kustomize-controller",
	"argocd-controller", "argocd-application-controller", "controller-manager",
}

// Adopt claims an object, and takes over the fields of the tool that installed it. The next apply
// then removes those that the template lacks, as that tool's would have.
func Adopt(live *unstructured.Unstructured, owner Owner) *Amendment {
	amendment := claiming(live, owner, Claim{})
	// A later kubectl apply would go by this.
	amendment.Annotations[corev1.LastAppliedConfigAnnotation] = nil

	var taken tree.Map
	for _, entry := range managedFields(live) {
		manager := tree.String(entry, "manager")
		switch {
		case tree.String(entry, "subresource") != "", !slices.Contains(deployers, manager) && !strings.HasPrefix(manager, managerPrefix):
			amendment.ManagedFields = append(amendment.ManagedFields, entry)
		case taken == nil:
			taken = withSet(entry, setOf(entry))
			taken["manager"], taken["operation"] = owner.Manager(), "Apply"
		default:
			taken = withSet(taken, setOf(taken).Union(setOf(entry)))
		}
	}
	if taken != nil {
		amendment.ManagedFields = append(amendment.ManagedFields, taken)
	}
	return amendment
}
