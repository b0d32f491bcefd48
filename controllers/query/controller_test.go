package query

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/diff"
	"fedstack.io/fedstack/internal/view/query"
)

var servedQueries = kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind(v1alpha1.QueryKind)}

// fixture runs the controller on a scripted hub. A query for the stack "slow" is never answered.
type fixture struct {
	*reconciler
	t      *testing.T
	server *kubetest.Server

	askedMu sync.Mutex
	// asked has the audience of each request that has had its turn, by namespace.
	asked map[string][]diff.Audience
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, kinds ...kubetest.Kind) *fixture {
	t.Helper()
	f := &fixture{t: t, server: kubetest.NewServer(t, kinds...), asked: map[string][]diff.Audience{}}
	config := f.server.Config()
	informer := metadatainformer.NewFilteredMetadataInformer(must(metadata.NewForConfig(config)), servedQueries.Resource(), metav1.NamespaceAll, 0, nil, nil).Informer()
	f.reconciler = newReconciler(timing.Default(), "system", must(client.NewWithWatch(config, client.Options{Scheme: hubclient.NewScheme()})), informer.GetStore(), f.answerRequest)
	events := must(f.eventsFrom(informer, must(watch.NewPool(t.Context(), config, f.server.HTTPClient(), watch.Options{})), func() {}))
	if err := events.Start(t.Context(), f.queue); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.queue.ShutDown)
	go func() {
		for request, stopped := f.queue.Get(); !stopped; request, stopped = f.queue.Get() {
			result, err := f.Reconcile(t.Context(), request)
			if err != nil {
				t.Error(err)
			}
			if result.RequeueAfter > 0 {
				f.queue.AddAfter(request, result.RequeueAfter)
			}
			f.queue.Done(request)
		}
	}()
	synctest.Wait()
	return f
}

func (f *fixture) answerRequest(ctx context.Context, audience diff.Audience, request query.Request) (query.Answer, error) {
	f.askedMu.Lock()
	f.asked[request.Namespace] = append(f.asked[request.Namespace], audience)
	f.askedMu.Unlock()
	switch request.Stack {
	case "slow":
		<-ctx.Done()
	case "broken":
		panic("a bug")
	}
	return query.Answer{}, nil
}

func (f *fixture) audiencesIn(namespace string) []diff.Audience {
	f.askedMu.Lock()
	defer f.askedMu.Unlock()
	return f.asked[namespace]
}

// ask creates a query. more has further fields of its spec.
func (f *fixture) ask(namespace, name, stack, more string) *unstructured.Unstructured {
	defer synctest.Wait()
	return f.server.Put(`{apiVersion: fedstack.io/v1alpha1, kind: StackQuery, metadata: {namespace: %s, name: %s, creationTimestamp: %q},
  spec: {question: {type: Render, stack: %s}, publicKey: %q%s}}`,
		namespace, name, time.Now().UTC().Format(time.RFC3339), stack, must(exchange.NewInbox[query.Reply]()).PublicKey(), more)
}

// statusOf returns a field of a query's status, or "gone".
func (f *fixture) statusOf(asked *unstructured.Unstructured, field string) string {
	stored := f.server.Get(v1alpha1.QueryKind, asked.GetNamespace(), asked.GetName())
	if stored == nil {
		return "gone"
	}
	return tree.String(stored.Object, "status", field)
}

func (f *fixture) expectPhase(asked *unstructured.Unstructured, want string) {
	f.t.Helper()
	if got := f.statusOf(asked, "phase"); got != want {
		f.t.Errorf("query %s is %q, not %q", asked.GetName(), got, want)
	}
}

func TestASlowQueryHasAHeartbeatAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, servedQueries)
		asked := f.ask("shop", "q", "slow", "")
		kubetest.Advance(f.timers.QueryTTL - time.Second)
		f.expectPhase(asked, "Running")
		if age := time.Since(must(time.Parse(time.RFC3339, f.statusOf(asked, "lastHeartbeatTime")))); age > f.timers.QueryHeartbeat {
			t.Errorf("the last heartbeat was %s ago", age)
		}
		kubetest.Advance(time.Second)
		f.expectPhase(asked, "gone")

		f.server.TakeRequests()
		kubetest.Advance(time.Hour)
		if writes := f.server.TakeRequests().Writes(); writes != "" || len(f.sessions)+len(f.turns.namespaces) > 0 {
			t.Errorf("at rest it writes %q, and has %v and %v", writes, f.sessions, f.turns.namespaces)
		}
	})
}

func TestAFloodDelaysOnlyItsOwnNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, servedQueries)
		var flood []*unstructured.Unstructured
		for i := range maxAdmittedPerNamespace + 1 {
			flood = append(flood, f.ask("loud", fmt.Sprint("q", i), "slow", ""))
		}
		f.expectPhase(flood[maxAdmittedPerNamespace-1], "Queued")
		f.expectPhase(flood[maxAdmittedPerNamespace], "gone")
		f.expectPhase(f.ask("quiet", "q", "app", ""), "gone")
		if loud, quiet := len(f.audiencesIn("loud")), len(f.audiencesIn("quiet")); loud != maxRunningPerNamespace || quiet != 1 {
			t.Errorf("%d and %d queries have run", loud, quiet)
		}

		f.server.Delete(flood[0])
		synctest.Wait()
		if loud := len(f.audiencesIn("loud")); loud != maxRunningPerNamespace+1 {
			t.Errorf("after one was deleted, %d have run", loud)
		}
	})
}

func TestOnlyInputForThePublishedKeyMakesAnEditor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, servedQueries)
		inputFor := func(key string) string {
			return string(must(json.Marshal(must(exchange.Seal(key, query.Proposal{}))[0])))
		}
		send := func(asked *unstructured.Unstructured, key string) {
			f.server.Patch(asked, "spec: {input: %s}", inputFor(key))
			synctest.Wait()
		}
		editor := f.ask("editor", "q", "app", ", hasInput: true")
		key := f.statusOf(editor, "publicKey")
		send(editor, key)
		f.ask("viewer", "q", "app", ", input: "+inputFor(key))
		replayed, stale := f.ask("refused", "replayed", "app", ", hasInput: true, input: "+inputFor(key)), f.ask("refused", "stale", "app", ", hasInput: true")
		send(stale, key)
		f.expectPhase(stale, "gone")
		kubetest.Advance(f.timers.QuerySilence)
		f.expectPhase(replayed, "gone")
		if got, want := fmt.Sprint(f.audiencesIn("editor"), f.audiencesIn("viewer"), f.audiencesIn("refused")), fmt.Sprintf("[%d] [%d] []", diff.Editor, diff.Viewer); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestOnlyAnEditorOfTheSystemNamespaceIsAnAdministrator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, servedQueries)
		for _, namespace := range []string{"system", "tenant"} {
			asked := f.ask(namespace, "q", "app", ", hasInput: true")
			parts := must(exchange.Seal(f.statusOf(asked, "publicKey"), query.Input{Administrator: &query.AdministratorInput{Namespace: "of-" + namespace}}))
			f.server.Patch(asked, "spec: {input: %s}", must(json.Marshal(parts[0])))
			synctest.Wait()
		}
		f.ask("system", "without-input", "app", "")
		got := fmt.Sprint(f.audiencesIn("of-system"), f.audiencesIn("system"), f.audiencesIn("of-tenant"), f.audiencesIn("tenant"))
		if want := fmt.Sprintf("[%d] [%d] [] [%d]", diff.Administrator, diff.Viewer, diff.Editor); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestASessionSurvivesAPanicAndAFailedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, servedQueries)
		f.server.Intercept(func(request kubetest.Request) error {
			if strings.Contains(string(request.Body), "Answered") {
				return context.DeadlineExceeded
			}
			return nil
		})
		asked := f.ask("shop", "q", "broken", "")
		f.expectPhase(asked, "Queued")
		f.server.Intercept(nil)
		kubetest.Advance(f.timers.QueryHeartbeat)
		f.expectPhase(asked, "gone")
		if runs := len(f.audiencesIn("shop")); runs != 2 {
			t.Errorf("it has run %d times", runs)
		}
	})
}

func TestTheControllerWaitsForItsCRD(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		kubetest.Advance(time.Minute)
		f.server.Serve(servedQueries)
		asked := f.ask("shop", "q", "app", "")
		kubetest.Advance(time.Minute)
		f.expectPhase(asked, "gone")
	})
}
