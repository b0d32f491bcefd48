package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Replicas divides a workload's replicas among clusters. It is not part of a
// revision, so a change to it does not go through the stages of a rollout.
type Replicas struct {
	// total is the sum of the replicas in all clusters.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	Total int32 `json:"total"`

	// rebalance moves running replicas between clusters to match the weights. By
	// default, running replicas stay where they are.
	// +optional
	Rebalance bool `json:"rebalance,omitempty"`

	// clusters has the weight and limits of each cluster, by cluster name. The
	// key * applies to all clusters that are not listed. A cluster that matches
	// no key gets no replicas. If clusters is not set, all clusters have the
	// same weight.
	// +optional
	// +kubebuilder:validation:MaxProperties=5000
	Clusters map[string]ReplicaPreference `json:"clusters,omitempty"`
}

// MaxReplicas is the highest allowed value of Replicas.Total.
const MaxReplicas = 100_000

// AnyCluster is the key in Replicas.Clusters for clusters that are not
// listed by name.
const AnyCluster = "*"

// ReplicaPreference has one cluster's weight and limits in the division of a
// workload's replicas.
type ReplicaPreference struct {
	// weight sets the cluster's share of the total, relative to the weights of
	// the other clusters. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Weight *int32 `json:"weight,omitempty"`

	// minReplicas is the number of replicas that the cluster gets before weights
	// are considered, if the total is large enough.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinReplicas int32 `json:"minReplicas,omitempty"`

	// maxReplicas is the maximum number of replicas in the cluster. By default,
	// there is no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// Failover moves divided replicas away from a cluster that stays
// unreachable.
type Failover struct {
	// after is how long a cluster must be unreachable, while another cluster is
	// reachable, before its replicas are moved. The default is 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	After *metav1.Duration `json:"after,omitempty"`
}

// Share is one cluster's part of a divided workload.
type Share struct {
	// workload identifies the object, as GROUP/KIND/NAMESPACE/NAME.
	Workload string `json:"workload"`

	// replicas is the number of replicas to run in the cluster. It is unset
	// until the cluster has reported whether it can run any.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// outgoing is how many of these replicas will be removed once their
	// replacements in other clusters are ready.
	// +optional
	Outgoing int32 `json:"outgoing,omitempty"`

	// incoming is how many of these replicas replace outgoing replicas of other
	// clusters.
	// +optional
	Incoming int32 `json:"incoming,omitempty"`

	// capacity is set after the cluster has failed to schedule all its replicas.
	// +optional
	Capacity *Capacity `json:"capacity,omitempty"`

	// stranded says why replicas stay in a cluster that is drained.
	// +optional
	Stranded string `json:"stranded,omitempty"`
}

// Capacity is the observed limit on a workload's replicas in one cluster.
type Capacity struct {
	// replicas is the number of replicas that the cluster could schedule.
	Replicas int32 `json:"replicas"`

	// basis is a hash of the conditions under which the limit was observed. When
	// they change, the limit is discarded.
	Basis string `json:"basis"`
}

// WorkloadStatus is the observed state of a divided workload in one cluster.
type WorkloadStatus struct {
	// workload identifies the object, as GROUP/KIND/NAMESPACE/NAME.
	Workload string `json:"workload"`

	// replicas is the number of replicas in the live object's spec. It is unset
	// if the object does not exist.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// ready is the number of ready replicas. It is unset while the object's
	// status is out of date.
	// +optional
	Ready *int32 `json:"ready,omitempty"`

	// unschedulable is the number of its pods that fit on no node.
	// +optional
	Unschedulable int32 `json:"unschedulable,omitempty"`

	// unschedulableSince is the time since which all of those pods have been
	// unschedulable.
	// +optional
	UnschedulableSince *metav1.Time `json:"unschedulableSince,omitempty"`

	// blocked names a dependency outside the stack that is not met in this
	// cluster.
	// +optional
	Blocked string `json:"blocked,omitempty"`

	// unblockedAt is when blocked was last cleared.
	// +optional
	UnblockedAt *metav1.MicroTime `json:"unblockedAt,omitempty"`
}
