package gateway

import (
	"container/list"
	"net"
	"sync"

	"k8s.io/utils/clock"

	"fedstack.io/fedstack/internal/metrics"
	"fedstack.io/fedstack/internal/util/timing"
)

// maxUnauthenticated leaves room for a large fleet that dials all at once.
const maxUnauthenticated = 1024

// limitedListener bounds the number and the age of connections that have not been authenticated. At the limit it
// closes the oldest. Refusing the newest instead would let anyone lock the agents out with idle connections.
type limitedListener struct {
	net.Listener
	timers *timing.Timers

	mu sync.Mutex
	// pending has *limitedConn, oldest first.
	pending list.List
}

type limitedConn struct {
	net.Conn
	listener *limitedListener
	// The listener's lock guards these two. element is nil once the connection has been released.
	element *list.Element
	expiry  clock.Timer
}

func limitUnauthenticated(listener net.Listener, timers *timing.Timers) net.Listener {
	return &limitedListener{Listener: listener, timers: timers}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &limitedConn{Conn: accepted, listener: l}
	var oldest *limitedConn

	l.mu.Lock()
	metrics.UnauthenticatedConnections.Inc()
	conn.element = l.pending.PushBack(conn)
	conn.expiry = l.timers.Clock.AfterFunc(l.timers.TunnelHandshake, func() { _ = conn.Close() })
	if l.pending.Len() > maxUnauthenticated {
		oldest, _ = l.pending.Front().Value.(*limitedConn)
	}
	l.mu.Unlock()

	if oldest != nil {
		_ = oldest.Close()
	}
	return conn, nil
}

// release exempts the connection from the limits.
func (c *limitedConn) release() {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.element != nil {
		metrics.UnauthenticatedConnections.Dec()
		c.listener.pending.Remove(c.element)
		c.expiry.Stop()
		c.element = nil
	}
}

func (c *limitedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
