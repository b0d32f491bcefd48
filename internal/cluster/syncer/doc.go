// Package syncer keeps member clusters in line with plans. Each cluster has its own limit on concurrent syncs, so
// that no cluster slows another.
//
// A sync is one run for one owner in one cluster. It takes a WorkItem from the owner's Source, asks the item's
// Dependencies about the hub, has package apply act on the cluster, and reports to the item's Sink. StackBindings
// and KubeFed's federated objects are the two sources. The package touches member clusters only, never the hub.
//
// State is kept by lifetime: Syncer for the process, ownerState for an owner in a cluster, and Request for one
// sync. The queue lets only one sync use an ownerState at a time.
package syncer
