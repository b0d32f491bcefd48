package watch

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

var (
	configMaps     = apicatalog.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespaced: true}
	shopConfigMaps = Query{Resource: configMaps.GroupVersionResource, Namespace: "shop"}

	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role allows it"))
)

func inShop(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

func putConfigMap(server *kubetest.Server, key types.NamespacedName) *unstructured.Unstructured {
	return server.Put("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: b}}", key.Namespace, key.Name)
}

// startPool returns a pool whose first reads of discovery are over.
func startPool(t *testing.T, server *kubetest.Server, options Options) *Pool {
	t.Helper()
	pool, err := NewPool(t.Context(), server.Config(), server.HTTPClient(), options)
	if err != nil {
		t.Fatal(err)
	}
	kubetest.Advance(5 * time.Second)
	server.TakeRequests()
	return pool
}

// testWatcher is a Watcher that remembers whether it has been notified.
type testWatcher struct {
	*Watcher
	t        *testing.T
	notified atomic.Bool
}

func newTestWatcher(t *testing.T, pool *Pool) *testWatcher {
	t.Helper()
	w := &testWatcher{t: t}
	w.Watcher = pool.NewWatcher(func() { w.notified.Store(true) })
	return w
}

func (w *testWatcher) expectNotified(want bool, when string) {
	w.t.Helper()
	synctest.Wait()
	if got := w.notified.Swap(false); got != want {
		w.t.Errorf("%s: notified is %t, want %t", when, got, want)
	}
}

// expectVersion subscribes to a ConfigMap in the namespace shop, lets the pool settle, and checks what it has.
func (w *testWatcher) expectVersion(name, want, when string) {
	w.t.Helper()
	w.Get(shopConfigMaps, inShop(name))
	synctest.Wait()
	if got := versionIn(w.Get(shopConfigMaps, inShop(name))); got != want {
		w.t.Errorf("%s: %s is at version %s, want %s", when, name, got, want)
	}
}

// expectFirstList starts the watch, and keeps its list back until the watcher has seen an unknown object.
func (w *testWatcher) expectFirstList(server *kubetest.Server, name string) {
	w.t.Helper()
	subscribed := make(chan struct{})
	server.Intercept(func(kubetest.Request) error {
		<-subscribed
		return nil
	})
	if result := w.Get(shopConfigMaps, inShop(name)); result.Known {
		w.t.Errorf("before the first list, got %+v", result)
	}
	close(subscribed)
	w.expectNotified(true, "after the first list")
}

func expectOpenWatches(t *testing.T, server *kubetest.Server, want int, when string) {
	t.Helper()
	synctest.Wait()
	if got := len(server.OpenWatches("configmaps")); got != want {
		t.Errorf("%s: %d watches are open, want %d", when, got, want)
	}
}

func TestWatchersShareAWatchAndHearOnlyOfTheirOwnObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		a := putConfigMap(server, inShop("a"))
		pool := startPool(t, server, Options{})
		ofA, ofB, ofAll := newTestWatcher(t, pool), newTestWatcher(t, pool), newTestWatcher(t, pool)

		ofA.expectFirstList(server, "a")
		ofA.expectVersion("a", a.GetResourceVersion(), "at first")
		ofB.expectVersion("b", "absent", "at first")
		ofAll.List(shopConfigMaps)
		expectOpenWatches(t, server, 1, "with three watchers")

		b := putConfigMap(server, inShop("b"))
		ofA.expectNotified(false, "after another object changed")
		ofB.expectNotified(true, "after its own object changed")
		ofAll.expectNotified(true, "after a listed object changed")
		ofB.expectVersion("b", b.GetResourceVersion(), "after the event")
		if objects, result := ofAll.List(shopConfigMaps); len(objects) != 2 || !result.Known {
			t.Errorf("listed %d objects with %+v, want 2", len(objects), result)
		}
		if lists := server.TakeRequests().Matching("list", "configmaps"); len(lists) != 1 || lists[0].Query.Has("resourceVersion") {
			t.Errorf("got the lists %v, want one consistent list", lists)
		}
	})
}

func TestAWatchStopsWithItsLastUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		pool := startPool(t, server, Options{})
		first, second := newTestWatcher(t, pool), newTestWatcher(t, pool)
		first.expectVersion("a", "absent", "at first")
		second.expectVersion("a", "absent", "at first")

		first.Close()
		second.ReleaseUnused()
		expectOpenWatches(t, server, 1, "while one watcher still uses it")
		first.notified.Store(false)
		putConfigMap(server, inShop("a"))
		first.expectNotified(false, "after Close")
		second.expectNotified(true, "after ReleaseUnused kept the subscription")

		second.ReleaseUnused()
		expectOpenWatches(t, server, 0, "after a reconcile that did not use it")
	})
}

func TestABrokenWatchIsListedAgainAndOneThatTimedOutIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		old := putConfigMap(server, inShop("a"))
		restore := server.Backup()
		putConfigMap(server, inShop("a"))
		latest := putConfigMap(server, inShop("a"))
		watcher := newTestWatcher(t, startPool(t, server, Options{}))
		watcher.expectVersion("a", latest.GetResourceVersion(), "at first")

		server.TakeRequests()
		kubetest.Advance(11 * time.Minute)
		requests := server.TakeRequests()
		if len(requests.Matching("watch", "configmaps")) == 0 || len(requests.Matching("list", "configmaps")) != 0 {
			t.Errorf("after a timeout, got %v, want a new watch and no list", requests)
		}

		kubetest.Advance(2 * time.Second) // The reflector takes a watch that ends within a second for a failure.
		restore()
		watcher.expectVersion("a", old.GetResourceVersion(), "after a restore")
		// This version is lower than the one that the reflector would resume from.
		b := putConfigMap(server, inShop("b"))
		watcher.expectVersion("b", b.GetResourceVersion(), "after the first change to the restored server")
	})
}

func TestEveryListIsReadInPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		watcher := newTestWatcher(t, startPool(t, server, Options{}))
		last := putConfigMap(server, inShop("last"))
		for i := range pageSize {
			putConfigMap(server, inShop(fmt.Sprint("filler-", i)))
		}
		for _, when := range []string{"at first", "after a broken watch"} {
			kubetest.Advance(time.Minute)
			watcher.expectVersion("last", last.GetResourceVersion(), when)
			if pages := len(server.TakeRequests().Matching("list", "configmaps")); pages != 2 {
				t.Errorf("%s: got %d pages, want 2", when, pages)
			}
			server.BreakWatches()
		}
	})
}

func TestObjectsAreUnknownWhileTheirWatchFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		a := putConfigMap(server, inShop("a"))
		var failures atomic.Int32
		watcher := newTestWatcher(t, startPool(t, server, Options{OnFailure: func(error) { failures.Add(1) }}))
		watcher.expectFirstList(server, "a")
		watcher.expectVersion("a", a.GetResourceVersion(), "at first")

		server.Intercept(func(kubetest.Request) error { return errForbidden })
		server.BreakWatches()
		kubetest.Advance(time.Second)
		watcher.expectNotified(true, "when the watch began to fail")
		if result := watcher.Get(shopConfigMaps, inShop("a")); result.Known || !apierrors.IsForbidden(result.Err) {
			t.Errorf("got %+v, want an unknown object and the server's error", result)
		}
		kubetest.Advance(time.Minute)
		watcher.expectNotified(false, "while it kept failing")
		if got := failures.Load(); got < 2 || got > 15 {
			t.Errorf("%d failures were reported in a minute, want retries with a backoff", got)
		}

		server.Intercept(nil)
		kubetest.Advance(20 * time.Second)
		watcher.expectNotified(true, "when the watch recovered")
		watcher.expectVersion("a", a.GetResourceVersion(), "after the recovery")
	})
}

func TestALateEventDoesNotUndoOurOwnWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		pool := startPool(t, server, Options{})
		watcher := newTestWatcher(t, pool)
		watcher.expectVersion("a", "absent", "at first")

		releaseEvent := server.DelayEvents()
		putConfigMap(server, inShop("a"))
		ours := putConfigMap(server, inShop("a"))
		later := putConfigMap(server, inShop("a"))
		pool.RecordWrite(shopConfigMaps, ours, true)
		watcher.expectVersion("a", ours.GetResourceVersion(), "before any event")
		releaseEvent()
		watcher.expectVersion("a", ours.GetResourceVersion(), "after the event of an earlier write")
		releaseEvent()
		releaseEvent()
		watcher.expectVersion("a", later.GetResourceVersion(), "after the event of a later write")

		server.Delete(later)
		pool.RecordDelete(shopConfigMaps, later)
		watcher.expectVersion("a", "absent", "after our own delete")
	})
}

// expectNamed creates the ConfigMaps, and checks that GetNamed finds them all.
func expectNamed(t *testing.T, server *kubetest.Server, watcher *testWatcher, keys []types.NamespacedName) {
	t.Helper()
	for _, key := range keys {
		want := putConfigMap(server, key)
		var got Result
		// The first call starts a watch, and the second may fall back to another.
		for range 3 {
			got = watcher.GetNamed(configMaps, key)
			synctest.Wait()
		}
		if versionIn(got) != want.GetResourceVersion() || got.Object.Object["data"] == nil {
			t.Errorf("%s: got %+v, want the whole object at version %s", key, got, want.GetResourceVersion())
		}
	}
}

func TestManyNamesShareOneWatch(t *testing.T) {
	for name, intercept := range map[string]func(kubetest.Request) error{
		"with all rights": nil,
		"without the right to get": func(request kubetest.Request) error {
			if request.Verb == "get" && request.Resource == "configmaps" {
				return errForbidden
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := kubetest.NewServer(t)
				server.Intercept(intercept)
				watcher := newTestWatcher(t, startPool(t, server, Options{}))
				var keys []types.NamespacedName
				for i := range maxWatchesOfKindInNamespace + 3 {
					keys = append(keys, inShop(fmt.Sprint("name-", i)))
				}
				expectNamed(t, server, watcher, keys)
				expectOpenWatches(t, server, maxWatchesOfKindInNamespace+1, "beyond the limit")

				last := keys[len(keys)-1]
				server.Delete(server.Get("ConfigMap", last.Namespace, last.Name))
				synctest.Wait()
				if got := versionIn(watcher.GetNamed(configMaps, last)); got != "absent" {
					t.Errorf("a deleted object is %s, want absent", got)
				}

				watcher.Close()
				expectOpenWatches(t, server, 0, "after Close")
				expectNamed(t, server, watcher, keys[:2])
				expectOpenWatches(t, server, 2, "under the limit again")
			})
		})
	}
}

func TestNamesFallBackToTheirNamespaceIfAClusterWideWatchIsForbidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		watcher := newTestWatcher(t, startPool(t, server, Options{}))
		var refused atomic.Bool
		server.Intercept(func(request kubetest.Request) error {
			if request.Resource == "configmaps" && request.Namespace == "" {
				refused.Store(true)
				return errForbidden
			}
			return nil
		})
		var keys []types.NamespacedName
		for i := range maxWatchesOfKind + 1 {
			keys = append(keys, types.NamespacedName{Namespace: fmt.Sprint("tenant-", i), Name: "a"})
		}
		expectNamed(t, server, watcher, keys)
		if !refused.Load() {
			t.Error("no watch for all namespaces was tried")
		}
	})
}

func TestOnlyANotFoundAboutTheObjectMeansThatItIsAbsent(t *testing.T) {
	resource := configMaps.GroupResource()
	if err := ignoreMissingObject(apierrors.NewNotFound(resource, "a"), "a"); err != nil {
		t.Errorf("a missing object gave %v", err)
	}
	for name, err := range map[string]error{
		"a kind that is not served": apierrors.NewNotFound(schema.GroupResource{}, ""),
		"a plain 404 page":          apierrors.NewGenericServerResponse(404, "GET", resource, "a", "not found", 0, true),
	} {
		if ignoreMissingObject(err, "a") == nil {
			t.Errorf("%s was taken for a missing object", name)
		}
	}
}
