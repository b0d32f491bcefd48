// Package deploy embeds the manifests that install FedStack on a hub. fedstackctl init, the Helm chart and the
// kustomization all read the same files.
package deploy

import "embed"

// Manifests has KubeFed's CRDs under chart/crds, which are installed only where they are missing, and
// all that is FedStack's own under chart/manifests.
//
//go:embed chart/crds/*.yaml chart/manifests/*.yaml
var Manifests embed.FS

// Optional has, under chart/optional, the objects that the gateway and the cluster proxy need if they are turned on.
//
//go:embed chart/optional/*.yaml
var Optional embed.FS
