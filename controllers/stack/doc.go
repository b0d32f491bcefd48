// Package stack is the controller for FederatedStacks. For each stack it:
//
//  1. compiles the spec and its sources into a revision, and stores that (compile.go, packages.go, revisions.go);
//  2. asks the assign package what each cluster should get (schedule.go, teardown.go);
//  3. writes one StackBinding for each cluster (write.go);
//  4. has the status package aggregate the bindings, and writes the result (status.go).
//
// Its state has three lifetimes. A reconciler lasts as long as the process, a stackCache as long as one stack, and a
// scope for one reconcile. Nothing is lost with the process: the hub has all that is needed to go on.
//
// It is the only writer of binding specs. It reads and writes the hub, and never contacts a member cluster.
package stack
