// Package bindings is what the writer and the readers of StackBindings agree on.
package bindings

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/text"
)

// Both are field selectors on the API server, and indexes of the cache.
const (
	StackField   = "spec.stack"
	ClusterField = "spec.cluster"
)

// NotJoined is the message for a cluster that has no KubeFedCluster.
const NotJoined = "the cluster is not joined"

// Key names a stack's binding to a cluster.
func Key(stack types.NamespacedName, cluster string) types.NamespacedName {
	name := stack.Name + "." + cluster
	// Otherwise stack a.b in cluster c would have the name of stack a in cluster b.c.
	if strings.Contains(stack.Name, ".") {
		name += "-" + text.Hash([]byte(stack.Name))[:8]
	}
	return types.NamespacedName{Namespace: stack.Namespace, Name: text.Fit(name, validation.DNS1123SubdomainMaxLength)}
}

// StackOf names a binding's stack.
func StackOf(binding *v1alpha1.StackBinding) types.NamespacedName {
	return types.NamespacedName{Namespace: binding.Namespace, Name: binding.Spec.Stack}
}

// Genuine is false for a binding under any name but its own. Such a one is ignored, so that a
// stack never has two in one cluster.
func Genuine(binding *v1alpha1.StackBinding) bool {
	return binding.Name == Key(StackOf(binding), binding.Spec.Cluster).Name
}

// Index adds both fields to a cache.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	by := func(field string, value func(*v1alpha1.StackBinding) string) error {
		return indexer.IndexField(ctx, &v1alpha1.StackBinding{}, field, func(object client.Object) []string {
			if binding, ok := object.(*v1alpha1.StackBinding); ok && Genuine(binding) {
				return []string{value(binding)}
			}
			return nil
		})
	}
	return errors.Join(
		by(StackField, func(binding *v1alpha1.StackBinding) string { return binding.Spec.Stack }),
		by(ClusterField, func(binding *v1alpha1.StackBinding) string { return binding.Spec.Cluster }),
	)
}

// OfStack returns a stack's bindings, by cluster. They may be the cache's own: copy before changing.
func OfStack(ctx context.Context, reader client.Reader, stack types.NamespacedName) (map[string]*v1alpha1.StackBinding, error) {
	var list v1alpha1.StackBindingList
	err := reader.List(ctx, &list, client.InNamespace(stack.Namespace), client.MatchingFields{StackField: stack.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing bindings: %w", err)
	}
	byCluster := make(map[string]*v1alpha1.StackBinding, len(list.Items))
	for i := range list.Items {
		if binding := &list.Items[i]; Genuine(binding) {
			byCluster[binding.Spec.Cluster] = binding
		}
	}
	return byCluster, nil
}

// Reported is true when a binding's status describes its current spec. A revision's hash would not
// do: an edit that is undone brings the same one back.
func Reported(binding *v1alpha1.StackBinding) bool {
	return binding.Status.ObservedGeneration == binding.Generation
}

// Places reports whether a binding, which may be nil, puts a member in its cluster. The empty
// member stands for the stack.
func Places(binding *v1alpha1.StackBinding, member string) bool {
	return binding != nil && binding.Spec.Assignment != nil && !slices.Contains(binding.Spec.Assignment.Omit, member)
}

// Reached reports whether a member, or with the empty name every member, has come as far as level.
// What the binding is pruning does not matter to that.
func Reached(binding *v1alpha1.StackBinding, member string, level v1alpha1.Level) bool {
	if !Reported(binding) || binding.Status.ReadyMembers == "" {
		return false
	}
	found := member == ""
	for _, status := range binding.Status.Members {
		if member != "" && status.Name != member {
			continue
		}
		if found = true; !status.Applied || level == v1alpha1.LevelReady && status.State != v1alpha1.StateReady {
			return false
		}
	}
	return found
}

// Lingers is true while the removal of the whole stack is put off.
func Lingers(binding *v1alpha1.StackBinding) bool {
	return slices.ContainsFunc(binding.Spec.Leaving, func(leaving v1alpha1.Leaving) bool { return leaving.Member == "" })
}

// LeavingMessage describes the first removal that is put off, or is empty.
func LeavingMessage(binding *v1alpha1.StackBinding) string {
	if len(binding.Spec.Leaving) == 0 {
		return ""
	}
	leaving := binding.Spec.Leaving[0]
	subject := "no longer selected"
	if leaving.Member != "" {
		subject = leaving.Member + " is " + subject
	}
	if leaving.RemoveAt == nil {
		return subject + ", but not removed while the selector matches no cluster at all"
	}
	return fmt.Sprintf("%s: removal is pending until %s (removalDelay)", subject, leaving.RemoveAt.UTC().Format(time.RFC3339))
}

// Abandoned is true when the cluster is not to be waited for once the stack leaves it.
func Abandoned(binding *v1alpha1.StackBinding) bool {
	return binding.Annotations[v1alpha1.AbandonAnnotation] == "true"
}
