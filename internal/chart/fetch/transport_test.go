package fetch

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"fedstack.io/fedstack/test/chartserver"
)

func TestATenantIsLedOnlyToListedPrivateAddresses(t *testing.T) {
	for name, lead := range map[string]func(target string) http.HandlerFunc{
		"an index entry": func(target string) http.HandlerFunc { return serveIndex(target, nil) },
		"a redirect":     func(target string) http.HandlerFunc { return serveIndex("web.tgz", redirectTo(target)) },
	} {
		for _, host := range []string{"127.0.0.1", "localhost"} {
			t.Run(name+" to "+host, func(t *testing.T) {
				f, inner := newFixture(), newPeer(t, serveBytes(web("1.0.0")))
				innerURL := strings.Replace(inner.URL, "127.0.0.1", host, 1)
				outer := newPeer(t, lead(innerURL+"/files/web.tgz?sig="+password))
				request := requestFor(outer.URL, "")
				refuse := func(prefixes ...string) {
					t.Helper()
					request.Policy = listed(t, prefixes...)
					wantEqual(t, "leads to", wantType[*RefusedError](t, f.chartError(t, request, "not an allowed source")).LeadsTo, innerURL)
				}
				refuse(outer.URL)
				refuse(outer.URL, innerURL+"/other")
				wantEqual(t, "requests to the unlisted server", len(inner.requests()), 0)

				request.Policy = listed(t, outer.URL, innerURL+"/files")
				f.mustChart(t, request)
				// What the wider policy fetched is in the cache now, and still out of reach.
				refuse(outer.URL)
			})
		}
	}
}

func TestAnIndexCannotLeaveItsPrefixOnAPrivateHost(t *testing.T) {
	for _, entry := range []string{"../team-b/web.tgz", "%2e%2e/team-b/web.tgz", "..%2Fteam-b/web.tgz", "/team-b/%2e%2e/team-a/web.tgz"} {
		server := newPeer(t, serveIndex(entry, serveBytes(web("1.0.0"))))
		request := requestFor(server.URL+"/team-a", "")
		request.Policy = listed(t, request.URL)
		_ = newFixture().chartError(t, request, "not an allowed source")
		wantEqual(t, "requests", len(server.requests()), 1)
	}
}

func TestARefusedSourceIsNeitherAskedNorServedFromTheCache(t *testing.T) {
	f, repository := newFixture(), newRepository(t, chartserver.Options{}, "1.0.0")
	request := requestFor(repository.URL(), "")
	f.mustChart(t, request)
	request.Policy = listed(t, repository.URL()+"/team")
	wantEqual(t, "leads to", wantType[*RefusedError](t, f.chartError(t, request, repository.URL()+" is not an allowed source")).LeadsTo, "")
	wantEqual(t, "requests", repository.Requests(""), 2)
}

func TestALoginStaysWithItsHost(t *testing.T) {
	other := newPeer(t, serveBytes(web("1.0.0")))
	for _, handler := range []http.HandlerFunc{serveIndex(other.URL, nil), serveIndex("web.tgz", redirectTo(other.URL))} {
		server := newPeer(t, handler)
		request := requestFor(server.URL+"?sig="+password, "")
		request.Credentials = credentialsOf(t, secret(keyUsername, "shop", keyPassword, password))
		newFixture().mustChart(t, request)
		for _, received := range server.requests() {
			_, sent, _ := received.BasicAuth()
			wantEqual(t, "the password at the named host", sent, password)
		}
	}
	wantEqual(t, "requests to the other host", len(other.requests()), 2)
	for _, received := range other.requests() {
		wantEqual(t, "what the other host learned", received.Header.Get("Authorization")+received.Referer()+received.URL.RawQuery, "")
	}
}

func TestATokenServiceOnAnotherHost(t *testing.T) {
	// The front's challenges name the token service of the registry behind it.
	behind := newRegistry(t, withLogin, "1.0.0")
	front := frontOf(t, behind, func(*http.Response) {})
	request := requestFor("oci://"+front.host()+"/charts/web", "1.0.0")
	logins := func(frontLogin, behindLogin string) Credentials {
		return credentialsOf(t, secret(keyDockerConfig, fmt.Sprintf(`{"auths": {%q: {%s}, %q: {%s}}}`, front.host(), frontLogin, behind.Host(), behindLogin)))
	}
	const right = `"username": "shop", "password": "` + password + `"`

	request.Credentials, request.Policy = logins(right, right), listed(t, request.URL)
	_ = wantType[*RefusedError](t, newFixture().chartError(t, request, "leads to a URL at http://"+behind.Host()))
	wantEqual(t, "token requests", behind.Requests("/token"), 0)

	for _, prefix := range []string{"http://" + behind.Host() + "/token", behind.URL("")} {
		request.Policy = listed(t, request.URL, prefix)
		newFixture().mustChart(t, request)
	}
	for _, credentials := range []Credentials{credentialsOf(t, behind.BasicAuthSecret()), logins(`"username": "u", "password": "p"`, right)} {
		request.Credentials = credentials
		_ = newFixture().chartError(t, request, "The login was not sent to http://"+behind.Host())
	}

	before := behind.Requests("/token")
	request.Credentials = logins(`"identitytoken": "`+password+`"`, "")
	_ = newFixture().chartError(t, request, "asks for a login at http://"+behind.Host())
	wantEqual(t, "token requests with the identity token", behind.Requests("/token"), before)
}

func TestABlobInOtherStorage(t *testing.T) {
	storage := newPeer(t, serveBytes(web("1.0.0")))
	registry := newRegistry(t, chartserver.Options{}, "1.0.0")
	front := frontOf(t, registry, func(response *http.Response) {
		if strings.Contains(response.Request.URL.Path, "/blobs/") && response.StatusCode == http.StatusOK {
			response.StatusCode = http.StatusTemporaryRedirect
			response.Header.Set("Location", storage.URL+"/blob?sig="+password)
		}
	})
	request := requestFor("oci://"+front.host()+"/charts/web", "1.0.0")
	request.Policy = listed(t, request.URL, registry.URL(""))
	_ = newFixture().chartError(t, request, "leads to a URL at "+storage.URL)

	request.Policy = listed(t, request.URL, registry.URL(""), storage.URL)
	newFixture().mustChart(t, request)
	wantEqual(t, "requests to the storage", len(storage.requests()), 1)
	wantEqual(t, "the token at the storage", storage.requests()[0].Header.Get("Authorization"), "")
}

func TestHTTPSIsNotDowngraded(t *testing.T) {
	plain := newPeer(t, http.NotFound)
	server := newUnstartedPeer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			redirectTo(plain.URL)(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+plain.URL+"/"+chartserver.FailureBody+`"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	server.StartTLS()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for source, want := range map[string]string{server.URL: "redirects from HTTPS to plain HTTP", "oci://" + server.host() + "/web": "token service is not safe"} {
		request := requestFor(source, "1.0.0")
		request.Insecure, request.Credentials = false, credentialsOf(t, secret(keyUsername, "shop", keyPassword, password, keyCA, string(ca)))
		_ = newFixture().chartError(t, request, want)
	}
	wantEqual(t, "requests over plain HTTP", len(plain.requests()), 0)
}

func TestNoAnswerIsQuoted(t *testing.T) {
	const text = chartserver.FailureBody
	for _, answer := range []string{
		text + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\n" + text + "\r\n\r\n",
		"HTTP/1.1 418 " + text + "\r\n\r\n" + `{"errors": [{"code": "DENIED", "message": "` + text + `"}]}`,
		"HTTP/1.1 599 " + text + "\r\n\r\n" + text,
		"HTTP/1.1 302 Found\r\nLocation: http://[" + text + "\r\n\r\n",
		"HTTP/1.1 302 Found\r\nLocation: /" + text + "\r\nConnection: close\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n" + text,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + text + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nLink: " + text + "\r\nDocker-Content-Digest: " + text + "\r\n\r\n{}",
	} {
		server := newPeer(t, func(w http.ResponseWriter, _ *http.Request) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(connection, answer)
			_ = connection.Close()
		})
		for _, source := range []string{server.URL + "?sig=" + password, "oci://" + server.host() + "/web", "oci://" + server.host() + "/web:1"} {
			_ = newFixture().chartError(t, requestFor(source, ""), server.host())
		}
	}
}

// The proxy answers for every host itself, so none of these names is looked up and none of these addresses is dialled.
func TestThroughAProxy(t *testing.T) {
	for host, want := range map[string]string{"public.example.com": "", "mixed.example.com": "not an allowed source", "unknown.example.com": "not an allowed source"} {
		proxy := newPeer(t, serveIndex("http://"+host+"/web.tgz", serveBytes(web("1.0.0"))))
		f := newFixture()
		f.proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.host()})
		f.resolve = func(_ context.Context, _, name string) ([]netip.Addr, error) {
			switch name {
			case "public.example.com":
				return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
			case "mixed.example.com":
				return []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("10.0.0.1")}, nil
			}
			return nil, &net.DNSError{IsNotFound: true}
		}
		request := requestFor("http://charts.example.com", "")
		request.Policy = listed(t, request.URL)
		if want != "" {
			_ = f.chartError(t, request, want)
			wantEqual(t, "requests", len(proxy.requests()), 1)
			request.Policy = listed(t, request.URL, "http://"+host)
		}
		f.mustChart(t, request)
		wantEqual(t, "the last request", proxy.requests()[1].RequestURI, "http://"+host+"/web.tgz")
	}
}

func TestAServerThatStallsIsGivenUpOn(t *testing.T) {
	beforeAnswer := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	inBody := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	for _, handler := range []http.HandlerFunc{beforeAnswer, inBody, serveIndex("web.tgz", inBody)} {
		f := newFixture()
		f.timeout = 50 * time.Millisecond
		_ = wantType[*UnavailableError](t, f.chartError(t, requestFor(newPeer(t, handler).URL, "1.0.0"), "the fetch took more than 50ms"))
	}
	f := newFixture()
	f.timeout = 50 * time.Millisecond
	_ = wantType[*UnavailableError](t, f.chartError(t, requestFor("oci://"+newPeer(t, beforeAnswer).host()+"/web", "1.x"), "the fetch took more than 50ms"))
}
