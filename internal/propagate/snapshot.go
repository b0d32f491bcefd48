// Package propagate brings one cluster in line with one plan. Decide is pure, and makes every
// choice. A Session feeds it observations and performs its actions, and never waits for readiness:
// a watch event runs it again.
package propagate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/health"
	"fedstack.io/fedstack/internal/ownership"
	"fedstack.io/fedstack/internal/plan"
)

// Presence says whether an object is in the cluster. The zero value causes no action.
type Presence int

const (
	// Unknown objects could not be looked for, or not yet.
	Unknown Presence = iota
	// Unlisted objects are missing from the watch of managed objects. That is enough to try a
	// create, but an object can leave that watch and live on.
	Unlisted
	// Absent objects are known not to exist.
	Absent
	// Unserved objects are of a kind that the cluster does not serve.
	Unserved
	// Present objects exist, whoever owns them.
	Present
)

// Observed is what is known of one object.
type Observed struct {
	Presence Presence
	// Cause explains Unknown and Unserved. An Unknown with no cause is still loading.
	Cause string

	Live     *unstructured.Unstructured
	Standing ownership.Standing
	Drifts   []ownership.Drift
	Health   health.Result

	// Busy is true while an action on the object is under way.
	Busy bool
	// Doubted is true for a retired object that is not there, but that a lost request may yet create.
	Doubted bool
	Setback *Setback
}

// Setback is why the last action on an object did not settle it.
type Setback struct {
	Verb Verb
	// Cause reads well after the object's name.
	Cause string
	// Permanent is true when trying again is not expected to help.
	Permanent bool
	// Immutable is true when the content is valid, but the live object cannot be changed into it.
	Immutable bool
	// Clash is true when another stack has set a shared field. That ends only when the object changes.
	Clash bool
	// Due is true once the backoff has passed.
	Due bool
}

// Verdict is the state of a need outside the plan. The zero value is still loading.
type Verdict struct {
	Met bool
	// Cause says why the need is not met.
	Cause string
	// Permanent is true when the need cannot be met as it is written.
	Permanent bool
}

// Hold is an object of any stack that keeps a retired object in the cluster.
type Hold struct {
	Stack  types.NamespacedName
	Object plan.ID
}

// Snapshot is all that a decision depends on, besides the plan.
type Snapshot struct {
	Objects map[plan.ID]Observed
	Outside map[plan.Need]Verdict
	// PendingPods is by divided workload.
	PendingPods map[plan.ID][]*unstructured.Unstructured
	// Holds, Heirs and Reserved are by retired object. An heir is another stack that wants it. A
	// reserved object is in the spec of a stack that is not yet scheduled, and may become an heir.
	Holds           map[plan.ID]Hold
	Heirs, Reserved map[plan.ID]types.NamespacedName
	Runs            Runs
	Retries         map[string]int64
	// Contested names members that were last seen in conflict. Their objects are read before any
	// attempt to create them.
	Contested map[string]bool
	Suspended bool
}
