package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"

	"github.com/go-logr/logr"

	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/metrics"
	"fedstack.io/fedstack/internal/util/timing"
)

const maxHeaderBytes = 16 << 10

// Directory has the registrations of agents.
type Directory interface {
	// Registration returns the zero value for a cluster that is not joined through an agent.
	Registration(ctx context.Context, cluster string) (tunnel.Registration, error)
	// Replace stores a registration, unless the stored one is no longer old.
	Replace(ctx context.Context, cluster string, old, changed tunnel.Registration) error
}

// Options configure a Gateway.
type Options struct {
	Timers    *timing.Timers
	Directory Directory
	Logger    logr.Logger
	// DialContext takes the place of the network on the way to peers, unless it is nil.
	DialContext tunnel.DialFunc
}

// Gateway is one replica of the gateway. It is safe for concurrent use.
type Gateway struct {
	options Options
	// key identifies this replica to its peers. It is only ever in memory.
	key    tunnel.PrivateKey
	routes *routeTable

	mu    sync.Mutex
	peers map[string]*peerLink
}

// New returns a Gateway that has no tunnels yet. Agents are waited for from now on.
func New(options Options) *Gateway {
	return &Gateway{options: options, key: tunnel.NewKey(), routes: newRouteTable(options.Timers), peers: map[string]*peerLink{}}
}

// Dial opens a stream to a cluster's agent. If the agent has only just gone, Dial waits for it.
func (g *Gateway) Dial(ctx context.Context, cluster string) (net.Conn, error) {
	return g.routes.open(ctx, cluster)
}

// Await returns nil once a cluster's agent is connected, and ErrNotConnected once it is no longer expected.
func (g *Gateway) Await(ctx context.Context, cluster string) error {
	_, err := g.routes.await(ctx, cluster)
	return err
}

// AgentVersion returns what a cluster's agent gives as its version, if it is connected to any replica.
func (g *Gateway) AgentVersion(cluster string) (version string, connected bool) {
	if found := g.routes.find(cluster).route; found != nil {
		return found.version, true
	}
	return "", false
}

// OnChange calls a listener whenever a cluster gains or loses a tunnel, until ctx ends. The listener must not block.
func (g *Gateway) OnChange(ctx context.Context, listener func(cluster string)) {
	context.AfterFunc(ctx, g.routes.subscribe(listener))
}

// Recheck closes a cluster's tunnels, except those whose key is still the registered one.
func (g *Gateway) Recheck(ctx context.Context, cluster string) error {
	// The tunnels are listed first, so that none is judged by a registration older than the one that admitted it.
	tunnels := g.routes.localRoutes(cluster)
	registration, err := g.options.Directory.Registration(ctx, cluster)
	if err != nil {
		return err
	}
	for _, open := range tunnels {
		if open.agentKey != registration.AgentKey {
			_ = open.session.Close()
			g.routes.replace(cluster, open, nil)
		}
	}
	if registration.AgentKey == "" {
		g.routes.forget(cluster)
	}
	return nil
}

// Serve accepts agents and peers until ctx ends, and then closes the listener and their tunnels.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.handle(ctx, w, r) }),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	// An Ingress that kept an idle connection would see it closed, as an unauthenticated one, just as it is reused.
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(limitUnauthenticated(listener, g.options.Timers))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

type connKey struct{}

// handle returns when the tunnel that the request opens has ended. lifetime ends it.
func (g *Gateway) handle(lifetime context.Context, w http.ResponseWriter, r *http.Request) {
	// Load balancers check their backends this way.
	if r.Header.Get("Upgrade") == "" {
		_, _ = io.WriteString(w, "This is a FedStack gateway. It accepts WebSocket connections from agents.\n")
		return
	}
	conn, err := tunnel.Upgrade(w, r)
	if err != nil {
		metrics.Handshakes.WithLabelValues("error").Inc()
		return
	}
	cluster := r.Header.Get(tunnel.ClusterHeader)
	session, caller, err := g.authenticate(lifetime, conn, cluster)
	if err != nil {
		result := "error"
		if _, isRefusal := errors.AsType[tunnel.RefusedError](err); isRefusal {
			result = "refused"
		}
		metrics.Handshakes.WithLabelValues(result).Inc()
		// Anyone can cause these, so by default only the dialer logs them.
		g.options.Logger.V(1).Info("A tunnel was not opened", "from", r.RemoteAddr, "reason", err.Error())
		return
	}
	metrics.Handshakes.WithLabelValues("ok").Inc()
	if accepted, isLimited := r.Context().Value(connKey{}).(*limitedConn); isLimited {
		accepted.release()
	}
	defer session.Close()
	defer context.AfterFunc(lifetime, func() { _ = session.Close() })()
	if cluster == "" {
		g.servePeer(session)
	} else {
		g.serveAgent(lifetime, &route{cluster: cluster, session: session, agentKey: caller.Key, version: caller.Version, since: g.options.Timers.Clock.Now()})
	}
}

// authenticate takes a dialer that names no cluster for a peer.
func (g *Gateway) authenticate(ctx context.Context, conn net.Conn, cluster string) (_ *tunnel.Session, admitted tunnel.Caller, err error) {
	ctx, cancel := context.WithTimeout(ctx, g.options.Timers.TunnelHandshake)
	defer cancel()
	keys, admit := []tunnel.PrivateKey{g.key}, g.admitPeer
	if cluster != "" {
		registration, err := g.options.Directory.Registration(ctx, cluster)
		if err != nil {
			return nil, admitted, errors.Join(err, conn.Close())
		}
		keys, admit = registration.GatewayKeys(), func(caller tunnel.Caller) error { return g.admitAgent(ctx, cluster, registration, caller) }
	}
	session, err := tunnel.Answer(ctx, conn, keys, func(caller tunnel.Caller) error {
		admitted = caller
		return admit(caller)
	}, g.options.Timers)
	return session, admitted, err
}

func (g *Gateway) admitAgent(ctx context.Context, cluster string, registration tunnel.Registration, caller tunnel.Caller) error {
	changed, err := registration.Admit(caller, g.options.Timers.Clock.Now())
	if err != nil || changed == registration {
		return err
	}
	if err := g.options.Directory.Replace(ctx, cluster, registration, changed); err != nil {
		g.options.Logger.Error(err, "Cannot register an agent's key; the agent will try again", "cluster", cluster)
		return err
	}
	g.options.Logger.Info("Registered an agent's key", "cluster", cluster, "key", caller.Key)
	return nil
}

func (g *Gateway) serveAgent(ctx context.Context, added *route) {
	metrics.Tunnels.Inc()
	defer metrics.Tunnels.Dec()
	added.session.RefuseStreams()
	g.routes.replace(added.cluster, nil, added)
	defer g.routes.replace(added.cluster, added, nil)
	// The cluster may have been unjoined during the handshake.
	if g.Recheck(ctx, added.cluster) != nil {
		return
	}
	tunnels := g.routes.localRoutes(added.cluster)
	for _, surplus := range tunnels[:max(0, len(tunnels)-maxTunnelsPerCluster)] {
		_ = surplus.session.Close()
	}
	g.options.Logger.Info("An agent has connected", "cluster", added.cluster, "version", added.version)
	<-added.session.Done()
	if ctx.Err() == nil {
		g.options.Logger.Info("An agent has disconnected", "cluster", added.cluster)
	}
}
