package sandbox

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// slowChunk is how much a slow link carries at a time.
const slowChunk = 4 << 10

// Link stands in for the network between a client and a Service: a TCP proxy on loopback that can be made to fail.
type Link struct {
	listener net.Listener
	dial     func(context.Context) (net.Conn, error)

	mu      sync.Mutex
	open    map[*linkedPair]struct{}
	isDown  bool
	latency time.Duration
}

type linkedPair struct {
	client, server net.Conn
	// stalled is guarded by the Link's lock.
	stalled bool
}

// NewLink starts a Link. backends returns the addresses to try, in order. The caller closes it.
func NewLink(ctx context.Context, backends func() []string) (*Link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return startLink(ctx, listener, dialAny(backends)), nil
}

func dialAny(addresses func() []string) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		for _, address := range addresses() {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
				return conn, nil
			}
		}
		return nil, net.ErrClosed
	}
}

func startLink(ctx context.Context, listener net.Listener, dial func(context.Context) (net.Conn, error)) *Link {
	l := &Link{listener: listener, dial: dial, open: map[*linkedPair]struct{}{}}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.serve(context.WithoutCancel(ctx), client)
		}
	}()
	return l
}

// URL is the Link's address, for plain HTTP.
func (l *Link) URL() string { return "http://" + l.listener.Addr().String() }

// Close cuts the Link for good.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.SetDown(true)
}

// Cut closes the open connections. New ones work.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pair := range l.open {
		_, _ = pair.client.Close(), pair.server.Close()
	}
	clear(l.open)
}

// SetDown with true cuts the open connections, and every new one.
func (l *Link) SetDown(down bool) {
	l.mu.Lock()
	l.isDown = down
	l.mu.Unlock()
	if down {
		l.Cut()
	}
}

// Stall makes the open connections lose all that is sent, even their closing, as when a NAT forgets them. New ones work.
func (l *Link) Stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pair := range l.open {
		pair.stalled = true
	}
}

// SetLatency delays each 4 KiB that is sent, in either direction.
func (l *Link) SetLatency(latency time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latency = latency
}

func (l *Link) serve(ctx context.Context, client net.Conn) {
	server, err := l.dial(ctx)
	if err != nil {
		_ = client.Close()
		return
	}
	pair := &linkedPair{client: client, server: server}
	l.mu.Lock()
	l.open[pair] = struct{}{}
	isDown := l.isDown
	l.mu.Unlock()
	if isDown {
		l.Cut()
	}
	go l.carry(pair, pair.server, pair.client)
	l.carry(pair, pair.client, pair.server)
}

func (l *Link) carry(pair *linkedPair, to io.Writer, from io.Reader) {
	buffer := make([]byte, 32<<10)
	for {
		count, err := from.Read(buffer)
		l.mu.Lock()
		stalled, latency := pair.stalled, l.latency
		l.mu.Unlock()
		if latency > 0 {
			<-time.After(latency * time.Duration(1+count/slowChunk))
		}
		if err == nil && !stalled {
			_, err = to.Write(buffer[:count])
		}
		if err == nil {
			continue
		}
		if !stalled {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.open, pair)
			_, _ = pair.client.Close(), pair.server.Close()
		}
		return
	}
}
