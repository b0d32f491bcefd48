package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Location says where a chart or an artifact is fetched from.
type Location struct {
	// url is an OCI repository, such as oci://registry.example.com/charts/db,
	// with an optional tag or digest. For a chart, it can also be the URL of an
	// HTTP repository.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^(oci|https?)://`
	URL string `json:"url,omitempty"`

	// version is a version or a semver range, such as 16.4.x. The highest match
	// is pinned in the stack's revision by its digest.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version,omitempty"`

	// interval is how often a version, a range or a tag is looked up again. A new
	// digest is a new revision. The default is 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$`
	Interval *metav1.Duration `json:"interval,omitempty"`

	// secretRef names a Secret in the stack's namespace with the credentials for
	// url: a Docker config, or a username and a password. It may have a ca.crt.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// insecure connects to an OCI registry with plain HTTP.
	// +optional
	Insecure bool `json:"insecure,omitempty"`

	// sourceRef names a Flux source in the stack's namespace.
	// +optional
	SourceRef *FluxSourceReference `json:"sourceRef,omitempty"`

	// path is a directory in the Flux source or the OCI artifact. The default is
	// its root.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
}

// SecretReference names a Secret in the stack's namespace on the hub.
type SecretReference struct {
	// name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// FluxSourceReference names an object of Flux's source-controller in the
// stack's namespace on the hub.
type FluxSourceReference struct {
	// kind is GitRepository, OCIRepository, Bucket or HelmChart.
	// +kubebuilder:validation:Enum=GitRepository;OCIRepository;Bucket;HelmChart
	Kind string `json:"kind"`

	// name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Chart is a Helm chart, which is rendered for each cluster. It comes from
// exactly one of url, sourceRef and archive.
//
// +kubebuilder:validation:XValidation:rule="[has(self.url), has(self.sourceRef), has(self.archive)].exists_one(set, set)",message="set exactly one of url, sourceRef and archive"
type Chart struct {
	Location `json:",inline"`

	// name is the chart's name in an HTTP repository.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// archive reads a packaged chart from ConfigMaps or Secrets in the stack's
	// namespace on the hub. Their values, in order, form one .tgz file.
	// +optional
	Archive *Bundle `json:"archive,omitempty"`

	// releaseName is .Release.Name in the templates. The default is the chart's
	// name.
	// +optional
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ReleaseName string `json:"releaseName,omitempty"`

	// namespace is .Release.Namespace in the templates, and the namespace of the
	// objects that name none. The default is the stack's.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// values are merged over the chart's own and those of valuesFrom. In strings,
	// $(fedstack.cluster.name) and $(fedstack.cluster.labels.KEY) are replaced
	// for each cluster.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Values *runtime.RawExtension `json:"values,omitempty"`

	// valuesFrom reads values from ConfigMaps and Secrets in the stack's
	// namespace on the hub, and merges them in list order. A change to them is a
	// new revision.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`

	// allowEmpty lets a chart that had objects in a cluster yield none, which
	// removes them. Otherwise the member fails, and keeps them.
	// +optional
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}

// ValuesReference names a values file in a ConfigMap or a Secret.
type ValuesReference struct {
	// kind is ConfigMap or Secret.
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string `json:"kind"`

	// name is the object's name. While it does not exist, the stack waits.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the key that holds the file. The default is values.yaml.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// Artifact is a directory of manifests, or a kustomization. It comes from
// exactly one of url and sourceRef.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.sourceRef)",message="set exactly one of url and sourceRef"
type Artifact struct {
	Location `json:",inline"`

	// allowEmpty lets an artifact that had objects yield none, which removes
	// them. Otherwise the member fails, and keeps them.
	// +optional
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}
