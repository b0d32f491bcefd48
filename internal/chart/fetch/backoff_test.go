package fetch

import (
	"net/http"
	"testing"
	"time"

	"fedstack.io/fedstack/test/chartserver"
)

func TestBackoffDoublesAndStartsAfreshAfterASuccess(t *testing.T) {
	repository, registry := newRepository(t, chartserver.Options{}, "1.0.0"), newRegistry(t, chartserver.Options{}, "1.0.0")
	for source, server := range map[string]*chartserver.Server{repository.URL(): &repository.Server, registry.URL("charts/web"): &registry.Server} {
		for status, message := range map[int]string{0: "the connection failed", 429: "answered 429 Too Many Requests", 503: "answered 503 Service Unavailable"} {
			f, request := newFixture(), requestFor(source, "1.x")
			request.MaxAge = 0
			failure := func() UnavailableError {
				t.Helper()
				return *wantType[*UnavailableError](t, f.chartError(t, request, message))
			}
			server.Fail(chartserver.Failure{Status: status})
			for _, seconds := range []float64{1, 2, 4, 8, 16, 32, 64, 120, 120} {
				before := server.Requests("")
				asked := failure()
				wantEqual(t, "delay", asked.RetryAfter.Seconds(), seconds)
				f.clock.Step(asked.RetryAfter - time.Millisecond)
				wantEqual(t, "during the pause", failure(), UnavailableError{Message: asked.Message, RetryAfter: time.Millisecond})
				wantEqual(t, "requests", server.Requests(""), before+1)
				f.clock.Step(time.Millisecond)
			}
			server.Recover()
			f.mustChart(t, request)
			server.Fail(chartserver.Failure{Status: status, Times: 1})
			wantEqual(t, "delay after a success", failure().RetryAfter, time.Second)
		}
	}
}

func TestRetryAfterPausesOneHostForOneTenantAndLogin(t *testing.T) {
	f, registry := newFixture(), newRegistry(t, chartserver.Options{}, "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	source := registry.URL("charts/web")
	f.mustChart(t, requestFor(source, "4.0.0"))
	registry.Fail(chartserver.Failure{Status: http.StatusTooManyRequests, RetryAfter: "300", Times: 1})
	for _, version := range []string{"1.0.0", "2.0.0"} {
		wantEqual(t, "delay", wantType[*UnavailableError](t, f.chartError(t, requestFor(source, version), "429")).RetryAfter, 5*time.Minute)
	}

	otherTenant, otherLogin := requestFor(source, "3.0.0"), requestFor(source, "1.0.0")
	otherTenant.Tenant, otherLogin.Credentials = "blog", credentialsOf(t, secret(keyUsername, "shop", keyPassword, password))
	otherHost, cached := requestFor(newRegistry(t, chartserver.Options{}, "1.0.0").URL("charts/web"), "1.0.0"), requestFor(source, "4.0.0")
	for _, request := range []Request{otherTenant, otherLogin, otherHost, cached} {
		f.mustChart(t, request)
	}
	f.clock.Step(5 * time.Minute)
	f.mustChart(t, requestFor(source, "1.0.0"))
}

func TestABrokenResourceDoesNotStarveItsHost(t *testing.T) {
	f := newFixture()
	server := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/broken/index.yaml" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		serveIndex("web.tgz", serveBytes(web("1.0.0")))(w, r)
	})
	for range 6 {
		f.clock.Step(backoffMax)
		_ = f.chartError(t, requestFor(server.URL+"/broken", ""), "500")
	}
	_ = f.chartError(t, requestFor(server.URL, ""), "500")
	f.clock.Step(backoffBase)
	f.mustChart(t, requestFor(server.URL, ""))
}

func TestOldPausesAreForgotten(t *testing.T) {
	f := newFixture()
	_ = f.backoff.failed(backoffKey{tenant: "gone", resource: "index"}, &UnavailableError{})
	f.clock.Step(3 * backoffMax)
	_ = f.backoff.failed(backoffKey{tenant: "shop", resource: "index"}, &UnavailableError{})
	wantEqual(t, "pauses, of a host and a resource", len(f.backoff.pauses), 2)
}

func TestParseRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Thu, 01 Jan 2026 00:01:30 GMT": 90 * time.Second, "9999999999999": time.Hour, "Fri, 01 Jan 2027 00:00:00 GMT": time.Hour,
		"": 0, "-5": 0, "soon": 0, "Wed, 31 Dec 2025 00:00:00 GMT": 0,
	} {
		wantEqual(t, header, parseRetryAfter(header, now), want)
	}
}
