package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Replicas divides a workload's replicas among clusters. It is no part of a
// revision, so a change skips the stages of a rollout.
type Replicas struct {
	// total is the number of replicas in all clusters together.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	Total int32 `json:"total"`

	// rebalance moves running replicas when the weights call for it. Without
	// it, they stay where they are.
	// +optional
	Rebalance bool `json:"rebalance,omitempty"`

	// clusters has a preference by cluster name, and under * for all others. A
	// cluster with neither gets none. Without it, all have the same weight.
	// +optional
	// +kubebuilder:validation:MaxProperties=5000
	Clusters map[string]ReplicaPreference `json:"clusters,omitempty"`
}

// MaxReplicas is the highest total.
const MaxReplicas = 100_000

// AnyCluster is the key of the preference for clusters that have no other.
const AnyCluster = "*"

// ReplicaPreference is one cluster's claim on a workload's replicas.
type ReplicaPreference struct {
	// weight is the cluster's part of the total. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Weight *int32 `json:"weight,omitempty"`

	// minReplicas are given first, as far as the total goes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinReplicas int32 `json:"minReplicas,omitempty"`

	// maxReplicas is the most that the cluster gets. The default is no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// Failover moves divided replicas away from a cluster that stays
// unreachable.
type Failover struct {
	// after is how long it must stay so while another is reachable. The default
	// is 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	After *metav1.Duration `json:"after,omitempty"`
}

// Share is one cluster's part of a divided workload.
type Share struct {
	// workload is the object, as GROUP/KIND/NAMESPACE/NAME.
	Workload string `json:"workload"`

	// replicas is what the cluster is to run. It is unset until the cluster has
	// reported whether it can take any.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// outgoing counts those of replicas that go once their replacements are
	// ready.
	// +optional
	Outgoing int32 `json:"outgoing,omitempty"`

	// incoming counts those of replicas that are such replacements.
	// +optional
	Incoming int32 `json:"incoming,omitempty"`

	// capacity is set once the cluster has failed to schedule more.
	// +optional
	Capacity *Capacity `json:"capacity,omitempty"`
}

// Capacity is how many replicas a cluster was found to have room for.
type Capacity struct {
	// replicas is that number.
	Replicas int32 `json:"replicas"`

	// basis is a hash of the circumstances. When they change, it is forgotten.
	Basis string `json:"basis"`
}

// WorkloadStatus is what a cluster says of a divided workload.
type WorkloadStatus struct {
	// workload is as in the share.
	Workload string `json:"workload"`

	// replicas is the live object's own count. It is unset if there is none.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// ready is unset while the object's status is out of date.
	// +optional
	Ready *int32 `json:"ready,omitempty"`

	// unschedulable counts its pods that fit on no node.
	// +optional
	Unschedulable int32 `json:"unschedulable,omitempty"`

	// unschedulableSince is since when that is true of all those pods.
	// +optional
	UnschedulableSince *metav1.Time `json:"unschedulableSince,omitempty"`

	// blocked names a dependency outside the stack that is not met here.
	// +optional
	Blocked string `json:"blocked,omitempty"`

	// unblockedAt is when blocked was last cleared.
	// +optional
	UnblockedAt *metav1.MicroTime `json:"unblockedAt,omitempty"`
}
