// Package v1alpha1 defines the types of the fedstack.io/v1alpha1 API. It has no logic and does no
// I/O. The comments on the types are the text of kubectl explain, which does not rewrap them, so
// they are wrapped at 74 columns.
//
// +kubebuilder:object:generate=true
// +groupName=fedstack.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "fedstack.io", Version: "v1alpha1"}

// AddToScheme registers the types of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&FederatedStack{}, &FederatedStackList{},
		&StackBinding{}, &StackBindingList{},
		&StackQuery{}, &StackQueryList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
