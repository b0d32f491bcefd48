package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/test/testkit"
)

// script plays the renderer and the cluster. The chart has one Deployment.
type script struct {
	undiscovered []string
	helmRevision int
	// live is the Deployment's metadata in the cluster, if it is there.
	live    string
	secrets lookup.SecretReads

	result renderer.ChartResult
	err    error
	// release, if set, ends each render.
	release chan struct{}
	// calls has what each render saw in .Release.
	calls []string
}

func (s *script) RenderChart(ctx context.Context, request renderer.ChartRequest, _ renderer.Lookup) (renderer.ChartResult, error) {
	s.calls = append(s.calls, fmt.Sprint(request.Upgrade, request.Revision))
	if s.release != nil {
		select {
		case <-s.release:
		case <-ctx.Done():
			return renderer.ChartResult{}, ctx.Err()
		}
	}
	result := s.result
	result.Objects = append(result.Objects, json.RawMessage(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"template":{"spec":{"containers":[]}}}}`))
	return result, s.err
}

func (s *script) APIs(context.Context, ...string) (lookup.APIs, error) {
	return lookup.APIs{Capabilities: renderer.Capabilities{KubeVersion: "v1.34.0", APIVersions: []string{"apps/v1"}}, Undiscovered: s.undiscovered}, nil
}

func (s *script) NewReader(*plan.Plan) Reader { return s }
func (s *script) Secrets() lookup.SecretReads { return s.secrets }

func (s *script) HelmRevision(context.Context, string, string) (int, error) {
	return s.helmRevision, nil
}

func (s *script) Lookup(_ context.Context, asked renderer.LookupRequest) (found json.RawMessage, err error) {
	if s.live != "" && asked == (renderer.LookupRequest{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}) {
		found = json.RawMessage(`{"metadata":` + s.live + `}`)
	}
	return found, nil
}

func (s *script) firstTask(t *testing.T, ownership string) (Resolver, renders.Task) {
	t.Helper()
	stack := testkit.Stack(t, "app", "{members: [{name: db, ownership: "+ownership+", chart: {url: 'oci://example.com/db'}}]}")
	revision, err := plan.CompileWith(stack, plan.Sources{Packages: map[string]plan.Package{"db": {Origin: plan.Origin{Name: "db"}, Archive: []byte("archive")}}})
	if err != nil {
		t.Fatal(err)
	}
	p := plan.Render(plan.RenderInput{Stack: revision.Stack(), Cluster: "eu", Catalog: testkit.Catalog(), Current: &plan.AssignedRevision{Content: revision}})
	key := func(context.Context) ([]byte, error) { return []byte("key"), nil }
	return Resolver{Renderer: s, Cluster: s, Plan: p, Key: key}, renders.Task{Key: "first", Input: *p.Members[0].Chart, First: true, Revision: 1}
}

func TestAFirstRenderIsAnUpgradeWhereTheReleaseRuns(t *testing.T) {
	for name, test := range map[string]struct {
		ownership string
		cluster   script
		want      string
	}{
		"an empty cluster":           {"Adopt", script{}, "false 1"},
		"Helm's release":             {"Adopt", script{helmRevision: 7, live: "{}"}, "true 7"},
		"Helm's release, unadopted":  {"Exclusive", script{helmRevision: 7, live: "{}"}, "false 1"},
		"objects with no release":    {"Adopt", script{live: "{}"}, "false 1, true 1"},
		"objects that were kept":     {"Exclusive", script{live: `{"labels":{"fedstack.io/kept":"true"}}`}, "false 1, true 1"},
		"objects of other members":   {"Exclusive", script{live: `{"labels":{"fedstack.io/managed":"true"}}`}, "false 1, true 1"},
		"objects that are going yet": {"Adopt", script{live: `{"deletionTimestamp":"2026-01-01T00:00:00Z"}`}, "false 1"},
	} {
		resolver, task := test.cluster.firstTask(t, test.ownership)
		render, err := resolver.Resolve(t.Context(), task)
		if got := strings.Join(test.cluster.calls, ", "); err != nil || got != test.want || !strings.HasSuffix(got, fmt.Sprint(render.Facts().Upgrade, render.Facts().Revision)) {
			t.Errorf("%s: rendered as %q (%v), want %q", name, got, err, test.want)
		}
	}
}

func TestHowARenderFails(t *testing.T) {
	failure := &renderer.Error{File: "templates/a.yaml", Line: 3, Message: "hunter2 is too short"}
	readSecret := lookup.SecretReads{Names: []types.NamespacedName{{Namespace: "shop", Name: "password"}}}
	broken := []string{"metrics.k8s.io/v1beta1"}
	for name, test := range map[string]struct {
		script  script
		want    string
		forGood bool
	}{
		"a template":                    {script{err: failure}, "templates/a.yaml:3: hunter2 is too short", true},
		"a template that read a Secret": {script{err: failure, secrets: readSecret}, "templates/a.yaml:3: the message is hidden", true},
		"an invalid object":             {script{result: renderer.ChartResult{Objects: []json.RawMessage{[]byte(`{"apiVersion":"v1","kind":"Pod"}`)}}}, "Pod has no metadata.name", true},
		"a lookup that times out":       {script{err: errors.New("timeout")}, "timeout", false},
		"an API that does not answer":   {script{undiscovered: broken, result: renderer.ChartResult{AskedAPIs: []string{"metrics.k8s.io/v1beta1/PodMetrics"}}}, "does not answer", false},
		"the whole list of APIs":        {script{undiscovered: broken, result: renderer.ChartResult{AsksAllAPIs: true}}, "does not answer", false},
		"an API that is not asked for":  {script{undiscovered: broken, result: renderer.ChartResult{AskedAPIs: []string{"apps/v1"}}}, "<nil>", false},
	} {
		resolver, task := test.script.firstTask(t, "Exclusive")
		_, err := resolver.Resolve(t.Context(), task)
		if _, forGood := errors.AsType[*FailedError](err); !strings.Contains(fmt.Sprint(err), test.want) || forGood != test.forGood {
			t.Errorf("%s: got %v (for good: %t), want %q", name, err, forGood, test.want)
		}
	}
}

func TestAJobBacksOffUntilItSucceedsOrFailsForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, timers, notified := &script{err: errors.New("timeout")}, timing.Default(), 0
		resolver, task := s.firstTask(t, "Exclusive")
		jobs := NewJobs(timers, func() { notified++ })
		start := func() {
			jobs.Start(t.Context(), task, resolver)
			synctest.Wait()
		}
		start()
		kubetest.Advance(jobs.Start(t.Context(), task, resolver))
		start()
		if failure, _ := jobs.Failure(task); jobs.Start(t.Context(), task, resolver) != 2*timers.RetryBase || failure.Permanent || len(s.calls) != 2 || notified != 2 {
			t.Fatalf("rendered %d times, notified %d times, and reports %+v", len(s.calls), notified, failure)
		}

		s.err = &renderer.Error{Message: "no"}
		for range 2 {
			kubetest.Advance(timers.RetryMax)
			start()
		}
		if failure, _ := jobs.Failure(task); !failure.Permanent || len(s.calls) != 3 {
			t.Fatalf("rendered %d times, and reports %+v", len(s.calls), failure)
		}

		s.err, task.Key = nil, "retried"
		start()
		start()
		if _, failed := jobs.Failure(task); failed || len(jobs.Results()) != 1 || len(s.calls) != 4 {
			t.Errorf("rendered %d times, with the results %+v", len(s.calls), jobs.Results())
		}
	})
}

func TestAJobThatIsCutShortLeavesNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, timers := &script{release: make(chan struct{})}, timing.Default()
		resolver, task := s.firstTask(t, "Exclusive")
		jobs := NewJobs(timers, func() {})
		connection, disconnect := context.WithCancel(t.Context())
		jobs.Start(connection, task, resolver)
		if jobs.QuietFor() != timers.ProgressInterval {
			t.Errorf("the status is held back for %s", jobs.QuietFor())
		}
		kubetest.Advance(timers.ProgressInterval)
		if jobs.QuietFor() != 0 {
			t.Error("a slow render stays without a status")
		}
		disconnect()
		synctest.Wait()
		if _, failed := jobs.Failure(task); failed || jobs.Start(t.Context(), task, resolver) != 0 {
			t.Error("the end of a connection counts against the chart")
		}
		synctest.Wait()
		jobs.Retain(nil)
		synctest.Wait()
		close(s.release)
		synctest.Wait()
		if len(s.calls) != 2 || len(jobs.Results()) > 0 {
			t.Errorf("rendered %d times, with the results %+v", len(s.calls), jobs.Results())
		}
	})
}

func TestAnInstallIsRenderedAgainOnlyIfThereIsSomethingToAdopt(t *testing.T) {
	for live, want := range map[string]string{"": "", `{"labels":{"fedstack.io/managed":"true"}}`: "", "{}": "true 7"} {
		cluster := &script{}
		resolver, task := cluster.firstTask(t, "Adopt")
		install, err := resolver.Resolve(t.Context(), task)
		if err != nil {
			t.Fatal(err)
		}
		*cluster = script{helmRevision: 7, live: live}
		resolver.Open = func(string) (*plan.RenderedChart, error) { return install, nil }
		task.First, task.BeforeAdoption, task.Earlier = false, install, []renders.Entry{{Hash: install.Hash()}}
		_, err = resolver.Resolve(t.Context(), task)
		if got := strings.Join(cluster.calls, ", "); err != nil || got != want {
			t.Errorf("with the object %q: rendered as %q (%v), want %q", live, got, err, want)
		}
	}
}
