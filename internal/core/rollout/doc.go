// Package rollout implements the commands that users give to a rollout: pause, resume, approve, promote and undo.
// Each one changes a RolloutState in memory, which the caller stores in the stack's annotation. The stages
// themselves are advanced by scheduler.Roll. Requests to suspend a stack, and to retry what has failed, are made here too.
//
// It does no I/O and reads no clock.
package rollout
