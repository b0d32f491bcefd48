package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Output is a value that a member offers to other members. It is read from
// the member's live object once the member is ready, and is kept current.
type Output struct {
	// name identifies the output, and must be unique in the member.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// value is a CEL expression in which self is the live object, such as
	// self.status.loadBalancer.ingress[0].ip. If it reads a field that is
	// missing, or gives null, the output has no value yet.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value"`

	// target selects the object, if the member has several.
	// +optional
	Target *Target `json:"target,omitempty"`

	// sensitive keeps the value out of every status, Event and log. It can then
	// go only into a Secret's data or a chart's values. The output of a Secret
	// is always sensitive. So is that of a chart that reads one, unless it reads
	// only an address.
	// +optional
	Sensitive bool `json:"sensitive,omitempty"`

	// exportTo lists the other namespaces of the hub whose stacks may read the
	// output. Removing a namespace stops new values from reaching it at once.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	ExportTo []string `json:"exportTo,omitempty"`
}

// Input takes the value of another member's output. It is also a dependency
// on that member.
type Input struct {
	// name identifies the input, and must be unique in the member.
	// $(fedstack.inputs.NAME) stands for its value in the member's objects, in
	// overrides and in a chart's values.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// member is the name of the member that has the output.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Member string `json:"member"`

	// output is the name of the output.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Output string `json:"output"`

	// stack is the name of that member's stack. The default is this stack.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Stack string `json:"stack,omitempty"`

	// namespace is the namespace of that stack. It defaults to this stack's. The
	// output of another namespace must list this one in exportTo.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// scope says which clusters the value is taken from. With SameCluster (the
	// default), that is this cluster if the member is placed here. Otherwise it
	// is the clusters where the member is placed, which must all have the same
	// value. AllClusters gives a list of {cluster, value}, sorted by cluster.
	// +optional
	Scope Scope `json:"scope,omitempty"`

	// value is a CEL expression that turns the output's value, or the list, into
	// the input's. It reads that as self.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value,omitempty"`
}

// OutputStatus is the last value that an output has had in one cluster.
type OutputStatus struct {
	// member is the name of the member.
	Member string `json:"member"`

	// name is the name of the output.
	Name string `json:"name"`

	// value is any JSON value. It is not set for a sensitive output.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *runtime.RawExtension `json:"value,omitempty"`

	// storedAs names the stored value of a sensitive output. It is a hash that is
	// keyed with a secret of the system namespace.
	// +optional
	StoredAs string `json:"storedAs,omitempty"`

	// revision is the revision at which the member had the value.
	Revision string `json:"revision"`

	// missing is true if the member's object no longer has a value.
	// +optional
	Missing bool `json:"missing,omitempty"`

	// error says why the output cannot be read. It then has no value.
	// +optional
	Error string `json:"error,omitempty"`
}

// InputStatus is the value that an input has in one cluster.
type InputStatus struct {
	// member is the name of the member.
	Member string `json:"member"`

	// name is the name of the input.
	Name string `json:"name"`

	// from names the output.
	From string `json:"from"`

	// clusters names the first few clusters that the value comes from, and
	// counts the rest. It is not set while the input has no value.
	// +optional
	Clusters string `json:"clusters,omitempty"`

	// preview is the start of the value, as JSON. It is not set for a sensitive
	// value.
	// +optional
	Preview string `json:"preview,omitempty"`

	// sensitive is true if the value is.
	// +optional
	Sensitive bool `json:"sensitive,omitempty"`

	// revision is the last revision of this stack for which the input was met. It
	// is set only for a value that is read from the hub.
	// +optional
	Revision string `json:"revision,omitempty"`
}
