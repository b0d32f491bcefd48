// Package renders decides the resolve step for charts: which render each chart has in a cluster, when it is rendered
// again, and when a render may be forgotten.
//
// A binding's [Record] lists its renders by hash. A render is stored first and recorded second, and only a recorded
// render is applied. The renders that are not retired are part of the inventory.
//
// The package does no I/O and reads no clock.
package renders
