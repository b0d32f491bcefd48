package fleet

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// Report is the state of many stacks. Its JSON form is the output of fedstackctl status without a stack.
type Report struct {
	// Problems and Stacks have the most severe first, and are never nil.
	Problems []Problem `json:"problems"`
	Stacks   []Stack   `json:"stacks"`
}

// Stack sums up one stack.
type Stack struct {
	Namespace     string   `json:"namespace"`
	Name          string   `json:"name"`
	Ready         bool     `json:"ready"`
	Reason        string   `json:"reason"`
	Severity      Severity `json:"severity"`
	Message       string   `json:"message,omitempty"`
	Revision      int64    `json:"revision"`
	ReadyClusters string   `json:"readyClusters"`
	// Cause is that of the first cluster that has one, if Reason is only Waiting or Progressing.
	Cause v1alpha1.CauseReason `json:"cause,omitempty"`
	// Warnings counts those in the stack's status.
	Warnings int `json:"warnings,omitempty"`
	// Clusters is sorted by name.
	Clusters []Placement `json:"clusters"`
}

// Placement is the state of a stack in one cluster.
type Placement struct {
	Name     string         `json:"name"`
	State    v1alpha1.State `json:"state"`
	Severity Severity       `json:"severity"`
	// Cause is set if the pods of one of the stack's workloads show a fault.
	Cause    v1alpha1.CauseReason `json:"cause,omitempty"`
	Message  string               `json:"message,omitempty"`
	Revision int64                `json:"revision,omitempty"`
}

// NewReport reports on some stacks. getStack reads those that they wait for. If inCluster is not nil, only the
// clusters that it accepts count, and a stack that is in none of them is left out.
func NewReport(stacks []stackstatus.Stack, inCluster func(name string) bool, getStack stackstatus.GetStackFunc) Report {
	report, problems, tracer := Report{Stacks: []Stack{}}, problemSet{}, stackstatus.NewTracer(getStack)
	for _, stack := range stacks {
		row := Summarize(stack, inCluster)
		if inCluster != nil && len(row.Clusters) == 0 {
			continue
		}
		explained := false
		for _, placement := range row.Clusters {
			for _, trace := range TracesIn(tracer, stack, placement) {
				problems.add(trace)
				explained = true
			}
		}
		if isOwnProblem(row, explained) {
			problems.add(stackstatus.TraceStack(stack.FederatedStack))
		}
		report.Stacks = append(report.Stacks, row)
	}
	slices.SortStableFunc(report.Stacks, func(a, b Stack) int { return a.Severity.Compare(b.Severity) })
	report.Problems = problems.sorted()
	return report
}

// Summarize returns one row of a report. inCluster may be nil.
func Summarize(stack stackstatus.Stack, inCluster func(name string) bool) Stack {
	ready, _ := stackstatus.ReadyCondition(stack.FederatedStack)
	row := Stack{
		Namespace: stack.Namespace, Name: stack.Name, Ready: ready.Status == metav1.ConditionTrue, Reason: ready.Reason, Message: ready.Message,
		Severity: SeverityNone, Revision: stack.Status.Revision, ReadyClusters: stack.Status.ReadyClusters,
		Warnings: len(stack.Status.Warnings), Clusters: []Placement{},
	}
	if inCluster == nil || !isClusterState(ready.Reason) {
		row.Severity = SeverityOf(v1alpha1.State(ready.Reason), "")
	}
	statuses := stack.ClusterStatuses()
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		if inCluster == nil || inCluster(name) {
			placement := placementOf(statuses[name], stack.Bindings[name])
			row.Severity = row.Severity.Max(placement.Severity)
			row.Clusters = append(row.Clusters, placement)
			if state := v1alpha1.State(ready.Reason); state == v1alpha1.StateWaiting || state == v1alpha1.StateProgressing {
				row.Cause = cmp.Or(row.Cause, placement.Cause)
			}
		}
	}
	return row
}

func placementOf(status v1alpha1.ClusterStatus, binding *v1alpha1.StackBinding) Placement {
	placement := Placement{Name: status.Name, State: cmp.Or(status.State, v1alpha1.StateProgressing), Message: status.Message}
	if binding != nil && binding.Spec.Assignment != nil {
		placement.Revision = binding.Spec.Assignment.Number
	}
	if membersExplain(binding, placement.State) {
		for _, member := range binding.Status.Members {
			placement.Cause = cmp.Or(placement.Cause, member.Cause.Reason)
		}
	}
	placement.Severity = SeverityOf(placement.State, placement.Cause)
	return placement
}

// membersExplain reports whether a binding's members say why its cluster is in a state.
func membersExplain(binding *v1alpha1.StackBinding, state v1alpha1.State) bool {
	switch state {
	case v1alpha1.StateProgressing, v1alpha1.StateWaiting, v1alpha1.StateConflict, v1alpha1.StateFailed:
		return binding != nil && bindings.StatusStillValid(binding)
	default:
		return false
	}
}

// TracesIn says why a stack is not ready in one cluster. A cluster that waits for its turn has no trace: the rollout has.
func TracesIn(tracer *stackstatus.Tracer, stack stackstatus.Stack, placement Placement) []stackstatus.Trace {
	if placement.State == v1alpha1.StateReady || placement.State == v1alpha1.StatePending {
		return nil
	}
	if binding := stack.Bindings[placement.Name]; membersExplain(binding, placement.State) {
		if traces := tracer.TraceMembers(binding); len(traces) > 0 {
			return traces
		}
	}
	return []stackstatus.Trace{{Steps: []stackstatus.Position{{Stack: stack.Key(), Cluster: placement.Name}}, State: placement.State, Message: placement.Message}}
}

// isOwnProblem reports whether a stack's Ready condition says something that its clusters do not. explained is true if
// any of them has a problem.
func isOwnProblem(row Stack, explained bool) bool {
	if row.Reason == string(v1alpha1.RolloutProgressing) {
		return !explained
	}
	return !row.Ready && (!isClusterState(row.Reason) || len(row.Clusters) == 0)
}

// isClusterState reports whether the reason of a stack's Ready condition is the state of its most urgent cluster.
func isClusterState(reason string) bool {
	return (&v1alpha1.Summary{}).ByState()[v1alpha1.State(reason)] != nil
}
