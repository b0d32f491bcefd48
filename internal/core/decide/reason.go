package decide

import (
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Reason says why something is not ready. Status messages, waitsFor and KubeFed's codes are all made from
// it, so that nothing has to parse a message. It is about an object, a wait or else the render of a chart.
type Reason struct {
	// Object is the object that is itself not ready.
	Object *plan.Node
	// WaitsFor names the dependency that is not met.
	WaitsFor string
	// Awaited identifies that dependency, if it has a status of its own to look at.
	Awaited v1alpha1.Awaited
	// Detail is worded to follow the name of the object, or of the dependency.
	Detail string

	// culprit is the object that a wait within the plan leads to, if there is one.
	culprit *plan.Node
	// cause and subject are as in v1alpha1.Cause, for the Object or the culprit.
	cause   v1alpha1.CauseReason
	subject string
	// quotesCause is true for a wait whose Detail names a fault.
	quotesCause bool
}

// IsWait reports whether the reason is a dependency that is not met.
func (r Reason) IsWait() bool { return r.Object == nil && r.WaitsFor != "" }

// String returns the reason as a message.
func (r Reason) String() string {
	switch {
	case r.IsWait():
		return fmt.Sprintf("waits for %s (%s)", r.WaitsFor, r.Detail)
	case r.Object == nil:
		return r.Detail
	}
	return r.Object.ID.String() + " " + r.Detail
}
