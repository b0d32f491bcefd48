// Package join adds member clusters to a hub, and removes them from it. Package footprint says what that puts in a cluster.
//
// It reads and writes the hub and one member cluster, with the user's credentials. Where the user cannot reach a
// cluster that has an agent, it prints manifests to join it, and asks the controller to unjoin it.
package join
