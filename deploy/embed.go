// Package deploy holds the manifests that install FedStack on a hub.
package deploy

import "embed"

// Manifests has the CRDs under crds/, and the controller with its RBAC under controller/.
//
//go:embed crds/*.yaml controller/*.yaml
var Manifests embed.FS
