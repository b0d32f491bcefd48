package model

import (
	"reflect"
	"slices"
	"time"
)

// Action is what a user does.
type Action string

const (
	// Set creates Stack with Spec, or replaces all of its spec except suspend. New sources are created first.
	// It cannot be made while the stack is being deleted.
	Set Action = "set"
	// Delete deletes Stack.
	Delete Action = "delete"
	// Approve approves the latest revision of Stack for Prod.
	Approve Action = "approve"
	// Undo rolls Stack back.
	Undo Action = "undo"
	// Drain marks Cluster for maintenance, so that its divided replicas move.
	Drain Action = "drain"
	// Uncordon ends a Drain.
	Uncordon Action = "uncordon"
	// Suspend sets spec.suspend of Stack. With no Stack, it suspends Cluster for all stacks.
	Suspend Action = "suspend"
	// Resume ends a Suspend.
	Resume Action = "resume"
	// RemoveSource deletes Object, a source, from the hub.
	RemoveSource Action = "remove source"
	// RestoreSource creates the source again.
	RestoreSource Action = "restore source"
	// Unjoin deletes the KubeFedCluster of Cluster.
	Unjoin Action = "unjoin"
	// Rejoin creates the KubeFedCluster again. It comes within a few edits, because a deleted stack waits only briefly.
	Rejoin Action = "rejoin"
	// Plant creates Object in Cluster by hand, at version 0.
	Plant Action = "plant"
	// Destroy deletes Object in Cluster by hand.
	Destroy Action = "destroy"
	// Release removes Finalizer from all objects that are being deleted.
	Release Action = "release"
	// Rerender asks every cluster to render the charts of Stack again.
	Rerender Action = "rerender"
	// DeleteBinding deletes the binding of Stack to Cluster.
	DeleteBinding Action = "delete binding"
	// StopRegistry makes the registry of charts fail every request.
	StopRegistry Action = "stop registry"
	// StartRegistry ends a StopRegistry.
	StartRegistry Action = "start registry"
	// Rest says that everything has converged. The driver adds it, restarts the controller and has it sync every binding.
	Rest Action = "rest"
)

// Edit is one thing that a user does. A driver adds to the History only the edits that it could make.
type Edit struct {
	Action  Action
	Stack   Stack
	Spec    Spec
	Cluster string
	Object  Object

	// At is when the driver began the edit. It increases strictly, and each edit is done before the next begins.
	At time.Time
	// Seen is a time by which the controller had observed the edit, or zero if that is not known. The more
	// edits have it, the stricter the oracle can be. A Set is seen once it has been compiled into the stack's
	// latest revision, and a Suspend once every affected binding reports it.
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
	// Token is random in each render of a chart. Password is random unless the chart finds its Secret.
	Token, Password string
	// Input is the value of a consumer's input.
	Input string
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
	// Deleted is a delete. An object with a Finalizer stays until that is removed.
	Deleted Verb = "delete"
	// Released means that a deleted object has lost its finalizer, and is gone.
	Released Verb = "release"
)

// Write is a write that a cluster accepted.
type Write struct {
	// At is no later than when it took effect, and no earlier than when it was sent.
	At   time.Time
	Verb Verb
	// State is the object after the write. A delete or the removal of a finalizer needs only the cluster and the object.
	State
	// ByHand is true for the driver's own writes, as opposed to the controller's.
	ByHand bool
	// Late is true if the write took effect after its sender had been told that it timed out.
	Late bool
}

// History is the oracle's only input.
type History struct {
	// Edits are oldest first. Writes are sorted by the oracle, and keep their order where times are equal.
	Edits  []Edit
	Writes []Write
	// InFlight is how long a write that is not Late may take to arrive.
	InFlight time.Duration
}

// edits is a subset of a History's edits, oldest first.
type edits []Edit

// editsByObject returns the edits as the oracle reads them.
func (h *History) editsByObject() edits {
	all := slices.Clone(h.Edits)
	for i := range all {
		all[i].Spec = all[i].Spec.byObject()
	}
	return all
}

func (es edits) until(at time.Time) edits {
	if i := slices.IndexFunc(es, func(e Edit) bool { return e.At.After(at) }); i >= 0 {
		return es[:i]
	}
	return es
}

// inForceSince takes one stack's specs, and returns the one that was current at the given time and all later ones.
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

// specsOf returns the edits that change a stack's spec. A Delete counts as an empty spec.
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

// specsWith returns the valid specs that list an object at a version. They all belong to one stack.
func (es edits) specsWith(name string, version int) edits {
	return es.where(func(e Edit) bool { return !e.Spec.Invalid && e.Spec.has(name, version) })
}

func (es edits) unjoined(cluster string) bool {
	return es.any(func(e Edit) bool { return e.Action == Unjoin && e.Cluster == cluster })
}

func (es edits) undoneSince(spec Edit) bool {
	return es.any(func(e Edit) bool { return e.Action == Undo && e.Stack == spec.Stack && e.At.After(spec.At) })
}

// rollbackSince returns the first edit, at or after a spec, that may have rolled its stack back.
func (es edits) rollbackSince(spec Edit) (Edit, bool) {
	i := slices.IndexFunc(es, func(e Edit) bool {
		return e.Stack == spec.Stack && !e.At.Before(spec.At) && (e.Action == Undo || e.Spec.AutoRollback)
	})
	if i < 0 {
		return Edit{}, false
	}
	return es[i], true
}

// from returns a spec and all later specs of its stack.
func (es edits) from(spec Edit) edits {
	return es.specsOf(spec.Stack).where(func(e Edit) bool { return !e.At.Before(spec.At) })
}

// mayReach reports whether the stages may have let a spec's revision into a cluster.
// A spec that goes back to earlier members may be the last completed revision, which skips the stages.
func (es edits) mayReach(spec Edit, cluster string) bool {
	return es.specsOf(spec.Stack).until(spec.At).any(func(e Edit) bool {
		sameMembers := e.Action == Set && !e.Spec.Invalid && reflect.DeepEqual(e.Spec.Members, spec.Spec.Members)
		return (e.At.Equal(spec.At) || sameMembers) && es.mayPassStages(e, cluster)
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
	ungated := specs.any(func(e Edit) bool { return e.Action == Set && (!e.Spec.Gated || !e.Spec.places(cluster)) })
	approved := open.any(func(e Edit) bool { return e.Action == Approve && e.Stack == spec.Stack && e.At.After(spec.At) })
	// The canary may have had the revision under an earlier spec, or get it under a later one.
	hadCanary := es.specsOf(spec.Stack).any(func(e Edit) bool {
		mayHaveRevision := !e.At.Before(spec.At) || reflect.DeepEqual(e.Spec.Members, spec.Spec.Members)
		return mayHaveRevision && (e.Spec.Invalid || !e.Spec.NeedsCanary || e.Spec.places(Canary))
	})
	return ungated || approved && hadCanary
}
