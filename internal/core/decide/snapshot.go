package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// Snapshot is all that a decision depends on, besides the plan. Its messages are worded to follow an object's name.
type Snapshot struct {
	Objects map[plan.ID]Observed
	// Dependencies has the status of each dependency outside the plan.
	Dependencies map[plan.Dependency]DependencyStatus
	// Outputs has what the plan's outputs give for the live objects.
	Outputs OutputResults
	// PendingPods has the pending pods of each divided workload.
	PendingPods map[plan.ID][]*unstructured.Unstructured
	// Diagnoses has what is known of the objects for which NeedsDiagnosis is true.
	Diagnoses map[plan.ID]Diagnosis

	// Holds says which dependent holds the removal of an object.
	Holds map[plan.ID]Hold
	// NextOwners, Reserved, Unreadable and Detours are as in Constraints.
	NextOwners map[plan.ID]plan.Owner
	Reserved   map[plan.ID]string
	Unreadable string
	Detours    plan.Detours

	JobRuns JobRuns
	Hooks   HookState
	// Retries has the number of the last request to retry each member's Jobs.
	Retries map[string]int64
	// InConflict names the members that were last reported in conflict. Their objects are read before any
	// attempt to create them.
	InConflict map[string]bool
	Suspended  bool
	// RenderFailures has, by member, why a chart could not be rendered.
	RenderFailures map[string]RenderFailure
	// Warnings has those that only the applier can see.
	Warnings []v1alpha1.Warning
}

// Presence says whether an object is in the cluster. The zero value causes no action.
type Presence int

const (
	// Unknown objects could not be looked for, or not yet.
	Unknown Presence = iota
	// Unlisted objects are not in the watch of managed objects. That is enough to try a create, but it does
	// not prove absence: an object that loses its label leaves the watch too.
	Unlisted
	// Absent objects are known not to exist.
	Absent
	// Unserved objects are of a kind that the cluster does not serve.
	Unserved
	// Present objects exist, whoever owns them.
	Present
)

// Observed is what is known of one object.
type Observed struct {
	Presence Presence
	// Message explains Unknown and Unserved. An Unknown object with no message is still loading.
	Message string

	Live      *unstructured.Unstructured
	Ownership ownership.Status
	// Applied is the version that the object has, or had until someone deleted it. It is nil if that is not known.
	Applied *plan.Node
	// Drifts are the differences from Applied.
	Drifts []ownership.Drift
	Health health.Result

	// InFlight is true while an action on the object is running.
	InFlight bool
	// Expected is true for an object to prune that may be about to become the owner's: a create that got no
	// answer may still take effect, or another owner may be handing the object over.
	Expected bool
	// Orphans are what an absent StatefulSet to prune has left, because it was about to be recreated.
	Orphans []*unstructured.Unstructured
	Failure *Failure
}

// Failure is why the last action on an object did not succeed.
type Failure struct {
	Verb Verb
	// Message is worded to follow the object's name.
	Message string
	// Permanent is true when a retry is not expected to help.
	Permanent bool
	// Immutable is true when the content is valid, but changes a field that cannot be updated.
	Immutable bool
	// FieldConflict is true when another stack has set a shared field. Only a change to the object ends that.
	FieldConflict bool
	// RetryDue is true once the backoff has passed.
	RetryDue bool
}

// DependencyStatus is how a dependency outside the plan stands. The zero value means that it is still loading.
type DependencyStatus struct {
	Met bool
	// Message says why the dependency is not met.
	Message string
	// Root names the fault that is behind the Message or Outdated, if that is known.
	Root string
	// Permanent is true when the dependency cannot be met as it is written.
	Permanent bool
	// Outdated says why the target's latest revision is not in the cluster. That blocks only new content.
	Outdated string
}

func (s Snapshot) hasOutdatedDependency() bool {
	for _, status := range s.Dependencies {
		if status.Outdated != "" {
			return true
		}
	}
	return false
}
