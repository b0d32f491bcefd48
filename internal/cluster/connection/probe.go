package connection

import (
	"cmp"
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// probesPerServerInfo is how many probes share one reading of the ServerInfo, which rarely changes.
	probesPerServerInfo = 6
	// nodesPerProbe bounds the average cost of listing nodes: a cluster with ten times as many is listed on about every
	// tenth probe.
	nodesPerProbe = 100
)

// ServerInfo is what a cluster reports about itself. A field is empty until it could be read.
type ServerInfo struct {
	Version string
	Region  string
	Zones   []string
}

// prober checks one cluster's health. It is not safe for concurrent use.
type prober struct {
	discovery *discovery.DiscoveryClient
	// nodes is nil for a credential that is limited to some namespaces.
	nodes   metadata.ResourceInterface
	timeout time.Duration
	// versionsToSkip and nodeListsToSkip are the numbers of probes that will not read those.
	versionsToSkip, nodeListsToSkip int
}

func newProber(config *rest.Config, httpClient *http.Client, namespaced bool, timeout time.Duration) (*prober, error) {
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	p := &prober{discovery: discoveryClient, timeout: timeout}
	if namespaced {
		return p, nil
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	p.nodes = metadataClient.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	return p, nil
}

// probe returns an error unless the cluster is ready. It updates info with whatever it can read.
func (p *prober) probe(ctx context.Context, info *ServerInfo) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	if err := p.discovery.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		// The cluster may be being upgraded.
		p.versionsToSkip = 0
		return err
	}
	if p.versionsToSkip > 0 {
		p.versionsToSkip--
	} else if version, err := p.discovery.ServerVersionWithContext(ctx); err == nil {
		info.Version, p.versionsToSkip = version.GitVersion, probesPerServerInfo-1
	}
	if p.nodes != nil {
		p.readTopology(ctx, info)
	}
	return nil
}

// readTopology ignores errors, because a cluster is no less healthy if the credential may not list its nodes.
func (p *prober) readTopology(ctx context.Context, info *ServerInfo) {
	if p.nodeListsToSkip > 0 {
		p.nodeListsToSkip--
		return
	}
	nodes, err := p.nodes.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return
	}
	p.nodeListsToSkip = max(probesPerServerInfo-1, len(nodes.Items)/nodesPerProbe)
	info.Zones = labelValues(nodes.Items, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)
	info.Region = ""
	if regions := labelValues(nodes.Items, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion); len(regions) > 0 {
		info.Region = regions[0]
	}
}

// labelValues returns the distinct values of a label, sorted. A node that lacks the label may have the deprecated one.
func labelValues(nodes []metav1.PartialObjectMetadata, label, deprecatedLabel string) []string {
	values := sets.New[string]()
	for _, node := range nodes {
		if value := cmp.Or(node.Labels[label], node.Labels[deprecatedLabel]); value != "" {
			values.Insert(value)
		}
	}
	return sets.List(values)
}
