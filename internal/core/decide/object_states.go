package decide

import (
	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// ObjectState is how one desired object stands, as its dependents see it.
type ObjectState struct {
	State v1alpha1.State
	// Message is empty for an object that is ready.
	Message string
}

// WithObjectStates is Decide, and also returns the state of each desired object. A plan with render errors has none.
func WithObjectStates(p *plan.Plan, snapshot Snapshot) ([]Action, Report, map[plan.ID]ObjectState) {
	d := decide(p, snapshot)
	states := make(map[plan.ID]ObjectState, len(d.objects))
	for id, status := range d.objects {
		states[id] = ObjectState{State: status.state, Message: text.Line(status.message())}
	}
	return d.actions, d.report, states
}
