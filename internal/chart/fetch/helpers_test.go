package fetch

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/test/chartserver"
)

const (
	interval = 10 * time.Minute
	// password and chartserver.FailureBody must appear in no error.
	password = "correct-horse"
)

var withLogin = chartserver.Options{Username: "shop", Password: password}

// fixture is a Fetcher with a fake clock. It reads indexes in this process, and counts them.
type fixture struct {
	*Fetcher
	clock  *testclock.FakeClock
	parsed atomic.Int32
}

func newFixture() *fixture {
	f := &fixture{clock: testclock.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))}
	f.Fetcher = New(Options{Renderer: f, Clock: f.clock})
	f.proxy = func(*http.Request) (*url.URL, error) { return nil, nil } //nolint:nilnil // That means no proxy.
	return f
}

func (f *fixture) ReadIndex(_ context.Context, request renderer.IndexRequest) (renderer.Index, error) {
	f.parsed.Add(1)
	var index struct{ Entries renderer.Index }
	if yaml.Unmarshal(request.Index, &index) != nil {
		return nil, &renderer.Error{Message: "it is not an index"}
	}
	return index.Entries, nil
}

func (f *fixture) mustChart(t *testing.T, request Request) Result {
	t.Helper()
	result, err := f.Chart(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (f *fixture) chartError(t *testing.T, request Request, want string) error {
	t.Helper()
	_, err := f.Chart(t.Context(), request)
	wantError(t, err, want)
	return err
}

// wantError also checks that nothing secret is in the error.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
	if strings.Contains(err.Error(), password) || strings.Contains(err.Error(), chartserver.FailureBody) {
		t.Fatalf("the error quotes a secret or an answer: %v", err)
	}
}

func wantType[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v (%[1]T), want a %T", err, typed)
	}
	return typed
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func web(version string) []byte {
	return chartserver.Chart("web", version, nil)
}

func newRepository(t *testing.T, options chartserver.Options, versions ...string) *chartserver.Repository {
	t.Helper()
	repository := chartserver.NewRepository(options)
	t.Cleanup(repository.Close)
	for _, version := range versions {
		repository.PushChart("web", version, web(version))
	}
	return repository
}

func newRegistry(t *testing.T, options chartserver.Options, versions ...string) *chartserver.Registry {
	t.Helper()
	registry := chartserver.NewRegistry(options)
	t.Cleanup(registry.Close)
	for _, version := range versions {
		registry.PushChart("charts/web", version, web(version))
	}
	return registry
}

// requestFor asks for the chart "web". Any oci:// URL is on plain HTTP.
func requestFor(url, version string) Request {
	return Request{Tenant: "shop", URL: url, Name: "web", Version: version, Insecure: true, Policy: AnyURL(), MaxAge: interval}
}

func credentialsOf(t *testing.T, data map[string][]byte) Credentials {
	t.Helper()
	credentials, err := ParseCredentials(data)
	if err != nil {
		t.Fatal(err)
	}
	return credentials
}

func listed(t *testing.T, prefixes ...string) Policy {
	t.Helper()
	policy, err := ParsePolicy(prefixes...)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// peer is a scripted server on loopback.
type peer struct {
	*httptest.Server
	mu       sync.Mutex
	received []*http.Request
}

func newPeer(t *testing.T, handler http.HandlerFunc) *peer {
	t.Helper()
	p := newUnstartedPeer(t, handler)
	p.Start()
	return p
}

func newUnstartedPeer(t *testing.T, handler http.HandlerFunc) *peer {
	t.Helper()
	p := &peer{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.received = append(p.received, r.Clone(r.Context()))
		p.mu.Unlock()
		handler(w, r)
	}))
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(p.Close)
	return p
}

func (p *peer) requests() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received
}

func (p *peer) host() string {
	return p.Listener.Addr().String()
}

func serveBytes(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
}

func redirectTo(target string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target, http.StatusFound) }
}

// serveIndex lists web 1.0.0 at a URL, and leaves every other path to rest.
func serveIndex(entryURL string, rest http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/index.yaml") {
			rest(w, r)
			return
		}
		_, _ = io.WriteString(w, `entries: {web: [{version: 1.0.0, digest: "`+chartserver.Digest(web("1.0.0"))+`", urls: ["`+entryURL+`"]}]}`)
	}
}
