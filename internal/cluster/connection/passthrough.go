package connection

import (
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/util/timing"
)

// Passthrough sends other people's requests to a cluster, with the hub's credential. It shares no socket with a
// Connection, and is safe for concurrent use.
type Passthrough struct {
	// URL is that of the API server.
	URL *url.URL

	cluster       *clusterClient
	authenticated http.RoundTripper
}

// NewPassthrough sends no request.
func NewPassthrough(target Target, timers *timing.Timers) (*Passthrough, error) {
	cluster, err := newClusterClient(target, writeChecks{}, timers, nil)
	if err != nil {
		return nil, err
	}
	// Exec and port-forward upgrade the connection, which HTTP/2 cannot.
	if network, _ := cluster.transport.(*http.Transport); network.TLSClientConfig != nil {
		network.TLSClientConfig.NextProtos = []string{"http/1.1"}
	}
	cluster.identity.invalidate()
	p := &Passthrough{cluster: cluster}
	if p.URL, err = url.Parse(cluster.config.Host); err != nil {
		return nil, err
	}
	p.authenticated, err = rest.TransportFor(cluster.config)
	return p, err
}

// RoundTrip checks the cluster's identity before reads too, since the hub's roles grant access by the cluster's name.
func (p *Passthrough) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := p.cluster.identity.verifyIfStale(request.Context()); err != nil {
		return nil, err
	}
	return p.authenticated.RoundTrip(request)
}

// CloseIdleConnections leaves the requests in flight alone.
func (p *Passthrough) CloseIdleConnections() { p.cluster.transport.CloseIdleConnections() }
