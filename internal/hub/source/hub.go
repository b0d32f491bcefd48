package source

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Hub reads the sources in one namespace of the hub. The objects may be shared, and must not be changed.
type Hub interface {
	// Get returns nil for an object that does not exist. An API version of the form "GROUP/" stands for the preferred one.
	Get(kind v1alpha1.SourceKind, name string) (*unstructured.Unstructured, error)
	Select(kind v1alpha1.SourceKind, selector labels.Selector) ([]*unstructured.Unstructured, error)
}

// ErrLoading means that a Hub's watch has not delivered its first result yet.
var ErrLoading = errors.New("is being looked up")

// errClusterScoped means that a kind has no namespace, so that no stack can use it as a source.
var errClusterScoped = errors.New("is not a namespaced kind")
