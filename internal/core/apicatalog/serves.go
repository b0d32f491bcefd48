package apicatalog

import (
	"slices"
	"strings"
)

// subresourceKinds are served only as subresources, which a catalog does not list.
var subresourceKinds = []string{
	"Binding", "Eviction", "NodeProxyOptions", "PodAttachOptions", "PodExecOptions", "PodPortForwardOptions", "PodProxyOptions",
	"Scale", "ServiceProxyOptions", "TokenRequest",
}

// Serves reports whether an API is served that is named as in a Helm chart: apps/v1, or apps/v1/Deployment.
func (c *Catalog) Serves(name string) (served, known bool) {
	if IsWithin(name, c.Undiscovered()) || slices.Contains(subresourceKinds, name[strings.LastIndex(name, "/")+1:]) {
		return false, false
	}
	for _, resources := range c.byKind {
		for _, resource := range resources {
			if version := resource.GroupVersion().String(); name == version || name == version+"/"+resource.Kind {
				return true, true
			}
		}
	}
	return false, true
}

// IsWithin reports whether an API that is named as for Serves belongs to one of some group versions.
func IsWithin(name string, groupVersions []string) bool {
	return slices.ContainsFunc(groupVersions, func(version string) bool { return name == version || strings.HasPrefix(name, version+"/") })
}
