// Package rollout implements the commands that users give to a rollout: pause, resume, approve, promote and undo.
// Each one changes a RolloutState in memory, which the caller stores in the stack's annotation. The stages
// themselves are advanced by scheduler.Roll. A request to retry what has failed is made here too.
//
// It does no I/O and reads no clock.
package rollout
