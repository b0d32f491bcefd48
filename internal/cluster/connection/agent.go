package connection

import (
	"context"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// agentHost is never resolved or dialed. It only names the agent in errors.
	agentHost = "http://agent"
	// idleStreamTimeout bounds what idle streams cost both ends of a tunnel.
	idleStreamTimeout = 90 * time.Second
)

// offlineError is a reason why a cluster is not even dialed.
type offlineError string

func (e offlineError) Error() string { return string(e) }

const (
	errNoGateway    offlineError = "the cluster is behind an agent, but the controller has no gateway: start it with --gateway-bind-address"
	errNeverDialed  offlineError = "the cluster's agent has not connected yet: check that it runs, and read its log"
	errBeingRemoved offlineError = "the cluster is being unjoined: run unjoin again to finish, or join to keep it"
)

// Tunnels leads to the agents of clusters.
type Tunnels interface {
	// Dial opens a stream to a cluster's agent. It first waits as Await does.
	Dial(ctx context.Context, cluster string) (net.Conn, error)
	// Await returns nil once a cluster's agent is connected, and an error once it is no longer expected back.
	Await(ctx context.Context, cluster string) error
}

// Agent says how to reach one cluster's agent.
type Agent struct {
	Cluster string
	// Tunnels is nil in a process that has no gateway.
	Tunnels Tunnels
	// Registered is false until the agent has first connected.
	Registered bool
	// Uninstalling keeps all stacks away while the agent is being removed.
	Uninstalling bool
}

// Through returns the Target for the same cluster through its agent.
func (t Target) Through(agent Agent) Target {
	return Target{Hub: t.Hub, Namespaces: t.Namespaces, ID: t.ID, Agent: &agent}
}

// config sends plain HTTP/1.1 with no credential: the tunnel is encrypted, and the agent adds its own.
func (a *Agent) config() (*rest.Config, *http.Transport, error) {
	switch {
	case a.Uninstalling:
		return nil, nil, errBeingRemoved
	case a.Tunnels == nil:
		return nil, nil, errNoGateway
	case !a.Registered:
		return nil, nil, errNeverDialed
	}
	transport := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return a.Tunnels.Dial(ctx, a.Cluster) },
		MaxIdleConnsPerHost: maxInFlight,
		IdleConnTimeout:     idleStreamTimeout,
	}
	return newConfig(agentHost, transport), transport, nil
}
