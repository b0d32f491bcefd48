package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/test/testkit"
)

// scriptedPeers is a registry, Flux's server and the renderer. An archive is only text: a chart's version, or the names of
// an artifact's ConfigMaps. One that starts with "bad" is refused.
type scriptedPeers struct {
	mu sync.Mutex
	// versions has what each range or tag stands for.
	versions map[string]string
	// fetchErr and renderErr fail every call. A host in slow takes that long to answer.
	fetchErr, renderErr error
	slow                map[string]time.Duration
	fetches, renders    int
	lastRequest         fetch.Request
}

func (s *scriptedPeers) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// takeCalls returns the number of fetches and of the renderer's calls since the last time.
func (s *scriptedPeers) takeCalls() (calls [2]int) {
	s.change(func() { calls, s.fetches, s.renders = [2]int{s.fetches, s.renders}, 0, 0 })
	return calls
}

func (s *scriptedPeers) serve(ctx context.Context, url string) (err error) {
	var delay time.Duration
	s.change(func() { s.fetches, delay, err = s.fetches+1, s.slow[strings.Split(url, "/")[2]], s.fetchErr })
	if delay == 0 {
		return err
	}
	select {
	case <-time.After(delay):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *scriptedPeers) Chart(ctx context.Context, request fetch.Request) (fetch.Result, error) {
	if err := s.serve(ctx, request.URL); err != nil {
		return fetch.Result{}, err
	}
	var archive string
	s.change(func() { archive, s.lastRequest = s.versions[request.Version], request })
	if archive == "" {
		return fetch.Result{}, errors.New("no version matches")
	}
	return fetch.Result{Version: strings.Fields(archive)[0], Digest: "sha256:" + archive, Archive: []byte(archive)}, nil
}

func (s *scriptedPeers) Artifact(ctx context.Context, request fetch.Request) (fetch.Result, error) {
	return s.Chart(ctx, request)
}

func (s *scriptedPeers) Download(ctx context.Context, _, url, digest string) ([]byte, error) {
	archive, _, _ := strings.Cut(digest, "#")
	return []byte(archive), s.serve(ctx, url)
}

func (s *scriptedPeers) run(archive []byte) (err error) {
	s.change(func() { s.renders, err = s.renders+1, s.renderErr })
	switch {
	case string(archive) == "panic":
		panic("scripted")
	case strings.HasPrefix(string(archive), "bad"):
		return &renderer.Error{File: "Chart.yaml", Message: "cannot read " + string(archive), SafeMessage: "cannot be read"}
	}
	return err
}

func (s *scriptedPeers) LoadChart(_ context.Context, request renderer.SourceRequest) (renderer.Chart, error) {
	return renderer.Chart{Name: "web", Version: strings.Fields(string(request.Archive))[0], Archive: request.Archive}, s.run(request.Archive)
}

func configMapJSON(name string) json.RawMessage {
	return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q}}`, name)
}

func (s *scriptedPeers) BuildManifests(_ context.Context, request renderer.SourceRequest) (objects []json.RawMessage, _ error) {
	for name := range strings.FieldsSeq(string(request.Archive)) {
		objects = append(objects, configMapJSON(name))
	}
	return objects, s.run(request.Archive)
}

func (s *scriptedPeers) RenderChart(_ context.Context, request renderer.ChartRequest, _ renderer.Lookup) (renderer.ChartResult, error) {
	if strings.Contains(string(request.Values), "fail") {
		return renderer.ChartResult{}, &renderer.Error{Message: "cannot use " + string(request.Values)}
	}
	if strings.Contains(string(request.Values), "slow") {
		if request.Timeout != 0 {
			return renderer.ChartResult{}, &renderer.Error{Message: "took too long"}
		}
		workload := `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"}}`
		return renderer.ChartResult{Objects: []json.RawMessage{[]byte(workload)}}, s.run(request.Archive)
	}
	return renderer.ChartResult{Objects: []json.RawMessage{configMapJSON(request.ReleaseName)}}, s.run(request.Archive)
}

// memoryRevisions stores revisions encoded, as the hub does.
type memoryRevisions struct {
	history revisionstore.History
	encoded map[string][]byte
	err     error
}

func (m *memoryRevisions) History(context.Context, types.NamespacedName) (revisionstore.History, error) {
	return m.history, nil
}

func (m *memoryRevisions) Open(_ context.Context, _ types.NamespacedName, hash string) (*plan.Revision, error) {
	if m.err != nil {
		return nil, m.err
	}
	return plan.DecodeRevision(m.encoded[hash])
}

// world takes the place of the controller for one stack.
type world struct {
	t         *testing.T
	peers     *scriptedPeers
	loader    *Loader
	hub       *scriptedHub
	revisions *memoryRevisions
	env       Environment
	stack     *v1alpha1.FederatedStack

	resolver *Resolver
	notified chan struct{}
	found    Found
	writes   int
	// ran describes each revision that became the newest, since the last call of expectRevisions.
	ran []string
}

// inWorld runs a test in a synctest bubble, so that time passes only through world.wait.
func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, peers: &scriptedPeers{versions: map[string]string{}, slow: map[string]time.Duration{}},
			hub:       &scriptedHub{objects: map[string]*unstructured.Unstructured{}},
			revisions: &memoryRevisions{encoded: map[string][]byte{}},
			stack:     testkit.Stack(t, "app", "members: []"),
			notified:  make(chan struct{}, 1),
		}
		w.loader = &Loader{Renderer: w.peers, Fetcher: w.peers}
		w.env = Environment{Tenant: tenancy.Tenant{ClusterAccess: true}, Revisions: w.revisions}
		w.newResolver()
		test(w)
	})
}

func (w *world) newResolver() {
	w.resolver = w.loader.NewResolver(w.t.Context(), timing.Default(), func() {
		select {
		case w.notified <- struct{}{}:
		default:
		}
	})
}

// restart returns the result of the new process's first call, before any task has ended.
func (w *world) restart() Found {
	w.t.Helper()
	w.resolver.Close()
	w.newResolver()
	w.peers.takeCalls()
	w.resolve()
	first := w.found
	w.wait(0)
	return first
}

func (w *world) resolve() {
	w.t.Helper()
	var err error
	if w.found, err = w.resolver.Resolve(w.t.Context(), Find(w.stack, w.hub), w.env); err != nil {
		w.t.Fatal(err)
	}
	w.stack.Status.Warnings = w.found.Warnings
	revision, err := w.found.Compile()
	stored := w.revisions
	if err != nil || w.found.Err != nil || len(stored.history.Revisions) > 0 && stored.history.Revisions[0].Hash == revision.Hash {
		return
	}
	if stored.encoded[revision.Hash] == nil {
		if stored.encoded[revision.Hash], err = revision.Encode(); err != nil {
			w.t.Fatal(err)
		}
	}
	stored.history = stored.history.WithLatest(revision, "")
	description := describeRevision(w.t, revision)
	for i := range w.stack.Spec.Members {
		if pinned, _, _ := revision.Pinned(&w.stack.Spec.Members[i]); pinned.Emptied {
			description += " (emptied)"
		}
	}
	w.ran = append(w.ran, description)
}

// describeRevision lists each chart's archive and values, and then the objects that are not a chart's.
func describeRevision(t *testing.T, revision *plan.Revision) string {
	t.Helper()
	var parts, charts []string
	for _, input := range revision.OutlineInputs() {
		values, err := input.Values()
		if _, hasOutline := revision.ChartOutlines()[input.Member]; err != nil || !hasOutline {
			t.Fatalf("%s has no outline, or no values: %v", input.Member, err)
		}
		parts, charts = append(parts, string(input.Archive)+strings.Trim(strings.ReplaceAll(string(values), `"`, ""), "{}")), append(charts, input.Member)
	}
	var names []string
	for id := range revision.Objects(charts) {
		names = append(names, id.Name)
	}
	slices.Sort(names)
	return strings.Join(append(parts, names...), " ")
}

// wait lets time pass, and resolves only when notified or at a recheck, as the controller does.
func (w *world) wait(duration time.Duration) {
	w.t.Helper()
	for end := time.After(duration); ; {
		synctest.Wait()
		var recheck <-chan time.Time
		if !w.found.Recheck.IsZero() {
			recheck = time.After(time.Until(w.found.Recheck))
		}
		if len(w.notified) > 0 {
			<-w.notified
			w.resolve()
			continue
		}
		select {
		case <-w.notified:
		case <-recheck:
		case <-end:
			return
		}
		w.resolve()
	}
}

// changed follows a change on the hub. It does nothing until the stack has been applied.
func (w *world) changed() {
	w.t.Helper()
	if len(w.stack.Spec.Members) == 0 {
		return
	}
	w.resolve()
	w.wait(0)
}

// apply replaces the stack's members.
func (w *world) apply(format string, arguments ...any) {
	w.t.Helper()
	next := testkit.Stack(w.t, "app", "members: ["+fmt.Sprintf(format, arguments...)+"]")
	next.Generation, next.Status = w.stack.Generation+1, w.stack.Status
	w.stack = next
	w.changed()
}

func (w *world) put(format string, arguments ...any) {
	w.t.Helper()
	object := testkit.Object(w.t, fmt.Sprintf(format, arguments...))
	w.writes++
	object.SetResourceVersion(strconv.Itoa(w.writes))
	w.hub.objects[object.GetName()] = object
	w.changed()
}

func (w *world) putValues(content string) {
	w.t.Helper()
	w.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {values.yaml: %q}}", content)
}

// commit gives the Flux source named git a new artifact. What follows a # changes only its digest.
func (w *world) commit(archive string) {
	w.t.Helper()
	w.putFlux(archive, "")
}

func (w *world) putFlux(archive, moreStatus string) {
	w.t.Helper()
	w.put(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: git, generation: 2},
  status: {artifact: {url: "http://flux/gitrepository/shop/git/a.tar.gz", digest: %q, revision: "main@%[1]s"}, %s}}`, archive, moreStatus)
}

func (w *world) remove(name string) {
	w.t.Helper()
	delete(w.hub.objects, name)
	w.changed()
}

func (w *world) publish(versions map[string]string) {
	w.peers.change(func() { maps.Copy(w.peers.versions, versions) })
}

func (w *world) failFetches(err error) { w.peers.change(func() { w.peers.fetchErr = err }) }

func (w *world) slowDown(host string, delay time.Duration) {
	w.peers.change(func() { w.peers.slow[host] = delay })
}

// expectRevisions checks all that has become the newest revision since the last call.
func (w *world) expectRevisions(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.ran, want) {
		w.t.Fatalf("the new revisions are %q, want %q (%s)", w.ran, want, stateOf(w.found))
	}
	w.ran = nil
}

func stateOf(found Found) string {
	if _, err := found.Compile(); err != nil {
		return "stalled: " + err.Error()
	}
	if found.Err != nil {
		return "waiting: " + found.Err.Error()
	}
	var warnings []string
	for _, entry := range found.Warnings {
		warnings = append(warnings, entry.Reason+" "+entry.Member+": "+entry.Message)
	}
	if len(warnings) == 0 {
		return "ready"
	}
	return "warning: " + strings.Join(warnings, "; ")
}

// expectState checks how the state begins, and that it has some further parts.
func (w *world) expectState(prefix string, parts ...string) {
	w.t.Helper()
	state := stateOf(w.found)
	if !strings.HasPrefix(state, prefix) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(state, part) }) {
		w.t.Fatalf("the state is %q, want %q with %q", state, prefix, parts)
	}
}

func (w *world) expectCalls(fetches, renders int) {
	w.t.Helper()
	if calls := w.peers.takeCalls(); calls != [2]int{fetches, renders} {
		w.t.Fatalf("there were %d fetches and %d calls of the renderer, want %d and %d", calls[0], calls[1], fetches, renders)
	}
}
