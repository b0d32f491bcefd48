package apply

import (
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// objectState is what an Applier knows about one object that its watch does not say.
type objectState struct {
	// desiredHash is the hash of the desired content, or empty for an object to prune.
	desiredHash string
	inFlight    bool
	// absent is true once a live read has found nothing.
	absent bool
	// seen is true once the object has been present.
	seen bool
	// wasCurrent is true once the object has had the desired content, until the owner itself deletes it.
	wasCurrent bool
	// unlabelled is true for an object that the watch of managed objects does not carry.
	unlabelled bool
	// appliedHash is the hash of the content that a desired object last had. It is valid if appliedKnown is true.
	appliedHash  string
	appliedKnown bool

	backoffState
	// handoverExpiry is until when another owner's handover of this object to prune may take effect.
	handoverExpiry time.Time
	// unownable lists the fields that the server gave us no ownership of, even right after an apply.
	// Another apply would not help, so they do not count as drift.
	unownable []ownership.Drift

	assessment assessment
}

// assessment is what follows from comparing a live object with its node. It is cached until an input changes.
type assessment struct {
	node  *plan.Node
	live  *unstructured.Unstructured
	hints unique.Handle[health.Hints]

	ownership ownership.Status
	applied   *plan.Node
	drifts    []ownership.Drift
	health    health.Result
}

func (s *objectState) isPruning() bool { return s.desiredHash == "" }

// withDesiredHash returns the state for a new plan. s may be nil. New content starts with no backoff.
func (s *objectState) withDesiredHash(hash string) *objectState {
	if s == nil {
		return &objectState{desiredHash: hash}
	}
	if s.desiredHash != hash {
		*s = objectState{
			desiredHash: hash, inFlight: s.inFlight, seen: s.seen, unlabelled: s.unlabelled,
			appliedHash: s.appliedHash, appliedKnown: s.appliedKnown,
		}
	}
	if s.isPruning() {
		s.appliedHash, s.appliedKnown = "", true
	}
	return s
}

// recordPresence takes in what an action has shown about the object's existence.
func (s *objectState) recordPresence(action decide.Action, result actionResult) {
	switch {
	case result.liveKnown:
		// An object to prune that is not the owner's counts as gone, and needs no watch of its own.
		s.absent = result.live == nil || s.isPruning() && !result.owned
		s.seen = s.seen || result.live != nil
		s.unlabelled = !s.absent && !hasManagedLabel(result.live)
	case action.Verb == decide.Create:
		s.absent = false
	}
}

// observeLive compares a live object with its node.
func (s *objectState) observeLive(node *plan.Node, live *unstructured.Unstructured, hints health.Hints, owner ownership.Claimant, budget *CELBudget) decide.Observed {
	cached := &s.assessment
	if cached.node != node || cached.live != live || cached.hints.Value() != hints || cached.health.Deferred {
		*cached = assessment{node: node, live: live, hints: unique.Make(hints), ownership: ownership.StatusOf(live, owner)}
		if cached.ownership.State == ownership.Owned {
			cached.applied = node.Version(cached.ownership.Claim.Hash)
		}
		if cached.applied != nil {
			cached.drifts = ownership.Drifts(cached.applied, live, owner)
		}
		if !s.isPruning() && (node.IsCurrent(cached.applied) || node.Policy.IsSource) {
			cached.health = health.CheckWith(budget.IsTrue, live, node.Policy.Health, hints)
		}
	}
	s.appliedHash, s.appliedKnown = "", true
	if cached.applied != nil && !s.isPruning() {
		s.appliedHash = cached.applied.Hash
	}
	// The watch may show a write before its answer comes, and that write must not pass for a repair of itself.
	s.wasCurrent = s.wasCurrent || !s.inFlight && node.IsCurrent(cached.applied) && live.GetDeletionTimestamp() == nil
	drifts := cached.drifts
	if len(s.unownable) > 0 {
		drifts = slices.DeleteFunc(slices.Clone(drifts), func(drift ownership.Drift) bool { return slices.Contains(s.unownable, drift) })
	}
	return decide.Observed{
		Presence: decide.Present, Live: live, InFlight: s.inFlight,
		Ownership: cached.ownership, Applied: cached.applied, Drifts: redactedDrifts(drifts, node, live), Health: cached.health,
	}
}

// lastVersion returns the version that an absent object had. If this Applier never saw the object, that is the
// version in the assignment which its member was last applied from.
func (s *objectState) lastVersion(node *plan.Node, assignmentID string) *plan.Node {
	if s.appliedKnown {
		return node.Version(s.appliedHash)
	}
	version := node.VersionFrom(assignmentID)
	if version != nil {
		s.appliedHash, s.appliedKnown = version.Hash, true
	}
	return version
}
