package source

import (
	"context"
	"net/url"
	"sync"

	"fedstack.io/fedstack/internal/util/fair"
)

const (
	// maxFetches bounds memory, since each fetch may hold a whole download.
	maxFetches = 32
	// maxFetchesPerHost is for one namespace. It keeps a server that hangs from taking all of that namespace's slots.
	maxFetchesPerHost = 4
)

// fetchSlots limits how many fetches run at once. It is safe for concurrent use, and the zero value is ready.
type fetchSlots struct {
	mu     sync.Mutex
	all    *fair.Semaphore
	byHost map[hostKey]*hostSlots
}

type hostKey struct{ namespace, host string }

type hostSlots struct {
	taken chan struct{}
	// users counts the fetches that hold or await a slot.
	users int
}

// run calls fetch once there is a slot for it.
func (s *fetchSlots) run(ctx context.Context, namespace, rawURL string, fetch func() error) error {
	key := hostKey{namespace: namespace}
	if parsed, err := url.Parse(rawURL); err == nil {
		key.host = parsed.Host
	}
	host := s.enter(key)
	defer s.leave(key)
	select {
	case host.taken <- struct{}{}:
		defer func() { <-host.taken }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.all.Acquire(ctx, namespace); err != nil {
		return err
	}
	defer s.all.Release(namespace)
	return fetch()
}

func (s *fetchSlots) enter(key hostKey) *hostSlots {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all, s.byHost = fair.NewSemaphore(maxFetches), map[hostKey]*hostSlots{}
	}
	if s.byHost[key] == nil {
		s.byHost[key] = &hostSlots{taken: make(chan struct{}, maxFetchesPerHost)}
	}
	s.byHost[key].users++
	return s.byHost[key]
}

func (s *fetchSlots) leave(key hostKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byHost[key].users--
	if s.byHost[key].users == 0 {
		delete(s.byHost, key)
	}
}
