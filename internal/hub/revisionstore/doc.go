// Package revisionstore keeps the revisions of stacks in Secrets of the hub's system namespace. They are Secrets
// because a revision may hold Secret data, and they are in that namespace because a tenant must not be able to forge
// one. It also keeps the renders of charts, and a copy of a binding while that is being replaced.
//
// It reads and writes those Secrets on the hub, and touches nothing else.
package revisionstore
