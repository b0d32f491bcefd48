package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// TimeoutError means that a cluster stayed silent for too long.
type TimeoutError struct{ After time.Duration }

func (e *TimeoutError) Error() string { return fmt.Sprintf("no answer within %s", e.After) }

// silenceLimit ends a request when its server is silent for too long. Unlike the timeout of an http.Client, it cuts
// off neither a long answer nor a stream, and it also covers a credential plugin that hangs.
type silenceLimit struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (s silenceLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(s.timeout, func() { cancel(&TimeoutError{After: s.timeout}) })
	defer timer.Stop()
	response, err := s.roundTripUntilDone(request.WithContext(ctx))
	if err != nil {
		cancel(err)
		return nil, context.Cause(ctx)
	}
	body := &limitedBody{ReadCloser: response.Body, cancel: cancel, cause: func() error { return context.Cause(ctx) }}
	if query := request.URL.Query(); query.Get("watch") != "true" && query.Get("follow") != "true" {
		body.timer, body.timeout = timer, s.timeout
	}
	response.Body = body
	return response, nil
}

// roundTripUntilDone leaves a request behind when its context ends, because client-go does not interrupt a plugin.
func (s silenceLimit) roundTripUntilDone(request *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	results := make(chan result)
	go func() {
		response, err := s.next.RoundTrip(request)
		select {
		case results <- result{response, err}:
		case <-request.Context().Done():
			if err == nil {
				_ = response.Body.Close() // Nobody is left to tell.
			}
		}
	}()
	select {
	case answer := <-results:
		return answer.response, answer.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

type limitedBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
	cause  func() error
	// timer is nil for a stream. It runs only during a read, so that a slow reader such as a pager does not count.
	timer   *time.Timer
	timeout time.Duration
}

func (b *limitedBody) Read(buffer []byte) (int, error) {
	if b.timer != nil {
		b.timer.Reset(b.timeout)
		defer b.timer.Stop()
	}
	count, err := b.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) && b.cause() != nil {
		err = b.cause()
	}
	return count, err
}

func (b *limitedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
