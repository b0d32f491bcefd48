// Package diff works out what a stack gives each cluster, how those objects stand there, and what applying a stack would
// change. It predicts the stack's bindings as the stack controller would write them, and has the syncer do a dry run of
// each. It reads the hub, including the clusters' tokens, and sends the clusters only reads and dry runs. All content
// that it returns is masked.
package diff
