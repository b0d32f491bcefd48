package model

import (
	"reflect"
	"slices"
	"time"
)

// Action is what a user does.
type Action string

const (
	// Set creates Stack with Spec, or replaces its spec but for suspend. Sources that are new are created first.
	// It cannot be made while the stack is being deleted.
	Set Action = "set"
	// Delete deletes Stack.
	Delete Action = "delete"
	// Approve approves the latest revision of Stack for Prod.
	Approve Action = "approve"
	// Undo rolls Stack back.
	Undo Action = "undo"
	// Suspend sets spec.suspend of Stack. With no Stack, it suspends Cluster for all.
	Suspend Action = "suspend"
	// Resume ends a Suspend.
	Resume Action = "resume"
	// RemoveSource deletes Object, a source, from the hub.
	RemoveSource Action = "remove source"
	// RestoreSource puts it back.
	RestoreSource Action = "restore source"
	// Unjoin deletes the KubeFedCluster of Cluster.
	Unjoin Action = "unjoin"
	// Rejoin puts it back, within a few edits. A deleted stack waits for that only so long.
	Rejoin Action = "rejoin"
	// Plant creates Object in Cluster by hand, at version 0.
	Plant Action = "plant"
	// Destroy deletes Object in Cluster by hand.
	Destroy Action = "destroy"
	// Release takes Finalizer off all objects that are being deleted.
	Release Action = "release"
)

// Edit is one thing that a user does. A driver leaves out of the History any that it could not make.
type Edit struct {
	Action  Action
	Stack   Stack
	Spec    Spec
	Cluster string
	Object  Object

	// At is when the driver began it. It rises strictly, and each edit is done before the next begins.
	At time.Time
	// Seen is a time by which the controller had taken it in, or zero if that is not known. The more edits
	// have it, the sharper the oracle is. A Set is seen once it has been compiled into the stack's latest
	// revision, and a Suspend once every binding concerned reports it.
	Seen time.Time
}

func (e Edit) seenBy(at time.Time) bool { return !e.Seen.IsZero() && !e.Seen.After(at) }

// Claim is a stack's claim on an object.
type Claim struct {
	Stack  Stack
	Shared bool
}

// State is an object as a cluster has it.
type State struct {
	Cluster string
	Object
	UID      string
	Version  int
	Replicas int32
	Claims   []Claim
}

// Shared reports whether any stack shares the object.
func (s State) Shared() bool {
	return slices.ContainsFunc(s.Claims, func(claim Claim) bool { return claim.Shared })
}

// Verb is what a write did.
type Verb string

const (
	// Created means that the object was absent.
	Created Verb = "create"
	// Updated is any other write that leaves the object there, even if only a claim changes.
	Updated Verb = "update"
	// Deleted is a delete. An object with a Finalizer stays until it is Released.
	Deleted Verb = "delete"
	// Released means that a deleted object has lost its finalizer, and is gone.
	Released Verb = "release"
)

// Write is a write that a cluster accepted.
type Write struct {
	// At is no later than when it took effect, and no earlier than when it was sent.
	At   time.Time
	Verb Verb
	// State is what the write left. Deleted and Released need only the cluster and the object.
	State
	// ByHand is true for the driver's own writes: those of Plant, Destroy and Release.
	ByHand bool
	// Late is true if it landed after its sender had been told that it timed out.
	Late bool
}

// History is all that the oracle goes by.
type History struct {
	// Edits are oldest first. Writes are sorted by the oracle, and keep their order where times are equal.
	Edits  []Edit
	Writes []Write
	// InFlight is how long a write that is not Late may be on its way.
	InFlight time.Duration
}

// edits are some of a History's, oldest first.
type edits []Edit

func (es edits) until(at time.Time) edits {
	if i := slices.IndexFunc(es, func(e Edit) bool { return e.At.After(at) }); i >= 0 {
		return es[:i]
	}
	return es
}

// inForceSince returns, of one stack's specs, the one that it had at some time and all that follow.
func (es edits) inForceSince(at time.Time) edits { return es[max(0, len(es.until(at))-1):] }

func (es edits) any(match func(Edit) bool) bool { return slices.ContainsFunc(es, match) }

func (es edits) all(match func(Edit) bool) bool {
	return !es.any(func(e Edit) bool { return !match(e) })
}

func (es edits) where(match func(Edit) bool) edits {
	var found edits
	for _, e := range es {
		if match(e) {
			found = append(found, e)
		}
	}
	return found
}

// lastIndex returns -1 if none matches.
func (es edits) lastIndex(match func(Edit) bool) int {
	for i, e := range slices.Backward(es) {
		if match(e) {
			return i
		}
	}
	return -1
}

// specsOf returns the edits that change what a stack wants. A Delete counts as a spec that wants nothing.
func (es edits) specsOf(stack Stack) edits {
	return es.where(func(e Edit) bool { return e.Stack == stack && (e.Action == Set || e.Action == Delete) })
}

// stacks returns each stack once.
func (es edits) stacks() []Stack {
	var stacks []Stack
	for _, e := range es {
		if e.Action == Set && !slices.Contains(stacks, e.Stack) {
			stacks = append(stacks, e.Stack)
		}
	}
	return stacks
}

// giving returns the specs that have some content. They are all of one stack.
func (es edits) giving(name string, version int) edits {
	return es.where(func(e Edit) bool { return !e.Spec.Invalid && e.Spec.has(name, version) })
}

func (es edits) unjoined(cluster string) bool {
	return es.any(func(e Edit) bool { return e.Action == Unjoin && e.Cluster == cluster })
}

func (es edits) undoneSince(spec Edit) bool {
	return es.any(func(e Edit) bool { return e.Action == Undo && e.Stack == spec.Stack && e.At.After(spec.At) })
}

// rollbackSince returns the first edit, from a spec on, that may have put its stack on an earlier revision.
func (es edits) rollbackSince(spec Edit) (Edit, bool) {
	i := slices.IndexFunc(es, func(e Edit) bool {
		return e.Stack == spec.Stack && !e.At.Before(spec.At) && (e.Action == Undo || e.Spec.AutoRollback)
	})
	if i < 0 {
		return Edit{}, false
	}
	return es[i], true
}

// from returns a spec and those of its stack that follow it.
func (es edits) from(spec Edit) edits {
	return es.specsOf(spec.Stack).where(func(e Edit) bool { return !e.At.Before(spec.At) })
}

// mayReach reports whether the stages may have let a spec's revision into a cluster.
// A spec that goes back to earlier members may be the last completed revision, which passes no stage.
func (es edits) mayReach(spec Edit, cluster string) bool {
	return es.specsOf(spec.Stack).until(spec.At).any(func(e Edit) bool {
		return (e.At.Equal(spec.At) || e.Action == Set && !e.Spec.Invalid && reflect.DeepEqual(e.Spec.Members, spec.Spec.Members)) && es.mayPassStages(e, cluster)
	})
}

func (es edits) mayPassStages(spec Edit, cluster string) bool {
	if cluster != Prod || es.undoneSince(spec) || es.unjoined(cluster) {
		return true
	}
	// It stays the latest revision for as long as the specs after it may not have compiled.
	specs, open := es.from(spec), es
	if next := slices.IndexFunc(specs[1:], func(e Edit) bool { return !e.Seen.IsZero() }); next >= 0 {
		specs, open = specs[:next+1], es.until(specs[next+1].Seen)
	}
	return specs.any(func(e Edit) bool { return e.Action == Set && (!e.Spec.Gated || !e.Spec.places(cluster)) }) ||
		open.any(func(e Edit) bool { return e.Action == Approve && e.Stack == spec.Stack && e.At.After(spec.At) })
}
