package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout says how a new revision is rolled out to the clusters.
type Rollout struct {
	// stages are rolled out in list order. Each cluster belongs to the first
	// stage that matches it. Clusters that match none form a final stage.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Stages []Stage `json:"stages,omitempty"`

	// progressDeadline is how long a cluster may take to become ready before it
	// counts as failed. The default is 10m, and 0 means no limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`

	// maxFailures is the number or percentage of clusters that may fail without
	// stopping the rollout. The default is 0.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// onFailure says what to do when the rollout fails: Pause (the default) or
	// Rollback. Rollback returns every cluster to the last completed revision,
	// or pauses if there is none.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
}

// Stage is a group of clusters that get a revision before those of later
// stages.
type Stage struct {
	// name identifies the stage, and must be unique among the stages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// clusterSelector selects the stage's clusters from those that are in no
	// earlier stage. If it is not set, it selects all of them.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// minClusters holds the rollout at this stage while the stage has fewer
	// clusters than this, so that a canary that has lost its label is not
	// skipped. The default is 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinClusters int32 `json:"minClusters,omitempty"`

	// maxConcurrent is the number or percentage of the stage's clusters that are
	// updated at the same time. By default, all of them are.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// soak is how long the stage's clusters must stay ready before the next
	// stage starts. A cluster that becomes unhealthy in that time counts as
	// failed.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h30m"
	Soak *metav1.Duration `json:"soak,omitempty"`

	// approval makes the stage wait until a user approves the revision for it
	// with fedstackctl rollout approve.
	// +optional
	Approval bool `json:"approval,omitempty"`
}

// FailurePolicy says what happens when a rollout fails.
// +kubebuilder:validation:Enum=Pause;Rollback
type FailurePolicy string

const (
	// FailurePause leaves every cluster at the revision that it has.
	FailurePause FailurePolicy = "Pause"
	// FailureRollback returns to the last completed revision.
	FailureRollback FailurePolicy = "Rollback"
)

// RolloutState is the JSON in a stack's RolloutAnnotation. The controller
// and fedstackctl both write it, with optimistic locking. It refers to
// revisions by their hashes.
type RolloutState struct {
	// Stable is the last revision that completed, or the one that the stack was
	// rolled back to.
	Stable string `json:"stable,omitempty"`
	// Paused is true if a user paused the rollout. It stays set when there is a
	// new revision.
	Paused bool `json:"paused,omitempty"`

	// Revision is the revision that the remaining fields apply to.
	Revision string `json:"revision,omitempty"`
	// Approved names the stages that a user has approved.
	Approved []string `json:"approved,omitempty"`
	// Passed names the stages that have completed.
	Passed []string `json:"passed,omitempty"`
	// Promoted is true if a user chose to skip all stages.
	Promoted bool `json:"promoted,omitempty"`
	// Failure is why the rollout has stopped.
	Failure string `json:"failure,omitempty"`
	// Rejected is true if the revision was rolled back, which returns every
	// cluster to Stable.
	Rejected bool `json:"rejected,omitempty"`
	// Resumed is when a user last cleared a failure. Progress deadlines restart
	// from that time.
	Resumed *metav1.MicroTime `json:"resumed,omitempty"`
}

// RolloutPhase is the state of a rollout. Any phase but Complete is also the
// reason of the stack's conditions.
type RolloutPhase string

const (
	// RolloutProgressing means that a stage's clusters are being updated.
	RolloutProgressing RolloutPhase = "RollingOut"
	// RolloutSoaking means that a stage's clusters are ready, and its soak time
	// has not ended.
	RolloutSoaking RolloutPhase = "Soaking"
	// RolloutAwaitingApproval means that a stage needs a user's approval.
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	// RolloutPaused means that a user has paused the rollout.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutFailed means that the rollout has stopped because too many clusters
	// failed.
	RolloutFailed RolloutPhase = "RolloutFailed"
	// RolloutImpossible means that dependencies between clusters contradict the
	// order or the concurrency of the stages.
	RolloutImpossible RolloutPhase = "ImpossibleStages"
	// RolloutRolledBack means that the latest revision has been rolled back.
	RolloutRolledBack RolloutPhase = "RolledBack"
	// RolloutComplete means that every stage has completed.
	RolloutComplete RolloutPhase = "Complete"
)

// RolloutStatus is the progress of the latest revision.
type RolloutStatus struct {
	// phase is RollingOut, Soaking, AwaitingApproval, Paused, RolloutFailed,
	// ImpossibleStages, RolledBack or Complete.
	Phase RolloutPhase `json:"phase"`

	// stage is the name of the current stage.
	// +optional
	Stage string `json:"stage,omitempty"`

	// message says what the rollout is waiting for.
	// +optional
	Message string `json:"message,omitempty"`

	// updated is the number of clusters that have been assigned the latest
	// revision.
	Updated int32 `json:"updated"`
}

// RevisionStatus describes one revision that is stored on the hub.
type RevisionStatus struct {
	// number increases with each change to the stack's content.
	Number int64 `json:"number"`

	// revision is the hash of the content.
	Revision string `json:"revision"`

	// created is when the revision was given its number.
	Created metav1.Time `json:"created"`

	// outcome is Complete or RolledBack. It is unset until the revision's
	// rollout has ended in one of those ways.
	// +optional
	Outcome RolloutPhase `json:"outcome,omitempty"`

	// completedBefore is true if a rollout of the same content completed
	// earlier, although outcome is not Complete now.
	// +optional
	CompletedBefore bool `json:"completedBefore,omitempty"`

	// sources says which charts and artifacts the revision has.
	// +optional
	Sources *RevisionSources `json:"sources,omitempty"`

	// changeCause is what the stack's kubernetes.io/change-cause annotation said
	// when the revision was given its number, as one line of at most 256 bytes.
	// +optional
	ChangeCause string `json:"changeCause,omitempty"`
}

const (
	// ChangeCauseAnnotation on a stack says why its content is being changed.
	ChangeCauseAnnotation = "kubernetes.io/change-cause"
	// MaxChangeCauseLength is how many bytes of it a revision keeps.
	MaxChangeCauseLength = 256
)

// RevisionSources lists the charts and artifacts of one revision.
type RevisionSources struct {
	// members has an entry for each chart and artifact, sorted by member, and
	// at most 20.
	// +listType=atomic
	Members []MemberSource `json:"members"`
}

// MemberSource says exactly which chart or artifact a member has.
type MemberSource struct {
	// member is the member's name.
	Member string `json:"member"`

	// name is the name of the chart.
	// +optional
	Name string `json:"name,omitempty"`

	// version is the version of the chart or the artifact.
	// +optional
	Version string `json:"version,omitempty"`

	// digest identifies the content.
	// +optional
	Digest string `json:"digest,omitempty"`

	// commit is the revision of the source that it was built from.
	// +optional
	Commit string `json:"commit,omitempty"`
}
