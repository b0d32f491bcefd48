package stack

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

const fromRegistry = "members: [{name: web, chart: {url: 'oci://registry/web', version: 1.x}}]"

// scriptedRegistry is also the renderer. Its chart has a ConfigMap and a delete hook.
type scriptedRegistry struct {
	source.Fetcher
	source.Renderer
	// version is "down" for an outage, and empty for a registry that never answers.
	version        atomic.Pointer[string]
	calls, hanging atomic.Int32
}

func (h *testHub) addRegistry(version string) *scriptedRegistry {
	registry := &scriptedRegistry{}
	registry.version.Store(&version)
	h.packages.Fetcher, h.packages.Renderer = registry, registry
	h.server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {%s: 'oci://registry'}}}", v1alpha1.AllowedSourcesAnnotation)
	return registry
}

func (s *scriptedRegistry) Chart(ctx context.Context, _ fetch.Request) (fetch.Result, error) {
	s.calls.Add(1)
	switch version := *s.version.Load(); version {
	case "":
		s.hanging.Add(1)
		defer s.hanging.Add(-1)
		<-ctx.Done()
		return fetch.Result{}, ctx.Err()
	case "down":
		return fetch.Result{}, errors.New("the registry is down")
	default:
		return fetch.Result{Version: version, Digest: version, Archive: []byte(version)}, nil
	}
}

func (s *scriptedRegistry) LoadChart(_ context.Context, request renderer.SourceRequest) (renderer.Chart, error) {
	s.calls.Add(1)
	return renderer.Chart{Name: "web", Archive: request.Archive}, nil
}

func (s *scriptedRegistry) RenderChart(context.Context, renderer.ChartRequest, renderer.Lookup) (renderer.ChartResult, error) {
	s.calls.Add(1)
	return renderer.ChartResult{Objects: []json.RawMessage{
		[]byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"web"}}`),
		[]byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"bye","annotations":{"helm.sh/hook":"pre-delete"}}}`),
	}}, nil
}

// loadPackages reconciles the stack app for as long as the end of a fetch or a render queues it again.
func (h *testHub) loadPackages() {
	h.t.Helper()
	for queued := true; queued; queued = h.isQueued("app") {
		h.reconcile("app")
	}
}

func TestALookupIsScheduledAndCostsNoWrite(t *testing.T) {
	withHub(t, func(h *testHub) {
		registry := h.addRegistry("1.0.0")
		h.apply("app", everywhere, fromRegistry)
		h.loadPackages()
		h.converge("app")
		h.report("app", "eu", v1alpha1.StateReady)
		result := h.reconcile("app")
		if result.wasFull() || result.requeueAfter < 9*time.Minute || result.requeueAfter > 11*time.Minute {
			t.Fatalf("a report caused a full reconcile (%t), or the next is due after %s", result.wasFull(), result.requeueAfter)
		}
		kubetest.Advance(result.requeueAfter)
		h.expectWrites("app")
		result = h.expectWrites("app")

		registry.version.Store(new("1.1.0"))
		kubetest.Advance(result.requeueAfter)
		h.loadPackages()
		h.expectBindings("app", "ap:2 eu:2 sa:2 us:2")
	})
}

func TestAStackOutlivesItsRegistry(t *testing.T) {
	withHub(t, func(h *testHub) {
		registry := h.addRegistry("1.0.0")
		h.apply("app", only("eu"), fromRegistry)
		h.loadPackages()
		h.converge("app")
		registry.version.Store(new("down"))
		registry.calls.Store(0)
		h.restart()
		h.expectWrites("app")
		if h.isQueued("app") || registry.calls.Load() > 0 {
			t.Fatal("a restart has fetched or rendered")
		}

		kubetest.Advance(time.Hour)
		h.loadPackages()
		h.expectStatus("app", "Ready 1/1")
		if !slices.ContainsFunc(h.stack("app").Status.Warnings, func(entry v1alpha1.Warning) bool { return entry.Reason == source.ReasonSourceUnavailable }) {
			t.Fatalf("the warnings are %v", h.stack("app").Status.Warnings)
		}
		h.restart()
		h.expectWrites("app")
		h.expectWrites("app")
		h.apply("app", only("eu", "us"), fromRegistry)
		h.converge("app")
		h.expectBindings("app", "eu:1 us:1")

		h.delete(h.stack("app"))
		h.reconcile("app")
		registry.calls.Store(0)
		h.apply("app", only("eu", "us"), "members: [{name: web, onRemoval: Keep, deleteHooks: Skip, chart: {url: 'oci://registry/web', version: 2.x}}]")
		h.reconcile("app")
		history, err := h.options.Revisions.History(h.t.Context(), keyOf("app"))
		h.must(err)
		last, err := h.options.Revisions.Open(h.t.Context(), keyOf("app"), history.Revisions[0].Hash)
		h.must(err)
		id := plan.ID{Namespace: "shop", Name: "web"}
		id.Kind = "ConfigMap"
		if !last.Keeps(id) || last.Origins()["web"].Version != "1.0.0" {
			t.Errorf("the teardown ignores onRemoval, or has the chart %v", last.Origins())
		}
		h.converge("app")
		if h.stack("app") != nil || registry.calls.Load() > 0 {
			t.Error("the stack is still there, or its teardown has fetched or rendered")
		}
	})
}

func TestASlowFetchGetsAReasonAndEndsWithItsStack(t *testing.T) {
	withHub(t, func(h *testHub) {
		registry := h.addRegistry("")
		h.apply("app", only("eu"), fromRegistry)
		kubetest.Advance(h.expectWrites("app").requeueAfter)
		h.reconcile("app")
		h.expectStatus("app", "WaitingForSource 0/0")
		if registry.hanging.Load() != 1 {
			t.Fatal("no fetch is running")
		}
		h.delete(h.stack("app"))
		h.loadPackages()
		if h.stack("app") != nil || registry.hanging.Load() != 0 {
			t.Error("the stack or its fetch is still there")
		}
	})
}
