package propagate

import (
	"slices"

	"fedstack.io/fedstack/internal/health"
	"fedstack.io/fedstack/internal/plan"
)

// pastRunsKept bounds the record of runs that the current revision has no use for, but that going
// back to an earlier one would.
const pastRunsKept = 100

// Run is the outcome of one Job with one spec. Its form is part of the stored format.
type Run struct {
	// Job is "namespace/name".
	Job  string `json:"job"`
	Hash string `json:"hash"`
	// Failure is empty if the Job completed.
	Failure string `json:"failure,omitempty"`
}

// Runs lists finished runs, oldest first. A Job may be gone a moment after it finishes, and this
// record is what keeps it from running again.
type Runs []Run

func jobName(id plan.ID) string { return id.Namespace + "/" + id.Name }

func (r Runs) outcome(id plan.ID, hash string) (health.Result, bool) {
	job := jobName(id)
	for _, run := range r {
		switch {
		case run.Hash != hash || run.Job != job:
		case run.Failure != "":
			return health.Result{State: health.Failed, Cause: run.Failure}, true
		default:
			return health.Result{State: health.Ready}, true
		}
	}
	return health.Result{}, false
}

// With returns the record with more runs. A failure is forgotten once its Job has run with another
// spec, so that going back to it is a new attempt.
func (r Runs) With(finished Runs, of *plan.Plan) Runs {
	runs := slices.DeleteFunc(slices.Clone(r), func(old Run) bool {
		return old.Failure != "" && slices.ContainsFunc(finished, func(run Run) bool { return run.Job == old.Job })
	})
	runs = append(runs, finished...)

	current := map[Run]bool{}
	for _, node := range of.Want {
		if node.Run != "" {
			current[Run{Job: jobName(node.ID), Hash: node.Run}] = true
		}
	}
	past := 0
	slices.Reverse(runs)
	runs = slices.DeleteFunc(runs, func(run Run) bool {
		if current[Run{Job: run.Job, Hash: run.Hash}] {
			return false
		}
		past++
		return past > pastRunsKept
	})
	slices.Reverse(runs)
	return runs
}
