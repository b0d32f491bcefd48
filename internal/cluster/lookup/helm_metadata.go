package lookup

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// addHelmMetadata shows a chart the stack's chart objects with the label and annotations that Helm gives a release's.
// A chart that renders an object only if it is missing or its own would otherwise drop it at the second render. The
// cluster's objects lack them, so that helm does not take them for its own.
func (r *Reader) addHelmMetadata(object *unstructured.Unstructured) {
	node := r.plan.Node(plan.IDOf(object))
	if node == nil || node.Hook != nil || node.Policy.ChartCRD {
		return
	}
	i := slices.IndexFunc(r.plan.Members, func(member *plan.Member) bool { return member.Chart != nil && member.HookGroup == node.HookGroup })
	if i < 0 || ownership.StatusOf(object, ownership.Claimant{Hub: r.cluster.Hub, Owner: r.plan.Owner}).State == ownership.NotOwned {
		return
	}
	chart := r.plan.Members[i].Chart
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"app.kubernetes.io/managed-by": "Helm"}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{
		"meta.helm.sh/release-name": chart.ReleaseName, "meta.helm.sh/release-namespace": chart.Namespace,
	}))
}
