package fetch

import (
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	backoffBase = time.Second
	backoffMax  = 2 * time.Minute
	// maxRetryAfter limits the pause that a server can ask for.
	maxRetryAfter = time.Hour
)

// backoffKey is a host as one tenant sees it with one credential, so nobody else can cause its pause.
type backoffKey struct {
	tenant string
	access accessID
	// resource is empty for the host as a whole.
	resource string
}

type pause struct {
	until   time.Time
	delay   time.Duration
	message string
}

// backoff pauses the requests to a host that fails. The whole host waits for as long as it asks, or else for
// backoffBase. Only the resource that failed waits longer each time, so that it cannot starve the others.
type backoff struct {
	clock  clock.PassiveClock
	mu     sync.Mutex
	pauses map[backoffKey]pause
}

func newBackoff(clock clock.PassiveClock) *backoff {
	return &backoff{clock: clock, pauses: map[backoffKey]pause{}}
}

func (k backoffKey) host() backoffKey {
	k.resource = ""
	return k
}

// check returns an *UnavailableError during a pause.
func (b *backoff) check(key backoffKey) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	longest := b.pauses[key]
	if host := b.pauses[key.host()]; host.until.After(longest.until) {
		longest = host
	}
	if left := longest.until.Sub(b.clock.Now()); left > 0 {
		return &UnavailableError{Message: longest.message, RetryAfter: left}
	}
	return nil
}

// failed starts a pause, and returns the failure with its length.
func (b *backoff) failed(key backoffKey, failure *UnavailableError) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	maps.DeleteFunc(b.pauses, func(_ backoffKey, p pause) bool { return now.Sub(p.until) > 2*backoffMax })

	if until := now.Add(max(backoffBase, failure.RetryAfter)); until.After(b.pauses[key.host()].until) {
		b.pauses[key.host()] = pause{until: until, message: failure.Message}
	}
	delay := min(max(2*b.pauses[key].delay, backoffBase), backoffMax)
	wait := max(delay, failure.RetryAfter)
	b.pauses[key] = pause{until: now.Add(wait), delay: delay, message: failure.Message}
	return &UnavailableError{Message: failure.Message, RetryAfter: wait}
}

func (b *backoff) succeeded(key backoffKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.pauses, key)
}

// parseRetryAfter reads seconds or a date. It returns zero for anything else.
func parseRetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
