package tunnel

import (
	"crypto/tls"
	"encoding/binary"
)

// A yamux frame starts with a header, which has its type in the second byte and the length of its data in the last four.
const (
	frameHeaderSize = 12
	dataFrame       = 0
)

// frameConn carries yamux's frames. Only yamux's one sending goroutine may write to it.
type frameConn struct {
	*tls.Conn
	// header waits for the data of its frame, if it is not empty.
	header []byte
}

// Write joins a header to its data. yamux writes them apart, which would double the packets and the wake-ups.
func (c *frameConn) Write(p []byte) (int, error) {
	if len(c.header) > 0 {
		_, err := c.Conn.Write(append(c.header, p...))
		c.header = nil
		return len(p), err
	}
	if len(p) == frameHeaderSize && p[1] == dataFrame && binary.BigEndian.Uint32(p[8:]) > 0 {
		c.header = append(c.header, p...)
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// Close leaves out TLS's last message, which would wait on a stalled link.
func (c *frameConn) Close() error { return c.NetConn().Close() }
