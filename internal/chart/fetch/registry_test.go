package fetch

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"fedstack.io/fedstack/test/chartserver"
)

func TestChartsFromARegistry(t *testing.T) {
	options := withLogin
	options.TLS = true
	registry := newRegistry(t, options, "0.1.0", "1.0.0", "1.10.0", "1.2.0+build.7", "1.9.0", "2.0.0-rc.1", "v1.5.0", "nightly", "20240131")
	pinned := registry.PushChart("charts/web", "0.9.0", web("0.9.0"))
	for _, test := range []struct{ reference, version, wantVersion, wantChart string }{
		{"", "", "1.10.0", "1.10.0"},
		{"", "<1.10", "1.9.0", "1.9.0"},
		{"", "1.2.x", "1.2.0+build.7", "1.2.0+build.7"},
		{"", "1.2.0", "1.2.0+build.7", "1.2.0+build.7"},
		{"", "1.2.0+build.7", "1.2.0+build.7", "1.2.0+build.7"},
		{"", "1.5.0", "v1.5.0", "v1.5.0"},
		{"", ">=2.0.0-0", "2.0.0-rc.1", "2.0.0-rc.1"},
		{"", "nightly", "nightly", "nightly"},
		{":1.2.0+build.7", "", "1.2.0+build.7", "1.2.0+build.7"},
		{":1.0.0", "1.0.0", "1.0.0", "1.0.0"},
		{"@" + pinned, "", "", "0.9.0"},
		{":1.0.0@" + pinned, "", "1.0.0", "0.9.0"},
	} {
		request := requestFor(registry.URL("charts/web")+test.reference, test.version)
		request.Insecure, request.Credentials, request.Policy = false, credentialsOf(t, registry.DockerConfigSecret()), listed(t, registry.URL("charts"))
		result := newFixture().mustChart(t, request)
		wantEqual(t, "version", result.Version, test.wantVersion)
		wantEqual(t, "archive", string(result.Archive), string(web(test.wantChart)))
		wantEqual(t, "has the pinned digest", result.Digest == pinned, test.wantChart == "0.9.0")
	}
}

func TestAnExactVersionNeedsNoListAndOneToken(t *testing.T) {
	registry := newRegistry(t, withLogin, "1.0.0")
	request := requestFor(registry.URL("charts/web"), "1.0.0")
	request.Credentials = credentialsOf(t, registry.BasicAuthSecret())
	newFixture().mustChart(t, request)
	wantEqual(t, "lists", registry.Requests("/tags/"), 0)
	wantEqual(t, "tokens", registry.Requests("/token"), 1)
}

func TestArtifactsFromARegistry(t *testing.T) {
	f, registry := newFixture(), newRegistry(t, chartserver.Options{})
	tarball := func(name string) []byte { return chartserver.Package(map[string]string{name: "{}"}) }
	registry.PushArtifact("app", "1.0.0", tarball("release"), "")
	registry.Push("app", "plain", nil, chartserver.Layer{MediaType: "application/vnd.oci.empty.v1+json", Content: []byte("{}")},
		chartserver.Layer{MediaType: "application/vnd.oci.image.layer.v1.tar+gzip", Content: tarball("plain")})
	check := func(version, wantFile, wantCommit string) Result {
		t.Helper()
		result, err := f.Artifact(t.Context(), requestFor(registry.URL("app"), version))
		wantEqual(t, "error", err, nil)
		wantEqual(t, "archive", string(result.Archive), string(tarball(wantFile)))
		wantEqual(t, "commit", result.Commit, wantCommit)
		return result
	}
	check("1.x", "release", "")
	check("plain", "plain", "")
	first := registry.PushArtifact("app", "latest", tarball("first"), "main@sha1:aaaa")
	wantEqual(t, "digest", check("", "first", "main@sha1:aaaa").Digest, first)

	second := registry.PushArtifact("app", "latest", tarball("second"), "main@sha1:bbbb\n\x1b")
	check("", "first", "main@sha1:aaaa")
	f.clock.Step(interval)
	wantEqual(t, "digest", check("", "second", "main@sha1:bbbb").Digest, second)
}

func TestBadReferences(t *testing.T) {
	registry, private := newRegistry(t, chartserver.Options{}, "1.0.0"), newRegistry(t, withLogin, "1.0.0")
	registry.PushArtifact("app", "1.0.0", web("1.0.0"), "")
	registry.PushArtifact("text", "latest", []byte(chartserver.FailureBody), "")
	charts := registry.URL("charts/web")
	for _, test := range []struct{ url, version, want string }{
		{charts, "2.0.0", `has no version that matches "2.0.0"`},
		{charts, "main", "cannot get tag main from " + charts + ": 404"},
		{charts, ">= one", "is not a tag or a semver range"},
		{charts + ":1.0.0", "2.x", "version must not be set"},
		{charts + ":^1", "", "Put a range in version"},
		{charts + "@sha256:00", "", "the digest of"},
		{charts + "@" + chartserver.Digest(nil), "", "404 Not Found"},
		{charts + "?sig=" + password, "", "must not have a query"},
		{registry.URL(""), "", "does not name a repository"},
		{registry.URL("Charts/Web"), "", "lower case"},
		{registry.URL("typo"), "", "404 Not Found"},
		{registry.URL("app"), "", "is not a Helm chart"},
		{private.URL("charts/web"), "", "401 Unauthorized. If it needs a login"},
	} {
		_ = newFixture().chartError(t, requestFor(test.url, test.version), test.want)
	}
	for source, want := range map[string]string{
		charts + ":1.0.0": "is a Helm chart", registry.URL("text"): "is not a gzipped tarball", "http://" + registry.Host(): "must start with oci://",
	} {
		_, err := newFixture().Artifact(t.Context(), requestFor(source, ""))
		wantError(t, err, want)
	}
	secure := requestFor(charts, "")
	secure.Insecure = false
	_ = newFixture().chartError(t, secure, "set insecure: true")
}

// frontOf stands in for a registry. It passes requests on, and lets change edit each answer.
func frontOf(t *testing.T, registry *chartserver.Registry, change func(*http.Response)) *peer {
	t.Helper()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host()})
	proxy.ModifyResponse = func(response *http.Response) error {
		change(response)
		return nil
	}
	return newPeer(t, proxy.ServeHTTP)
}

func TestContentMustMatchItsDigest(t *testing.T) {
	registry := newRegistry(t, chartserver.Options{}, "1.0.0")
	for _, endpoint := range []string{"/manifests/", "/blobs/"} {
		front := frontOf(t, registry, func(response *http.Response) {
			if strings.Contains(response.Request.URL.Path, endpoint) && response.StatusCode == http.StatusOK {
				content, _ := io.ReadAll(response.Body)
				response.Body = io.NopCloser(bytes.NewReader(bytes.Repeat([]byte("x"), len(content))))
			}
		})
		_ = newFixture().chartError(t, requestFor("oci://"+front.host()+"/charts/web", "1.0.0"), "does not match its digest")
	}
}

func TestAnEndlessListOfTagsEnds(t *testing.T) {
	server := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "<"+r.URL.Path+`>; rel="next"`)
		_, _ = io.WriteString(w, `{"tags": []}`)
	})
	_ = newFixture().chartError(t, requestFor("oci://"+server.host()+"/web", "1.x"), "too many tags")
}

// plainRegistry serves web 1.0.0 to requests with one Authorization header, and challenges all others.
func plainRegistry(t *testing.T, authorization string, challenge http.HandlerFunc) *peer {
	t.Helper()
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "config": {"mediaType": %q}, "layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`,
		mediaTypeHelmConfig, mediaTypeHelmChart, chartserver.Digest(web("1.0.0")), len(web("1.0.0")))
	return newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != authorization:
			challenge(w, r)
		case strings.Contains(r.URL.Path, "/manifests/"):
			w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
			w.Header().Set("Docker-Content-Digest", chartserver.Digest(manifest))
			_, _ = w.Write(manifest)
		default:
			_, _ = w.Write(web("1.0.0"))
		}
	})
}

func TestOtherWaysToLogInToARegistry(t *testing.T) {
	basic := plainRegistry(t, "Basic "+base64.StdEncoding.EncodeToString([]byte("shop:"+password)), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	oauth := plainRegistry(t, "Bearer granted", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("refresh_token") == password {
			_, _ = io.WriteString(w, `{"access_token": "granted"}`)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	for registry, login := range map[*peer]string{basic: `"username": "shop", "password": %q`, oauth: `"identitytoken": %q`} {
		request := requestFor("oci://"+registry.host()+"/web", "1.0.0")
		_ = newFixture().chartError(t, request, "If it needs a login")
		logIn := func(with string) {
			request.Credentials = credentialsOf(t, secret(keyDockerConfig, fmt.Sprintf(`{"auths": {%q: {`+login+`}}}`, registry.host(), with)))
		}
		logIn("wrong")
		_ = newFixture().chartError(t, request, "Check the login")
		logIn(password)
		wantEqual(t, "archive", string(newFixture().mustChart(t, request).Archive), string(web("1.0.0")))
	}
}
