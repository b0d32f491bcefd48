package chaos

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// lateMark is put in the query of a request that lands after its sender was told that it had timed out.
const lateMark = "late=true"

// saboteur stands between the controller and an API server.
type saboteur struct {
	on *atomic.Bool

	mu     sync.Mutex
	random *rand.Rand
	// late has the requests that are yet to land.
	late   sync.WaitGroup
	faults atomic.Int64
}

func (s *saboteur) draw(limit time.Duration) (percentile int, pause time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(100), time.Duration(s.random.Int64N(int64(limit)))
}

func (s *saboteur) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if r.Method != http.MethodGet {
		server = seeingThrough(server)
	}
	if !s.on.Load() {
		server.ServeHTTP(w, r)
		return
	}
	percentile, pause := s.draw(time.Second)
	watching, applying := r.URL.Query().Has("watch"), r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/configmaps/")
	if percentile >= 20 || r.Method == http.MethodGet && !watching && percentile < 7 {
		server.ServeHTTP(w, r)
		return
	}
	switch s.faults.Add(1); {
	case watching:
		cut, cancel := context.WithTimeout(r.Context(), 2*pause)
		defer cancel()
		server.ServeHTTP(w, r.WithContext(cut))
	case percentile < 3:
		// The write lands, and its answer is lost.
		server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case percentile < 7 && applying:
		s.landLate(r, server, pause)
		http.Error(w, "", http.StatusGatewayTimeout)
	case percentile == 7:
		panic(http.ErrAbortHandler)
	case percentile == 8:
		http.Error(w, "", http.StatusInternalServerError)
	default:
		select {
		case <-time.After(pause / 3):
			server.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// seeingThrough keeps a request going when its sender is killed. An API server logs a write whose sender
// has gone as failed, even if it lands, and the audit log would then not tell what the cluster holds.
func seeingThrough(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		// Given a context that never ends, a reverse proxy watches the sender's connection itself.
		detached, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
		defer cancel()
		whole := r.Clone(detached)
		whole.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(w, whole)
	})
}

func (s *saboteur) landLate(r *http.Request, server http.Handler, pause time.Duration) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	late := r.Clone(context.Background())
	late.Body, late.URL.RawQuery = io.NopCloser(bytes.NewReader(body)), r.URL.RawQuery+"&"+lateMark
	s.late.Go(func() {
		<-time.After(pause)
		server.ServeHTTP(httptest.NewRecorder(), late)
	})
}
