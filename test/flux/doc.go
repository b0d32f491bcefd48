// Package flux runs Flux's real source-controller beside FedStack, with a Git repository and an OCI registry on
// loopback. It builds that controller from hack/tools/flux, and needs git.
package flux
