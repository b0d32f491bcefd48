// Package chartinput reads what a user says about a Helm chart on the command line: where the chart is, its files, and
// its values. It runs no template, and does not contact the hub.
package chartinput
