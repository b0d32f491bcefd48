package bindings

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// EqualSpecs is equality.Semantic.DeepEqual without its reflection, which is too slow for each binding of a fleet.
func EqualSpecs(a, b *v1alpha1.StackBindingSpec) bool {
	if (a.Assignment == nil) != (b.Assignment == nil) || a.Assignment != nil && !equalAssignments(*a.Assignment, *b.Assignment) {
		return false
	}
	return a.Stack == b.Stack && a.Cluster == b.Cluster && a.Suspend == b.Suspend && a.RollingBack == b.RollingBack &&
		a.UnchangedSince == b.UnchangedSince && maps.Equal(a.Retries, b.Retries) && slices.Equal(a.Holds, b.Holds) &&
		slices.Equal(a.PlacedElsewhere, b.PlacedElsewhere) && slices.EqualFunc(a.Previous, b.Previous, equalAssignments) &&
		slices.EqualFunc(a.Leaving, b.Leaving, semanticallyEqual)
}

func equalAssignments(a, b v1alpha1.Assignment) bool {
	return a.Revision == b.Revision && a.Number == b.Number && a.SelectedFor == b.SelectedFor && a.Skipped == b.Skipped &&
		maps.Equal(a.ClusterLabels, b.ClusterLabels) && slices.Equal(a.Omit, b.Omit) && slices.EqualFunc(a.Shares, b.Shares, semanticallyEqual)
}

func semanticallyEqual[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }
