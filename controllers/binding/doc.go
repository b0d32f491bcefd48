// Package binding connects StackBindings to the syncer. It registers each binding, gives the syncer a work item for
// it, and writes the result to the binding's status. On the hub it writes nothing but bindings, with their status, their
// finalizer and their records, and the renders and values that those name. The work in the cluster is the syncer's.
package binding
