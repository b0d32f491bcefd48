package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"fedstack.io/fedstack/internal/util/timing"
)

// echoGateway answers with one key, and sends back what its first stream gets.
func echoGateway(key PrivateKey, admit func(Caller) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := Upgrade(w, r)
		if err != nil {
			return
		}
		session, err := Answer(context.Background(), conn, []PrivateKey{key}, admit, timing.Default())
		if err != nil {
			return
		}
		defer session.Close()
		if stream, err := session.Accept(); err == nil {
			_, _ = io.Copy(stream, stream)
		}
	})
}

func echo(t *testing.T, dialer Dialer, credentials Credentials) error {
	t.Helper()
	dialer.Timers = timing.Default()
	session, err := dialer.Dial(t.Context(), credentials)
	if err != nil {
		return err
	}
	defer session.Close()
	stream, err := session.Open()
	if err != nil {
		return err
	}
	if err := WriteMessage(stream, "ping"); err != nil {
		return err
	}
	got, err := ReadMessage[string](stream)
	if err == nil && got != "ping" {
		t.Errorf("got %q back", got)
	}
	return err
}

func urlOf(t *testing.T, server *httptest.Server) *url.URL {
	t.Helper()
	t.Cleanup(server.Close)
	parsed, err := ParseURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestHandshake(t *testing.T) {
	gateway, agent, previous := NewKey(), NewKey(), NewKey()
	var seen atomic.Pointer[Caller]
	dialer := Dialer{URL: urlOf(t, httptest.NewServer(echoGateway(gateway, func(caller Caller) error {
		seen.Store(&caller)
		return map[string]error{"used": RefusedError("it is used"), "broken": errors.New("the hub's own trouble")}[caller.JoinToken]
	})))}

	err := echo(t, dialer, Credentials{Gateway: gateway.Public(), Key: agent, PreviousKeys: []PrivateKey{previous}, Version: "v1\x1b[2J" + strings.Repeat("x", 100)})
	caller := seen.Swap(nil)
	if err != nil || caller.Key != agent.Public() || caller.Dialed != gateway.Public() || !caller.Holds(previous.Public()) || caller.Holds(gateway.Public()) {
		t.Errorf("got %v, and the gateway saw %+v", err, caller)
	}
	if strings.Contains(caller.Version, "\x1b") || len(caller.Version) > maxVersionLength {
		t.Errorf("the version is %q", caller.Version)
	}
	if err := echo(t, dialer, Credentials{Gateway: NewKey().Public(), Key: agent, JoinToken: "secret"}); !errors.Is(err, errUnknownKey) || seen.Load() != nil {
		t.Errorf("with a gateway that has another key, got %v, and it saw %+v", err, seen.Load())
	}
	for token, want := range map[string]string{"used": "it is used", "broken": "the gateway cannot check the key at the moment"} {
		if err := echo(t, dialer, Credentials{Gateway: gateway.Public(), Key: agent, JoinToken: token}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// connectProxy takes only CONNECT requests with the right password, and sends them all to one server.
func connectProxy(server string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, password, _ := r.BasicAuth(); r.Method != http.MethodConnect || r.Host != "gateway.invalid:8082" || password != "p@ss" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		gateway, err := new(net.Dialer).DialContext(r.Context(), "tcp", server)
		if err != nil {
			return
		}
		defer gateway.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, gateway) }()
		_, _ = io.Copy(gateway, client)
	})
}

func TestDialingThroughAProxy(t *testing.T) {
	key := NewKey()
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		t.Run(scheme, func(t *testing.T) {
			gateway := urlOf(t, start(echoGateway(key, func(Caller) error { return nil })))
			dialer := Dialer{URL: &url.URL{Scheme: scheme, Host: "gateway.invalid:8082"}, Proxy: urlOf(t, httptest.NewServer(connectProxy(gateway.Host)))}
			credentials := Credentials{Gateway: key.Public(), Key: NewKey()}

			dialer.Proxy.User = url.UserPassword("agent", "p@ss")
			if err := echo(t, dialer, credentials); err != nil {
				t.Error(err)
			}
			dialer.Proxy.User = url.UserPassword("agent", "wrong")
			if err := echo(t, dialer, credentials); err == nil || !strings.Contains(err.Error(), "Proxy Authentication Required") || strings.Contains(err.Error(), "wrong") {
				t.Errorf("with a wrong password, got %v", err)
			}
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	key := NewKey()
	elsewhere := urlOf(t, httptest.NewServer(echoGateway(key, func(Caller) error { return nil })))
	dialer := Dialer{URL: urlOf(t, httptest.NewServer(http.RedirectHandler(elsewhere.String(), http.StatusFound)))}
	if err := echo(t, dialer, Credentials{Gateway: key.Public(), Key: NewKey()}); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v", err)
	}
}
