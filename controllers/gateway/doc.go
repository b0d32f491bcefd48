// Package gateway connects the gateway to the hub. It runs in every replica, whether or not that is the leader.
//
// It reads KubeFedClusters and their Secrets, and patches such a Secret when an agent registers a key. It also keeps
// a Lease by which the other replicas find and recognize this one. A replica can reach every agent, so the Leases are
// signed with a key from a Secret: neither the right to write Leases nor a stolen backup is enough to pass for one.
package gateway
