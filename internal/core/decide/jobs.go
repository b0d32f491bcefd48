package decide

import (
	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// recordedOutcome returns how a Job ended with its current spec. A failure stops counting once a user
// has asked for a retry.
func (d *decision) recordedOutcome(node *plan.Node) (outcome JobRun, ran bool) {
	run, found := d.snapshot.JobRuns.find(node.ID, node.JobRunHash)
	return run, found && (run.Failure == "" || run.Retry >= d.lastRetryRequest(node))
}

func (d *decision) lastRetryRequest(node *plan.Node) int64 {
	return max(d.snapshot.Retries[node.Member], d.snapshot.Retries[v1alpha1.RetryAll])
}

// shouldRetryJob reports whether a live Job is the failed run that a user has asked to retry.
func (d *decision) shouldRetryJob(node *plan.Node, observed Observed) bool {
	run, found := d.snapshot.JobRuns.find(node.ID, node.JobRunHash)
	return found && run.Failure != "" && run.Retry < d.lastRetryRequest(node) && run.isOf(observed.Live.GetUID())
}

// finishJob first has the outcome of a finished Job recorded, and in a later decision removes its finalizer.
// In the other order, a Job could be deleted unrecorded, and run again.
func (d *decision) finishJob(node *plan.Node, observed Observed) (status objectStatus, finishing bool) {
	hash := observed.Ownership.Claim.JobRunHash
	if !plan.RunsToCompletion(node.ID.GroupKind) || hash == "" {
		return status, false
	}
	outcome, finished := runOutcome(node.ID, observed.Live)
	last, found := d.snapshot.JobRuns.find(node.ID, hash)
	recorded := found && (last.Failure == "" || last.isOf(observed.Live.GetUID()))
	if finished && !recorded {
		run := JobRun{Job: jobName(node.ID), Hash: withoutAttempt(hash)}
		if outcome.State == health.Failed {
			// The pods may soon be gone, and the record is written only once.
			diagnosis := d.snapshot.Diagnoses[node.ID]
			if diagnosis.Loading {
				return progressing(node, "has finished"), true
			}
			run.Hash, run.UID, run.Retry = hash, observed.Live.GetUID(), d.lastRetryRequest(node)
			run.Failure = text.Line(withFinding(outcome.State, node.Redact(outcome.Message, observed.Live), diagnosis.Finding))
			run.Cause, run.Subject = diagnosis.Reason, diagnosis.Subject
		}
		d.report.FinishedJobs = append(d.report.FinishedJobs, run)
		return progressing(node, "has finished"), true
	}
	if ownership.HasJobFinalizer(observed.Live) && (finished || observed.Live.GetDeletionTimestamp() != nil) {
		return d.act(Action{Verb: ReleaseJob, Node: node}, "has finished"), true
	}
	return status, false
}
