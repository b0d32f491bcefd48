package metrics

import "github.com/prometheus/client_golang/prometheus"

// Tunnels counts the agents' tunnels that end at this replica.
var Tunnels = factory.NewGauge(prometheus.GaugeOpts{
	Name: "fedstack_gateway_tunnels",
	Help: "Open tunnels from agents to this replica.",
})

// GatewayPeers counts the links from this replica's gateway to those of the others.
var GatewayPeers = factory.NewGauge(prometheus.GaugeOpts{
	Name: "fedstack_gateway_peers",
	Help: "Other replicas through which this one can reach agents.",
})

// UnauthenticatedConnections counts the connections to the gateway that have yet to be admitted.
var UnauthenticatedConnections = factory.NewGauge(prometheus.GaugeOpts{
	Name: "fedstack_gateway_unauthenticated_connections",
	Help: "Connections to the gateway that have not finished their handshake.",
})

// Handshakes counts the attempts to open a tunnel.
var Handshakes = factory.NewCounterVec(prometheus.CounterOpts{
	Name: "fedstack_gateway_handshakes_total",
	Help: "Attempts to open a tunnel, by result: ok, refused (the key or the join token is not valid) or error.",
}, []string{"result"})

// ProxyRequests counts the requests to the cluster proxy.
var ProxyRequests = factory.NewCounterVec(prometheus.CounterOpts{
	Name: "fedstack_cluster_proxy_requests_total",
	Help: "Requests to the cluster proxy, by result: forwarded or refused.",
}, []string{"result"})

func init() {
	for _, result := range []string{"ok", "refused", "error"} {
		Handshakes.WithLabelValues(result)
	}
	for _, result := range []string{"forwarded", "refused"} {
		ProxyRequests.WithLabelValues(result)
	}
}
