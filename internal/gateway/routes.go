package gateway

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/util/timing"
)

// maxTunnelsPerCluster bounds what one agent's key can make a replica hold.
const maxTunnelsPerCluster = 4

// ErrNotConnected means that a cluster's agent has no tunnel, and is not expected back in a moment.
var ErrNotConnected = errors.New("its agent is not connected to the gateway")

// route is one way to a cluster's agent.
type route struct {
	cluster string
	// session leads to the agent itself, or to the peer that has its tunnel.
	session *tunnel.Session
	// agentKey is empty for a route through a peer.
	agentKey tunnel.PublicKey
	version  string
	since    time.Time

	// inUse lasts for as long as the route is the newest, and replaced ends it. The table's lock guards these two.
	inUse    context.Context //nolint:containedctx // It closes the route's streams.
	replaced context.CancelFunc
}

func (r *route) isLocal() bool { return r.agentKey != "" }

// clusterRoutes is all that is known of one cluster.
type clusterRoutes struct {
	// routes is oldest first.
	routes []*route
	// expectedUntil is when to stop waiting for the agent, while there is no route.
	expectedUntil time.Time
	// changed is closed and replaced at each change.
	changed chan struct{}
}

func (c *clusterRoutes) newest() *route {
	if len(c.routes) == 0 {
		return nil
	}
	return c.routes[len(c.routes)-1]
}

// routeTable has the routes of all clusters. It is safe for concurrent use.
type routeTable struct {
	timers  *timing.Timers
	started time.Time

	mu        sync.Mutex
	clusters  map[string]*clusterRoutes
	listeners map[*func(cluster string)]struct{}
}

func newRouteTable(timers *timing.Timers) *routeTable {
	return &routeTable{timers: timers, started: timers.Clock.Now(), clusters: map[string]*clusterRoutes{}, listeners: map[*func(string)]struct{}{}}
}

func (t *routeTable) entryLocked(cluster string) *clusterRoutes {
	if t.clusters[cluster] == nil {
		t.clusters[cluster] = &clusterRoutes{expectedUntil: t.started.Add(t.timers.GatewayStartGrace), changed: make(chan struct{})}
	}
	return t.clusters[cluster]
}

// replace adds one route and removes another in one step. Either may be nil. It closes the streams of a route that is
// no longer the newest.
func (t *routeTable) replace(cluster string, removed, added *route) {
	t.mu.Lock()
	entry := t.entryLocked(cluster)
	before := entry.newest()
	if index := slices.Index(entry.routes, removed); index >= 0 {
		entry.routes = slices.Delete(entry.routes, index, index+1)
		entry.expectedUntil = t.timers.Clock.Now().Add(t.timers.AgentGrace)
	}
	if added != nil {
		entry.routes = append(entry.routes, added)
		slices.SortStableFunc(entry.routes, func(a, b *route) int { return a.since.Compare(b.since) })
	}
	if after := entry.newest(); after != before {
		if before != nil {
			before.replaced()
		}
		if after != nil {
			after.inUse, after.replaced = context.WithCancel(context.Background())
		}
	}
	close(entry.changed)
	entry.changed = make(chan struct{})
	listeners := slices.Collect(maps.Keys(t.listeners))
	t.mu.Unlock()
	for _, listener := range listeners {
		(*listener)(cluster)
	}
}

// localRoutes returns the agents' own tunnels, oldest first.
func (t *routeTable) localRoutes(cluster string) []*route {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.clusters[cluster]
	if entry == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(entry.routes), func(r *route) bool { return !r.isLocal() })
}

// forget drops a cluster that has no routes, so that the table does not grow with clusters that come and go.
func (t *routeTable) forget(cluster string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry := t.clusters[cluster]; entry != nil && len(entry.routes) == 0 {
		close(entry.changed)
		delete(t.clusters, cluster)
	}
}

// subscribe calls a listener for each cluster that has a route now, and after every change, until cancel is called.
func (t *routeTable) subscribe(listener func(cluster string)) (cancel func()) {
	t.mu.Lock()
	t.listeners[&listener] = struct{}{}
	var connected []string
	for cluster, entry := range t.clusters {
		if len(entry.routes) > 0 {
			connected = append(connected, cluster)
		}
	}
	t.mu.Unlock()
	for _, cluster := range connected {
		listener(cluster)
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.listeners, &listener)
	}
}

// lookup is what the table says of a cluster at one moment.
type lookup struct {
	// route is the newest, or nil. inUse ends when it stops being that.
	route         *route
	inUse         context.Context //nolint:containedctx // See route.
	expectedUntil time.Time
	changed       <-chan struct{}
}

func (t *routeTable) find(cluster string) lookup {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entryLocked(cluster)
	found := lookup{route: entry.newest(), expectedUntil: entry.expectedUntil, changed: entry.changed}
	if found.route != nil {
		found.inUse = found.route.inUse
	}
	return found
}

// await returns a cluster's newest route. It waits for one while the agent is expected back.
func (t *routeTable) await(ctx context.Context, cluster string) (lookup, error) {
	for {
		found := t.find(cluster)
		if found.route != nil {
			return found, nil
		}
		left := found.expectedUntil.Sub(t.timers.Clock.Now())
		if left <= 0 {
			return found, ErrNotConnected
		}
		timer := t.timers.Clock.NewTimer(left)
		select {
		case <-found.changed:
		case <-timer.C():
		case <-ctx.Done():
		}
		timer.Stop()
		if ctx.Err() != nil {
			return found, ctx.Err()
		}
	}
}

// open starts a stream to a cluster's agent. The stream is closed when a newer route replaces its own.
func (t *routeTable) open(ctx context.Context, cluster string) (net.Conn, error) {
	for {
		found, err := t.await(ctx, cluster)
		if err != nil {
			return nil, err
		}
		stream, err := found.route.open()
		if err == nil {
			return routedStream{Conn: stream, release: context.AfterFunc(found.inUse, func() { _ = stream.Close() })}, nil
		}
		select {
		case <-found.route.session.Done():
			// The route is about to be removed. Waiting for another spares the caller an error.
			t.replace(cluster, found.route, nil)
		default:
			return nil, err
		}
	}
}

func (r *route) open() (net.Conn, error) {
	stream, err := r.session.Open()
	if err != nil || r.isLocal() {
		return stream, err
	}
	if err := tunnel.WriteMessage(stream, peerRequest{Cluster: r.cluster}); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
}

type routedStream struct {
	net.Conn
	release func() bool
}

func (s routedStream) Close() error {
	s.release()
	return s.Conn.Close()
}
