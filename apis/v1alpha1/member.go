package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Member is one entry of a stack. Its objects come from exactly one of
// template, ref, selector and bundle.
//
// +kubebuilder:validation:XValidation:rule="[has(self.template), has(self.ref), has(self.selector), has(self.bundle)].exists_one(set, set)",message="set exactly one of template, ref, selector and bundle"
// +kubebuilder:validation:XValidation:rule="!has(self.dependsOn) || !(self.name in self.dependsOn)",message="a member cannot depend on itself",fieldPath=".dependsOn"
// +kubebuilder:validation:XValidation:rule="!has(self.mergeLists) || has(self.ownership) && self.ownership == 'Shared'",message="mergeLists needs ownership: Shared",fieldPath=".mergeLists"
type Member struct {
	// name is unique in the stack. Renaming a member touches no object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// template is one unmodified Kubernetes object of any kind, or a List of
	// them. A namespaced object that names no namespace goes into the stack's.
	// In its strings, $(fedstack.cluster.name) and
	// $(fedstack.cluster.labels.KEY) are replaced for each cluster.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:EmbeddedResource
	// +structType=atomic
	Template *runtime.RawExtension `json:"template,omitempty"`

	// ref names an object on the hub, in the stack's namespace, which is
	// followed as it changes. While it is missing, the stack waits.
	// +optional
	Ref *SourceReference `json:"ref,omitempty"`

	// selector takes every object of a kind on the hub, in the stack's
	// namespace, that has some labels. A workload on the hub also runs there.
	// +optional
	Selector *SourceSelector `json:"selector,omitempty"`

	// bundle takes the manifests in some ConfigMaps or Secrets of the stack's
	// namespace.
	// +optional
	Bundle *Bundle `json:"bundle,omitempty"`

	// dependsOn names the members that must be ready first, at this revision, in
	// the same cluster. One that is not placed in that cluster must be ready
	// wherever it is placed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	DependsOn []string `json:"dependsOn,omitempty"`

	// dependencies hold back this member in a cluster until they are met for
	// that cluster.
	// +optional
	Dependencies *Dependencies `json:"dependencies,omitempty"`

	// placement narrows the stack's placement for this member.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// overrides change the object in some clusters. All that match apply, in
	// list order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Overrides []Override `json:"overrides,omitempty"`

	// readyWhen replaces the built-in health rule. It is a CEL expression over
	// the live object, self, such as self.status.phase == "Running". A missing
	// field means not yet.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ReadyWhen string `json:"readyWhen,omitempty"`

	// failedWhen is a CEL expression over the live object, self, that marks the
	// member as failed. It is checked before readiness. A missing field means
	// not failed.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	FailedWhen string `json:"failedWhen,omitempty"`

	// ownership says how the member treats an object that already exists. With
	// Exclusive, the default, it writes nothing and reports a Conflict. With
	// Adopt it takes the object over, unless another stack holds it. With Shared
	// it owns only the fields in its template, which may be partial, and when it
	// goes they get back the values that they had.
	// +optional
	Ownership Ownership `json:"ownership,omitempty"`

	// onRemoval says what becomes of the object when the member, the cluster or
	// the stack goes. If neither the member nor the stack sets it, what the
	// stack created is deleted, except Namespaces, CustomResourceDefinitions,
	// PersistentVolumeClaims and PersistentVolumes.
	// +optional
	OnRemoval RemovalPolicy `json:"onRemoval,omitempty"`

	// ignoreFields are set when the object is created, and are left to others
	// afterwards.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	IgnoreFields []IgnoredField `json:"ignoreFields,omitempty"`

	// mergeLists lets Shared members each own some entries of a list that
	// Kubernetes treats as atomic.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	MergeLists []MergedList `json:"mergeLists,omitempty"`

	// recreate deletes the object and creates it again when an immutable field
	// changes. The default is true for Jobs only. A running Job finishes first.
	// +optional
	Recreate *bool `json:"recreate,omitempty"`

	// replicas divides the member's workload among clusters. A cluster whose
	// share is zero gets neither it nor the members connected only to it.
	// +optional
	Replicas *Replicas `json:"replicas,omitempty"`
}

// Ownership says how a member treats an object that already exists.
// +kubebuilder:validation:Enum=Exclusive;Adopt;Shared
type Ownership string

const (
	// OwnershipExclusive never writes to an object that the stack did not
	// create.
	OwnershipExclusive Ownership = "Exclusive"
	// OwnershipAdopt takes over an object that no other stack holds.
	OwnershipAdopt Ownership = "Adopt"
	// OwnershipShared owns some fields of an object.
	OwnershipShared Ownership = "Shared"
)

// IgnoredField is a field that is left to others once the object exists.
type IgnoredField struct {
	// path is a JSON pointer into the template, such as /spec/replicas.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// target picks some objects of a member that has many. Without it, all are
	// meant.
	// +optional
	Target *Target `json:"target,omitempty"`
}

// MergedList is a list whose entries are owned one by one.
type MergedList struct {
	// path is a JSON pointer to the list, such as /spec/rules. It cannot lead
	// through another list.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// key is the field that tells the entries apart, such as host.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// Override patches objects in the clusters that it matches. With neither
// clusterName nor clusterSelector, it matches every cluster.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.clusterName) && has(self.clusterSelector))",message="set clusterName or clusterSelector, not both"
type Override struct {
	// clusterName matches one cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClusterName string `json:"clusterName,omitempty"`

	// clusterSelector matches clusters by label.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// target picks some objects of a member that has many. Without it, all are
	// patched.
	// +optional
	Target *Target `json:"target,omitempty"`

	// clusterOverrides are JSON patch operations, applied in list order. They
	// cannot change an object's apiVersion, kind, namespace or name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ClusterOverrides []Patch `json:"clusterOverrides,omitempty"`

	// images rewrite the images of pod templates, after clusterOverrides. The
	// first that matches applies.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Images []ImageRewrite `json:"images,omitempty"`
}

// ImageRewrite replaces the start of an image's name.
type ImageRewrite struct {
	// from is a prefix of the image as it is written, such as example.org/.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	From string `json:"from"`

	// to replaces that prefix.
	// +kubebuilder:validation:MaxLength=1024
	To string `json:"to"`
}

// Target picks objects. A field that is left out matches any.
type Target struct {
	// kind is the objects' kind, such as Deployment.
	// +optional
	Kind string `json:"kind,omitempty"`

	// name is the objects' name.
	// +optional
	Name string `json:"name,omitempty"`
}

// Patch is one JSON patch operation (RFC 6902).
type Patch struct {
	// op is add, remove or replace. The default is replace, which needs the
	// field to be there.
	// +optional
	// +kubebuilder:validation:Enum=add;remove;replace
	Op string `json:"op,omitempty"`

	// path is a JSON pointer, such as /spec/replicas. In a key, write / as ~1
	// and ~ as ~0.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// value is any JSON value. add and replace need one.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *runtime.RawExtension `json:"value,omitempty"`
}
