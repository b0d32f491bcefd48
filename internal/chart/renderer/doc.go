// Package renderer runs charts, kustomizations and repository indexes through fedstack-renderer, a program of its own.
//
// All three are written by others, and nothing can stop a template that loops or eats memory except the end of its
// process. So a Pool does this work in child processes that have an empty environment, no credentials and a memory limit,
// and that ask their parent for each lookup. This package is the parent's side, and imports neither Helm nor Kustomize.
package renderer
