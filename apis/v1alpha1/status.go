package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// State is how far a stack, or one member, has come in one cluster.
type State string

const (
	// StateReady means applied and healthy.
	StateReady State = "Ready"
	// StateProgressing means being applied, or applied and not yet healthy.
	StateProgressing State = "Progressing"
	// StateWaiting means held back by a dependency.
	StateWaiting State = "Waiting"
	// StatePending means that the cluster's turn in a rollout has not come.
	StatePending State = "Pending"
	// StateSuspended means that writes are switched off.
	StateSuspended State = "Suspended"
	// StateConflict means that an object belongs to someone else.
	StateConflict State = "Conflict"
	// StateFailed means refused by the cluster, or unhealthy for good.
	StateFailed State = "Failed"
	// StateRemoving means that objects are being removed, or soon will be.
	StateRemoving State = "Removing"
	// StateUnreachable means that the hub cannot talk to the cluster.
	StateUnreachable State = "Unreachable"
)

// FederatedStackStatus is the observed state of a stack. Its size does not
// grow with the fleet.
//
// +structType=atomic
type FederatedStackStatus struct {
	// observedGeneration is the generation of the spec that this status
	// describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, Reconciling and Stalled, as kstatus defines them.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// revision is the number of the latest revision. It rises when the stack's
	// content changes.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// readyClusters is "ready/placed", for kubectl get. Programs should read
	// summary.
	// +optional
	ReadyClusters string `json:"readyClusters,omitempty"`

	// message is what most needs attention, or is empty.
	// +optional
	Message string `json:"message,omitempty"`

	// rollout is set for a stack that has spec.rollout, or is paused or undone.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// history lists the revisions that the hub keeps, newest first.
	// +optional
	// +listType=atomic
	History []RevisionStatus `json:"history,omitempty"`

	// summary counts all clusters by state.
	// +optional
	Summary Summary `json:"summary,omitzero"`

	// clusters lists at most 50 clusters, those that are not ready first. The
	// StackBindings in the stack's namespace have them all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Clusters []ClusterStatus `json:"clusters,omitempty"`
}

// Summary counts clusters by state. The counts add up to total.
type Summary struct {
	// total is the number of clusters that the stack is placed in or is still
	// leaving.
	Total int32 `json:"total"`
	// ready counts clusters in which every member is applied and healthy.
	Ready int32 `json:"ready"`
	// progressing counts clusters in which members are being applied or are not
	// yet healthy.
	// +optional
	Progressing int32 `json:"progressing,omitempty"`
	// waiting counts clusters in which a dependency holds a member back.
	// +optional
	Waiting int32 `json:"waiting,omitempty"`
	// pending counts clusters whose turn in a rollout has not come.
	// +optional
	Pending int32 `json:"pending,omitempty"`

	// suspended counts clusters to which nothing is written.
	// +optional
	Suspended int32 `json:"suspended,omitempty"`
	// conflict counts clusters in which an object belongs to someone else.
	// +optional
	Conflict int32 `json:"conflict,omitempty"`
	// failed counts clusters in which a member has failed.
	// +optional
	Failed int32 `json:"failed,omitempty"`
	// removing counts clusters from which objects are being removed, or soon
	// will be.
	// +optional
	Removing int32 `json:"removing,omitempty"`
	// unreachable counts clusters that the hub cannot talk to.
	// +optional
	Unreachable int32 `json:"unreachable,omitempty"`
}

// ByState gives the place of each state's count.
func (s *Summary) ByState() map[State]*int32 {
	return map[State]*int32{
		StateReady: &s.Ready, StateProgressing: &s.Progressing, StateWaiting: &s.Waiting, StatePending: &s.Pending, StateSuspended: &s.Suspended,
		StateConflict: &s.Conflict, StateFailed: &s.Failed, StateRemoving: &s.Removing, StateUnreachable: &s.Unreachable,
	}
}

// ClusterStatus is the state of a stack in one cluster.
type ClusterStatus struct {
	// name is the name of the cluster.
	Name string `json:"name"`
	// state is Ready, Progressing, Waiting, Pending, Suspended, Conflict,
	// Failed, Removing or Unreachable.
	State State `json:"state"`
	// message gives the cause of the state.
	// +optional
	Message string `json:"message,omitempty"`
}
