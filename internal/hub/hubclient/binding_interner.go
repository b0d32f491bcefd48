package hubclient

import (
	"reflect"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

// recentBindings is how many bindings are kept to compare new ones with.
const recentBindings = 1024

// NewBindingInterner returns a transform for a cache of bindings. It drops their managedFields, and has each share its
// equal parts with the last one of its stack, and its labels with the last one of its slot.
func NewBindingInterner() toolscache.TransformFunc {
	byStack, bySlot := lru.New(recentBindings), lru.New(bindings.SlotCount)
	return func(object any) (any, error) {
		binding, isBinding := object.(*v1alpha1.StackBinding)
		if !isBinding {
			return object, nil
		}
		binding.ManagedFields = nil
		if last := exchange(bySlot, binding.Labels[bindings.SlotLabel], binding); last != nil {
			share(&binding.Labels, last.Labels)
		}
		if last := exchange(byStack, bindings.StackOf(binding), binding); last != nil {
			share(&binding.TypeMeta, last.TypeMeta)
			share(&binding.Annotations, last.Annotations)
			share(&binding.Finalizers, last.Finalizers)
			share(&binding.Spec.Assignment, last.Spec.Assignment)
			share(&binding.Spec.Previous, last.Spec.Previous)
			share(&binding.Status.Members, last.Status.Members)
			share(&binding.Status.Revision, last.Status.Revision)
		}
		return binding, nil
	}
}

// exchange stores a binding, and returns the one that it replaces, or nil.
func exchange(recent *lru.Cache, key lru.Key, binding *v1alpha1.StackBinding) *v1alpha1.StackBinding {
	stored, _ := recent.Get(key)
	recent.Add(key, binding)
	last, _ := stored.(*v1alpha1.StackBinding)
	return last
}

func share[T any](field *T, other T) {
	if reflect.DeepEqual(*field, other) {
		*field = other
	}
}
