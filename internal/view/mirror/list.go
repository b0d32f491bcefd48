package mirror

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/fleet"
)

// pageSize keeps each request of a list short.
const pageSize = 2000

// List returns the stacks of a namespace with their bindings. The empty namespace stands for all.
func List(ctx context.Context, hub client.Reader, namespace string) (fleet.Stacks, error) {
	stacks, err := ListStacks(ctx, hub, namespace)
	if err != nil {
		return nil, err
	}
	bindings, _, err := list[*v1alpha1.StackBinding](ctx, hub, &v1alpha1.StackBindingList{}, namespace)
	return fleet.Join(stacks, bindings), Explain(err, namespace)
}

// ListStacks is List without the bindings.
func ListStacks(ctx context.Context, hub client.Reader, namespace string) ([]*v1alpha1.FederatedStack, error) {
	stacks, _, err := list[*v1alpha1.FederatedStack](ctx, hub, &v1alpha1.FederatedStackList{}, namespace)
	return stacks, Explain(err, namespace)
}

// list reads all pages. empty is a list of the kind, which is not changed.
func list[T client.Object](ctx context.Context, hub client.Reader, empty client.ObjectList, namespace string) (objects []T, resourceVersion string, err error) {
	for next := ""; ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		if err := hub.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, "", err
		}
		err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, _ := item.(T)
			trim(object)
			objects = append(objects, object)
			return nil
		})
		if next = page.GetContinue(); err != nil || next == "" {
			return objects, page.GetResourceVersion(), err
		}
	}
}

// trim drops what no view shows.
func trim(object client.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), "kubectl.kubernetes.io/last-applied-configuration")
	stack, isStack := object.(*v1alpha1.FederatedStack)
	if !isStack {
		return
	}
	stack.Spec.Overrides = nil
	for i := range stack.Spec.Members {
		member := &stack.Spec.Members[i]
		member.Template, member.Overrides = nil, nil
		if member.Chart != nil {
			member.Chart.Values = nil
		}
	}
}

// errNotInstalled means that the cluster does not serve FedStack's kinds.
var errNotInstalled = errors.New("FedStack is not installed in this cluster: point --context at the hub")

// Explain adds what to do about an error of a list. It returns nil for nil.
func Explain(err error, namespace string) error {
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return errNotInstalled
	case apierrors.IsForbidden(err) && namespace == "":
		return fmt.Errorf("you may not list the stacks of all namespaces, so name one with -n: %w", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you may not list the stacks of namespace %s, so name another with -n or ask for the view role there: %w", namespace, err)
	}
	return fmt.Errorf("reading the hub: %w", err)
}
