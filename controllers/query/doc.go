// Package query answers StackQueries, and deletes each once it is answered, refused or expired. It runs in the leader.
//
// It shares nothing with the syncs that a query could use up: it has its own limit on requests to the hub, its own
// renderers and its own connections to clusters. On the hub it writes only to queries. It sends clusters only reads and
// dry runs, unless an administrator has it remove leftovers. It caches only the queries' metadata, and keeps no state
// that a restart would need.
package query
