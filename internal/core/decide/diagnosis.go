package decide

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/cause"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

var claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}

// Diagnosis is what a workload's pods say about it. It only ever changes the words of a report.
type Diagnosis struct {
	// Finding has been redacted.
	cause.Finding
	// Loading is true for a short while before the pods are known. The failure of a Job is not recorded meanwhile.
	Loading bool
}

// NeedsDiagnosis reports whether an object is a workload whose pods may have something to add to its status. failed is
// true if its health check has failed.
func NeedsDiagnosis(node *plan.Node, observed Observed, runs JobRuns) (needed, failed bool) {
	if observed.Presence != Present || observed.Ownership.State != ownership.Owned && !node.Policy.IsSource {
		return false, false
	}
	result, terminating := observed.Health, observed.Live.GetDeletionTimestamp() != nil
	if hash := observed.Ownership.Claim.JobRunHash; hash != "" && plan.RunsToCompletion(node.ID.GroupKind) {
		if run, found := runs.find(node.ID, hash); found && (run.Failure == "" || run.isOf(observed.Live.GetUID())) {
			return false, false
		}
		// A hook that runs on removal has no health check, and a Job that has failed may be deleted at once.
		outcome, finished := runOutcome(node.ID, observed.Live)
		result.State, result.Message, terminating = outcome.State, outcome.Message, terminating && !finished
	}
	needed = result.State != health.Ready && result.Message != "" && !result.Paused && !terminating && cause.NeedsOf(observed.Live).Pods
	return needed, result.State == health.Failed
}

// diagnosedStatus is statusFromHealth for a live object, with the cause if one is known.
func (d *decision) diagnosedStatus(node *plan.Node, result health.Result, live *unstructured.Unstructured) objectStatus {
	found := d.snapshot.Diagnoses[node.ID].Finding
	if found.Reason == "" || result.State == health.Ready {
		status := statusFromHealth(node, result)
		if node.ID.GroupKind == claimKind && result.State != health.Ready && node.Policy.Health.ReadyWhen == nil && node.Policy.Health.FailedWhen == nil {
			status.reason.cause, status.reason.subject = v1alpha1.CauseUnboundClaim, node.ID.Name
		}
		return status
	}
	result.Message = health.WithoutReplicaFailure(live, result.Message)
	status := statusFromHealth(node, result)
	status.reason.Detail, status.reason.cause, status.reason.subject = withFinding(result.State, status.reason.Detail, found), found.Reason, found.Subject
	return status
}

// withFinding puts a finding before the message of a health check, since a terminal may cut the end off.
func withFinding(state health.State, message string, found cause.Finding) string {
	if found.Reason == "" {
		return message
	}
	verdict := "is not ready"
	if state == health.Failed {
		verdict = "has failed"
	}
	message = strings.TrimPrefix(strings.TrimPrefix(message, verdict), ": ")
	if message == "" || found.Restarting && state != health.Failed {
		return verdict + ": " + found.String()
	}
	return verdict + ": " + found.String() + " (" + message + ")"
}

// namesFault reports whether the reason's message says what is wrong, and not only that something is not ready yet.
func (r Reason) namesFault() bool { return r.quotesCause || r.Object != nil && r.cause != "" }

// leadTo gives a wait the culprit of what it waits for.
func (r *Reason) leadTo(target Reason) {
	r.culprit, r.cause, r.subject = cmp.Or(target.Object, target.culprit), target.cause, target.subject
}

// causeIn returns the cause for a member's status. A wait for another member has none: that member's status has it.
func (r Reason) causeIn(member string) v1alpha1.Cause {
	object := cmp.Or(r.Object, r.culprit)
	if object == nil || r.Object == nil && object.Member != member {
		return v1alpha1.Cause{}
	}
	return v1alpha1.Cause{Reason: r.cause, Object: object.ID.String(), Subject: r.subject}
}

// describeCulprit is empty unless a wait leads to a known cause.
func (r Reason) describeCulprit() string {
	if r.culprit == nil {
		return ""
	}
	return cause.Describe(r.causeIn(r.culprit.Member))
}
