// Package fetch downloads charts and artifacts from Helm HTTP repositories, OCI registries and Flux's
// source-controller. It touches no API server, starts no goroutine of its own, and unpacks nothing.
//
// URLs come from tenants, and answers from servers that tenants choose. So every request goes through transport,
// which applies the Policy and keeps credentials to their host, and no error quotes an answer.
package fetch

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/utils/clock"

	"fedstack.io/fedstack/internal/chart/renderer"
)

const (
	mebibyte = 1 << 20
	// maxDownload limits an archive as it is stored, and an index after decompression.
	maxDownload = 64 * mebibyte
	// fetchTimeout bounds one call, with all its requests.
	fetchTimeout = 2 * time.Minute

	archiveCacheSize = 64 * mebibyte
	indexCacheSize   = 32 * mebibyte
	tagCacheSize     = 4 * mebibyte
)

// IndexReader parses a repository's index. *renderer.Pool is one.
type IndexReader interface {
	ReadIndex(context.Context, renderer.IndexRequest) (renderer.Index, error)
}

// Options configure a Fetcher. Both fields are required.
type Options struct {
	Renderer IndexReader
	Clock    clock.PassiveClock
}

// Request names a chart or an artifact.
type Request struct {
	// Tenant is the namespace that asks. Each has its own backoff.
	Tenant string
	// URL is an HTTP repository's, or oci://HOST/REPOSITORY with an optional :TAG or @DIGEST.
	URL string
	// Name is the chart's name in an HTTP repository.
	Name string
	// Version is a version or a semver range. Without it, and without a tag or a digest in the URL, a chart is
	// the highest release and an artifact is the tag "latest".
	Version string
	// Insecure speaks plain HTTP to an OCI registry.
	Insecure    bool
	Credentials Credentials
	Policy      Policy
	// MaxAge is how old a cached index, list of tags or tag may be. A version that they lack is always looked
	// up again. What is named by its digest never gets old.
	MaxAge time.Duration
}

// Result is a chart or an artifact.
type Result struct {
	// Version is the version or tag that was chosen. It is empty if the URL has only a digest.
	Version string
	// Digest is that of the OCI manifest, or of the archive from an HTTP repository, as "sha256:HEX".
	Digest string
	// Commit is the source revision that an OCI manifest records, such as "main@sha1:HEX".
	Commit string
	// Archive is a gzipped tarball. It is shared, and must not be changed.
	Archive []byte
	// CheckedAt is when the server last confirmed the choice. The next lookup is due MaxAge later.
	CheckedAt time.Time
}

// Fetcher downloads, caches and backs off. Its methods block, and may be called concurrently. Callers limit how
// many calls run at once, since each may hold a whole download in memory.
type Fetcher struct {
	options Options
	backoff *backoff

	indexes  *cache[parsedIndex]
	tagLists *cache[[]string]
	tags     *cache[digest.Digest]
	archives *cache[archive]

	// Tests replace these, so that they need no network and little time.
	timeout time.Duration
	proxy   func(*http.Request) (*url.URL, error)
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// archive is a download.
type archive struct {
	content []byte
	digest  digest.Digest
	commit  string
}

// New returns a Fetcher that uses the proxies of the environment.
func New(options Options) *Fetcher {
	return &Fetcher{
		options:  options,
		backoff:  newBackoff(options.Clock),
		indexes:  newCache(indexCacheSize, parsedIndex.size),
		tagLists: newCache(tagCacheSize, sizeOfStrings),
		tags:     newCache(tagCacheSize, func(d digest.Digest) int { return len(d) }),
		archives: newCache(archiveCacheSize, func(a archive) int { return cap(a.content) }),
		timeout:  fetchTimeout,
		proxy:    http.ProxyFromEnvironment,
		resolve:  net.DefaultResolver.LookupNetIP,
	}
}

// Chart fetches a packaged chart from an HTTP repository or an OCI registry.
func (f *Fetcher) Chart(ctx context.Context, request Request) (Result, error) {
	return f.fetch(ctx, request, func(ctx context.Context, s *session) (Result, error) {
		if s.source.scheme == schemeOCI {
			return s.fromRegistry(ctx, kindChart)
		}
		return s.fromRepository(ctx)
	})
}

// Artifact fetches a tarball of manifests from an OCI registry.
func (f *Fetcher) Artifact(ctx context.Context, request Request) (Result, error) {
	return f.fetch(ctx, request, func(ctx context.Context, s *session) (Result, error) {
		if s.source.scheme != schemeOCI {
			return Result{}, invalid("an artifact's url must start with oci://")
		}
		return s.fromRegistry(ctx, kindArtifact)
	})
}

// Download fetches the artifact that the status of a Flux source names, and checks its digest. The result is
// shared, and must not be changed.
func (f *Fetcher) Download(ctx context.Context, tenant, artifactURL, artifactDigest string) ([]byte, error) {
	source, err := parseLocation(artifactURL)
	if err != nil {
		return nil, err
	}
	if source.scheme == schemeOCI {
		return nil, invalid("the URL of a Flux artifact must start with http:// or https://")
	}
	want, err := digest.Parse(artifactDigest)
	if err != nil {
		return nil, invalid("the artifact's digest must be a SHA-256, SHA-384 or SHA-512, as in sha256:HEX")
	}
	result, err := f.fetch(ctx, Request{Tenant: tenant, URL: artifactURL, Policy: AnyURL()}, func(ctx context.Context, s *session) (Result, error) {
		s.transport.fromFlux = true
		found, err := s.download(ctx, source.url(), want, "the artifact")
		return Result{Archive: found.content}, err
	})
	return result.Archive, err
}

func (f *Fetcher) fetch(ctx context.Context, request Request, find func(context.Context, *session) (Result, error)) (Result, error) {
	source, err := parseLocation(request.URL)
	if err != nil {
		return Result{}, err
	}
	if !request.Policy.allows(source) {
		return Result{}, &RefusedError{URL: source.String()}
	}
	limited, cancel := context.WithTimeoutCause(ctx, f.timeout, errTimeout)
	defer cancel()
	s := f.newSession(request, source)

	result, err := find(limited, s)
	if _, down := errors.AsType[*UnavailableError](err); err != nil && !down && s.checkedAt.Before(s.started) {
		// The failure may rest on an old answer: the version is new, or it was replaced.
		s.notBefore, s.checkedAt = s.started, s.started
		result, err = find(limited, s)
	}
	if err != nil {
		if ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		return Result{}, err
	}
	result.CheckedAt = s.checkedAt
	return result, nil
}
