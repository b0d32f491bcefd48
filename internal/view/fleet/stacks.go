package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// Stacks has stacks with their bindings, by namespace and name.
type Stacks map[types.NamespacedName]stackstatus.Stack

// Join gives each stack its bindings. It leaves out a binding whose stack is not among them.
func Join(stacks []*v1alpha1.FederatedStack, all []*v1alpha1.StackBinding) Stacks {
	joined := make(Stacks, len(stacks))
	for _, stack := range stacks {
		entry := stackstatus.Stack{FederatedStack: stack, Bindings: map[string]*v1alpha1.StackBinding{}}
		joined[entry.Key()] = entry
	}
	for _, binding := range all {
		if stack, found := joined[bindings.StackOf(binding)]; found && bindings.HasCanonicalName(binding) {
			stack.Bindings[binding.Spec.Cluster] = binding
		}
	}
	return joined
}

// Get is a stackstatus.GetStackFunc.
func (s Stacks) Get(key types.NamespacedName) (stackstatus.Stack, error) {
	stack, found := s[key]
	if !found {
		return stack, fmt.Errorf("there is no stack %s in namespace %s", key.Name, key.Namespace)
	}
	return stack, nil
}

// Sorted returns the stacks by namespace and name.
func (s Stacks) Sorted() []stackstatus.Stack {
	return slices.SortedFunc(maps.Values(s), func(a, b stackstatus.Stack) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
