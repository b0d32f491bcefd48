package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// StackBinding records the desired and the observed state of one stack in
// one cluster. Only the controller writes it. Deleting it does not delete
// anything from the cluster.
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

	// spec says what the cluster should have, and what it may still have from
	// earlier revisions.
	Spec StackBindingSpec `json:"spec"`

	// status is the observed state of each member in the cluster.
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

	// assignment is what the cluster should have. If it is not set, the stack is
	// being removed from the cluster.
	// +optional
	Assignment *Assignment `json:"assignment,omitempty"`

	// previous lists earlier assignments whose objects or content may still be
	// in the cluster, newest first. Together with assignment, it is the
	// inventory. Objects that are not in the inventory are never deleted.
	// +optional
	// +listType=atomic
	Previous []Assignment `json:"previous,omitempty"`

	// holds lists the members whose removal is delayed because objects in other
	// clusters depend on them.
	// +optional
	// +listType=atomic
	Holds []RemovalHold `json:"holds,omitempty"`

	// placedElsewhere lists the members that are being removed from this cluster
	// but stay in another. The empty name stands for the whole stack. A
	// dependent with scope AllClusters does not delay their removal.
	// +optional
	// +listType=atomic
	PlacedElsewhere []string `json:"placedElsewhere,omitempty"`

	// leaving lists the members, or the whole stack, that are no longer selected
	// for this cluster but whose removal has not started.
	// +optional
	// +listType=atomic
	Leaving []Leaving `json:"leaving,omitempty"`

	// suspend stops all writes to the cluster.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// rollingBack is true if the stack's latest revision has been rolled back.
	// +optional
	RollingBack bool `json:"rollingBack,omitempty"`

	// retries has the number of the latest request to run failed Jobs again, by
	// member name. The key * stands for all members. Each request has a higher
	// number than the one before.
	// +optional
	Retries map[string]int64 `json:"retries,omitempty"`

	// unchangedSince is an earlier generation of the binding since which the
	// desired state of the cluster has not changed. A status for that generation
	// or a later one still describes the members correctly.
	// +optional
	UnchangedSince int64 `json:"unchangedSince,omitempty"`
}

// Assignment is a revision of a stack, with everything that is needed to
// render it for one cluster.
type Assignment struct {
	// revision is the hash of the revision's content.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{20}$`
	Revision string `json:"revision"`

	// number is the revision's number, as in the stack's status.
	Number int64 `json:"number"`

	// clusterLabels has the labels of the cluster that the revision's overrides
	// and per-cluster values use.
	// +optional
	ClusterLabels map[string]string `json:"clusterLabels,omitempty"`

	// omit names the members that are not placed in this cluster.
	// +optional
	// +listType=atomic
	Omit []string `json:"omit,omitempty"`

	// shares has the cluster's share of each workload with divided replicas.
	// +optional
	// +listType=atomic
	Shares []Share `json:"shares,omitempty"`

	// selectedFor is the UID that the stack had when the revision's selectors
	// were evaluated. After the hub is restored from a backup, an object that a
	// selector matched earlier is not pruned until its source has been seen
	// again.
	// +optional
	SelectedFor types.UID `json:"selectedFor,omitempty"`

	// skipped is true for an entry of previous that was never assigned to the
	// cluster. It is listed because its settings affect how objects are removed.
	// +optional
	Skipped bool `json:"skipped,omitempty"`
}

// RemovalHold delays the removal of a member from a cluster until a
// dependent is gone.
type RemovalHold struct {
	// member is the name of the member to keep. If it is not set, all members
	// are kept.
	// +optional
	Member string `json:"member,omitempty"`

	// message names the dependent and its cluster.
	Message string `json:"message"`

	// byOwnList is true if all dependents are in the same stack, and that
	// stack has an input that reads, in all clusters, the member or one that
	// depends on it.
	// +optional
	ByOwnList bool `json:"byOwnList,omitempty"`
}

// Leaving is a delayed removal.
type Leaving struct {
	// member is the name of the member that will be removed. If it is not set,
	// the whole stack will be removed.
	// +optional
	Member string `json:"member,omitempty"`

	// since is when the cluster stopped being selected. It is unset while the
	// selector matches no cluster at all, in which case nothing is removed.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// removeAt is when the removal starts: since plus the stack's removalDelay.
	// +optional
	RemoveAt *metav1.Time `json:"removeAt,omitempty"`

	// awaitsReplacements is true if the removal is due, but waits for
	// replacement replicas to be ready in other clusters.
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

	// message explains the state.
	// +optional
	Message string `json:"message,omitempty"`

	// readyMembers is the number of ready and of placed members, such as 2/3,
	// for kubectl get. Programs should read members instead.
	// +optional
	ReadyMembers string `json:"readyMembers,omitempty"`

	// members has the state of each member that is placed in the cluster, in
	// dependency order.
	// +optional
	// +listType=atomic
	Members []MemberStatus `json:"members,omitempty"`

	// outputs has the values that the members offer, except the sensitive ones.
	// +optional
	// +listType=atomic
	Outputs []OutputStatus `json:"outputs,omitempty"`

	// sensitiveOutputs says where the other values are stored.
	// +optional
	// +listType=atomic
	SensitiveOutputs []OutputStatus `json:"sensitiveOutputs,omitempty"`

	// inputs has the values that the members take, and where they come from.
	// +optional
	// +listType=atomic
	Inputs []InputStatus `json:"inputs,omitempty"`

	// warnings lists what is legal but probably not meant in this cluster.
	// +optional
	// +listType=atomic
	Warnings []Warning `json:"warnings,omitempty"`

	// installing is true until the stack has first been ready in the cluster.
	// +optional
	Installing bool `json:"installing,omitempty"`

	// pruned is true once no object from spec.previous is left to prune.
	// +optional
	Pruned bool `json:"pruned,omitempty"`

	// unusedPrevious has the IDs of the entries of spec.previous from which the
	// cluster has no object and no content.
	// +optional
	// +listType=atomic
	UnusedPrevious []string `json:"unusedPrevious,omitempty"`

	// unusedDependencies lists the cross-cluster dependencies in the inventory
	// that no object in this cluster has.
	// +optional
	// +listType=atomic
	UnusedDependencies []RemoteDependency `json:"unusedDependencies,omitempty"`

	// lastApplied records, for members that cannot be applied now, which
	// assignment they were last applied from. If one of their objects is
	// deleted, it is recreated with that content.
	// +optional
	// +listType=atomic
	LastApplied []AppliedMembers `json:"lastApplied,omitempty"`

	// workloads has the observed state of each workload with divided replicas.
	// +optional
	// +listType=atomic
	Workloads []WorkloadStatus `json:"workloads,omitempty"`

	// revision is the revision of the assignment that this status describes.
	// +optional
	Revision string `json:"revision,omitempty"`

	// paused is true while a member is paused on purpose, as an Argo Rollout can
	// be, or waits for a newer revision of another stack.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// awaitsHandover is true if every conflict is about an object that another
	// stack will hand over once the object is removed from that stack.
	// +optional
	AwaitsHandover bool `json:"awaitsHandover,omitempty"`

	// since is when the cluster was last assigned a revision, or last became
	// ready, not ready, paused or unreachable.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// relapsed is true if the cluster was ready, and stopped being ready without
	// a change to the spec.
	// +optional
	Relapsed bool `json:"relapsed,omitempty"`

	// returnedAt is when the cluster last became reachable again.
	// +optional
	ReturnedAt *metav1.MicroTime `json:"returnedAt,omitempty"`
}

// RemoteDependency is a dependency on a stack in all clusters where that
// stack is placed.
type RemoteDependency struct {
	// namespace is the namespace of the target stack.
	Namespace string `json:"namespace"`

	// stack is the name of the target stack.
	Stack string `json:"stack"`

	// member is the name of the target member. It is unset for a dependency on
	// the whole stack.
	// +optional
	Member string `json:"member,omitempty"`

	// leaving is true if the objects that have the dependency are being removed,
	// and false if they stay.
	// +optional
	Leaving bool `json:"leaving,omitempty"`
}

// AppliedMembers lists members that were last applied from the same
// assignment.
type AppliedMembers struct {
	// assignment is the ID of spec.assignment, or of an entry of spec.previous.
	Assignment string `json:"assignment"`

	// members has the names of the members.
	// +listType=atomic
	Members []string `json:"members"`
}

// MemberStatus is the state of one member in one cluster.
type MemberStatus struct {
	// name is the name of the member.
	Name string `json:"name"`

	// state is Ready, Progressing, Waiting, Suspended, Conflict or Failed.
	State State `json:"state"`

	// message explains the state.
	// +optional
	Message string `json:"message,omitempty"`

	// applied is true if the member's dependencies are met and its latest
	// content has been applied.
	// +optional
	Applied bool `json:"applied,omitempty"`

	// readyByLegacyRules is true if the member is not ready, but was by the
	// health rules of the release that stored its revision. It then holds a
	// rollout without failing it, and its dependents do not wait.
	// +optional
	ReadyByLegacyRules bool `json:"readyByLegacyRules,omitempty"`

	// waitsFor is set if the member waits for a stack or another member. The
	// status of that stack or member has the details.
	// +optional
	WaitsFor *Awaited `json:"waitsFor,omitempty"`

	// cause is set if the member is not ready because of one of its objects.
	// +optional
	Cause Cause `json:"cause,omitzero"`
}

// Awaited identifies a stack, or a member of a stack, that a member waits
// for.
type Awaited struct {
	// namespace is the namespace of the stack. It is unset for the waiting
	// member's own stack.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// stack is the name of the stack. It is unset for the waiting member's own
	// stack.
	// +optional
	Stack string `json:"stack,omitempty"`

	// member is the name of the member. It is unset if the wait is for the whole
	// stack.
	// +optional
	Member string `json:"member,omitempty"`

	// allClusters is true if the wait is for all clusters where the stack or
	// member is placed.
	// +optional
	AllClusters bool `json:"allClusters,omitempty"`
}
