package apply

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/cause"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/watch"
)

// maxDiagnosedNamespaces bounds an owner's watches, of which each namespace takes up to four.
const maxDiagnosedNamespaces = 16

var (
	trimEvidence = new(watch.Trimmer(cause.Trim))

	podsQuery        = watch.Query{Resource: podResource, Fields: "status.phase!=" + string(corev1.PodSucceeded)}
	eventsQuery      = watch.Query{Resource: corev1.SchemeGroupVersion.WithResource("events"), Fields: "type=" + corev1.EventTypeWarning}
	replicaSetsQuery = watch.Query{Resource: appsv1.SchemeGroupVersion.WithResource("replicasets")}
	claimsQuery      = watch.Query{Resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")}
)

// diagnoses is the state of the search for causes. It has nothing for a plan that has long been ready.
type diagnoses struct {
	workloads map[plan.ID]*workloadDiagnosis
	// nextChange is when a delay next runs out, or zero.
	nextChange time.Time
	// loading is true while a report would lack a cause only because a list is on its way.
	loading bool
}

type workloadDiagnosis struct {
	uid        types.UID
	generation int64
	// watchFrom is when the watches start, or have started. It is zero while the workload is ready.
	watchFrom time.Time
	// urgent is true if the report waits for them.
	urgent bool

	finding cause.Finding
	// lostAt is when the finding's evidence went, or zero. faultAt is when there last was a finding.
	lostAt, faultAt time.Time
}

// hasPassed also has the Applier run again at a time that has not.
func (d *diagnoses) hasPassed(at, now time.Time) bool {
	if now.Before(at) && (d.nextChange.IsZero() || at.Before(d.nextChange)) {
		d.nextChange = at
	}
	return !now.Before(at)
}

// diagnose says why the plan's workloads are not ready. Reading their pods keeps those watched until the next run.
func (a *Applier) diagnose(input *Input, objects map[plan.ID]decide.Observed) map[plan.ID]decide.Diagnosis {
	// The status of a KubeFed object has no place for a cause.
	if a.owner.Owner.IsFederated() {
		return nil
	}
	now := a.timers.Clock.Now()
	unready, needs := a.trackWorkloads(input, objects, now)
	if len(unready) == 0 {
		return nil
	}
	evidence, loading := make(map[string]cause.Evidence, len(needs)), map[string]bool{}
	user, _ := ImpersonatedUser(a.cluster, input.Plan)
	for namespace, needed := range needs {
		evidence[namespace], loading[namespace] = a.readEvidence(namespace, user, needed)
	}

	results := make(map[plan.ID]decide.Diagnosis, len(unready))
	for _, node := range unready {
		state, live, namespace := a.diagnoses.workloads[node.ID], objects[node.ID].Live, node.ID.Namespace
		// Half of the evidence could give a finding that the other half corrects.
		waits := loading[namespace] && !now.Before(state.watchFrom) && !a.diagnoses.hasPassed(state.watchFrom.Add(a.timers.DiagnosisListWait), now)
		if !waits {
			seen := evidence[namespace]
			// The namespace may be watched for another workload, which must not cost this one a status for a passing fault.
			if now.Before(state.watchFrom) {
				seen = cause.Evidence{}
			}
			a.updateFinding(state, cause.Find(live, seen, state.finding, func(text string) string { return node.Redact(text, live) }), now)
		}
		results[node.ID] = decide.Diagnosis{Finding: state.finding, Loading: waits && state.urgent}
		a.diagnoses.loading = a.diagnoses.loading || waits && state.urgent
	}
	return results
}

// trackWorkloads returns the workloads that are not ready, and what is to be watched for them in each namespace.
func (a *Applier) trackWorkloads(input *Input, objects map[plan.ID]decide.Observed, now time.Time) (unready []*plan.Node, needs map[string]cause.Needs) {
	before := a.diagnoses.workloads
	a.diagnoses, needs = diagnoses{workloads: map[plan.ID]*workloadDiagnosis{}}, map[string]cause.Needs{}
	for _, node := range slices.Concat(input.Plan.Desired, input.Plan.Prune) {
		observed, state := objects[node.ID], before[node.ID]
		if state != nil && state.finding.Reason != "" {
			state.faultAt = now
		}
		hadFault := state != nil && now.Sub(state.faultAt) < a.timers.RelapseWindow
		needed, failed := decide.NeedsDiagnosis(node, observed, input.JobRuns)
		if !needed {
			if hadFault {
				a.diagnoses.workloads[node.ID] = &workloadDiagnosis{uid: state.uid, generation: state.generation, faultAt: state.faultAt}
			}
			continue
		}
		live := observed.Live
		if state == nil || state.uid != live.GetUID() {
			state = &workloadDiagnosis{uid: live.GetUID(), generation: live.GetGeneration()}
		}
		if state.generation != live.GetGeneration() {
			state.generation, state.finding, state.faultAt, hadFault = live.GetGeneration(), cause.Finding{}, time.Time{}, false
		}
		if state.watchFrom.IsZero() {
			state.watchFrom = now.Add(a.timers.DiagnosisDelay)
		}
		// A failure ends a rollout with the message that it has at first, and a restart must not erase a cause.
		state.urgent = state.urgent || failed || hadFault || before[node.ID] == nil && input.Diagnosed[node.ID.String()]
		if state.urgent && now.Before(state.watchFrom) {
			state.watchFrom = now
		}
		a.diagnoses.workloads[node.ID], unready = state, append(unready, node)

		all, isWatched := needs[node.ID.Namespace]
		if a.diagnoses.hasPassed(state.watchFrom, now) && (isWatched || len(needs) < maxDiagnosedNamespaces) {
			own := cause.NeedsOf(live)
			needs[node.ID.Namespace] = cause.Needs{Pods: true, ReplicaSets: all.ReplicaSets || own.ReplicaSets, Claims: all.Claims || own.Claims}
		}
	}
	return unready, needs
}

func (a *Applier) updateFinding(state *workloadDiagnosis, found cause.Finding, now time.Time) {
	if found.Reason != "" {
		state.finding, state.lostAt = found, time.Time{}
		return
	}
	if state.finding.Reason == "" {
		return
	}
	if state.lostAt.IsZero() {
		state.lostAt = now
	}
	if a.diagnoses.hasPassed(state.lostAt.Add(a.timers.CauseLinger), now) {
		state.finding = cause.Finding{}
	}
}

// readEvidence reads a namespace with a user's rights. All owners with that user share the watches. A kind that cannot
// be read is left out.
func (a *Applier) readEvidence(namespace, user string, needs cause.Needs) (evidence cause.Evidence, loading bool) {
	var objects []*unstructured.Unstructured
	for query, needed := range map[watch.Query]bool{podsQuery: true, eventsQuery: true, replicaSetsQuery: needs.ReplicaSets, claimsQuery: needs.Claims} {
		if !needed {
			continue
		}
		query.Namespace, query.User, query.Trim = namespace, user, trimEvidence
		found, result := a.watcher.List(query)
		objects, loading = append(objects, found...), loading || !result.Known && result.Err == nil
	}
	return cause.NewEvidence(objects), loading
}
