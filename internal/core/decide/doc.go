// Package decide chooses what to do in one cluster. Decide takes a plan and a snapshot of the cluster, and
// returns the actions that may start now, with a report of how the plan stands. It is a pure function: the
// package does no I/O and reads no clock.
//
// A decision has two halves. The desired objects are decided in dependency order (desired.go, with
// dependencies.go, inputs.go and jobs.go), and then the objects to prune in reverse order (prune.go). Whatever is not
// known causes no action.
//
// Each hook group of a stack goes through phases, and a HookRecord says which one it is in. hook_operation.go starts
// an operation, hook_phases.go and hook_removal.go take it through its phases, and hook_run.go decides one hook.
// hook_dependencies.go and hook_removal_order.go order one group's hooks against the other groups.
package decide
