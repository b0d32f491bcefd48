package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FederatedStack is a group of objects that depend on each other. Each goes
// to each selected cluster once its dependencies are observed there, and
// they are removed in reverse order.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=fstack,categories=fedstack
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Clusters,type=string,JSONPath=`.status.readyClusters`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type FederatedStack struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which objects make up the stack, in what order, and where they
	// go.
	Spec FederatedStackSpec `json:"spec"`

	// status says how far the stack has come, cluster by cluster.
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status FederatedStackStatus `json:"status,omitzero"`
}

// FederatedStackList is a list of stacks.
//
// +kubebuilder:object:root=true
type FederatedStackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FederatedStack `json:"items"`
}

// FederatedStackSpec is the desired state of a stack.
type FederatedStackSpec struct {
	// placement selects the clusters that get the stack. Without it, none does.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// dependencies hold back every member in a cluster until they are met for
	// that cluster.
	// +optional
	Dependencies *Dependencies `json:"dependencies,omitempty"`

	// members are the parts of the stack. Their order in this list means
	// nothing. Together they can have 170,000 dependsOn entries.
	// ---
	// Past 100,000 entries, checking their names here would near CEL's cost
	// limit, and is left to the controller.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=2000
	// +kubebuilder:validation:XValidation:rule="self.map(m, has(m.dependsOn) ? size(m.dependsOn) : 0).sum() <= 170000",message="the members have more than 170000 dependsOn entries in all, which is the limit for a stack"
	// +kubebuilder:validation:XValidation:rule="self.map(m, has(m.dependsOn) ? size(m.dependsOn) : 0).sum() > 100000 || [self.transformMapEntry(i, m, {m.name: true})].all(names, self.all(m, !has(m.dependsOn) || m.dependsOn.all(d, d in names)))",messageExpression="'member %s: dependsOn names a member that the stack does not have'.format([self.transformMapEntry(i, m, {m.name: true})].map(names, self.filter(m, has(m.dependsOn) && !m.dependsOn.all(d, d in names))[0].name))"
	Members []Member `json:"members,omitempty"`

	// overrides are as on a member, for every object that their target picks.
	// They apply before the member's own.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Overrides []Override `json:"overrides,omitempty"`

	// healthChecks give a health rule to every object of a kind. A member's own
	// readyWhen and failedWhen win.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// suspend stops all writes to clusters, removal included. Status stays live.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// onRemoval is the default for members that set none. Delete here still
	// spares Namespaces, CustomResourceDefinitions, PersistentVolumeClaims and
	// PersistentVolumes.
	// +optional
	OnRemoval RemovalPolicy `json:"onRemoval,omitempty"`

	// removalDelay is how long a cluster keeps its objects after a selector
	// stops matching it, so that a label removed by mistake can be put back.
	// Dropping a name from placement.clusters acts at once. The default is 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	RemovalDelay *metav1.Duration `json:"removalDelay,omitempty"`

	// maxUnreachable is the count or percentage of unreachable clusters that
	// Ready, and the stages of a rollout, tolerate. The default is 0.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	MaxUnreachable *intstr.IntOrString `json:"maxUnreachable,omitempty"`

	// rollout takes each new revision through the fleet in stages. Without it,
	// all clusters get it at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// failover moves divided replicas away from a cluster that stays
	// unreachable. Without it, they stay.
	// +optional
	Failover *Failover `json:"failover,omitempty"`

	// protection makes each cluster's own API server refuse changes to the
	// stack's objects by anyone else. It needs cluster access, and Kubernetes
	// 1.30 or later.
	// +optional
	Protection *Protection `json:"protection,omitempty"`

	// serviceAccountName makes the stack write to each cluster as this
	// ServiceAccount of the stack's namespace there, and never with wider
	// rights.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// revisionHistoryLimit is how many earlier revisions the hub keeps, besides
	// those that a cluster still uses. The default is 10.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// Placement selects clusters, by name or by label.
type Placement struct {
	// clusters names the clusters. When present, even if empty, clusterSelector
	// is ignored.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	Clusters []ClusterReference `json:"clusters,omitzero"`

	// clusterSelector selects clusters by the labels of their KubeFedCluster. {}
	// selects all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
}

// ClusterReference names a joined cluster.
type ClusterReference struct {
	// name is the name of the KubeFedCluster.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// RemovalPolicy says what becomes of an object that its stack no longer
// wants in a cluster.
// +kubebuilder:validation:Enum=Delete;Keep
type RemovalPolicy string

const (
	// RemovalDelete deletes the object.
	RemovalDelete RemovalPolicy = "Delete"
	// RemovalKeep leaves the object as it is and drops the stack's claim on it.
	RemovalKeep RemovalPolicy = "Keep"
)

// HealthCheck is a health rule for the stack's objects of one kind. The
// first that matches applies.
//
// +kubebuilder:validation:XValidation:rule="has(self.readyWhen) || has(self.failedWhen)",message="set readyWhen or failedWhen"
type HealthCheck struct {
	// apiVersion narrows the rule to objects written at that version.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion,omitempty"`

	// kind is the objects' kind.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// readyWhen is as on a member.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ReadyWhen string `json:"readyWhen,omitempty"`

	// failedWhen is as on a member.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	FailedWhen string `json:"failedWhen,omitempty"`
}

// Protection says what others may not do to a stack's objects.
type Protection struct {
	// mode is DenyDelete, or DenyWriteAndDelete to refuse changes as well.
	// Status updates and the removal of finalizers are always allowed.
	Mode ProtectionMode `json:"mode"`

	// exemptUsers are not restricted. Write a ServiceAccount as
	// system:serviceaccount:NAMESPACE:NAME.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=512
	ExemptUsers []string `json:"exemptUsers,omitempty"`

	// exemptGroups are not restricted.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=512
	ExemptGroups []string `json:"exemptGroups,omitempty"`
}

// ProtectionMode says which requests are refused.
// +kubebuilder:validation:Enum=DenyDelete;DenyWriteAndDelete
type ProtectionMode string

const (
	// DenyDelete refuses deletes.
	DenyDelete ProtectionMode = "DenyDelete"
	// DenyWriteAndDelete refuses deletes and updates.
	DenyWriteAndDelete ProtectionMode = "DenyWriteAndDelete"
)
