package fleet

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Severity says how much something needs a person.
type Severity string

const (
	// SeverityError is for what is broken.
	SeverityError Severity = "Error"
	// SeverityWarning is for what waits for a person or for something outside FedStack.
	SeverityWarning Severity = "Warning"
	// SeverityInfo is for what is under way, or stopped on purpose.
	SeverityInfo Severity = "Info"
	// SeverityNone is for what is ready.
	SeverityNone Severity = "None"
)

var severities = []Severity{SeverityError, SeverityWarning, SeverityInfo, SeverityNone}

// Compare sorts the more severe first.
func (s Severity) Compare(other Severity) int {
	return slices.Index(severities, s) - slices.Index(severities, other)
}

// Max returns the more severe of the two.
func (s Severity) Max(other Severity) Severity {
	return slices.MinFunc([]Severity{s, other}, Severity.Compare)
}

// SeverityOf classifies a state, or the reason of a stack's Ready condition. cause is empty unless pods show a fault.
func SeverityOf(state v1alpha1.State, cause v1alpha1.CauseReason) Severity {
	if cause != "" {
		return SeverityError
	}
	switch state {
	case v1alpha1.StateReady, v1alpha1.State(v1alpha1.RolloutComplete):
		return SeverityNone
	case v1alpha1.StateFailed, v1alpha1.StateConflict, v1alpha1.StateUnreachable, v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonHubError,
		v1alpha1.State(v1alpha1.RolloutFailed), v1alpha1.State(v1alpha1.RolloutRolledBack), v1alpha1.State(v1alpha1.RolloutImpossible):
		return SeverityError
	case v1alpha1.StateWaiting, v1alpha1.ReasonWaitingForSource, v1alpha1.ReasonNotPlaced,
		v1alpha1.State(v1alpha1.RolloutAwaitingApproval), v1alpha1.State(v1alpha1.RolloutPaused):
		return SeverityWarning
	default:
		return SeverityInfo
	}
}
