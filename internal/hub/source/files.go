package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
)

var errNotInFiles = errors.New("is not in the input")

// FileHub is the Hub of a command. It has objects from the user's files, which take precedence over those on the hub.
type FileHub struct {
	Namespace string
	Objects   []*unstructured.Unstructured
	// list reads the hub. It is nil for a command that works offline.
	list func(schema.GroupVersionKind, *unstructured.UnstructuredList, ...client.ListOption) error
}

// NewFileHub returns a FileHub that reads from the API server whatever is not among the objects.
func NewFileHub(ctx context.Context, hub client.Client, namespace string, objects []*unstructured.Unstructured) FileHub {
	list := func(kind schema.GroupVersionKind, into *unstructured.UnstructuredList, options ...client.ListOption) error {
		if kind.Version == "" {
			mapping, err := hub.RESTMapper().RESTMapping(kind.GroupKind())
			if err != nil {
				return err
			}
			kind = mapping.GroupVersionKind
		}
		into.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		return hub.List(ctx, into, options...)
	}
	return FileHub{Namespace: namespace, Objects: objects, list: list}
}

// Get implements Hub.
func (h FileHub) Get(kind v1alpha1.SourceKind, name string) (*unstructured.Unstructured, error) {
	if object := h.fromFiles(kind)[name]; object != nil {
		return object, nil
	}
	if h.list == nil {
		return nil, errNotInFiles
	}
	onHub, err := h.fromHub(kind, client.MatchingFields{"metadata.name": name})
	return onHub[name], err
}

// Select implements Hub.
func (h FileHub) Select(kind v1alpha1.SourceKind, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	all, err := h.fromHub(kind, client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, err
	}
	maps.Copy(all, h.fromFiles(kind))
	return slices.DeleteFunc(slices.Collect(maps.Values(all)), func(object *unstructured.Unstructured) bool {
		return !selector.Matches(labels.Set(object.GetLabels()))
	}), nil
}

// fromFiles returns copies of the objects of a kind, by name. An object without a namespace gets that of the stack.
func (h FileHub) fromFiles(kind v1alpha1.SourceKind) map[string]*unstructured.Unstructured {
	byName := map[string]*unstructured.Unstructured{}
	for _, object := range h.Objects {
		ofKind := object.GetAPIVersion() == kind.APIVersion && object.GetKind() == kind.Kind
		inNamespace := cmp.Or(object.GetNamespace(), h.Namespace) == h.Namespace
		if ofKind && inNamespace {
			copied := object.DeepCopy()
			copied.SetNamespace(h.Namespace)
			byName[copied.GetName()] = copied
		}
	}
	return byName
}

// fromHub lists the objects of a kind on the hub, by name. Offline, there are none.
func (h FileHub) fromHub(kind v1alpha1.SourceKind, filter client.ListOption) (map[string]*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	if h.list != nil {
		if err := h.list(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind), list, client.InNamespace(h.Namespace), filter); err != nil {
			return nil, err
		}
	}
	byName := map[string]*unstructured.Unstructured{}
	for i := range list.Items {
		if list.Items[i].GetNamespace() == "" {
			return nil, fmt.Errorf("%s %w", kind.Kind, errClusterScoped)
		}
		byName[list.Items[i].GetName()] = &list.Items[i]
	}
	return byName, nil
}
