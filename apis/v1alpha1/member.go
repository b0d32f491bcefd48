package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Member is one entry of a stack. Its objects come from exactly one of
// template, ref, selector, bundle, chart and artifact.
//
// +kubebuilder:validation:XValidation:rule="[has(self.template), has(self.ref), has(self.selector), has(self.bundle), has(self.chart), has(self.artifact)].exists_one(set, set)",message="set exactly one of template, ref, selector, bundle, chart and artifact"
// +kubebuilder:validation:XValidation:rule="!has(self.dependsOn) || !(self.name in self.dependsOn)",message="a member cannot depend on itself",fieldPath=".dependsOn"
// +kubebuilder:validation:XValidation:rule="!has(self.mergeLists) || !has(self.ownership) || self.ownership == 'Shared'",message="mergeLists needs ownership: Shared",fieldPath=".mergeLists"
type Member struct {
	// name identifies the member, and must be unique in the stack. Renaming a
	// member does not change or recreate its objects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// template is the manifest of one Kubernetes object of any kind, or of a
	// List of objects. The namespace of a namespaced object defaults to the
	// stack's. In string values, $(fedstack.cluster.name),
	// $(fedstack.cluster.labels.KEY) and $(fedstack.inputs.NAME) are replaced for
	// each cluster.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:EmbeddedResource
	// +structType=atomic
	Template *runtime.RawExtension `json:"template,omitempty"`

	// ref names an object in the stack's namespace on the hub to copy to the
	// clusters. Changes to it are propagated. While it does not exist, the stack
	// waits.
	// +optional
	Ref *SourceReference `json:"ref,omitempty"`

	// selector selects objects in the stack's namespace on the hub, by kind and
	// labels, to copy to the clusters. These are real objects, so a workload
	// among them also runs on the hub.
	// +optional
	Selector *SourceSelector `json:"selector,omitempty"`

	// bundle reads manifests from ConfigMaps or Secrets in the stack's namespace
	// on the hub.
	// +optional
	Bundle *Bundle `json:"bundle,omitempty"`

	// chart is a Helm chart. It is rendered in each cluster once the member's
	// dependencies are met there.
	// +optional
	Chart *Chart `json:"chart,omitempty"`

	// artifact reads manifests or a kustomization from an OCI artifact or a Flux
	// source.
	// +optional
	Artifact *Artifact `json:"artifact,omitempty"`

	// dependsOn names the members that must be ready first, at the same revision
	// and in the same cluster. A member that is not placed in that cluster must
	// be ready in every cluster where it is placed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	DependsOn []string `json:"dependsOn,omitempty"`

	// dependencies lists objects outside the stack that this member waits for.
	// The member is not applied to a cluster until they are met for that
	// cluster.
	// +optional
	Dependencies *Dependencies `json:"dependencies,omitempty"`

	// outputs are values of the member's live object that other members can take
	// as inputs.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Outputs []Output `json:"outputs,omitempty"`

	// inputs are values from other members, in this stack or another, and in
	// this cluster or others. The member waits for them, and is updated when
	// they change.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Inputs []Input `json:"inputs,omitempty"`

	// placement limits this member to some of the clusters that the stack's
	// placement selects.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// overrides patch the member's objects in some clusters. All matching
	// overrides are applied, in list order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Overrides []Override `json:"overrides,omitempty"`

	// readyWhen replaces the built-in health check. It is a CEL expression in
	// which self is the live object, such as self.status.phase == "Running". If
	// it reads a field that is missing, the object is not ready yet.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ReadyWhen string `json:"readyWhen,omitempty"`

	// failedWhen is a CEL expression in which self is the live object. When it
	// is true, the member has failed. It is evaluated before readiness. If it
	// reads a field that is missing, the object has not failed.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	FailedWhen string `json:"failedWhen,omitempty"`

	// ownership says what to do with an object that already exists in a cluster.
	// Exclusive leaves it unchanged and reports a Conflict. Adopt takes it over,
	// unless another stack owns it. Shared owns only the fields in the template,
	// which may be partial, and restores their original values when the member
	// is removed. The default is the stack's ownership, or else Exclusive.
	// +optional
	Ownership Ownership `json:"ownership,omitempty"`

	// onRemoval says what happens to the member's objects when the member is
	// removed, a cluster is no longer selected, or the stack is deleted: Delete
	// or Keep. If neither the member nor the stack sets it, objects that the
	// stack created are deleted, except Namespaces, CustomResourceDefinitions,
	// PersistentVolumeClaims and PersistentVolumes.
	// +optional
	OnRemoval RemovalPolicy `json:"onRemoval,omitempty"`

	// ignoreFields lists fields that are set only when an object is created.
	// Afterwards, other users and controllers can change them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	IgnoreFields []IgnoredField `json:"ignoreFields,omitempty"`

	// mergeLists lets several members each own some entries of a list that
	// server-side apply treats as atomic. It requires ownership: Shared.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	MergeLists []MergedList `json:"mergeLists,omitempty"`

	// recreate deletes an object and creates it again when an immutable field
	// changes. It defaults to true for Jobs, and to false for other kinds. A
	// running Job is allowed to finish first.
	// +optional
	Recreate *bool `json:"recreate,omitempty"`

	// restartOnConfigChange rolls the member's workloads when a ConfigMap or
	// Secret of the stack that their pods name changes. The default is the
	// stack's restartOnConfigChange, or else false.
	// +optional
	RestartOnConfigChange *bool `json:"restartOnConfigChange,omitempty"`

	// deleteHooks says whether the member's pre-delete and post-delete hooks run
	// when it is removed from a cluster: Run or Skip. The default is Run for a
	// chart, and otherwise Skip. Skip takes effect at once, even while the stack
	// is being deleted.
	// +optional
	DeleteHooks DeleteHooksPolicy `json:"deleteHooks,omitempty"`

	// replicas divides the replicas of the member's workload among the clusters.
	// A cluster whose share is zero does not get the workload, or the members
	// that only it needs or that exist only for it.
	// +optional
	Replicas *Replicas `json:"replicas,omitempty"`
}

// Ownership says what a member does with an object that already exists.
// +kubebuilder:validation:Enum=Exclusive;Adopt;Shared
type Ownership string

const (
	// OwnershipExclusive never writes to an object that the stack did not
	// create.
	OwnershipExclusive Ownership = "Exclusive"
	// OwnershipAdopt takes over an object that no other stack owns.
	OwnershipAdopt Ownership = "Adopt"
	// OwnershipShared owns some fields of an object.
	OwnershipShared Ownership = "Shared"
)

// DeleteHooksPolicy says whether a member's delete hooks run.
// +kubebuilder:validation:Enum=Run;Skip
type DeleteHooksPolicy string

const (
	// DeleteHooksRun runs them when the stack is removed from a cluster.
	DeleteHooksRun DeleteHooksPolicy = "Run"
	// DeleteHooksSkip leaves them out.
	DeleteHooksSkip DeleteHooksPolicy = "Skip"
)

// IgnoredField is a field that is set only when its object is created.
type IgnoredField struct {
	// path is a JSON pointer into the template, such as /spec/replicas.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// target selects some of the member's objects. If it is not set, the field
	// is ignored in all of them.
	// +optional
	Target *Target `json:"target,omitempty"`
}

// MergedList is a list whose entries are owned individually.
type MergedList struct {
	// path is a JSON pointer to the list, such as /spec/rules. It cannot point
	// into another list.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// key is the field that identifies an entry of the list, such as host.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// Override patches objects in the clusters that it matches. If neither
// clusterName nor clusterSelector is set, it matches every cluster.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.clusterName) && has(self.clusterSelector))",message="set clusterName or clusterSelector, not both"
type Override struct {
	// clusterName matches one cluster by name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClusterName string `json:"clusterName,omitempty"`

	// clusterSelector matches clusters by label.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// target selects the objects to patch. If it is not set, all objects are
	// patched.
	// +optional
	Target *Target `json:"target,omitempty"`

	// clusterOverrides are JSON patch operations, applied in list order. They
	// cannot change an object's apiVersion, kind, namespace or name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ClusterOverrides []Patch `json:"clusterOverrides,omitempty"`

	// images rewrites the container images in pod templates, after
	// clusterOverrides are applied. For each image, the first matching entry is
	// used.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Images []ImageRewrite `json:"images,omitempty"`

	// values are merged over the values of a chart. In the stack's overrides,
	// they apply to every chart. target does not affect them.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// ImageRewrite replaces a prefix of a container image.
type ImageRewrite struct {
	// from is the prefix to replace, such as example.org/. It is compared with
	// the image exactly as the manifest has it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	From string `json:"from"`

	// to is the new prefix.
	// +kubebuilder:validation:MaxLength=1024
	To string `json:"to"`
}

// Target selects objects by kind and name. A field that is not set matches
// any object.
type Target struct {
	// kind is the kind of the objects, such as Deployment.
	// +optional
	Kind string `json:"kind,omitempty"`

	// name is the name of the objects.
	// +optional
	Name string `json:"name,omitempty"`
}

// Patch is one JSON patch operation (RFC 6902).
type Patch struct {
	// op is add, remove or replace. The default is replace, which fails if the
	// field does not exist.
	// +optional
	// +kubebuilder:validation:Enum=add;remove;replace
	Op string `json:"op,omitempty"`

	// path is a JSON pointer, such as /spec/replicas. In a key, write / as ~1
	// and ~ as ~0.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// value is any JSON value. It is required for add and replace.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *runtime.RawExtension `json:"value,omitempty"`
}
