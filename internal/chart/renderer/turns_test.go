package renderer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
)

const askSecret = `{{ (lookup "v1" "Secret" "prod" "db").a }}`

// The pool's time limit is longer than the test may take, so a render that waited for a looping one would never end.
func TestAChartThatLoopsEverywhereLeavesRoomForOthers(t *testing.T) {
	pool := poolWith(t, renderer.Options{Timeout: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	var renders sync.WaitGroup
	defer renders.Wait()
	defer cancel()
	started := make(chan struct{}, 1000)
	loopEverywhere := func(name string) {
		archive := chartPrinting(name + askSecret + loop)
		for range 500 {
			renders.Go(func() {
				_, err := pool.RenderChart(ctx, requestFor(archive, ""), func(context.Context, renderer.LookupRequest) (json.RawMessage, error) {
					started <- struct{}{}
					return []byte("{}"), nil
				})
				if !errors.Is(err, context.Canceled) {
					t.Errorf("a cancelled render gave %v", err)
				}
			})
		}
	}
	mustRenderFor := func(tenant string) {
		request := requestFor(chartPrinting("fine"), "")
		request.Tenant = tenant
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if _, err := pool.RenderChart(limited, request, nil); err != nil {
			t.Fatalf("tenant %s: %v", tenant, err)
		}
	}
	loopEverywhere("first")
	for range 3 {
		<-started
	}
	mustRenderFor("shop")
	loopEverywhere("second")
	for range 3 {
		<-started
	}
	mustRenderFor("other")
}

func TestEqualRendersFailWithTheFirstThatLoops(t *testing.T) {
	pool := poolWith(t, renderer.Options{Timeout: time.Second})
	// One after another, they would take more than five minutes.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	archive := chartPrinting("{{ if .Values.loop }}" + loop + "{{ end }}fine")
	errs := make([]error, 1000)
	var renders sync.WaitGroup
	for i := range errs {
		renders.Go(func() {
			_, errs[i] = pool.RenderChart(ctx, requestFor(archive, fmt.Sprintf(`{"loop": %t}`, i > 0)), nil)
		})
	}
	renders.Wait()
	if errs[0] != nil {
		t.Errorf("the render with other values failed too: %v", errs[0])
	}
	for _, err := range errs[1:] {
		_ = wantFailure(t, err, "took longer than the limit")
	}
}

func TestSlowClustersHoldNoChild(t *testing.T) {
	const slowClusters = 9
	pool := poolWith(t, renderer.Options{Timeout: time.Hour})
	request := requestFor(chartPrinting(`{{ (lookup "v1" "Secret" "prod" "quick").a }} `+askSecret), "")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var calls atomic.Int32
	waiting, answered := make(chan struct{}, slowClusters), make(chan struct{})
	results, errs := make([]renderer.ChartResult, slowClusters), make([]error, slowClusters)
	var renders sync.WaitGroup
	for i := range slowClusters {
		renders.Go(func() {
			results[i], errs[i] = pool.RenderChart(ctx, request, func(ctx context.Context, r renderer.LookupRequest) (json.RawMessage, error) {
				calls.Add(1)
				if r.Name == "db" {
					waiting <- struct{}{}
					select {
					case <-answered:
					case <-ctx.Done():
					}
				}
				return fmt.Appendf(nil, `{"a": "%s%d"}`, r.Name, i), ctx.Err()
			})
		})
	}
	for range slowClusters {
		select {
		case <-waiting:
		case <-ctx.Done():
			t.Fatal("the slow clusters keep each other from starting")
		}
	}
	if got := mustRender(t, pool, request, answering(`{"a": "x"}`)); got != "x x" {
		t.Errorf("the quick cluster got %q", got)
	}
	close(answered)
	renders.Wait()
	for i, result := range results {
		if got, want := summary(t, result.Objects), fmt.Sprintf("quick%d db%d", i, i); got != want || errs[i] != nil {
			t.Errorf("got %q and %v, want %q", got, errs[i], want)
		}
	}
	if calls.Load() != 2*slowClusters {
		t.Errorf("there were %d lookups, so some were repeated", calls.Load())
	}
}

func TestASlowLookupOfARandomNameEnds(t *testing.T) {
	request := requestFor(chartPrinting(`{{ (lookup "v1" "Secret" "prod" (randAlpha 20)).a }}`), "")
	got := mustRender(t, renderertest.Pool(t), request, func(context.Context, renderer.LookupRequest) (json.RawMessage, error) {
		<-time.After(400 * time.Millisecond)
		return []byte(`{"a": "found"}`), nil
	})
	if got != "found" {
		t.Errorf("got %q", got)
	}
}

func TestALookupThatNeverAnswersIsNotTheChartsFault(t *testing.T) {
	pool := poolWith(t, renderer.Options{Timeout: 2 * time.Second})
	_, err := pool.RenderChart(t.Context(), requestFor(chartPrinting(askSecret), ""), func(ctx context.Context, _ renderer.LookupRequest) (json.RawMessage, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	if _, blamesChart := errors.AsType[*renderer.Error](err); blamesChart || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
