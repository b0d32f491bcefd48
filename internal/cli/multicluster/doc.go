// Package multicluster prints what get, logs and events read from many clusters, as it arrives. It keeps the text of
// a cluster from acting on a terminal, and writes only to the writers that it is given.
package multicluster
