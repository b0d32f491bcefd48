package fetch

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/test/chartserver"
)

func TestRepositoryWithLoginAndCA(t *testing.T) {
	f := newFixture()
	repository := newRepository(t, chartserver.Options{Username: "shop", Password: password, TLS: true}, "1.9.0", "1.10.0", "2.0.0")
	request := requestFor(repository.URL()+"/", "1.x")
	_ = f.chartError(t, request, "is not trusted. Put its CA in the secretRef's ca.crt")

	request.Credentials = credentialsOf(t, map[string][]byte{keyCA: repository.CA()})
	_ = f.chartError(t, request, "401 Unauthorized. If it needs a login")

	wrong := repository.BasicAuthSecret()
	wrong[keyPassword] = []byte(password + "-old")
	request.Credentials = credentialsOf(t, wrong)
	_ = f.chartError(t, request, "401 Unauthorized. Check the login")

	for _, data := range []map[string][]byte{repository.BasicAuthSecret(), repository.DockerConfigSecret()} {
		request.Credentials = credentialsOf(t, data)
		result := f.mustChart(t, request)
		wantEqual(t, "version", result.Version, "1.10.0")
		wantEqual(t, "digest", result.Digest, chartserver.Digest(web("1.10.0")))
		wantEqual(t, "archive", string(result.Archive), string(web("1.10.0")))
	}
}

func TestIndexEntryURLs(t *testing.T) {
	for entry, want := range map[string]string{
		"web.tgz":                    "/group%2Fproject/stable/web.tgz?sig=1",
		"charts/web-1.0.0+1.tgz":     "/group%2Fproject/stable/charts/web-1.0.0+1.tgz?sig=1",
		"../web.tgz?own=2":           "/group%2Fproject/web.tgz?own=2",
		"/web.tgz":                   "/web.tgz?sig=1",
		"http://HOST/files/web.tgz":  "/files/web.tgz",
		"//HOST/files/web.tgz?own=2": "/files/web.tgz?own=2",
	} {
		server := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
			serveIndex(strings.ReplaceAll(entry, "HOST", r.Host), serveBytes(web("1.0.0")))(w, r)
		})
		newFixture().mustChart(t, requestFor(server.URL+"/group%2Fproject/stable?sig=1", ""))
		wantEqual(t, "index", server.requests()[0].RequestURI, "/group%2Fproject/stable/index.yaml?sig=1")
		wantEqual(t, entry, server.requests()[1].RequestURI, want)
	}
}

func TestAnIndexEntryInARegistry(t *testing.T) {
	f := newFixture()
	repository, registry := newRepository(t, withLogin), newRegistry(t, chartserver.Options{})
	pushed := registry.PushChart("charts/web", "1.0.0+b", web("1.0.0+b"))
	pointAt := func(url string) {
		repository.PushEntry(chartserver.IndexEntry{Name: "web", Version: "1.0.0+b", URLs: []string{url}})
		f.clock.Step(2 * interval)
	}
	request := requestFor(repository.URL(), "1.x")
	request.Credentials = credentialsOf(t, repository.BasicAuthSecret())
	for _, reference := range []string{":1.0.0_b", "@" + pushed, ""} {
		pointAt(registry.URL("charts/web") + reference)
		result := f.mustChart(t, request)
		wantEqual(t, "version", result.Version, "1.0.0+b")
		wantEqual(t, "digest", result.Digest, pushed)
		wantEqual(t, "archive", string(result.Archive), string(web("1.0.0+b")))
	}

	// The registry is on loopback, so a tenant needs it listed, even when the chart is in the cache.
	tenant := request
	tenant.Policy = listed(t, repository.URL(), registry.URL("other"))
	_ = wantType[*RefusedError](t, f.chartError(t, tenant, "not an allowed source"))
	tenant.Policy = listed(t, repository.URL(), registry.URL("charts"))
	f.mustChart(t, tenant)

	// It would accept the repository's login, which is not for it.
	private := newRegistry(t, withLogin, "1.0.0+b")
	pointAt(private.URL("charts/web"))
	_ = f.chartError(t, request, "401 Unauthorized")

	pointAt(registry.URL("Charts/" + chartserver.FailureBody))
	_ = f.chartError(t, request, "malformed URL")
}

func TestBadRepositories(t *testing.T) {
	repository := newRepository(t, chartserver.Options{}, "1.0.0")
	page := repository.PushFile("page", []byte(chartserver.FailureBody))
	for _, entry := range []chartserver.IndexEntry{
		{Name: "swapped", Digest: chartserver.Digest(web("2.0.0")), URLs: []string{"charts/web-1.0.0.tgz"}},
		{Name: "garbled", Digest: chartserver.FailureBody, URLs: []string{page}},
		{Name: "page", URLs: []string{page}},
		{Name: "lost", URLs: []string{"lost.tgz?sig=" + password}},
		{Name: "file", URLs: []string{"file:///" + chartserver.FailureBody}},
		{Name: "malformed", URLs: []string{"http://[" + chartserver.FailureBody}},
		{Name: "nowhere"},
	} {
		entry.Version = "1.0.0"
		repository.PushEntry(entry)
	}
	repository.PushChart("beta", "1.0.0-beta.1", web("1.0.0-beta.1"))
	for name, want := range map[string]string{
		"swapped": "does not match its digest", "garbled": "malformed digest", "page": "is not a gzipped tarball", "lost": "404 Not Found",
		"file": "is not HTTP or HTTPS", "malformed": "malformed URL", "nowhere": `has no chart "nowhere"`, "typo": `has no chart "typo"`,
		"beta": "has no release", "": "needs a name",
	} {
		request := requestFor(repository.URL()+"?sig="+password, "")
		request.Name = name
		_ = newFixture().chartError(t, request, want)
	}
	_ = newFixture().chartError(t, requestFor(repository.URL(), "2.x"), `has no version that matches "2.x"`)
	_ = newFixture().chartError(t, requestFor(repository.URL()+"/typo", ""), "cannot get index.yaml from "+repository.URL()+"/typo: 404")

	repository.PushFile("index.yaml", []byte("<html>"))
	_ = wantType[*renderer.Error](t, newFixture().chartError(t, requestFor(repository.URL(), ""), "cannot read the index of"))
}

func TestAnArchiveThatIsCalledGzipEncodedStaysPacked(t *testing.T) {
	server := newPeer(t, serveIndex("web.tgz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(web("1.0.0"))
	}))
	wantEqual(t, "archive", string(newFixture().mustChart(t, requestFor(server.URL, "")).Archive), string(web("1.0.0")))
}

func TestDownloadsAreLimited(t *testing.T) {
	announced := newPeer(t, serveIndex("web.tgz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(maxDownload+1))
	}))
	_ = newFixture().chartError(t, requestFor(announced.URL, ""), "larger than the limit of 64 MiB")

	compressed := newPeer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		zeros := make([]byte, mebibyte)
		for range maxDownload/mebibyte + 1 {
			_, _ = packer.Write(zeros)
		}
		_ = packer.Close()
	})
	_ = newFixture().chartError(t, requestFor(compressed.URL, ""), "larger than the limit of 64 MiB")
}

func TestAnUnchangedIndexIsNotSentOrParsedAgain(t *testing.T) {
	f := newFixture()
	server := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") == `"one"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("ETag", `"one"`)
		serveIndex("web.tgz", serveBytes(web("1.0.0")))(w, r)
	})
	withoutETag := newRepository(t, chartserver.Options{}, "1.0.0")
	for range 3 {
		wantEqual(t, "checked at", f.mustChart(t, requestFor(server.URL, "")).CheckedAt, f.clock.Now())
		f.mustChart(t, requestFor(withoutETag.URL(), ""))
		f.clock.Step(interval)
	}
	wantEqual(t, "the last request's condition", server.requests()[3].Header.Get("If-None-Match"), `"one"`)
	wantEqual(t, "indexes served", withoutETag.Requests("index.yaml"), 3)
	wantEqual(t, "indexes parsed", f.parsed.Load(), 2)
}

func TestAnEntryWithNoDigestIsDownloadedAgainEveryInterval(t *testing.T) {
	f, repository := newFixture(), newRepository(t, chartserver.Options{})
	repository.PushEntry(chartserver.IndexEntry{Name: "web", Version: "1.0.0", URLs: []string{repository.PushFile("web.tgz", web("first"))}})
	request := requestFor(repository.URL(), "1.0.0")
	f.mustChart(t, request)
	repository.PushFile("web.tgz", web("second"))
	f.clock.Step(interval - time.Second)
	wantEqual(t, "digest", f.mustChart(t, request).Digest, chartserver.Digest(web("first")))
	f.clock.Step(time.Second)
	wantEqual(t, "digest", f.mustChart(t, request).Digest, chartserver.Digest(web("second")))
}

func TestDownloadFromFlux(t *testing.T) {
	f, storage := newFixture(), newRepository(t, chartserver.Options{})
	tarball := chartserver.Package(map[string]string{"a.yaml": "{}"})
	artifactURL, artifactDigest := storage.PushFile("gitrepository/shop/app/1.tar.gz", tarball), chartserver.Digest(tarball)
	for _, written := range []string{artifactDigest, artifactDigest, digest.SHA512.FromBytes(tarball).String()} {
		got, err := f.Download(t.Context(), "shop", artifactURL, written)
		wantEqual(t, "error", err, nil)
		wantEqual(t, "content", string(got), string(tarball))
	}
	wantEqual(t, "downloads", storage.Requests(""), 2)

	for _, test := range []struct{ url, digest, want string }{
		{artifactURL, chartserver.Digest(nil), "does not match its digest"},
		{artifactURL, "", "must be a SHA-256"},
		{artifactURL, "blake3:" + strings.Repeat("0", 64), "must be a SHA-256"},
		{storage.URL() + "/other.tar.gz", artifactDigest, "404 Not Found"},
		{newPeer(t, redirectTo(artifactURL)).URL, artifactDigest, "redirects"},
		{"oci://" + storage.Host() + "/app", artifactDigest, "must start with http"},
	} {
		_, err := f.Download(t.Context(), "shop", test.url, test.digest)
		wantError(t, err, test.want)
		if strings.Contains(err.Error(), artifactDigest) {
			t.Errorf("the error gives away the content's digest: %v", err)
		}
	}
}
