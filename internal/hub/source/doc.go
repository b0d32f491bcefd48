// Package source reads the objects of the members that are not written inline, and compiles a stack with them.
//
// Find reads refs, selectors, bundles, and the objects that charts and artifacts name. It only reads the stack's own
// namespace on the hub: through watches for the controller, and through plain lists for commands, whose files take
// precedence over the hub.
//
// A chart or an artifact, here called a package, must also be fetched and passed through the renderer. A Resolver does
// that in the background for one stack, and Loader.Load waits for one. The stack's stored revisions are the only lasting
// record of a package: they pin it, and stand in for a source that is unavailable.
package source
