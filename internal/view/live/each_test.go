package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestClustersThatHangDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy := newTestCluster(t)
		var started atomic.Int32
		// As a credential plugin does, this ignores the context of the request.
		transport := roundTripFunc(func(request *http.Request) (*http.Response, error) {
			if request.URL.Host == "last" {
				return healthy.RoundTrip(request)
			}
			started.Add(1)
			<-t.Context().Done()
			return nil, t.Context().Err()
		})
		var clusters []string
		for i := range 499 {
			clusters = append(clusters, fmt.Sprint("hangs-", i))
		}
		start, timeouts := time.Now(), 0
		updates := Each(t.Context(), append(clusters, "last"), fleetOf(transport).Connect, GetRequest{Kinds: []string{"pods"}}.Read)
		synctest.Wait()
		if got := started.Load(); got != maxStarting {
			t.Errorf("%d clusters were dialed at once, want %d", got, maxStarting)
		}
		if first := <-updates; first.Cluster != "last" || len(first.Items) != 3 || time.Since(start) > 2*time.Second {
			t.Errorf("got %+v after %s", first, time.Since(start))
		}
		for update := range updates {
			if update.Err != nil && Explain(update.Err) == "no answer within 10s" {
				timeouts++
			}
		}
		if took := time.Since(start); timeouts != len(clusters) || took > DefaultTimeout+2*time.Second {
			t.Errorf("%d clusters timed out, after %s", timeouts, took)
		}
	})
}

func TestOnlySilenceEndsARequest(t *testing.T) {
	for name, test := range map[string]struct {
		query                  string
		serverGap, clientPause time.Duration
		wantTimeout            bool
	}{
		"a long answer":     {serverGap: 9 * time.Second},
		"a slow reader":     {clientPause: time.Hour},
		"a quiet stream":    {query: "follow=true", serverGap: time.Hour},
		"a stalling answer": {serverGap: time.Hour, wantTimeout: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := roundTripFunc(func(request *http.Request) (*http.Response, error) {
				reader, writer := io.Pipe()
				context.AfterFunc(request.Context(), func() { writer.CloseWithError(context.Canceled) })
				go func() {
					defer writer.Close()
					for range 3 {
						select {
						case <-time.After(test.serverGap):
							fmt.Fprint(writer, "x")
						case <-request.Context().Done():
							writer.CloseWithError(context.Canceled)
							return
						}
					}
				}()
				return &http.Response{Body: reader}, nil
			})
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://eu/?"+test.query, nil)
			response, err := silenceLimit{next: server, timeout: DefaultTimeout}.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			<-time.After(test.clientPause)
			body, err := io.ReadAll(response.Body)
			if _, timedOut := errors.AsType[*TimeoutError](err); timedOut != test.wantTimeout || !timedOut && string(body) != "xxx" {
				t.Errorf("%s: got %q (%v)", name, body, err)
			}
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	transport := roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if request.URL.Host != "eu" {
			t.Errorf("a request went to %s", request.URL)
		}
		return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"https://elsewhere/"}}, Body: io.NopCloser(strings.NewReader(""))}, nil
	})
	if _, err := fleetOf(transport).ObjectEvents(t.Context(), "eu", webRef, false); err == nil {
		t.Error("got no error")
	}
}
