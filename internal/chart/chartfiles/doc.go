// Package chartfiles unpacks and packs Helm charts in memory, and reads their Chart.yaml. It runs no template, and
// imports nothing of Helm.
package chartfiles
