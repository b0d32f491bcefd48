package decide

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/plan"
)

// pastRunsKept bounds the recorded runs that the current revision does not need, but a rollback would.
const pastRunsKept = 100

// JobRun is the outcome of one Job with one spec. Its form is part of the stored format.
type JobRun struct {
	// Job is "namespace/name".
	Job  string `json:"job"`
	Hash string `json:"hash"`
	// Failure is empty if the Job completed.
	Failure string `json:"failure,omitempty"`
	// UID is that of a failed Job, and Retry the last request to retry that came before its end.
	// The UID may be shortened: compare it with isOf.
	UID   types.UID `json:"uid,omitempty"`
	Retry int64     `json:"retry,omitempty"`
	// Cause and Subject are as in v1alpha1.Cause. The packed form drops them.
	Cause   v1alpha1.CauseReason `json:"cause,omitempty"`
	Subject string               `json:"subject,omitempty"`

	// packedKey replaces Job and Hash in a run that was read from the packed form.
	packedKey runKey
	// index is set on the first run of a record that has been read.
	index *runIndex
}

// JobRuns lists finished runs, oldest first. A Job may be gone a moment after it finishes, and this
// record is what keeps it from running again.
type JobRuns []JobRun

func jobName(id plan.ID) string { return id.Namespace + "/" + id.Name }

// find looks up the run of a Job with one spec. For a hook, a success in any attempt counts.
func (r JobRuns) find(id plan.ID, hash string) (JobRun, bool) {
	if anyAttempt := withoutAttempt(hash); anyAttempt != hash {
		if run, found := r.findExact(id, anyAttempt); found {
			return run, true
		}
	}
	return r.findExact(id, hash)
}

func (r JobRuns) findExact(id plan.ID, hash string) (JobRun, bool) {
	if len(r) == 0 || hash == "" {
		return JobRun{}, false
	}
	key := JobRun{Job: jobName(id), Hash: hash}.key()
	var at int
	var found bool
	if index := r[0].index; index != nil && index.first == &r[0] && index.length == len(r) {
		at, found = index.positions[key]
	} else {
		at = slices.IndexFunc(r, func(run JobRun) bool { return run.packedKey == key || run.Hash == hash && run.Job == jobName(id) })
		found = at >= 0
	}
	if !found {
		return JobRun{}, false
	}
	return r[at], true
}

// runIndex finds the runs of a record that has been read. It is not valid for a copy, which may have been changed.
type runIndex struct {
	first     *JobRun
	length    int
	positions map[runKey]int
}

func (r JobRuns) buildIndex() {
	if len(r) == 0 {
		return
	}
	r[0].index = &runIndex{first: &r[0], length: len(r), positions: make(map[runKey]int, len(r))}
	for at, run := range slices.Backward(r) {
		r[0].index.positions[run.key()] = at
	}
}

// isOf reports whether a failed run was that of the Job with this UID.
func (r JobRun) isOf(uid types.UID) bool { return r.UID == uid || r.UID == shortUID(uid) }

func (r JobRun) outcome() health.Result {
	if r.Failure != "" {
		return health.Result{State: health.Failed, Message: r.Failure}
	}
	return health.Result{State: health.Ready}
}

// status returns that of the run's Job. The failure was redacted when it was recorded.
func (r JobRun) status(node *plan.Node) objectStatus {
	status := statusFromHealth(node, r.outcome())
	if r.Cause != "" {
		status.reason.Detail, status.reason.cause, status.reason.subject = r.Failure, r.Cause, r.Subject
	}
	return status
}

// With returns the record with some finished runs added. A failure is forgotten once its Job has run with another
// spec, so that going back to it is a new attempt.
func (r JobRuns) With(finished JobRuns, of *plan.Plan, hooks HookRecord) JobRuns {
	current := currentRuns(of, hooks)
	finishedJobs := sets.New[string]()
	for _, run := range finished {
		finishedJobs.Insert(run.Job)
	}

	var runs JobRuns
	past := 0
	for at, run := range slices.Backward(slices.Concat(r, finished)) {
		named, isCurrent := current[run.key()]
		if isCurrent {
			run.Job, run.Hash, run.packedKey = named.Job, named.Hash, runKey{}
		}
		// A packed run of an earlier spec has no name, so its Job may be any of those that have finished.
		if at < len(r) && run.Failure != "" && (run.Job == "" || finishedJobs.Has(run.Job)) {
			continue
		}
		if !isCurrent {
			past++
		}
		if isCurrent || past <= pastRunsKept {
			run.index = nil
			runs = append(runs, run)
		}
	}
	slices.Reverse(runs)
	return runs
}

// currentRuns returns the runs that a plan needs recorded, without their outcomes.
func currentRuns(of *plan.Plan, hooks HookRecord) map[runKey]JobRun {
	current := map[runKey]JobRun{}
	add := func(id plan.ID, hash string) {
		run := JobRun{Job: jobName(id), Hash: hash}
		current[run.key()] = run
	}
	for _, node := range of.Desired {
		if node.JobRunHash != "" {
			add(node.ID, node.JobRunHash)
		}
	}
	for _, group := range of.HookGroups {
		record := hooks.groups[group.Key]
		for _, phase := range plan.Phases {
			for _, hook := range group.In(record.Operation, phase) {
				add(hook.ID, record.runHash(hook, phase))
				add(hook.ID, withoutAttempt(record.runHash(hook, phase)))
			}
		}
	}
	return current
}

// runsAnnotation holds the record on a binding. It is not in the status, which a restore drops.
const runsAnnotation = "fedstack.io/job-runs"

// maxPlainRuns is the size up to which the record is stored as JSON. A larger one is packed.
const maxPlainRuns = 128 << 10

// JobRunsOf reads a binding's record.
func JobRunsOf(binding *v1alpha1.StackBinding) (runs JobRuns, err error) {
	encoded := binding.Annotations[runsAnnotation]
	if packed, isPacked := strings.CutPrefix(encoded, packedPrefix); isPacked {
		runs, err = unpackRuns(packed)
	} else if encoded != "" {
		err = json.Unmarshal([]byte(encoded), &runs)
	}
	if err != nil {
		return nil, fmt.Errorf("annotation %s is damaged, so it is not known which Jobs have run: %w", runsAnnotation, err)
	}
	runs.buildIndex()
	return runs, nil
}

// Store puts the record on a binding.
func (r JobRuns) Store(binding *v1alpha1.StackBinding) {
	encoded, _ := json.Marshal(r) //nolint:errchkjson // Strings and numbers always encode.
	record := string(encoded)
	if len(record) > maxPlainRuns || slices.ContainsFunc(r, func(run JobRun) bool { return run.Job == "" }) {
		record = packedPrefix + r.pack()
	}
	metav1.SetMetaDataAnnotation(&binding.ObjectMeta, runsAnnotation, record)
}
