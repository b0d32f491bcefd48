package model

import (
	"fmt"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Fault is a way to break a promise.
type Fault string

// The faults that Check and Unsettled find.
const (
	Unasked             Fault = "content that no spec asked for"
	OutOfOrder          Fault = "applied before its dependency"
	Overtaking          Fault = "applied before the latest revision of a stack that it depends on"
	Unapproved          Fault = "applied with no approval"
	WhileSuspended      Fault = "written while suspended"
	JobRerun            Fault = "a Job ran twice"
	NotOurs             Fault = "someone else's object was taken or deleted"
	TenantInherited     Fault = "a confined stack inherited from elsewhere"
	WantedDeleted       Fault = "a wanted object was deleted"
	KeptDeleted         Fault = "a kept object was deleted"
	MovedDeleted        Fault = "a moved object was deleted"
	DeletedUnder        Fault = "deleted before its dependent"
	DeletedUnderDistant Fault = "deleted before its dependent in another cluster"
	NotConverged        Fault = "not converged"
	Leaked              Fault = "leaked"
)

// Violation is a broken promise.
type Violation struct {
	Fault Fault
	// Write is the one that broke it. For an end state, it has only the cluster and the object.
	Write Write
	Why   string

	// others names the other objects that it is about, and stacks the other stacks.
	others []string
	stacks []Stack
	// since is when its story starts, if not with the object's content.
	since time.Time
}

func (v Violation) String() string {
	if v.Write.Name == "" {
		return fmt.Sprintf("%s: %s", v.Fault, v.Why)
	}
	return fmt.Sprintf("%s: %s in %s %s", v.Fault, v.Write.Name, v.Write.Cluster, v.Why)
}

func violation(fault Fault, format string, args ...any) *Violation {
	return &Violation{Fault: fault, Why: fmt.Sprintf(format, args...)}
}

func (v *Violation) about(stack Stack, others ...string) *Violation {
	v.stacks, v.others = append(v.stacks, stack), append(v.others, others...)
	return v
}

// unlessExcused returns nil if any explanation breaks no promise, and otherwise what the last one breaks.
func unlessExcused[E any](explanations []E, check func(E) *Violation) *Violation {
	var last *Violation
	for _, explanation := range explanations {
		if last = check(explanation); last == nil {
			break
		}
	}
	return last
}

type place struct{ cluster, name string }

// period is a time in which an object had one content. It has no end while it lasts.
type period struct {
	version int
	to      time.Time
}

// track is what the writes so far show of one object in one cluster.
type track struct {
	State
	// present stays true while a finalizer holds the deleted object.
	present, deleted bool
	// foreign is true if someone else created it, and destroyed if someone else deleted it.
	foreign, destroyed bool
	// late is true if its content came from a request that its sender had given up.
	late bool
	// changed is when it last got content, or was deleted.
	changed time.Time
	periods []period
	// originals has the versions that it had when a stack began to share it.
	originals []int
}

func (t *track) claimedBy(stack Stack) bool {
	return slices.ContainsFunc(t.Claims, func(claim Claim) bool { return claim.Stack == stack })
}

// had reports whether the object had some content at any time since a given one. The controller may not yet
// know of a delete by hand, so that ends no period.
func (t *track) had(version int, since time.Time) bool {
	return slices.ContainsFunc(t.periods, func(p period) bool {
		return p.version == version && (p.to.IsZero() || !p.to.Before(since) || t.Kind == Job)
	})
}

func (t *track) endPeriod(at time.Time) {
	if last := len(t.periods) - 1; last >= 0 && t.periods[last].to.IsZero() {
		t.periods[last].to = at
	}
}

// oracle replays a History. Its edits are those that had begun by the write that it is at.
type oracle struct {
	edits
	inFlight time.Duration
	tracks   map[place]*track
	// order has the tracks as they first appeared, so that results do not vary.
	order []*track
}

func (o *oracle) track(cluster, name string) *track {
	if found := o.tracks[place{cluster, name}]; found != nil {
		return found
	}
	return &track{}
}

// Check returns the writes that break a promise, oldest first.
func (h *History) Check() []Violation {
	o := &oracle{inFlight: h.InFlight, tracks: map[place]*track{}}
	var violations []Violation
	for _, write := range h.sortedWrites() {
		o.edits = edits(h.Edits).until(write.At)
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
	before := o.track(write.Cluster, write.Name)
	switch {
	case write.ByHand, write.Verb == Released, write.Verb == Deleted && before.deleted:
		return nil
	case write.Verb == Deleted:
		return o.checkDelete(write, before)
	case write.Verb == Created:
		return o.checkContent(write, before)
	}
	if found := o.checkClaims(write, before); found != nil || write.Version == before.Version || o.restoresOriginal(write, before) {
		return found
	}
	return o.checkContent(write, before)
}

// restoresOriginal reports whether a write gives a shared object its original content, for a member that has gone.
func (o *oracle) restoresOriginal(write Write, before *track) bool {
	specs := o.giving(write.Name, before.Version)
	if len(specs) == 0 || !slices.Contains(before.originals, write.Version) {
		return false
	}
	_, rolledBack := o.rollbackSince(specs[0])
	return rolledBack || !o.from(specs[0]).all(wanting(write))
}

func (o *oracle) record(write Write) {
	t := o.tracks[place{write.Cluster, write.Name}]
	if t == nil {
		t = &track{State: write.State}
		o.tracks[place{write.Cluster, write.Name}], o.order = t, append(o.order, t)
	}
	switch write.Verb {
	case Released:
		t.present = false
	case Deleted:
		t.present = o.any(func(e Edit) bool { member, _ := e.Spec.member(write.Name); return member.Finalizer })
		t.deleted, t.destroyed = true, write.ByHand
		if !write.ByHand {
			t.endPeriod(write.At)
			t.changed = write.At
		}
	case Created, Updated:
		if write.Verb == Created {
			t.present, t.deleted, t.destroyed, t.foreign = true, false, false, write.ByHand
		}
		if write.Verb == Updated && write.Shared() && !t.Shared() {
			t.originals = append(t.originals, t.Version)
		}
		if write.Verb == Created || write.Version != t.Version {
			t.endPeriod(write.At)
			t.periods, t.changed, t.late = append(t.periods, period{version: write.Version}), write.At, write.Late
		}
		t.State = write.State
	}
}

// checkClaims judges a write by whose the object becomes.
func (o *oracle) checkClaims(write Write, before *track) *Violation {
	for _, claim := range write.Claims {
		if slices.Contains(before.Claims, claim) {
			continue
		}
		for _, earlier := range before.Claims {
			if !mayAffect(claim.Stack, earlier.Stack) {
				return violation(TenantInherited, "went from %s to %s", earlier.Stack.Name, claim.Stack.Name)
			}
		}
		adopts := func(e Edit) bool {
			member, _ := e.Spec.member(write.Name)
			return member.Ownership == v1alpha1.OwnershipAdopt
		}
		if before.foreign && !claim.Shared && !o.specsOf(claim.Stack).any(adopts) {
			return violation(NotOurs, "was taken by %s, which never adopted it", claim.Stack.Name)
		}
	}
	return nil
}

func (o *oracle) checkSuspension(write Write, stack Stack) *Violation {
	for i, e := range o.edits {
		if e.Action != Suspend || e.Stack != stack && e.Cluster != write.Cluster || !e.seenBy(write.At.Add(-o.inFlight)) {
			continue
		}
		resumed := o.edits[i:].any(func(l Edit) bool {
			return l.Stack == e.Stack && l.Cluster == e.Cluster && (l.Action == Resume || l.Action == Unjoin)
		})
		// A stack that was deleted and made anew is not suspended.
		specs := o.specsOf(e.Stack).inForceSince(e.At)
		deleted := slices.IndexFunc(specs, func(l Edit) bool { return l.Action == Delete })
		if !resumed && (deleted < 0 || specs[deleted:].all(func(l Edit) bool { return l.Action == Delete })) {
			return &Violation{Fault: WhileSuspended, Why: "got a " + string(write.Verb), since: e.At}
		}
	}
	return nil
}
