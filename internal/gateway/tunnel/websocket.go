package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"fedstack.io/fedstack/internal/util/timing"
)

const (
	// protocol is the WebSocket subprotocol. A release that changes the handshake gives it a new name.
	protocol = "tunnel.fedstack.io.v1"
	// ClusterHeader has the name of the cluster that an agent speaks for. A replica of the gateway sends none.
	ClusterHeader = "Fedstack-Cluster"
)

// ParseURL checks the URL of a gateway.
func ParseURL(raw string) (*url.URL, error) {
	parsed, err := url.Parse(raw)
	// The parser's error would quote the URL, with any password in it.
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("it is not an http or https URL, such as https://gateway.example.com")
	}
	return parsed, nil
}

// Dialer opens tunnels to one gateway.
type Dialer struct {
	URL *url.URL
	// Proxy is an http, https or socks5 proxy, or nil.
	Proxy *url.URL
	// Cluster is empty for a replica of the gateway.
	Cluster string
	Timers  *timing.Timers
	// DialContext takes the place of the network, unless it is nil.
	DialContext DialFunc
}

// DialFunc is net.Dialer.DialContext.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Dial opens a tunnel. ctx bounds only the handshake.
func (d Dialer) Dial(ctx context.Context, credentials Credentials) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timers.TunnelHandshake)
	defer cancel()
	client := &http.Client{
		Transport: d.transport(),
		// The agent dials the URL that it was given, and no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	socket, _, err := websocket.Dial(ctx, d.URL.String(), &websocket.DialOptions{ //nolint:bodyclose // The library closes it.
		HTTPClient: client, HTTPHeader: http.Header{ClusterHeader: {d.Cluster}}, Subprotocols: []string{protocol},
	})
	if requestErr, isRequestErr := errors.AsType[*url.Error](err); isRequestErr {
		err = requestErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("dialing %s: %w", d.URL.Redacted(), err)
	}
	return greet(ctx, asConn(socket), credentials, d.Timers)
}

func (d Dialer) transport() *http.Transport {
	transport := &http.Transport{
		DialContext: d.DialContext,
		// The tunnel inside authenticates the gateway. This way any Ingress will do, and so will a proxy that inspects TLS.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	if d.DialContext == nil {
		transport.DialContext = new(net.Dialer).DialContext
	}
	// For a plain http URL, net/http would ask the proxy to forward the upgrade, which few proxies do.
	if d.Proxy != nil && d.URL.Scheme == "http" && strings.HasPrefix(d.Proxy.Scheme, "http") {
		transport.DialContext = throughProxy(d.Proxy, transport.DialContext)
	} else {
		transport.Proxy = http.ProxyURL(d.Proxy)
	}
	return transport
}

// Upgrade turns a dialer's request into the connection for Answer. If it fails, it has responded.
func Upgrade(w http.ResponseWriter, r *http.Request) (net.Conn, error) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}})
	if err != nil {
		return nil, err
	}
	return asConn(socket), nil
}

// socketConn closes without the WebSocket's closing handshake, which would wait on a stalled link.
type socketConn struct {
	net.Conn
	socket *websocket.Conn
}

func asConn(socket *websocket.Conn) net.Conn {
	return socketConn{Conn: websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket: socket}
}

func (c socketConn) Close() error {
	err := c.socket.CloseNow()
	_ = c.Conn.Close() // This only stops its timers by now.
	return err
}
