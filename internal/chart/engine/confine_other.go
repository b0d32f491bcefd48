//go:build !linux || race

package engine

// limitInKernel leaves the limit to watchMemory. Only on Linux does RLIMIT_DATA cover Go's heap, and the race detector maps
// more than any limit would allow.
func limitInKernel(uint64) error { return nil }
