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

	// previous lists earlier assignments whose objects or content may still be in
	// the cluster, newest first. With assignment it is the inventory: nothing
	// outside it is ever deleted.
	// +optional
	// +listType=atomic
	Previous []Assignment `json:"previous,omitempty"`

	// holds lists the members that must stay for now, because objects in other
	// clusters depend on them.
	// +optional
	// +listType=atomic
	Holds []RemovalHold `json:"holds,omitempty"`

	// placedElsewhere lists the members that are being removed here and stay in
	// another cluster, with the empty name for the stack. A dependent with scope
	// AllClusters does not hold those.
	// +optional
	// +listType=atomic
	PlacedElsewhere []string `json:"placedElsewhere,omitempty"`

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

	// unchangedSince is an earlier generation of the binding that asked the same
	// of the cluster, so that a status of that generation or a later one is still
	// true of the members.
	// +optional
	UnchangedSince int64 `json:"unchangedSince,omitempty"`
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

	// skipped is true for an entry of previous that the cluster was never given.
	// It is listed for what it says about removal.
	// +optional
	Skipped bool `json:"skipped,omitempty"`
}

// RemovalHold keeps a member in a cluster until a dependent is gone.
type RemovalHold struct {
	// member is the member that stays. Without it, all do.
	// +optional
	Member string `json:"member,omitempty"`

	// message names the dependent and its cluster.
	Message string `json:"message"`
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

	// unusedPrevious has the IDs of those entries of spec.previous of which the
	// cluster has no object and no content.
	// +optional
	// +listType=atomic
	UnusedPrevious []string `json:"unusedPrevious,omitempty"`

	// unusedDependencies lists the inventory's dependencies across clusters that
	// no object in this cluster has.
	// +optional
	// +listType=atomic
	UnusedDependencies []RemoteDependency `json:"unusedDependencies,omitempty"`

	// lastApplied says which content the members had that are not applied now. An
	// object of theirs that someone deletes gets that content back.
	// +optional
	// +listType=atomic
	LastApplied []AppliedMembers `json:"lastApplied,omitempty"`

	// workloads has what the division of replicas goes by.
	// +optional
	// +listType=atomic
	Workloads []WorkloadStatus `json:"workloads,omitempty"`

	// revision is that of the assignment which this status describes.
	// +optional
	Revision string `json:"revision,omitempty"`

	// paused is true while a member waits on purpose, as an Argo Rollout can, or
	// for a newer revision of another stack.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// awaitsHandover is true when every conflict is over an object that another
	// stack would hand over once it drops it.
	// +optional
	AwaitsHandover bool `json:"awaitsHandover,omitempty"`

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

// RemoteDependency is a dependency on a stack wherever that is placed.
type RemoteDependency struct {
	// namespace is that of the stack that is depended on.
	Namespace string `json:"namespace"`

	// stack is its name.
	Stack string `json:"stack"`

	// member is unset when the whole stack is depended on.
	// +optional
	Member string `json:"member,omitempty"`

	// leaving is true for the dependency of objects that are being removed, and
	// false for that of objects that stay.
	// +optional
	Leaving bool `json:"leaving,omitempty"`
}

// AppliedMembers are members that were last applied from one assignment.
type AppliedMembers struct {
	// assignment is the ID of spec.assignment, or of an entry of spec.previous.
	Assignment string `json:"assignment"`

	// members has their names.
	// +listType=atomic
	Members []string `json:"members"`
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
