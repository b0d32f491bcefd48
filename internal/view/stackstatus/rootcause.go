package stackstatus

import (
	"reflect"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// maxCauses limits the root causes that are reported for one cluster.
const maxCauses = 5

// Cause is the end of a chain of dependencies: a member or stack that blocks others, and waits for no member or stack itself.
type Cause struct {
	// Path names the other stacks that the chain passes through, and then the member at its end, if it ends in one.
	Path []string `json:"path"`
	// Cluster is set when the cause is in a different cluster from the member that waits.
	Cluster string `json:"cluster,omitempty"`
	Message string `json:"message"`
	// Reason is set if the cause was found in a workload's pods.
	Reason v1alpha1.CauseReason `json:"reason,omitempty"`
	// Remedy says what to do about such a cause.
	Remedy string `json:"remedy,omitempty"`

	inOtherStack bool
}

// rootCauses returns the distinct root causes of the members that are not ready in a binding's cluster.
func (t *Tracer) rootCauses(binding *v1alpha1.StackBinding) []Cause {
	var causes []Cause
	for _, trace := range t.TraceMembers(binding) {
		cause := causeOf(trace)
		if len(causes) < maxCauses && !slices.ContainsFunc(causes, func(other Cause) bool { return reflect.DeepEqual(cause, other) }) {
			causes = append(causes, cause)
		}
	}
	return causes
}

func causeOf(trace Trace) Cause {
	cause, root := Cause{Message: trace.Message, Reason: trace.Cause.Reason}, trace.Root()
	for i, step := range trace.Steps[1:] {
		if step.Stack != trace.Steps[i].Stack || step.Cluster == "" {
			cause.Path, cause.inOtherStack = append(cause.Path, "stack "+step.Stack.String()), true
		}
	}
	if root.Member != "" {
		cause.Path = append(cause.Path, root.Member)
	}
	if root.Cluster != trace.Steps[0].Cluster {
		cause.Cluster = root.Cluster
	}
	if cause.Reason != "" {
		cause.Remedy = trace.Remedy().String()
	}
	return cause
}
