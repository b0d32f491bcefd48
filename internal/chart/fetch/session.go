package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"
)

// session is one call of a Fetcher.
type session struct {
	fetcher   *Fetcher
	request   Request
	source    location
	accessID  accessID
	transport *transport
	// tokens are a registry's. They last for this call only.
	tokens auth.Cache

	started time.Time
	// notBefore is when an answer that can change must have been fetched after.
	notBefore time.Time
	// checkedAt is when the oldest such answer that was used was fetched.
	checkedAt time.Time
}

func (f *Fetcher) newSession(request Request, source location) *session {
	server := source.origin
	if source.scheme == schemeOCI {
		api := &url.URL{Scheme: schemeHTTPS, Host: apiHost(source.hostAsWritten)}
		if request.Insecure {
			api.Scheme = schemeHTTP
		}
		server = originOf(api)
	}
	access := request.Credentials.accessTo(server, source.withoutReference())
	now := f.options.Clock.Now()
	return &session{
		fetcher:   f,
		request:   request,
		source:    source,
		accessID:  sha256.Sum256(fmt.Appendf(nil, "%#v", access)),
		transport: &transport{fetcher: f, source: source, policy: request.Policy, access: access},
		tokens:    auth.NewCache(),
		started:   now,
		notBefore: now.Add(-request.MaxAge),
		checkedAt: now,
	}
}

// resource is something that a server has, and a cache may have.
type resource[V any] struct {
	cache *cache[V]
	name  string
	// immutable is true of what is named by its digest.
	immutable bool
	// load asks the server. It is given the outdated value, or the zero value.
	load func(outdated V) (V, error)
}

// get returns a resource from the cache if this session may use it, and otherwise from the server.
func (r resource[V]) get(ctx context.Context, s *session) (V, error) {
	var none V
	key := cacheKey{access: s.accessID, resource: r.name}
	if value, fresh := r.lookUp(s, key); fresh {
		return value, nil
	}
	if !r.cache.lock(ctx, key) {
		return none, &UnavailableError{Message: s.transport.describe(ctx, s.transport.access.server, ctx.Err()).Error(), RetryAfter: backoffBase}
	}
	defer r.cache.unlock(key)
	outdated, fresh := r.lookUp(s, key)
	if fresh {
		return outdated, nil
	}

	backoff, attempt := s.fetcher.backoff, backoffKey{tenant: s.request.Tenant, access: s.accessID, resource: r.name}
	if err := backoff.check(attempt); err != nil {
		return none, err
	}
	s.transport.unguarded, s.transport.withheld = nil, ""
	value, err := r.load(outdated)
	// A caller that gave up says nothing about the server.
	if failure, ok := errors.AsType[*UnavailableError](err); ok && !errors.Is(ctx.Err(), context.Canceled) {
		return none, backoff.failed(attempt, failure)
	}
	if err != nil {
		return none, err
	}
	backoff.succeeded(attempt)
	r.cache.put(key, cached[V]{value: value, fetchedAt: s.fetcher.options.Clock.Now(), unguarded: s.transport.unguarded})
	return value, nil
}

// lookUp returns the cached value, or the zero value if there is none that this session's policy could have fetched.
func (r resource[V]) lookUp(s *session, key cacheKey) (value V, fresh bool) {
	entry, found := r.cache.get(key, s.fetcher.options.Clock.Now())
	switch {
	case !found || slices.ContainsFunc(entry.unguarded, func(u *url.URL) bool { return !s.transport.lists(u) }):
		return value, false
	case r.immutable:
		return entry.value, true
	case !entry.fetchedAt.After(s.notBefore):
		return entry.value, false
	}
	if entry.fetchedAt.Before(s.checkedAt) {
		s.checkedAt = entry.fetchedAt
	}
	return entry.value, true
}
