package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"fedstack.io/fedstack/internal/util/version"
)

const (
	connectTimeout = 10 * time.Second
	answerTimeout  = 30 * time.Second
	maxRedirects   = 10
	maxHeaderBytes = 64 << 10
)

var (
	errNotPublic = errors.New("the address is not public")
	errTimeout   = errors.New("the fetch took too long")
)

// transport makes the requests of one session, one at a time. Each has a connection of its own, so none that was
// opened under one policy or CA serves another.
type transport struct {
	fetcher *Fetcher
	source  location
	policy  Policy
	access  access
	// fromFlux marks a URL that needs no entry in a policy, though a tenant may have written it. It must not
	// redirect, or be at a link-local address.
	fromFlux bool
	// open connects to any address, and guarded only to public ones.
	open, guarded *http.Transport

	// unguarded has the URLs that were requested whatever their address, because the policy lists them.
	unguarded []*url.URL
	// withheld is the last server that was denied credentials.
	withheld string
}

func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case t.fromFlux:
			return unusable("%s redirects, which Flux does not do", t.source)
		case len(via) >= maxRedirects:
			return unusable("%s redirects more than %d times", t.source, maxRedirects)
		case via[len(via)-1].URL.Scheme == schemeHTTPS && next.URL.Scheme != schemeHTTPS:
			return unusable("%s redirects from HTTPS to plain HTTP", t.source)
		}
		return nil
	}}
}

// RoundTrip returns only errors of this package, and turns 429 and 5xx into one.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, target := request.Context(), originOf(request.URL)
	if (target.scheme != schemeHTTP && target.scheme != schemeHTTPS) || target.host == "" {
		return nil, unusable("%s leads to a URL that is not HTTP or HTTPS", t.source)
	}
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "fedstack/"+version.String())
	// A redirect would pass on the query of the URL before it.
	request.Header.Del("Referer")
	if !t.access.maySendTo(target) {
		if request.Body != nil && request.Body != http.NoBody {
			_ = request.Body.Close()
			return nil, unusable("%s asks for a login at %s. %s", t.source, target, realmAdvice)
		}
		request.Header.Del("Authorization")
		t.withheld = target.String()
	}
	route, err := t.route(request)
	if err != nil {
		return nil, t.describe(ctx, target, err)
	}
	response, err := route.RoundTrip(request)
	if err != nil {
		return nil, t.describe(ctx, target, err)
	}
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError {
		_ = response.Body.Close()
		return nil, &UnavailableError{
			Message:    fmt.Sprintf("%s answered %s", target, statusText(response.StatusCode)),
			RetryAfter: parseRetryAfter(response.Header.Get("Retry-After"), t.fetcher.options.Clock.Now()),
		}
	}
	response.Body = &body{ReadCloser: response.Body, describe: func(err error) error { return t.describe(ctx, target, err) }}
	return response, nil
}

// route chooses how a request connects.
func (t *transport) route(request *http.Request) (*http.Transport, error) {
	if t.open == nil {
		t.open, t.guarded = t.newHTTPTransport(t.checkListed), t.newHTTPTransport(checkUnlisted)
		t.open.Proxy = t.fetcher.proxy
	}
	if t.lists(request.URL) {
		t.unguarded = append(t.unguarded, withoutQuery(request.URL))
		return t.open, nil
	}
	proxy, err := t.fetcher.proxy(request)
	if err != nil || proxy == nil {
		return t.guarded, err
	}
	// A proxy dials out of our sight, so the most that we can check is what the name resolves to here.
	addresses, err := t.fetcher.resolve(request.Context(), "ip", request.URL.Hostname())
	if lookup, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !lookup.IsNotFound) {
		return nil, err
	}
	if len(addresses) == 0 || slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !isPublic(a) }) {
		return nil, errNotPublic
	}
	return t.open, nil
}

func (t *transport) lists(u *url.URL) bool {
	// A member's own URL is allowed, but one from an index may not be.
	inAllowedRegistry := t.source.scheme == schemeOCI && t.policy.allows(t.source)
	// Docker Hub's API is not at the host that the URL names.
	return inAllowedRegistry && originOf(u) == t.access.server || t.policy.lists(u, inAllowedRegistry)
}

func withoutQuery(u *url.URL) *url.URL {
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
}

// checkUnlisted sees the address that is about to be dialled, so a name cannot resolve to one address for the
// check and to another for the connection.
func checkUnlisted(_, address string, _ syscall.RawConn) error {
	if dialled, err := netip.ParseAddrPort(address); err != nil || !isPublic(dialled.Addr()) {
		return errNotPublic
	}
	return nil
}

func (t *transport) checkListed(_, address string, _ syscall.RawConn) error {
	if dialled, err := netip.ParseAddrPort(address); t.fromFlux && (err != nil || dialled.Addr().IsLinkLocalUnicast()) {
		return unusable("%s is at a link-local address", t.source)
	}
	return nil
}

func (t *transport) newHTTPTransport(control func(network, address string, conn syscall.RawConn) error) *http.Transport {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.access.ca != "" {
		// A private registry may still redirect to public storage.
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(t.access.ca))
		config.RootCAs = roots
	}
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout, Control: control}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		ResponseHeaderTimeout:  answerTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// Fetches are rare, and net/http would log whatever a server sends on an idle connection.
		DisableKeepAlives: true,
	}
}

// describe puts a failed connection in words of our own. net/http's quote what a server sent, and have port
// numbers that change with each attempt.
func (t *transport) describe(ctx context.Context, target origin, err error) error {
	if own := ownError(err); own != nil {
		return own
	}
	if errors.Is(err, errNotPublic) {
		return &RefusedError{URL: t.source.String(), LeadsTo: target.String()}
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unusable("the certificate of %s %s", target, certificateProblem(certificate))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		if t.source.scheme == schemeOCI {
			return unusable("%s does not speak TLS. For a registry on plain HTTP, set insecure: true", target)
		}
		return unusable("%s does not speak TLS", target)
	}
	problem := "the connection failed"
	if errors.Is(context.Cause(ctx), errTimeout) {
		problem = fmt.Sprintf("the fetch took more than %s", t.fetcher.timeout)
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		problem = "the name does not resolve"
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		problem = "the connection was refused"
	} else if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		problem = "it did not answer in time"
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "proxyconnect" {
		return &UnavailableError{Message: fmt.Sprintf("cannot reach the proxy for %s: %s", target, problem)}
	}
	return &UnavailableError{Message: fmt.Sprintf("cannot reach %s: %s", target, problem)}
}

func certificateProblem(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "is for another host"
	}
	if reason, ok := errors.AsType[x509.CertificateInvalidError](err); ok && reason.Reason == x509.Expired {
		return "has expired or is not yet valid"
	}
	return "is not trusted. Put its CA in the secretRef's " + keyCA
}

// statusText doesn't use the status line, which is the server's own text.
func statusText(status int) string {
	if http.StatusText(status) == "" {
		return fmt.Sprint(status)
	}
	return fmt.Sprintf("%d %s", status, http.StatusText(status))
}

const realmAdvice = "If that is the registry's token service, give it the same login in a Docker config Secret"

// statusError describes an answer of 4xx to a request for what.
func (t *transport) statusError(what string, status int) error {
	problem := fmt.Sprintf("cannot get %s from %s: %s", what, t.source, statusText(status))
	switch {
	case status == http.StatusNotFound:
		return notFound("%s", problem)
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return unusable("%s", problem)
	case t.access.login == (login{}):
		return unusable("%s. If it needs a login, give one for %s with secretRef", problem, t.source.authority())
	case t.withheld != "" && t.source.scheme == schemeOCI:
		return unusable("%s. The login was not sent to %s. %s", problem, t.withheld, realmAdvice)
	case t.withheld != "":
		return unusable("%s. The login was not sent to %s, which is another host", problem, t.withheld)
	}
	return unusable("%s. Check the login in the secretRef", problem)
}

// body makes a failed read an error of this package.
type body struct {
	io.ReadCloser
	describe func(error) error
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // Only the bare EOF is the end.
		err = b.describe(err)
	}
	return n, err
}
