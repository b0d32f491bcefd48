// Package query answers the questions about stacks and clusters that need the system namespace, for the CLI and the
// dashboard. It changes no stack, and no cluster except to remove leftovers. All content that it returns is masked.
//
// An Answerer works out every answer. A Client runs one itself if its user can read the system namespace. Otherwise it
// puts the question in a StackQuery, and the controller runs one. So it does for a cluster that is behind an agent.
package query
