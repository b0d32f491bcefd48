package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
//
// +structType=atomic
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

	// rollingBack is true when the stack's latest revision has been rejected.
	// +optional
	RollingBack bool `json:"rollingBack,omitempty"`

	// retries has, by member or by * for all, the last request to run failed
	// Jobs again. Requests are numbered upwards.
	// +optional
	Retries map[string]int64 `json:"retries,omitempty"`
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

	// shares has the cluster's part of each divided workload.
	// +optional
	// +listType=atomic
	Shares []Share `json:"shares,omitempty"`

	// selectedFor is the UID that the stack had when the revision's selectors
	// were read. After a restore, what they gave before is not pruned until it
	// has been seen again.
	// +optional
	SelectedFor types.UID `json:"selectedFor,omitempty"`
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

	// awaitsReplacements is true when the removal is due, but replicas must
	// first be ready elsewhere.
	// +optional
	AwaitsReplacements bool `json:"awaitsReplacements,omitempty"`
}

// StackBindingStatus is the observed state of a stack in one cluster.
//
// +structType=atomic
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

	// workloads has what the division of replicas goes by.
	// +optional
	// +listType=atomic
	Workloads []WorkloadStatus `json:"workloads,omitempty"`

	// revision is that of the assignment which this status describes.
	// +optional
	Revision string `json:"revision,omitempty"`

	// paused is true while a member, such as an Argo Rollout, waits on purpose.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// since is when the cluster last got a revision, or became ready, unready,
	// paused or unreachable.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// relapsed is true when the cluster was ready, and with no new spec is not.
	// +optional
	Relapsed bool `json:"relapsed,omitempty"`

	// returnedAt is when the cluster last stopped being unreachable.
	// +optional
	ReturnedAt *metav1.MicroTime `json:"returnedAt,omitempty"`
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

	// waitsFor is set when what holds the member back is a stack or a member,
	// whose own status says more.
	// +optional
	WaitsFor *Awaited `json:"waitsFor,omitempty"`
}

// Awaited is a stack, or a member of one, that is waited for.
type Awaited struct {
	// namespace is the stack's. With stack, it is unset for the waiter's own.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// stack is the stack's name.
	// +optional
	Stack string `json:"stack,omitempty"`

	// member is unset when the whole stack is waited for.
	// +optional
	Member string `json:"member,omitempty"`

	// allClusters is true when it is waited for wherever it is placed.
	// +optional
	AllClusters bool `json:"allClusters,omitempty"`
}
