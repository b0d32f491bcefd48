package v1alpha1

// Dependencies are objects outside the stack to wait for. Each is judged
// cluster by cluster.
type Dependencies struct {
	// inTargetCluster names objects in the cluster that is being written to,
	// whoever made them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	InTargetCluster []ClusterDependency `json:"inTargetCluster,omitempty"`

	// inKubefedCluster names FederatedStacks, or KubeFed's federated objects, on
	// the hub.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	InKubefedCluster []HubDependency `json:"inKubefedCluster,omitempty"`
}

// ObjectReference names an object to wait for.
type ObjectReference struct {
	// apiVersion is needed only when several API groups have this kind.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion,omitempty"`

	// kind is the object's kind, such as Deployment.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// namespace defaults to the stack's. Leave it out for a cluster-scoped kind.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// ClusterDependency is an object to wait for in the cluster that is being
// written to.
type ClusterDependency struct {
	ObjectReference `json:",inline"`

	// until is Exists, the default, or Ready. An object that is being deleted
	// does not exist, and a CustomResourceDefinition exists once it is
	// established.
	// +optional
	// +kubebuilder:validation:Enum=Exists;Ready
	Until Level `json:"until,omitempty"`

	// readyWhen is a CEL expression over the object, self. It replaces the
	// built-in health rule and implies until: Ready.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ReadyWhen string `json:"readyWhen,omitempty"`
}

// HubDependency is a FederatedStack, one of its members, or a KubeFed
// federated object to wait for.
type HubDependency struct {
	ObjectReference `json:",inline"`

	// member narrows a dependency on a FederatedStack to one of its members.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Member string `json:"member,omitempty"`

	// until is Applied or Ready. The default is Ready for a stack and Applied
	// for a KubeFed object.
	// +optional
	// +kubebuilder:validation:Enum=Applied;Ready
	Until Level `json:"until,omitempty"`

	// readyWhen is a CEL expression over the object on the hub, self, that must
	// hold as well.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ReadyWhen string `json:"readyWhen,omitempty"`

	// optional skips the dependency in clusters that it is not placed in.
	// Otherwise they wait.
	// +optional
	Optional bool `json:"optional,omitempty"`

	// scope is SameCluster, the default, or AllClusters, to wait for the
	// dependency wherever it is placed.
	// +optional
	Scope Scope `json:"scope,omitempty"`

	// revision says which revision of a FederatedStack will do. With Latest, the
	// default, a revision that this stack has never completed waits in a cluster
	// while a newer revision of the target has yet to reach it, or was rolled
	// back. With member, only a revision that changes that member counts. With
	// Any, whichever revision is ready there will do.
	// +optional
	Revision RevisionPolicy `json:"revision,omitempty"`
}

// RevisionPolicy says which revision of a stack meets a dependency on it.
// +kubebuilder:validation:Enum=Latest;Any
type RevisionPolicy string

const (
	// RevisionLatest holds new content back until the target's latest revision
	// has reached the cluster.
	RevisionLatest RevisionPolicy = "Latest"
	// RevisionAny is met by whichever revision the cluster has.
	RevisionAny RevisionPolicy = "Any"
)

// Level is how far a dependency must have come.
type Level string

const (
	// LevelExists is met by an object that is there and is not being deleted.
	LevelExists Level = "Exists"
	// LevelApplied is met once the latest content has been written to the
	// cluster.
	LevelApplied Level = "Applied"
	// LevelReady is met once the latest content is healthy.
	LevelReady Level = "Ready"
)

// Scope says in which clusters a dependency on the hub is judged.
// +kubebuilder:validation:Enum=SameCluster;AllClusters
type Scope string

const (
	// ScopeSameCluster judges the dependency in the cluster that is being
	// written to.
	ScopeSameCluster Scope = "SameCluster"
	// ScopeAllClusters judges the dependency in every cluster that it is placed
	// in.
	ScopeAllClusters Scope = "AllClusters"
)
