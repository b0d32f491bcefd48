// Package connection keeps one connection and one health probe for each member cluster. It talks only to member
// clusters, never to the hub, and takes its clock from timing.Timers. Clusters share no goroutine, socket or
// request limit, so a cluster that hangs slows no other.
//
// The cluster controller tells the Registry about each cluster with Set and Remove. The Registry runs one goroutine
// for each cluster, which probes it and publishes a State. A Healthy cluster's State has a Connection. After two
// failed probes in a row, or when the Target changes, that Connection is closed: its Lifetime ends, its watches stop,
// and a new one is made once the cluster is healthy again. Commands use Open, which connects once and does not probe.
//
// A cluster behind an agent is dialed through Tunnels. While its agent is expected back, requests wait and no probe fails.
//
// Every write passes two checks in the transport. The endpoint must still lead to the same cluster, which is
// recognized by the UID of its kube-system namespace, and a sharded replica must still hold its Lease.
//
// # Locking
//
// Registry.mu guards the map of clusters, the listeners, and each cluster's published State and UID. It is never held
// during a request, or while a listener or another callback runs, so State always returns at once and a listener may
// call it.
//
// identityVerifier.mu belongs to one cluster. It is held during the request that verifies the cluster's identity, so
// that concurrent writes share one such request. It is the only lock that this package holds across I/O, and
// Timers.ProbeTimeout bounds that request. Registry.mu may be taken while it is held, never the other way round.
//
// The prober and the count of failures belong to the cluster's goroutine, and need no lock. A Connection's exported
// fields never change. Each TenantNamespace has a lock of its own, which only callers take.
package connection
