package stack

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/warning"
	"fedstack.io/fedstack/scheduler"
)

// placementWarnings has a stack's warnings about which clusters its settings apply to. It also has what they were
// made from, so that a partial reconcile can update them without reading every cluster.
type placementWarnings struct {
	key      compileKey
	selected assign.ClusterLabels
	warnings []v1alpha1.Warning
}

// updatePlacementWarnings takes in the clusters that the reconcile has read.
func (s *scope) updatePlacementWarnings(permitted scheduler.Matcher) {
	cached, selected := &s.cache.placementWarnings, assign.SelectedClusters(&s.stack.Spec, s.clusters, permitted)
	changed := cached.key != s.cache.compiled.key
	if s.partial == nil {
		changed = changed || !maps.EqualFunc(cached.selected, selected, maps.Equal)
		cached.selected = selected
	} else {
		for cluster := range s.partial.dirtyClusters {
			before, wasSelected := cached.selected[cluster]
			after, isSelected := selected[cluster]
			changed = changed || wasSelected != isSelected || !maps.Equal(before, after)
			delete(cached.selected, cluster)
		}
		maps.Copy(cached.selected, selected)
	}
	if changed {
		cached.key, cached.warnings = s.cache.compiled.key, assign.Warnings(&s.stack.Spec, cached.selected)
	}
}

// stackWarnings returns the warnings that do not come from a binding.
func (s *scope) stackWarnings() []v1alpha1.Warning {
	switch {
	case s.teardownContent != nil:
		return s.teardownContent.Warnings()
	case s.latest != nil:
		return slices.Concat(s.latest.Warnings(), s.latest.EmptySelectorWarnings(), s.cache.placementWarnings.warnings, s.cache.packages.warnings)
	}
	return nil
}

// recordNewWarnings records an Event for each entry that the stored status did not have, so a restart repeats none.
func (r *reconciler) recordNewWarnings(stack *v1alpha1.FederatedStack, old, written []v1alpha1.Warning) {
	for i, entry := range written {
		if warning.IsListed(old, entry) {
			continue
		}
		// The recorder would fold Events that differ only in their message into one, so each refers to its own entry.
		related := &corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.StackKind, Namespace: stack.Namespace, Name: stack.Name, UID: stack.UID,
			FieldPath: fmt.Sprintf("status.warnings[%d]", i),
		}
		r.recorder.Eventf(stack, related, corev1.EventTypeWarning, entry.Reason, eventAction, "%s", warning.Describe(entry))
	}
}
