// Package leftovers finds and removes objects that carry a hub's claim, but that none of its stacks manages any more.
//
// It reads the hub, including the system namespace. It reads and writes member clusters with the hub's own credentials.
package leftovers
