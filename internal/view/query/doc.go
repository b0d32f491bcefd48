// Package query answers the questions about stacks and clusters that need the system namespace, for the CLI and the
// dashboard. It changes no stack and no cluster, and all that it returns is masked.
package query
