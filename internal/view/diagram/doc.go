// Package diagram turns the dependency graph of a stack, or the one between stacks, into Graphviz DOT, Mermaid or JSON.
// An arrow leads from a dependency to its dependent.
//
// It touches nothing but the writer that it is given.
package diagram
