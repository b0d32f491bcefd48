package renderer

import (
	"context"
	"encoding/json"
	"time"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// ChartRequest asks for what helm install or helm upgrade would apply in one cluster.
type ChartRequest struct {
	// Tenant is the namespace that asks. Tenants take turns, and never share a child process.
	Tenant string
	// Archive is a packaged chart.
	Archive []byte

	// ReleaseName defaults to the chart's name.
	ReleaseName string
	Namespace   string
	// Values is a JSON object that is merged over the chart's values, as helm -f does. It may be empty.
	Values json.RawMessage
	// Upgrade sets .Release.IsUpgrade in place of .Release.IsInstall.
	Upgrade bool
	// Revision is .Release.Revision. Zero stands for 1.
	Revision     int
	Capabilities Capabilities
	// Timeout replaces Options.Timeout, if it is set.
	Timeout time.Duration
	// OnTurn, if set, is called each time that the request's wait for a child ends.
	OnTurn func()
}

// Capabilities describes a cluster. The zero value stands for no cluster: the chart gets what helm template gives it, and
// its kubeVersion is not checked.
type Capabilities struct {
	// KubeVersion is the API server's gitVersion, such as v1.34.1-eks-113cf36.
	KubeVersion string
	// Major and Minor are as the API server reports them, such as 1 and 34+. By default they come from KubeVersion.
	Major, Minor string
	// APIVersions lists what the cluster serves, both as apps/v1 and as apps/v1/Deployment.
	APIVersions []string
}

// ChartResult is a rendered chart. Each object is JSON, and has an apiVersion and a kind.
type ChartResult struct {
	// Objects come from templates/, hooks included, in the order of their files' paths.
	Objects []json.RawMessage
	// CRDs come from crds/ of the chart and of its enabled subcharts.
	CRDs []json.RawMessage
	// AskedAPIs has the arguments of .Capabilities.APIVersions.Has, sorted, less those that crds/ provides.
	AskedAPIs []string
	// AsksAllAPIs is true if the templates use .Capabilities.APIVersions in another way, so that any API may matter.
	AsksAllAPIs bool
}

// LookupRequest has the arguments of a template's lookup. An empty Name asks for a list.
type LookupRequest struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
}

// Lookup returns an object or a list as JSON, or nil if there is none. A render makes one call at a time, and asks each
// question once. An error ends the render, which returns it wrapped.
type Lookup func(context.Context, LookupRequest) (json.RawMessage, error)

// SourceRequest names a directory in a gzipped tarball.
type SourceRequest struct {
	// Tenant is the namespace that asks.
	Tenant  string
	Archive []byte
	// Path is relative to the tarball's root, and cannot leave it.
	Path string
}

// Chart is a packaged chart that has been checked.
type Chart struct {
	Name    string
	Version string
	Archive []byte
}

// IndexRequest has the index.yaml of an HTTP repository, as YAML or JSON.
type IndexRequest struct {
	// Tenant is the namespace that asks.
	Tenant string
	Index  []byte
}

// Index has the versions of each chart of a repository, by the chart's name, in the order of the file.
type Index map[string][]IndexEntry

// IndexEntry is one version of a chart.
type IndexEntry = protocol.IndexEntry
