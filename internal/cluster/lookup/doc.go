// Package lookup answers what a chart asks about one cluster: its version and APIs, and its objects. It only reads, so
// the controller and diff both use it, and it reads objects with no more rights than the stack writes with.
//
// An error is either a *RefusedError, which asking again will not change, or a failure to get an answer. Neither is
// ever reported as a missing object, because a chart would then replace the password that it meant to keep.
package lookup
