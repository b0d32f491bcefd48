// Package manager wires the controllers into one process, and runs it. It makes no decisions about stacks.
//
// The process has two halves. Scheduling works on the hub alone: the stack and ClusterProfile controllers, and the
// metrics that count stacks. Propagation talks to member clusters: the binding, cluster and federated controllers.
// Without sharding, the leader runs both in one controller-runtime manager. With sharding, every replica runs
// propagation for its share of the clusters, and the leader also runs scheduling.
//
// The gateway and the cluster proxy belong to neither half. If they are enabled, every replica runs them.
//
// If the hub is restored from a backup, the process drops all its caches and starts again.
package manager
