package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/mirror"
)

// heartbeatInterval is how often the page asks again although nothing has changed, for what is not watched.
const heartbeatInterval = 10 * time.Second

// statusError has the HTTP status for an error that is not the hub's.
type statusError struct {
	code int
	error
}

func failure(code int, format string, args ...any) error {
	return statusError{code, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	if known, isKnown := errors.AsType[statusError](err); isKnown {
		return known.code
	}
	if apierrors.IsForbidden(err) {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

// request is an HTTP request, with the hub as it was when that arrived.
type request struct {
	*http.Request
	*mirror.Snapshot
}

// answer turns a function into a handler that writes its result as JSON, or its error as text.
func answer[T any](s *Server, get func(request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		snapshot, err := s.awaitSnapshot(ctx)
		var result T
		if err == nil {
			result, err = get(request{r.WithContext(ctx), snapshot})
		}
		if err != nil {
			http.Error(w, text.Line(err.Error()), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // It fails only if the page has gone.
	}
}

// awaitSnapshot waits for the first read of the hub. Once there has been one, a hub that is lost is no error.
func (s *Server) awaitSnapshot(ctx context.Context) (*mirror.Snapshot, error) {
	for range s.mirror.Changes(ctx, heartbeatInterval) {
		switch snapshot := s.mirror.Snapshot(); {
		case snapshot.Stacks != nil && !apierrors.IsForbidden(snapshot.Err):
			return snapshot, nil
		case snapshot.Err != nil:
			return nil, snapshot.Err
		}
	}
	return nil, fmt.Errorf("reading the hub: %w", ctx.Err())
}

// connection is what the page's header says about the hub.
type connection struct {
	Hub string `json:"hub"`
	// Namespace is empty if all are shown.
	Namespace string `json:"namespace,omitempty"`
	// Lost says why the hub cannot be read now.
	Lost string `json:"lost,omitempty"`
	// Forbidden is true if it can be reached, but refuses the user.
	Forbidden bool `json:"forbidden,omitempty"`
}

// watch sends a server-sent event whenever what the page shows may have changed.
func (s *Server) watch(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for range s.mirror.Changes(r.Context(), heartbeatInterval) {
		state := connection{Hub: s.HubName, Namespace: s.Scope.Namespace}
		if err := s.mirror.Snapshot().Err; err != nil {
			state.Lost, state.Forbidden = text.Line(err.Error()), apierrors.IsForbidden(err)
		}
		encoded, _ := json.Marshal(state) //nolint:errchkjson // Strings always encode.
		fmt.Fprintf(w, "data: %s\n\n", encoded)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}
