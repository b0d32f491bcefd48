// Package layout places a dependency graph in columns, from dependencies on the left to their dependents on the right,
// and folds a graph that is too large to read. Nodes are numbered from zero.
//
// It does no I/O.
package layout
