package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// ViolationType is a way in which a promise can be broken.
type ViolationType string

// The types of violation that the oracle finds.
const (
	NotInSpec                    ViolationType = "content that no spec asked for"
	OutOfOrder                   ViolationType = "applied before its dependency"
	AheadOfDependency            ViolationType = "applied before the latest revision of a stack that it depends on"
	Unapproved                   ViolationType = "applied with no approval"
	WhileSuspended               ViolationType = "written while suspended"
	JobRerun                     ViolationType = "a Job ran twice"
	HookOutOfTurn                ViolationType = "a hook ran out of turn"
	NotOwned                     ViolationType = "someone else's object was taken or deleted"
	HandedToTenant               ViolationType = "a confined stack took over an object of another namespace"
	DesiredDeleted               ViolationType = "a desired object was deleted"
	KeptDeleted                  ViolationType = "a kept object was deleted"
	HandoverMissed               ViolationType = "an object was deleted in place of a handover"
	DeletedBeforeDependent       ViolationType = "deleted before its dependent"
	DeletedBeforeRemoteDependent ViolationType = "deleted before its dependent in another cluster"
	RenderedAgain                ViolationType = "a chart was rendered again with no cause"
	PasswordChanged              ViolationType = "a password that its chart looks up changed"
	PasswordShared               ViolationType = "two clusters got the same generated password"
	ValueNeverGiven              ViolationType = "a consumer got a value that its producer never had"
	ValueAheadOfTurn             ViolationType = "a consumer got the value of a newer revision before its turn"
	NotQuiet                     ViolationType = "written at rest"
	NotConverged                 ViolationType = "not converged"
	Leaked                       ViolationType = "leaked"
)

// Violation is a broken promise.
type Violation struct {
	Type ViolationType
	// Write is the write that broke the promise. For a wrong final state, it has only the cluster and the object.
	Write  Write
	Detail string

	// others and stacks name the other objects and stacks that are involved.
	others []string
	stacks []Stack
	// since is where the explanation starts. If it is zero, that is the spec that gave the object its content.
	since time.Time
}

func (v Violation) String() string {
	if v.Write.Name == "" {
		return fmt.Sprintf("%s: %s", v.Type, v.Detail)
	}
	return fmt.Sprintf("%s: %s in %s %s", v.Type, v.Write.Name, v.Write.Cluster, v.Detail)
}

func violation(kind ViolationType, format string, args ...any) *Violation {
	return &Violation{Type: kind, Detail: fmt.Sprintf(format, args...)}
}

func (v *Violation) about(stack Stack, others ...string) *Violation {
	v.stacks, v.others = append(v.stacks, stack), append(v.others, others...)
	return v
}

// unlessExplained returns nil if any of the explanations breaks no promise. Otherwise it returns the last violation.
func unlessExplained[E any](explanations []E, check func(E) *Violation) *Violation {
	var last *Violation
	for _, explanation := range explanations {
		last = check(explanation)
		if last == nil {
			break
		}
	}
	return last
}

type objectKey struct{ cluster, name string }

// period is a time in which an object had one content. Its end is zero while it lasts.
type period struct {
	version int
	to      time.Time
}

// objectHistory is what the writes so far show of one object in one cluster.
type objectHistory struct {
	State
	// present stays true while a finalizer keeps the deleted object.
	present, deleted bool
	// createdByHand and deletedByHand are true if the driver, not the controller, created or deleted the object.
	createdByHand, deletedByHand bool
	// late is true if its content came from a request that its sender had given up on.
	late bool
	// changed is when it last got content, or was deleted.
	changed time.Time
	periods []period
	// originals has the versions that it had when a stack began to share it.
	originals []int
	// deletedAt is when it was last deleted, by anyone.
	deletedAt time.Time
	// tokens has the last token of each version, and passwords every password that it has had.
	tokens    map[int]string
	passwords []string
	// outputs has every value that its output has had, if it has one.
	outputs []string
}

func (t *objectHistory) claimedBy(stack Stack) bool {
	return slices.ContainsFunc(t.Claims, func(claim Claim) bool { return claim.Stack == stack })
}

// had reports whether the object had a version at any time since the given one. A delete by hand does not end a
// period, because the controller may not have seen it yet.
func (t *objectHistory) had(version int, since time.Time) bool {
	return slices.ContainsFunc(t.periods, func(p period) bool {
		return p.version == version && (p.to.IsZero() || !p.to.Before(since) || t.Kind == Job)
	})
}

func (t *objectHistory) endPeriod(at time.Time) {
	if last := len(t.periods) - 1; last >= 0 && t.periods[last].to.IsZero() {
		t.periods[last].to = at
	}
}

// oracle replays a History. Its edits are those that began before the write that is being checked.
type oracle struct {
	edits
	inFlight time.Duration
	objects  map[objectKey]*objectHistory
	// order lists the objects in order of first appearance, so that results are deterministic.
	order []*objectHistory
}

func (o *oracle) objectHistory(cluster, name string) *objectHistory {
	if found := o.objects[objectKey{cluster, name}]; found != nil {
		return found
	}
	return &objectHistory{}
}

// Check returns the writes that break a promise, oldest first.
func (h *History) Check() []Violation {
	o := &oracle{inFlight: h.InFlight, objects: map[objectKey]*objectHistory{}}
	var violations []Violation
	all := h.editsByObject()
	for _, write := range h.sortedWrites() {
		o.edits = all.until(write.At)
		if found := o.check(write); found != nil {
			found.Write = write
			violations = append(violations, *found)
		}
		o.record(write)
	}
	return violations
}

func (h *History) sortedWrites() []Write {
	return slices.SortedStableFunc(slices.Values(h.Writes), func(a, b Write) int { return a.At.Compare(b.At) })
}

func (o *oracle) check(write Write) *Violation {
	before := o.objectHistory(write.Cluster, write.Name)
	if write.ByHand || write.Verb == Released || write.Verb == Deleted && before.deleted {
		return nil
	}
	if found := cmp.Or(o.checkRest(write), o.checkGenerated(write, before), o.checkInput(write, before)); found != nil {
		return found
	}
	switch {
	case isHook(write.Name):
		return o.checkHook(write, before)
	case write.Verb == Deleted:
		return o.checkDelete(write, before)
	case write.Verb == Created:
		return o.checkContent(write, before)
	}
	if found := o.checkClaims(write, before); found != nil {
		return found
	}
	if write.Version == before.Version || o.restoresOriginal(write, before) {
		return nil
	}
	return o.checkContent(write, before)
}

// restoresOriginal reports whether a write gives a shared object its original content, for a member that has gone.
func (o *oracle) restoresOriginal(write Write, before *objectHistory) bool {
	specs := o.specsWith(write.Name, before.Version)
	if len(specs) == 0 || !slices.Contains(before.originals, write.Version) {
		return false
	}
	_, rolledBack := o.rollbackSince(specs[0])
	return rolledBack || !o.from(specs[0]).all(desiring(write))
}

func (o *oracle) record(write Write) {
	t := o.objects[objectKey{write.Cluster, write.Name}]
	if t == nil {
		t = &objectHistory{State: write.State, tokens: map[int]string{}}
		o.objects[objectKey{write.Cluster, write.Name}] = t
		o.order = append(o.order, t)
	}
	switch write.Verb {
	case Released:
		t.present = false
	case Deleted:
		t.present = o.any(func(e Edit) bool { member, _ := e.Spec.member(write.Name); return member.Finalizer })
		t.deleted, t.deletedByHand, t.deletedAt = true, write.ByHand, write.At
		if !write.ByHand {
			t.endPeriod(write.At)
			t.changed = write.At
		}
	case Created, Updated:
		if write.Verb == Created {
			t.present, t.deleted, t.deletedByHand, t.createdByHand = true, false, false, write.ByHand
		}
		if write.Verb == Updated && write.Shared() && !t.Shared() {
			t.originals = append(t.originals, t.Version)
		}
		if write.Verb == Created || write.Version != t.Version {
			t.endPeriod(write.At)
			t.periods = append(t.periods, period{version: write.Version})
			t.changed, t.late = write.At, write.Late
		}
		t.State, t.tokens[write.Version] = write.State, write.Token
		t.outputs = append(t.outputs, outputOf(write.State))
		if write.Password != "" {
			t.passwords = append(t.passwords, write.Password)
		}
	}
}

// checkClaims checks that each stack that gains a claim may own the object.
func (o *oracle) checkClaims(write Write, before *objectHistory) *Violation {
	for _, claim := range write.Claims {
		if slices.Contains(before.Claims, claim) {
			continue
		}
		for _, earlier := range before.Claims {
			if !mayAffect(claim.Stack, earlier.Stack) {
				return violation(HandedToTenant, "went from %s to %s", earlier.Stack.Name, claim.Stack.Name)
			}
		}
		adopts := func(e Edit) bool {
			member, _ := e.Spec.member(write.Name)
			return member.Ownership == v1alpha1.OwnershipAdopt
		}
		if before.createdByHand && !claim.Shared && !o.specsOf(claim.Stack).any(adopts) {
			return violation(NotOwned, "was taken by %s, which never adopted it", claim.Stack.Name)
		}
	}
	return nil
}

func (o *oracle) checkSuspension(write Write, stack Stack) *Violation {
	for i, e := range o.edits {
		applies := e.Action == Suspend && (e.Stack == stack || e.Cluster == write.Cluster)
		if !applies || !e.seenBy(write.At.Add(-o.inFlight)) {
			continue
		}
		resumed := o.edits[i:].any(func(l Edit) bool {
			return l.Stack == e.Stack && l.Cluster == e.Cluster && (l.Action == Resume || l.Action == Unjoin)
		})
		// A stack that was deleted and created again is not suspended.
		specs := o.specsOf(e.Stack).inForceSince(e.At)
		deleted := slices.IndexFunc(specs, func(l Edit) bool { return l.Action == Delete })
		if !resumed && (deleted < 0 || specs[deleted:].all(func(l Edit) bool { return l.Action == Delete })) {
			return &Violation{Type: WhileSuspended, Detail: "got a " + string(write.Verb), since: e.At}
		}
	}
	return nil
}
