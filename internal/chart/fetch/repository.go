package fetch

import (
	"bytes"
	"cmp"
	"context"
	_ "crypto/sha512" // Digests may be SHA-384 or SHA-512.
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"fedstack.io/fedstack/internal/chart/renderer"
)

const indexFile = "index.yaml"

// parsedIndex is an HTTP repository's index.
type parsedIndex struct {
	charts renderer.Index
	// etag saves downloading an index that has not changed, and digest saves parsing it.
	etag   string
	digest digest.Digest
}

func (p parsedIndex) size() int {
	const perEntry = 64
	size := len(p.etag)
	for name, entries := range p.charts {
		size += perEntry + len(name)
		for _, entry := range entries {
			size += perEntry + len(entry.Version) + len(entry.Digest) + sizeOfStrings(entry.URLs)
		}
	}
	return size
}

func (s *session) fromRepository(ctx context.Context) (Result, error) {
	if s.request.Name == "" {
		return Result{}, invalid("a chart from an HTTP repository needs a name")
	}
	index, err := s.index(ctx)
	if err != nil {
		return Result{}, err
	}
	var entries []renderer.IndexEntry
	var versions []string
	for _, entry := range index.charts[s.request.Name] {
		if len(entry.URLs) > 0 {
			entries, versions = append(entries, entry), append(versions, entry.Version)
		}
	}
	if len(entries) == 0 {
		return Result{}, notFound("%s has no chart %q", s.source, s.request.Name)
	}
	chosen, err := chooseVersion(versions, s.request.Version, semver.NewVersion)
	if err != nil {
		return Result{}, err
	}
	if chosen < 0 {
		return Result{}, noVersion(fmt.Sprintf("chart %q in %s", s.request.Name, s.source), s.request.Version)
	}
	entry := entries[chosen]
	what := fmt.Sprintf("chart %s %s", s.request.Name, entry.Version)
	target, err := entryURL(s.source, entry.URLs[0])
	if err != nil {
		return Result{}, unusable("the index of %s has a malformed URL for %s", s.source, what)
	}
	if target.Scheme == schemeOCI {
		return s.fromEntryInRegistry(ctx, target, entry.Version, what)
	}
	want, err := entryDigest(entry.Digest)
	if err != nil {
		return Result{}, unusable("the index of %s has a malformed digest for %s", s.source, what)
	}
	found, err := s.download(ctx, target, want, what)
	return Result{Version: entry.Version, Digest: found.digest.String(), Archive: found.content}, err
}

// fromEntryInRegistry follows an index entry with an oci:// URL. The registry's digest pins the chart, not the entry's.
func (s *session) fromEntryInRegistry(ctx context.Context, target *url.URL, version, what string) (Result, error) {
	source, err := locationOf(target)
	var reference ociReference
	if err == nil {
		reference, err = parseOCIReference(source)
	}
	if err != nil {
		return Result{}, unusable("the index of %s has a malformed URL for %s", s.source, what)
	}
	request := s.request
	request.Version = cmp.Or(reference.tag, version)
	registry := s.fetcher.newSession(request, source)
	if !s.transport.access.maySendTo(registry.transport.access.server) {
		// That login is for the repository's host. A Docker config may have another for the registry.
		request.Credentials.basic = login{}
		registry = s.fetcher.newSession(request, source)
	}
	registry.notBefore, registry.checkedAt = s.notBefore, s.checkedAt
	result, err := registry.fromRegistry(ctx, kindChart)
	result.Version, s.checkedAt = version, registry.checkedAt
	return result, err
}

// entryURL resolves an index entry. A relative one gets the repository's query, which may be its credential.
func entryURL(repository location, reference string) (*url.URL, error) {
	target, err := repository.url(indexFile).Parse(reference)
	if err != nil {
		return nil, err
	}
	if relative, _ := url.Parse(reference); relative.Host == "" {
		target.RawQuery = cmp.Or(target.RawQuery, repository.query)
	}
	return target, nil
}

// entryDigest returns an empty digest for an entry that has none.
func entryDigest(written string) (digest.Digest, error) {
	if written == "" {
		return "", nil
	}
	if !strings.Contains(written, ":") {
		written = "sha256:" + written
	}
	return digest.Parse(strings.ToLower(written))
}

func (s *session) index(ctx context.Context) (parsedIndex, error) {
	target := s.source.url(indexFile)
	return resource[parsedIndex]{cache: s.fetcher.indexes, name: target.String(), load: func(outdated parsedIndex) (parsedIndex, error) {
		header := http.Header{}
		if outdated.etag != "" {
			header.Set("If-None-Match", outdated.etag)
		}
		answer, err := s.httpGet(ctx, target, header, indexFile)
		if err != nil || answer.notModified {
			return outdated, err
		}
		index := parsedIndex{charts: outdated.charts, etag: answer.etag, digest: digest.FromBytes(answer.content)}
		if index.digest == outdated.digest {
			return index, nil
		}
		if index.charts, err = s.fetcher.options.Renderer.ReadIndex(ctx, renderer.IndexRequest{Tenant: s.request.Tenant, Index: answer.content}); err != nil {
			return parsedIndex{}, fmt.Errorf("cannot read the index of %s: %w", s.source, err)
		}
		return index, nil
	}}.get(ctx, s)
}

// download gets an archive over HTTP. With no digest to check, it is fetched again as often as an index.
func (s *session) download(ctx context.Context, target *url.URL, want digest.Digest, what string) (archive, error) {
	name := target.String() + " " + want.String()
	return resource[archive]{cache: s.fetcher.archives, name: name, immutable: want != "", load: func(archive) (archive, error) {
		// Some servers call a .tgz gzip-encoded, and net/http would then unpack it.
		answer, err := s.httpGet(ctx, target, http.Header{"Accept-Encoding": {"identity"}}, what)
		if err != nil {
			return archive{}, err
		}
		if want != "" && want.Algorithm().FromBytes(answer.content) != want {
			return archive{}, unusable("%s from %s does not match its digest %s", what, s.source, want)
		}
		if !isGzip(answer.content) {
			return archive{}, unusable("%s from %s is not a gzipped tarball", what, s.source)
		}
		return archive{content: answer.content, digest: digest.FromBytes(answer.content)}, nil
	}}.get(ctx, s)
}

func isGzip(content []byte) bool {
	return bytes.HasPrefix(content, []byte{0x1f, 0x8b})
}

type httpAnswer struct {
	content     []byte
	etag        string
	notModified bool
}

func (s *session) httpGet(ctx context.Context, target *url.URL, header http.Header, what string) (httpAnswer, error) {
	request := (&http.Request{Method: http.MethodGet, URL: target, Header: header}).WithContext(ctx)
	if login := s.transport.access.login; login.username != "" || login.password != "" {
		request.SetBasicAuth(login.username, login.password)
	}
	response, err := s.transport.client().Do(request)
	if err != nil {
		return httpAnswer{}, cmp.Or(ownError(err), unusable("cannot get %s from %s: the answer is malformed", what, s.source))
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotModified && header.Get("If-None-Match") != "":
		return httpAnswer{notModified: true}, nil
	case response.StatusCode != http.StatusOK:
		return httpAnswer{}, s.transport.statusError(what, response.StatusCode)
	case response.ContentLength > maxDownload:
		return httpAnswer{}, tooLarge(fmt.Sprintf("%s from %s", what, s.source))
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxDownload+1))
	if err != nil {
		return httpAnswer{}, err
	}
	if len(content) > maxDownload {
		return httpAnswer{}, tooLarge(fmt.Sprintf("%s from %s", what, s.source))
	}
	return httpAnswer{content: content, etag: response.Header.Get("ETag")}, nil
}
