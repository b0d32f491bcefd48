package gateway

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/metrics"
	"fedstack.io/fedstack/internal/util/poll"
	"fedstack.io/fedstack/internal/util/version"
)

const errUnknownPeer tunnel.RefusedError = "the key is not that of a replica"

// Peer is another replica of the gateway.
type Peer struct {
	// Address is a host and a port.
	Address string
	Key     tunnel.PublicKey
}

// peerLink is the tunnel through which this replica reaches the agents of one peer.
type peerLink struct {
	Peer
	stop context.CancelFunc
	// downSince is zero while the tunnel is open. Gateway.mu guards it.
	downSince time.Time
}

// Key returns the key by which the peers know this replica.
func (g *Gateway) Key() tunnel.PublicKey { return g.key.Public() }

// SetPeers admits the named peers and no others, and keeps a tunnel to each until ctx ends. It returns how long each
// has been out of reach. The zero Peer is neither admitted nor dialed, and so is always out of reach.
func (g *Gateway) SetPeers(ctx context.Context, peers map[string]Peer) (down map[string]time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, link := range g.peers {
		if peer, stays := peers[name]; !stays || peer != link.Peer {
			link.stop()
			delete(g.peers, name)
		}
	}
	down, now := map[string]time.Duration{}, g.options.Timers.Clock.Now()
	for name, peer := range peers {
		if g.peers[name] == nil {
			linkCtx, stop := context.WithCancel(ctx)
			g.peers[name] = &peerLink{Peer: peer, stop: stop, downSince: now}
			if peer != (Peer{}) {
				go g.keepLinked(linkCtx, g.peers[name])
			}
		}
		down[name] = now.Sub(cmp.Or(g.peers[name].downSince, now))
	}
	return down
}

func (g *Gateway) admitPeer(caller tunnel.Caller) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, link := range g.peers {
		if link.Key == caller.Key {
			return nil
		}
	}
	return errUnknownPeer
}

func (g *Gateway) keepLinked(ctx context.Context, link *peerLink) {
	timers := g.options.Timers
	dialer := tunnel.Dialer{URL: &url.URL{Scheme: "http", Host: link.Address}, Timers: timers, DialContext: g.options.DialContext}
	setDownSince := func(moment time.Time) {
		g.mu.Lock()
		defer g.mu.Unlock()
		link.downSince = moment
	}
	for backoff := tunnel.RedialBackoff(timers); ctx.Err() == nil; _ = poll.Sleep(ctx, timers.Clock, backoff.Step()) {
		session, err := dialer.Dial(ctx, tunnel.Credentials{Gateway: link.Key, Key: g.key, Version: version.String()})
		if err != nil {
			g.options.Logger.V(1).Info("Cannot connect to another replica; retrying", "address", link.Address, "reason", err.Error())
			continue
		}
		setDownSince(time.Time{})
		g.followPeer(ctx, session)
		setDownSince(timers.Clock.Now())
		backoff = tunnel.RedialBackoff(timers)
	}
}

// followPeer keeps a route for each agent that a peer announces, until the session ends.
func (g *Gateway) followPeer(ctx context.Context, session *tunnel.Session) {
	metrics.GatewayPeers.Inc()
	defer metrics.GatewayPeers.Dec()
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	routes := map[string]*route{}
	defer func() {
		for cluster, gone := range routes {
			g.routes.replace(cluster, gone, nil)
		}
	}()

	announcements, err := session.Open()
	if err != nil || tunnel.WriteMessage(announcements, peerRequest{}) != nil {
		return
	}
	for {
		news, err := tunnel.ReadMessage[announcement](announcements)
		if err != nil {
			return
		}
		old := routes[news.Cluster]
		delete(routes, news.Cluster)
		if news.Connected {
			routes[news.Cluster] = &route{cluster: news.Cluster, session: session, version: news.Version, since: g.options.Timers.Clock.Now().Add(-news.Age)}
		}
		g.routes.replace(news.Cluster, old, routes[news.Cluster])
	}
}
