package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/util/timing"
)

// world has real gateways and agents on a network in memory, with a scripted hub and scripted API servers. It must be
// used in a synctest bubble.
type world struct {
	t      *testing.T
	timers *timing.Timers

	mu            sync.Mutex
	listeners     map[string]*pipeListener
	registrations map[string]tunnel.Registration
	// hubWrites counts the calls of Replace.
	hubWrites int
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	// yamux pools its timers, which must not pass from one bubble to the next. Two collections empty every pool.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		// Timers that belong to closed streams outlive them.
		t.Cleanup(func() { <-time.After(time.Hour) })
		test(&world{t: t, timers: timing.Default(), listeners: map[string]*pipeListener{}, registrations: map[string]tunnel.Registration{}})
	})
}

func (w *world) wait(delay time.Duration) {
	<-time.After(delay)
	synctest.Wait()
}

func (w *world) Registration(_ context.Context, cluster string) (tunnel.Registration, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.registrations[cluster], nil
}

func (w *world) Replace(_ context.Context, cluster string, old, changed tunnel.Registration) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.registrations[cluster] != old {
		return errors.New("conflict")
	}
	w.registrations[cluster] = changed
	w.hubWrites++
	return nil
}

func (w *world) registration(cluster string) tunnel.Registration {
	registration, _ := w.Registration(w.t.Context(), cluster)
	return registration
}

func (w *world) setRegistration(cluster string, registration tunnel.Registration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.registrations[cluster] = registration
}

type pipeListener struct {
	conns chan net.Conn
	done  chan struct{}
	once  sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.done) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (w *world) dial(_ context.Context, _, address string) (net.Conn, error) {
	w.mu.Lock()
	listener := w.listeners[address]
	w.mu.Unlock()
	if listener != nil {
		client, server := net.Pipe()
		select {
		case listener.conns <- server:
			return client, nil
		case <-listener.done:
		}
	}
	return nil, errors.New("connection refused")
}

type replica struct {
	*Gateway
	world   *world
	address string
	stop    context.CancelFunc
}

func (w *world) startReplica(name string) *replica {
	ctx, stop := context.WithCancel(w.t.Context())
	r := &replica{Gateway: New(Options{Timers: w.timers, Directory: w, DialContext: w.dial}), world: w, address: name + ":80", stop: stop}
	listener := &pipeListener{conns: make(chan net.Conn), done: make(chan struct{})}
	w.mu.Lock()
	w.listeners[r.address] = listener
	w.mu.Unlock()
	go func() { _ = r.Serve(ctx, listener) }()
	return r
}

func (r *replica) follow(peer *replica) time.Duration {
	return r.SetPeers(r.world.t.Context(), map[string]Peer{"peer": {Address: peer.address, Key: peer.Key()}})["peer"]
}

// get sends one request to a cluster, and returns the body or the error.
func (r *replica) get(cluster, url string, header http.Header) string {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return r.Dial(ctx, cluster) }}
	defer transport.CloseIdleConnections()
	request, _ := http.NewRequestWithContext(r.world.t.Context(), http.MethodGet, url, nil)
	maps.Copy(request.Header, header)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// expect fails unless a request for a cluster is answered by the named agent, or with the named error.
func (r *replica) expect(cluster, want string) {
	r.world.t.Helper()
	if got := r.get(cluster, "http://agent/version", nil); !strings.Contains(got, want) {
		r.world.t.Errorf("a request from %s to %s got %q, want %q", r.address, cluster, got, want)
	}
}

// member is a cluster's API server. It has the agent's Secret, and describes every other request back.
type member struct {
	mu     sync.Mutex
	secret corev1.Secret
	isDown bool
}

// join issues a join token, and returns a cluster that has the settings for it.
func (w *world) join(name string) *member {
	m := &member{secret: corev1.Secret{Data: map[string][]byte{}}}
	m.secret.ResourceVersion = "1"
	w.rejoin(name, m)
	return m
}

func (w *world) rejoin(name string, m *member) {
	registration, token := w.registration(name).WithJoinToken(time.Now().Add(time.Hour))
	w.setRegistration(name, registration)
	m.write(agent.Settings{Cluster: name, Gateway: "http://gateway", GatewayKey: registration.NextGatewayKey.Public(), JoinToken: token}.Data())
}

func (m *member) write(data map[string][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writeLocked(data)
}

func (m *member) writeLocked(data map[string][]byte) {
	maps.Copy(m.secret.Data, data)
	version, _ := strconv.Atoi(m.secret.ResourceVersion)
	m.secret.ResourceVersion = strconv.Itoa(version + 1)
}

// copied returns another cluster with the same Secret.
func (m *member) copied() *member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &member{secret: *m.secret.DeepCopy()}
}

func (m *member) RoundTrip(request *http.Request) (*http.Response, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isDown {
		return nil, &net.OpError{Op: "dial", Addr: &net.TCPAddr{Port: 12345}, Err: errors.New("connection refused")}
	}
	response := httptest.NewRecorder()
	var patch corev1.Secret
	switch {
	case !strings.HasSuffix(request.URL.Path, "/secrets/"+agent.DefaultName):
		fmt.Fprintln(response, request.URL, request.Header.Get("Authorization"), request.Header.Get("Impersonate-User"))
	case request.Method == http.MethodPatch && (json.NewDecoder(request.Body).Decode(&patch) != nil || patch.ResourceVersion != m.secret.ResourceVersion):
		response.WriteHeader(http.StatusConflict)
	default:
		if request.Method == http.MethodPatch {
			m.writeLocked(patch.Data)
		}
		if err := json.NewEncoder(response).Encode(m.secret); err != nil {
			return nil, err
		}
	}
	return response.Result(), nil
}

// pod is one running agent. Its token is its name, which its API server's answers therefore show.
type pod struct {
	stop context.CancelFunc
	// target is the address that its Service picks.
	target atomic.Pointer[string]
	dials  atomic.Int32
	link   atomic.Pointer[lossyConn]
}

// lossyConn loses all that is sent in either direction, and even its closing, once it has stalled.
type lossyConn struct {
	net.Conn
	stalled atomic.Bool
	closed  chan struct{}
	once    sync.Once
}

func (c *lossyConn) Read(p []byte) (int, error) {
	for {
		count, err := c.Conn.Read(p)
		if !c.stalled.Load() {
			return count, err
		}
		if err != nil {
			<-c.closed
			return 0, net.ErrClosed
		}
	}
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if c.stalled.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *lossyConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	if c.stalled.Load() {
		return c.SetReadDeadline(time.Unix(1, 0))
	}
	return c.Conn.Close()
}

func (w *world) startAgent(name string, in *member, gateway *replica) *pod {
	ctx, stop := context.WithCancel(w.t.Context())
	p := &pod{stop: stop}
	p.target.Store(&gateway.address)
	go func() {
		_ = agent.Run(ctx, agent.Options{
			Config: &rest.Config{Host: "https://cluster/prefix", BearerToken: name, Transport: in},
			Secret: types.NamespacedName{Namespace: "system", Name: agent.DefaultName}, Timers: w.timers, Logger: slog.New(slog.DiscardHandler),
			DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				p.dials.Add(1)
				conn, err := w.dial(ctx, network, *p.target.Load())
				if err != nil {
					return nil, err
				}
				p.link.Store(&lossyConn{Conn: conn, closed: make(chan struct{})})
				return p.link.Load(), nil
			},
		})
	}()
	w.wait(time.Second)
	return p
}
