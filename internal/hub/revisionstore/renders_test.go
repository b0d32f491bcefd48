package revisionstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

// cachedReads reads from a cache, and writes to the server.
type cachedReads struct {
	client.Client
	cache client.Reader
}

func (c cachedReads) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	synctest.Wait()
	return c.cache.Get(ctx, key, object, options...)
}

func (c cachedReads) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	synctest.Wait()
	return c.cache.List(ctx, list, options...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newCachedStore returns a store like the controller's. It must be called in a bubble.
func newCachedStore(t *testing.T) (*kubetest.Server, *Store) {
	t.Helper()
	server := kubetest.NewServer(t,
		kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind(v1alpha1.StackKind)},
		kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("StackBinding")})
	direct := server.Client(hubclient.NewScheme())
	informers, err := cache.New(server.Config(), cache.Options{Scheme: direct.Scheme(), DefaultTransform: TrimForCache})
	must(t, err)
	must(t, hubclient.IndexBindings(t.Context(), informers))
	store, err := NewStore(t.Context(), cachedReads{Client: direct, cache: informers}, direct, informers, "system")
	must(t, err)
	go func() { _ = informers.Start(t.Context()) }()
	informers.WaitForCacheSync(t.Context())
	return server, store
}

// saveRenderFor stores a render with one object that all clusters share, and one that is named after the cluster.
func saveRenderFor(t *testing.T, store *Store, cluster string) *plan.RenderedChart {
	t.Helper()
	configMap := func(name, value string) json.RawMessage {
		return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"a":%q}}`, name, value)
	}
	shared := configMap("shared", strings.Repeat("x", 8<<10))
	stack := testkit.Stack(t, "app", "{members: [{name: db, chart: {url: 'oci://example.com/db'}}]}")
	revision, err := plan.CompileWith(stack, plan.Sources{Packages: map[string]plan.Package{"db": {Origin: plan.Origin{Name: "db"}, Archive: []byte("archive")}}})
	must(t, err)
	revision, err = revision.WithOutlines(stack, map[string]plan.ChartOutline{"db": {Objects: []json.RawMessage{shared}}})
	must(t, err)
	key, err := store.HashKey(t.Context())
	must(t, err)
	input, _ := revision.ChartInput("db", scheduler.Cluster{Name: cluster})
	render, err := plan.NewRenderedChart(app, input, []json.RawMessage{shared, configMap(cluster, "")}, nil, plan.RenderFacts{}, key)
	must(t, err)
	must(t, store.SaveRender(t.Context(), app, cluster, render, time.Now()))
	return render
}

// storedRenders lists the cluster of each stored part, and "common" for a common one.
func storedRenders(t *testing.T, store *Store) string {
	t.Helper()
	var list corev1.SecretList
	must(t, store.client.List(t.Context(), &list))
	var parts []string
	for _, secret := range list.Items {
		if secret.Type != renderType {
			continue
		}
		if secret.Data != nil {
			t.Error("the cache holds the content of a render")
		}
		parts = append(parts, cmp.Or(secret.Annotations[renderClusterAnnotation], "common"))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func TestRendersAreStoredOnceAndFoundAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, store := newCachedStore(t)
		eu := saveRenderFor(t, store, "eu")
		saveRenderFor(t, store, "us")
		server.TakeRequests()
		if again := saveRenderFor(t, store, "eu"); again.Hash() != eu.Hash() || server.TakeRequests().Writes() != "" || storedRenders(t, store) != "common eu us" {
			t.Errorf("the hub has %q", storedRenders(t, store))
		}
		if found, err := store.RendersMadeFor(t.Context(), app, "eu"); err != nil || len(found) != 1 || found[0].Hash() != eu.Hash() {
			t.Errorf("found %v (%v)", found, err)
		}
		if found, _ := store.RendersMadeFor(t.Context(), db, "eu"); len(found) > 0 {
			t.Error("another stack finds the render")
		}
		if _, err := store.OpenRender(t.Context(), db, eu.Hash()); !errors.Is(err, renders.ErrLost) {
			t.Errorf("another stack opens the render with %v", err)
		}
		must(t, store.DeleteAll(t.Context(), app))
		if left := storedRenders(t, store); left != "" {
			t.Errorf("the hub still has %q", left)
		}
	})
}

func TestTheSweeperDeletesWhatStaysUnused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, store := newCachedStore(t)
		sweeper := &RenderSweeper{Store: store}
		sweep := func(want string) {
			t.Helper()
			if must(t, sweeper.Sweep(t.Context())); storedRenders(t, store) != want {
				t.Fatalf("the hub has %q, want %q", storedRenders(t, store), want)
			}
		}
		bind := func(cluster string, recorded ...*plan.RenderedChart) {
			binding := bindings.New(app, &v1alpha1.StackBindingSpec{Stack: app.Name, Cluster: cluster})
			if recorded != nil {
				renders.Recovered(recorded).Store(binding)
			}
			must(t, store.client.Create(t.Context(), binding))
		}
		recorded, late := saveRenderFor(t, store, "recorded"), saveRenderFor(t, store, "late")
		saveRenderFor(t, store, "anew")
		saveRenderFor(t, store, "left")
		const all = "anew common late left recorded"
		// A restore has yet to bring the stack.
		sweep(all)
		sweep(all)

		server.Put("{apiVersion: %s, kind: %s, metadata: {name: app, namespace: shop}}", v1alpha1.GroupVersion, v1alpha1.StackKind)
		bind("recorded", recorded)
		bind("anew")
		sweep(all)
		bind("late", late)
		sweep("anew common late recorded")
	})
}
