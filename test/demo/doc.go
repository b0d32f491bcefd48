// Command demo starts a sandbox, and shows a stack and a chart going out to its three clusters. With -keep, it
// leaves the same fleet running to be explored instead.
package main
