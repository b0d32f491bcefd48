package fetch

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"fedstack.io/fedstack/test/chartserver"
)

func TestConcurrentTenantsShareOneDownload(t *testing.T) {
	f := newFixture()
	repository, registry := newRepository(t, chartserver.Options{}, "1.0.0"), newRegistry(t, chartserver.Options{}, "1.0.0")
	repository.PushChart("db", "1.0.0", chartserver.Chart("db", "1.0.0", nil))
	var calls sync.WaitGroup
	for i := range 24 {
		request := requestFor([]string{repository.URL(), repository.URL() + "/", registry.URL("charts/web")}[i%3], "1.x")
		request.Tenant, request.Name = fmt.Sprint("team-", i), []string{"web", "db"}[i%2]
		if i%4 > 0 {
			request.Policy = listed(t, request.URL)
		}
		calls.Go(func() {
			if _, err := f.Chart(t.Context(), request); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	wantEqual(t, "indexes", repository.Requests("index.yaml"), 1)
	wantEqual(t, "archives", repository.Requests(".tgz"), 2)
	wantEqual(t, "blobs", registry.Requests("/blobs/"), 1)
}

func TestWhatALoginFetchedNeedsThatLogin(t *testing.T) {
	f := newFixture()
	repository, registry := newRepository(t, withLogin, "1.0.0"), newRegistry(t, withLogin)
	pinned := registry.PushChart("charts/web", "1.0.0", web("1.0.0"))
	for _, source := range []string{repository.URL(), registry.URL("charts/web"), registry.URL("charts/web@" + pinned)} {
		request := requestFor(source, "")
		request.Credentials = credentialsOf(t, repository.BasicAuthSecret())
		f.mustChart(t, request)
		for _, credentials := range []Credentials{{}, credentialsOf(t, secret(keyUsername, "shop", keyPassword, "guess"))} {
			request.Credentials = credentials
			_ = f.chartError(t, request, "401")
		}
	}
}

func TestADigestDoesNotOpenAnotherRepository(t *testing.T) {
	f, registry := newFixture(), newRegistry(t, chartserver.Options{}, "1.0.0")
	pinned := f.mustChart(t, requestFor(registry.URL("charts/web"), "")).Digest
	_ = f.chartError(t, requestFor(registry.URL("other/web@"+pinned), ""), "404")
}

func TestWhenVersionsAreLookedUpAgain(t *testing.T) {
	repository, registry := newRepository(t, chartserver.Options{}), newRegistry(t, chartserver.Options{})
	for source, push := range map[string]func(version string){
		repository.URL():           func(version string) { repository.PushChart("web", version, web(version)) },
		registry.URL("charts/web"): func(version string) { registry.PushChart("charts/web", version, web(version)) },
	} {
		f := newFixture()
		push("1.0.0")
		first := f.mustChart(t, requestFor(source, "1.x"))
		push("1.1.0")
		f.clock.Step(interval - time.Second)
		cached := f.mustChart(t, requestFor(source, "1.x"))
		wantEqual(t, "within the interval", cached.Version, "1.0.0")
		wantEqual(t, "checked at", cached.CheckedAt, first.CheckedAt)

		f.clock.Step(time.Second)
		wantEqual(t, "after the interval", f.mustChart(t, requestFor(source, "1.x")).Version, "1.1.0")

		push("2.0.0")
		f.clock.Step(time.Second)
		wantEqual(t, "a version that the cache lacks", f.mustChart(t, requestFor(source, "2.x")).Version, "2.0.0")

		downloads := repository.Requests(".tgz") + registry.Requests("/blobs/")
		f.clock.Step(interval)
		f.mustChart(t, requestFor(source, "2.x"))
		wantEqual(t, "downloads of an unchanged chart", repository.Requests(".tgz")+registry.Requests("/blobs/"), downloads)
	}
}

func TestAReplacedArchiveIsFoundDespiteACachedIndex(t *testing.T) {
	f, repository := newFixture(), newRepository(t, chartserver.Options{}, "1.0.0", "2.0.0")
	f.mustChart(t, requestFor(repository.URL(), "1.0.0"))
	replaced := repository.PushChart("web", "2.0.0", web("replaced"))
	f.clock.Step(time.Second)
	wantEqual(t, "digest", f.mustChart(t, requestFor(repository.URL(), "2.0.0")).Digest, replaced)
}

func TestAHangingRequestHoldsNobodyElse(t *testing.T) {
	f := newFixture()
	hanging := make(chan struct{})
	var first sync.Once
	server := newPeer(t, func(w http.ResponseWriter, r *http.Request) {
		first.Do(func() {
			close(hanging)
			<-r.Context().Done()
		})
		serveIndex("web.tgz", serveBytes(web("1.0.0")))(w, r)
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	canceled, waiting := make(chan error, 1), make(chan error, 1)
	fetch := func(ctx context.Context, done chan<- error) {
		_, err := f.Chart(ctx, requestFor(server.URL, ""))
		done <- err
	}
	go fetch(ctx, canceled)
	<-hanging
	go fetch(t.Context(), waiting)
	f.mustChart(t, requestFor(newRepository(t, chartserver.Options{}, "1.0.0").URL(), ""))

	cancel()
	wantEqual(t, "the canceled call", <-canceled, context.Canceled)
	wantEqual(t, "the call that waited for it", <-waiting, nil)
}

func TestTheCacheIsBounded(t *testing.T) {
	const size = 10_000
	c, now := newCache(35_000, func(size int) int { return size }), time.Time{}
	put := func(name string, size int) { c.put(cacheKey{resource: name}, cached[int]{value: size, fetchedAt: now}) }
	names := func() (all string) {
		for element := c.byUse.Front(); element != nil; element = element.Next() {
			all += element.Value.(*cacheSlot[int]).key.resource
		}
		wantEqual(t, "keys", len(c.slots), len(all))
		return all
	}
	for _, name := range []string{"a", "b", "b", "c"} {
		put(name, size)
	}
	c.get(cacheKey{resource: "a"}, now)
	put("d", size)
	wantEqual(t, "when full", names(), "dac")

	c.get(cacheKey{resource: "c"}, now.Add(maxIdle+time.Second))
	wantEqual(t, "after the others were idle", names(), "c")

	put("e", 10*size)
	wantEqual(t, "with one entry over the limit", names(), "e")
}
