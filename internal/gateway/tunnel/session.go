package tunnel

import (
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"fedstack.io/fedstack/internal/util/timing"
)

const (
	// sendTimeout is long, because on a slow link a frame may queue behind those of many streams. A dead link is
	// noticed by its silence.
	sendTimeout = 2 * time.Minute
	// closeTimeout is how long a closed stream waits for the other end to close it too.
	closeTimeout = 30 * time.Second
)

// end is yamux.Client or yamux.Server.
type end func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)

// Session is an established tunnel. It is a net.Listener for the streams that the other end opens, and is safe for
// concurrent use.
type Session struct{ streams *yamux.Session }

func newSession(conn *tls.Conn, start end, timers *timing.Timers) (*Session, error) {
	config := yamux.DefaultConfig()
	config.LogOutput, config.EnableKeepAlive = io.Discard, false
	config.ConnectionWriteTimeout, config.StreamOpenTimeout, config.StreamCloseTimeout = sendTimeout, sendTimeout, closeTimeout
	streams, err := start(&frameConn{Conn: conn}, config)
	if err != nil {
		return nil, err
	}
	s := &Session{streams: streams}
	go s.ping(timers)
	return s, nil
}

// ping keeps the link from going silent. Any bytes count as a sign of life, so a late answer does no harm.
func (s *Session) ping(timers *timing.Timers) {
	ticker := timers.Clock.NewTicker(timers.TunnelPing)
	defer ticker.Stop()
	for {
		select {
		case <-s.Done():
			return
		case <-ticker.C():
			_, _ = s.streams.Ping()
		}
	}
}

// Open starts a stream to the other end.
func (s *Session) Open() (net.Conn, error) { return wrapStream(s.streams.OpenStream()) }

// Accept waits for a stream that the other end has opened.
func (s *Session) Accept() (net.Conn, error) { return wrapStream(s.streams.AcceptStream()) }

// RefuseStreams keeps the other end from opening streams, which would take memory while nobody accepts them.
func (s *Session) RefuseStreams() {
	_ = s.streams.GoAway() // It fails only if the session has ended.
}

// Addr implements net.Listener.
func (s *Session) Addr() net.Addr { return s.streams.Addr() }

// Close ends the session and its streams at once.
func (s *Session) Close() error { return s.streams.Close() }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.streams.CloseChan() }

// stream closes as a socket does. A yamux stream closes only for writing, and waits for the link to do that.
type stream struct {
	*yamux.Stream
	closed atomic.Bool
}

func wrapStream(opened *yamux.Stream, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return &stream{Stream: opened}, nil
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if err != nil && s.closed.Load() {
		err = net.ErrClosed
	}
	return n, err
}

func (s *stream) Close() error {
	if !s.closed.Swap(true) {
		_ = s.SetDeadline(time.Unix(1, 0)) // A deadline in the past wakes those who wait. It cannot fail.
		go func() { _ = s.Stream.Close() }()
	}
	return nil
}

// silenceConn fails a read that gets nothing for Timers.TunnelSilence, which is how a half-open link is noticed.
type silenceConn struct {
	net.Conn
	timers *timing.Timers
}

func closeWhenSilent(conn net.Conn, timers *timing.Timers) net.Conn { return silenceConn{conn, timers} }

func (c silenceConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(c.timers.Clock.Now().Add(c.timers.TunnelSilence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
