// Package fleet is the read model of many stacks, which fedstackctl and the dashboard share: what needs attention and
// why, grouped by root cause, and each stack's state in each cluster.
//
// It touches nothing and prints nothing. The caller supplies the stacks and their bindings.
package fleet
