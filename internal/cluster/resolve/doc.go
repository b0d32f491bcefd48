// Package resolve gives a chart its render for one cluster. It reads that cluster with the stack's own rights and calls
// the renderer. It writes nothing: the caller stores the result, and records it on the binding before any of it is applied.
//
// [Resolver.Resolve] blocks. The controller runs it through [Jobs], so that no sync waits for it.
package resolve
