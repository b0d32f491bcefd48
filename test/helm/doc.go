// Package helm checks charts against the real helm program: both tools install, upgrade, roll back and uninstall the
// charts in testdata, each in a cluster of its own, and FedStack adopts a release that helm has installed.
package helm
