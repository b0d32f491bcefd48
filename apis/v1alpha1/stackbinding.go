package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StackBinding is one stack in one cluster. Only the controller writes it.
// Deleting one removes nothing from the cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sbind,categories=fedstack
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.stack`
// +kubebuilder:selectablefield:JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name=Stack,type=string,JSONPath=`.spec.stack`
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Members,type=string,JSONPath=`.status.readyMembers`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.spec.assignment.number`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type StackBinding struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what the cluster should have, and what it may still have.
	Spec StackBindingSpec `json:"spec"`

	// status says what the cluster has, member by member.
	// +optional
	Status StackBindingStatus `json:"status,omitzero"`
}

// StackBindingList is a list of bindings.
//
// +kubebuilder:object:root=true
type StackBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StackBinding `json:"items"`
}

// StackBindingSpec is what the scheduler decided for one cluster.
type StackBindingSpec struct {
	// stack is the name of the FederatedStack, in this namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	Stack string `json:"stack"`

	// cluster is the name of the KubeFedCluster.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	Cluster string `json:"cluster"`

	// assignment is what the cluster should have. Without it, the stack is being
	// removed there.
	// +optional
	Assignment *Assignment `json:"assignment,omitempty"`

	// previous lists earlier assignments whose objects may still be in the
	// cluster, newest first. With assignment it is the inventory: nothing
	// outside it is ever deleted.
	// +optional
	// +listType=atomic
	Previous []Assignment `json:"previous,omitempty"`

	// leaving lists what is no longer selected for this cluster but is not yet
	// being removed.
	// +optional
	// +listType=atomic
	Leaving []Leaving `json:"leaving,omitempty"`

	// suspend stops all writes to the cluster.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Assignment is a revision of a stack, and all that is needed to render it
// for one cluster.
type Assignment struct {
	// revision is the hash of the revision's content.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{20}$`
	Revision string `json:"revision"`

	// number is the revision's number, as in the stack's status.
	Number int64 `json:"number"`

	// clusterLabels are those labels of the cluster that the revision's
	// overrides read.
	// +optional
	ClusterLabels map[string]string `json:"clusterLabels,omitempty"`

	// omit names the members that are not placed in this cluster.
	// +optional
	// +listType=atomic
	Omit []string `json:"omit,omitempty"`
}

// Leaving is a removal that has been put off.
type Leaving struct {
	// member is the member that will be removed. Without it, the whole stack
	// will be.
	// +optional
	Member string `json:"member,omitempty"`

	// since is when the cluster stopped being selected. It is unset while the
	// selector matches no cluster at all, which removes nothing.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// removeAt is since plus the stack's removalDelay.
	// +optional
	RemoveAt *metav1.Time `json:"removeAt,omitempty"`
}

// StackBindingStatus is the observed state of a stack in one cluster.
type StackBindingStatus struct {
	// observedGeneration is the generation of the spec that this status
	// describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// state is Ready, Progressing, Waiting, Suspended, Conflict, Failed,
	// Removing or Unreachable.
	// +optional
	State State `json:"state,omitempty"`

	// message gives the cause of the state.
	// +optional
	Message string `json:"message,omitempty"`

	// readyMembers is "ready/placed", for kubectl get. Programs should read
	// members.
	// +optional
	ReadyMembers string `json:"readyMembers,omitempty"`

	// members has the state of each member that is placed in the cluster, in
	// dependency order.
	// +optional
	// +listType=atomic
	Members []MemberStatus `json:"members,omitempty"`

	// pruned is true once nothing of spec.previous is left to remove.
	// +optional
	Pruned bool `json:"pruned,omitempty"`
}

// MemberStatus is the state of one member in one cluster.
type MemberStatus struct {
	// name is the name of the member.
	Name string `json:"name"`

	// state is Ready, Progressing, Waiting, Suspended, Conflict or Failed.
	State State `json:"state"`

	// message gives the cause of the state.
	// +optional
	Message string `json:"message,omitempty"`

	// applied is true when the member's dependencies are met and its latest
	// content is written.
	// +optional
	Applied bool `json:"applied,omitempty"`
}
