// Package inputs decides the resolve step for values: what a cluster publishes of its outputs, which value each input
// takes, and when a value may be forgotten.
//
//	live object ─Publish─► the producer's binding status ─Resolver─► the consumer's Record ─► plan.Render
//
// A value is recorded on the consumer's binding before any object is written with it, and a dependency on an input is
// met only by the value that is recorded. A sensitive or large value is stored like a revision, and is recorded by hash.
//
// The package does no I/O and reads no clock. Callers pass in what reads the hub.
package inputs
