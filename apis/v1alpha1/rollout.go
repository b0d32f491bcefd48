package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout says how a new revision goes through the fleet.
type Rollout struct {
	// stages come one after another. A cluster belongs to the first that
	// matches it, and the rest form a last one.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Stages []Stage `json:"stages,omitempty"`

	// progressDeadline is how long a cluster may take to become ready before it
	// counts as failed. The default is 10m, and 0 is no limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`

	// maxFailures is the count or percentage of clusters that may fail while
	// the rollout goes on. The default is 0.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// onFailure is Pause, the default, or Rollback, which returns every cluster
	// to the last completed revision. With no such revision, it pauses.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
}

// Stage is some clusters that get a revision before the later ones do.
type Stage struct {
	// name is unique among the stages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// clusterSelector picks among the clusters that no earlier stage has.
	// Without it, the stage has them all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// maxConcurrent is the count or percentage of the stage's clusters that are
	// updated at one time. The default is all.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// soak is how long the stage's clusters must stay ready before the next
	// stage starts. One that turns unhealthy meanwhile has failed.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	Soak *metav1.Duration `json:"soak,omitempty"`

	// approval holds the stage until the revision is approved for it, with
	// fedstackctl rollout approve.
	// +optional
	Approval bool `json:"approval,omitempty"`
}

// FailurePolicy says what a failed rollout does.
// +kubebuilder:validation:Enum=Pause;Rollback
type FailurePolicy string

const (
	// FailurePause leaves every cluster as it is.
	FailurePause FailurePolicy = "Pause"
	// FailureRollback returns to the last completed revision.
	FailureRollback FailurePolicy = "Rollback"
)

// RolloutState is the JSON in a stack's RolloutAnnotation. The controller
// and fedstackctl both write it, each with the resourceVersion that it read.
// Revisions are given by their hashes.
type RolloutState struct {
	// Stable is the last revision that completed, or the one gone back to.
	Stable string `json:"stable,omitempty"`
	// Paused is a user's pause, and outlasts a change of revision.
	Paused bool `json:"paused,omitempty"`

	// Revision is the one that the remaining fields are about.
	Revision string `json:"revision,omitempty"`
	// Approved names stages.
	Approved []string `json:"approved,omitempty"`
	// Passed names stages.
	Passed []string `json:"passed,omitempty"`
	// Promoted skips all stages.
	Promoted bool `json:"promoted,omitempty"`
	// Failure is why the rollout has stopped.
	Failure string `json:"failure,omitempty"`
	// Rejected puts every cluster on Stable.
	Rejected bool `json:"rejected,omitempty"`
	// Resumed is when a user last cleared a failure. Deadlines start anew.
	Resumed *metav1.MicroTime `json:"resumed,omitempty"`
}

// RolloutPhase is what a rollout is doing. While it is not Complete, it is
// also the reason of the stack's conditions.
type RolloutPhase string

const (
	// RolloutProgressing means that a stage's clusters are being updated.
	RolloutProgressing RolloutPhase = "RollingOut"
	// RolloutSoaking means that a stage is ready, and must stay so for a while.
	RolloutSoaking RolloutPhase = "Soaking"
	// RolloutAwaitingApproval means that a stage needs a user's approval.
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	// RolloutPaused means that a user has paused it.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutFailed means that it has paused for a failure.
	RolloutFailed RolloutPhase = "RolloutFailed"
	// RolloutImpossible means that a dependency goes against the stages.
	RolloutImpossible RolloutPhase = "ImpossibleStages"
	// RolloutRolledBack means that the latest revision has been rejected.
	RolloutRolledBack RolloutPhase = "RolledBack"
	// RolloutComplete means that every stage has passed.
	RolloutComplete RolloutPhase = "Complete"
)

// RolloutStatus is how far the latest revision has come.
type RolloutStatus struct {
	// phase is RollingOut, Soaking, AwaitingApproval, Paused, RolloutFailed,
	// ImpossibleStages, RolledBack or Complete.
	Phase RolloutPhase `json:"phase"`

	// stage is the name of the stage that it is in.
	// +optional
	Stage string `json:"stage,omitempty"`

	// message says what it waits for.
	// +optional
	Message string `json:"message,omitempty"`

	// updated counts the clusters that have been given the latest revision.
	Updated int32 `json:"updated"`
}

// RevisionStatus is one revision that the hub keeps.
type RevisionStatus struct {
	// number rises with each change of the stack's content.
	Number int64 `json:"number"`

	// revision is the hash of the content.
	Revision string `json:"revision"`

	// created is when the revision got its number.
	Created metav1.Time `json:"created"`

	// outcome is Complete or RolledBack, once it is either.
	// +optional
	Outcome RolloutPhase `json:"outcome,omitempty"`

	// completedBefore is true when the same content once completed, although
	// outcome does not say so now.
	// +optional
	CompletedBefore bool `json:"completedBefore,omitempty"`
}
