package fleet

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// DependenciesOf returns the other stacks that a stack's spec depends on or takes inputs from, each once.
func DependenciesOf(stack stackstatus.Stack) (targets []types.NamespacedName) {
	for i := range stack.Spec.Members {
		for _, edge := range plan.EdgesOf(stack.Key(), stack.Spec.Dependencies, &stack.Spec.Members[i], nil) {
			if target := edge.To.Stack; target != stack.Key() && !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return targets
}
