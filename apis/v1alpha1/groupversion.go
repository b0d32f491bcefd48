// Package v1alpha1 holds the types of the fedstack.io/v1alpha1 API. The comments on them are
// wrapped at 74 columns because kubectl explain shows them as they are.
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
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
