package v1alpha1

// CauseReason is the kind of fault that keeps a workload from becoming ready.
type CauseReason string

const (
	// CauseImagePull means that an image cannot be pulled. The subject is the
	// image.
	CauseImagePull CauseReason = "ImagePull"
	// CauseCrash means that a container exits, or cannot be started. The subject
	// is the container's name.
	CauseCrash CauseReason = "Crash"
	// CauseOutOfMemory means that a container was killed for exceeding its
	// memory. The subject is the container's name.
	CauseOutOfMemory CauseReason = "OutOfMemory"
	// CauseUnschedulable means that no node fits a pod. The subject is the
	// scheduler's main objection, such as "Insufficient cpu".
	CauseUnschedulable CauseReason = "Unschedulable"
	// CauseMissingConfig means that a pod needs a ConfigMap, a Secret, a key of
	// one, or a ServiceAccount that does not exist. The subject is what is
	// missing, such as "Secret db" or "key password of Secret db".
	CauseMissingConfig CauseReason = "MissingConfig"
	// CauseUnboundClaim means that a PersistentVolumeClaim of a pod does not
	// exist or is not bound. The subject is the name of the claim, or of a
	// StatefulSet's claim template.
	CauseUnboundClaim CauseReason = "UnboundClaim"
	// CauseQuotaExceeded means that a ResourceQuota refuses a pod. The subject is
	// the quota's name.
	CauseQuotaExceeded CauseReason = "QuotaExceeded"
	// CauseAdmissionDenied means that the API server refuses a pod for another
	// reason. The subject is the webhook or policy that refuses it, if that is
	// known.
	CauseAdmissionDenied CauseReason = "AdmissionDenied"
	// CauseProbeFailed means that a container fails its readiness, startup or
	// liveness probe. The subject is the container's name.
	CauseProbeFailed CauseReason = "ProbeFailed"
	// CauseVolumeMount means that a volume cannot be attached or mounted. The
	// subject is the volume's name in the pod, if that is known.
	CauseVolumeMount CauseReason = "VolumeMount"
	// CauseContainerConfig means that the kubelet refuses to create a container
	// as it is configured, for example as root despite runAsNonRoot. The subject
	// is the container's name.
	CauseContainerConfig CauseReason = "ContainerConfig"
)

// Cause says, in a form for programs, why a member is not ready. The member's
// message has the details.
type Cause struct {
	// reason is ImagePull, Crash, OutOfMemory, Unschedulable, MissingConfig,
	// UnboundClaim, QuotaExceeded, AdmissionDenied, ProbeFailed, VolumeMount or
	// ContainerConfig. It is set only for a workload whose pods show one of
	// these faults. More reasons may be added.
	// +optional
	Reason CauseReason `json:"reason,omitempty"`

	// object is the object of the member that the message is about, such as
	// Deployment shop/web.
	// +optional
	Object string `json:"object,omitempty"`

	// subject is what the reason is about, such as an image, a container or a
	// quota. It is the same in every cluster that has the same fault.
	// +optional
	Subject string `json:"subject,omitempty"`
}
