package propagate

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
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
	// UID is that of a failed Job, and Retry the last request to retry that came before its end.
	UID   types.UID `json:"uid,omitempty"`
	Retry int64     `json:"retry,omitempty"`
}

// Runs lists finished runs, oldest first. A Job may be gone a moment after it finishes, and this
// record is what keeps it from running again.
type Runs []Run

func jobName(id plan.ID) string { return id.Namespace + "/" + id.Name }

func (r Runs) find(id plan.ID, hash string) (Run, bool) {
	for _, run := range r {
		if run.Hash == hash && run.Job == jobName(id) {
			return run, true
		}
	}
	return Run{}, false
}

func (r Run) outcome() health.Result {
	if r.Failure != "" {
		return health.Result{State: health.Failed, Cause: r.Failure}
	}
	return health.Result{State: health.Ready}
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

// runsAnnotation holds the record on a binding. It is not in the status, which a restore drops.
const runsAnnotation = "fedstack.io/job-runs"

// RunsOf reads a binding's record.
func RunsOf(binding *v1alpha1.StackBinding) (runs Runs, err error) {
	if encoded := binding.Annotations[runsAnnotation]; encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &runs); err != nil {
			return nil, fmt.Errorf("annotation %s is damaged, so it is not known which Jobs have run: %w", runsAnnotation, err)
		}
	}
	return runs, nil
}

// Store puts the record on a binding.
func (r Runs) Store(binding *v1alpha1.StackBinding) {
	encoded, _ := json.Marshal(r) //nolint:errchkjson // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&binding.ObjectMeta, runsAnnotation, string(encoded))
}
