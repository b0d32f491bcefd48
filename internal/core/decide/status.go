package decide

import (
	"cmp"
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/plan"
)

// severity ranks states. A group takes the state of its worst object, and the empty state ranks lowest.
var severity = map[v1alpha1.State]int{
	v1alpha1.StateReady:       1,
	v1alpha1.StateProgressing: 2,
	v1alpha1.StateSuspended:   3,
	v1alpha1.StateWaiting:     4,
	v1alpha1.StateConflict:    5,
	v1alpha1.StateFailed:      6,
}

func worse(state, than v1alpha1.State) bool { return severity[state] > severity[than] }

// objectStatus is how one object stands. The zero value means that it is not the object's turn yet.
type objectStatus struct {
	state  v1alpha1.State
	reason Reason
	// applied is true when the cluster has the object's current content.
	applied bool
	// paused is true when the object is not ready on purpose.
	paused bool
	// awaitsHandover is true for a conflict that ends when another stack drops the object.
	awaitsHandover bool
	// secondary is true if the cause is in the status of another object.
	secondary bool
	inherited inherited
}

// outranks reports whether a status says more about a group than another does.
func (s objectStatus) outranks(other objectStatus) bool {
	switch {
	case s.state != other.state:
		return worse(s.state, other.state)
	case s.secondary != other.secondary:
		return other.secondary
	}
	return s.reason.namesFault() && !other.reason.namesFault()
}

// inherited is what an object passes on to its direct and indirect dependents, even while it is ready.
type inherited struct {
	// outdated is a wait for a newer revision of another stack.
	outdated *objectStatus
	// deleted is true if someone has deleted an object of the plan.
	deleted bool
}

func (i inherited) merge(other inherited) inherited {
	return inherited{outdated: cmp.Or(i.outdated, other.outdated), deleted: i.deleted || other.deleted}
}

func statusOf(node *plan.Node, state v1alpha1.State, detail string) objectStatus {
	return objectStatus{state: state, reason: Reason{Object: node, Detail: detail}}
}

func progressing(node *plan.Node, detail string) objectStatus {
	return statusOf(node, v1alpha1.StateProgressing, detail)
}

func waiting(dependency, detail string) objectStatus {
	return objectStatus{state: v1alpha1.StateWaiting, reason: Reason{WaitsFor: dependency, Detail: detail}}
}

// statusFromHealth is for an object that has its current content.
func statusFromHealth(node *plan.Node, result health.Result) objectStatus {
	status := progressing(node, node.Redact(result.Message, nil))
	status.applied, status.paused = true, result.Paused
	switch result.State {
	case health.Ready:
		status.state = v1alpha1.StateReady
	case health.Failed:
		status.state = v1alpha1.StateFailed
	case health.NotReady:
	}
	return status
}

// include returns the status of a group after one more object is added to it.
func (s objectStatus) include(object objectStatus) objectStatus {
	merged := s.inherited.merge(object.inherited)
	if object.outranks(s) {
		s = object
	}
	s.inherited = merged
	return s
}

func (s objectStatus) message() string {
	if s.state == v1alpha1.StateReady {
		return ""
	}
	return s.reason.String()
}

// memberStatus sums up the objects of one member.
type memberStatus struct {
	spec *plan.Member
	// dependencies are those that the member gives all its objects. They are valid once evaluated is true.
	dependencies dependenciesStatus
	evaluated    bool
	// mayRender is true for an unrendered chart that waits for nothing else.
	mayRender bool

	worst    objectStatus
	applied  bool
	notReady int
}

func newMemberStatus(member *plan.Member) *memberStatus {
	return &memberStatus{spec: member, worst: objectStatus{state: v1alpha1.StateReady}, applied: true}
}

func (m *memberStatus) include(object objectStatus) {
	m.applied = m.applied && object.applied
	if object.state != v1alpha1.StateReady {
		m.notReady++
	}
	m.worst = m.worst.include(object)
}

func (m *memberStatus) message() string {
	if m.worst.reason.Object != nil && m.notReady > 1 {
		return fmt.Sprintf("%s; %d more not ready", m.worst.message(), m.notReady-1)
	}
	return m.worst.message()
}
