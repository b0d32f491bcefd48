package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/test/testkit"
)

const (
	systemNamespace = "system"
	everywhere      = "placement: {clusterSelector: {matchLabels: {fleet: shop}}}"
)

func only(clusters ...string) string {
	return "placement: {clusters: [{name: " + strings.Join(clusters, "}, {name: ") + "}]}"
}

// configMap returns spec.members, with one member that has one object.
func configMap(name string) string {
	return fmt.Sprintf("members: [{name: %s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}}}]", name)
}

// testHub is a reconciler on a scripted hub, with the clusters ap, eu, sa and us. The test takes the place of the
// manager: it calls the event handlers and Reconcile itself, so each step is visible.
type testHub struct {
	t          *testing.T
	server     *kubetest.Server
	client     *indexedClient
	options    Options
	packages   source.Loader
	reconciler *reconciler

	// mu guards what follows, which the goroutines of watches also write.
	mu     sync.Mutex
	queued sets.Set[string]
	events []string
}

// withHub runs a test in a synctest bubble, so that time passes only through kubetest.Advance.
func withHub(t *testing.T, test func(*testHub)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &testHub{t: t, queued: sets.New[string]()}
		h.server = kubetest.NewServer(t,
			kubetest.Kind{GroupVersionKind: schema.FromAPIVersionAndKind("fedstack.io/v1alpha1", "FederatedStack")},
			kubetest.Kind{GroupVersionKind: schema.FromAPIVersionAndKind("fedstack.io/v1alpha1", "StackBinding")},
			kubetest.Kind{GroupVersionKind: kubefedv1.SchemeGroupVersion.WithKind("KubeFedCluster")},
		)
		h.client = &indexedClient{Client: h.server.Client(hubclient.NewScheme()), indexes: map[string]client.IndexerFunc{remoteDependencyIndex: indexByRemoteDependency}}
		h.server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
		h.restart()
		for _, cluster := range []string{"ap", "eu", "sa", "us"} {
			h.join(cluster, "fleet: shop")
		}
		test(h)
	})
}

func (h *testHub) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// restart replaces the reconciler by one that has no state.
func (h *testHub) restart() {
	h.t.Helper()
	revisions, err := revisionstore.NewStore(h.t.Context(), h.client, h.client, h.client, systemNamespace)
	h.must(err)
	watches, err := watch.NewPool(h.t.Context(), h.server.Config(), h.server.HTTPClient(), watch.Options{})
	h.must(err)
	h.options = Options{Timers: timing.Default(), Namespace: systemNamespace, Revisions: revisions, HubWatches: watches, Packages: &h.packages}
	h.reconciler = newReconciler(h.t.Context(), h.options, h.client, h.client.Client, h, func(stack types.NamespacedName, _ time.Duration) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.queued.Insert(stack.Name)
	})
	synctest.Wait()
}

// Eventf implements events.EventRecorder.
func (h *testHub) Eventf(_, _ runtime.Object, eventType, reason, _, _ string, _ ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, eventType+" "+reason)
}

// expectEvents checks the types and reasons of the Events since the last call.
func (h *testHub) expectEvents(want ...string) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.events, want) {
		h.t.Fatalf("got the Events %q, want %q", h.events, want)
	}
	h.events = nil
}

// isQueued reports whether a stack has been queued since its last reconcile.
func (h *testHub) isQueued(name string) bool {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.queued.Has(name)
}

// join creates or replaces a KubeFedCluster. Its labels are in YAML.
func (h *testHub) join(name, labels string) {
	h.t.Helper()
	h.server.Put("{apiVersion: core.kubefed.io/v1beta1, kind: KubeFedCluster, metadata: {namespace: %s, name: %s, labels: {%s}}}", systemNamespace, name, labels)
	cluster, err := h.reconciler.getCluster(h.t.Context(), name)
	h.must(err)
	h.reconciler.clusterChanged(h.t.Context(), cluster)
}

func (h *testHub) unjoin(name string) {
	h.t.Helper()
	cluster, err := h.reconciler.getCluster(h.t.Context(), name)
	h.must(err)
	h.must(h.client.Delete(h.t.Context(), cluster))
	h.reconciler.clusterChanged(h.t.Context(), cluster)
}

// stack returns a stack, or nil if it does not exist.
func (h *testHub) stack(name string) *v1alpha1.FederatedStack {
	h.t.Helper()
	stack := &v1alpha1.FederatedStack{}
	if err := h.client.Get(h.t.Context(), keyOf(name), stack); err != nil {
		h.must(client.IgnoreNotFound(err))
		return nil
	}
	return stack
}

func stackOf(t *testing.T, name string, spec ...string) *v1alpha1.FederatedStack {
	t.Helper()
	return testkit.Stack(t, name, strings.Join(spec, "\n"))
}

// apply creates a stack or replaces its spec, given as YAML fields.
func (h *testHub) apply(name string, spec ...string) {
	h.t.Helper()
	stack := stackOf(h.t, name, spec...)
	if live := h.stack(name); live != nil {
		stack.ObjectMeta, stack.Status = live.ObjectMeta, live.Status
		h.must(h.client.Update(h.t.Context(), stack))
	} else {
		h.must(h.client.Create(h.t.Context(), stack))
	}
	h.reconciler.stackChanged(h.t.Context(), stack)
	h.reconciler.specChanged(h.t.Context(), stack)
}

func (h *testHub) annotate(object client.Object, key, value string) {
	h.t.Helper()
	hubclient.SetAnnotation(object, key, value)
	h.must(h.client.Update(h.t.Context(), object))
}

func (h *testHub) delete(object client.Object) {
	h.t.Helper()
	h.must(h.client.Delete(h.t.Context(), object))
}

func (h *testHub) bindings(stack string) map[string]*v1alpha1.StackBinding {
	h.t.Helper()
	byCluster, err := hubclient.ListBindings(h.t.Context(), h.client, keyOf(stack))
	h.must(err)
	return byCluster
}

// report takes the place of the binding controller. A cluster that is Ready has also pruned everything.
func (h *testHub) report(stack, cluster string, state v1alpha1.State) {
	h.t.Helper()
	binding, status := h.bindings(stack)[cluster], v1alpha1.StackBindingStatus{State: state}
	if binding.DeletionTimestamp.IsZero() {
		h.must(hubclient.AddFinalizer(h.t.Context(), h.client, binding))
	}
	if state == v1alpha1.StateReady {
		status.ReadyMembers, status.Pruned = "1/1", true
		for _, entry := range binding.Spec.Previous {
			status.UnusedPrevious = append(status.UnusedPrevious, plan.AssignmentID(entry))
		}
	}
	bindings.SetTimestamps(&status, binding, time.Now())
	binding.Status = status
	h.must(h.client.Status().Update(h.t.Context(), binding))
	h.reconciler.bindingChanged(h.t.Context(), binding)
}

// outcome is what one reconcile did.
type outcome struct {
	requests     kubetest.Requests
	requeueAfter time.Duration
	err          error
}

// wasFull reports whether the reconcile read all clusters.
func (o outcome) wasFull() bool { return len(o.requests.Matching("list", "kubefedclusters")) > 0 }

func (h *testHub) tryReconcile(name string) outcome {
	synctest.Wait()
	h.mu.Lock()
	h.queued.Delete(name)
	h.mu.Unlock()
	h.server.TakeRequests()
	result, err := h.reconciler.Reconcile(h.t.Context(), reconcile.Request{NamespacedName: keyOf(name)})
	return outcome{requests: h.server.TakeRequests(), requeueAfter: result.RequeueAfter, err: err}
}

func (h *testHub) reconcile(name string) outcome {
	h.t.Helper()
	result := h.tryReconcile(name)
	h.must(result.err)
	return result
}

// expectWrites reconciles a stack, and checks its writes in order.
func (h *testHub) expectWrites(name string, want ...string) outcome {
	h.t.Helper()
	result := h.reconcile(name)
	if got := result.requests.Writes(); got != strings.Join(want, ", ") {
		h.t.Fatalf("wrote %q, want %q", got, want)
	}
	return result
}

// converge lets every cluster of a stack become ready, until a reconcile writes nothing.
func (h *testHub) converge(name string) {
	h.t.Helper()
	h.reconcile(name)
	for range 10 {
		for cluster := range h.bindings(name) {
			h.report(name, cluster, v1alpha1.StateReady)
		}
		kubetest.Advance(time.Second)
		if h.reconcile(name).requests.Writes() == "" {
			return
		}
	}
	h.t.Fatalf("%s does not converge", name)
}

// expectBindings checks each cluster's revision number. A cluster that is being emptied shows as "-".
func (h *testHub) expectBindings(name, want string) {
	h.t.Helper()
	var entries []string
	byCluster := h.bindings(name)
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		if assignment := byCluster[cluster].Spec.Assignment; assignment != nil {
			entries = append(entries, fmt.Sprint(cluster, ":", assignment.Number))
		} else {
			entries = append(entries, cluster+":-")
		}
	}
	if got := strings.Join(entries, " "); got != want {
		h.t.Fatalf("the bindings are %q, want %q", got, want)
	}
}

// expectStatus checks the reason of the Ready condition, and the count of ready clusters.
func (h *testHub) expectStatus(name, want string) {
	h.t.Helper()
	status := h.stack(name).Status
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason+" "+status.ReadyClusters != want {
		h.t.Fatalf("got %+v, want %q", status, want)
	}
}

// expectRevisions checks the numbers of a stack's stored revisions, newest first.
func (h *testHub) expectRevisions(name string, want ...int64) {
	h.t.Helper()
	history, err := h.options.Revisions.History(h.t.Context(), keyOf(name))
	h.must(err)
	if !slices.EqualFunc(history.Revisions, want, func(record revisionstore.Record, number int64) bool { return record.Number == number }) {
		h.t.Fatalf("the hub has the revisions %+v, want %v", history.Revisions, want)
	}
}

// failOn makes the hub answer one kind of request with an error.
func (h *testHub) failOn(verb, resource string, err error) {
	h.server.Intercept(func(request kubetest.Request) error {
		if request.Verb == verb && request.Resource == resource {
			return err
		}
		return nil
	})
}

// indexedClient adds the field indexes of a manager's cache to a client that has no cache.
type indexedClient struct {
	client.Client
	indexes map[string]client.IndexerFunc
}

// IndexField implements client.FieldIndexer.
func (c *indexedClient) IndexField(_ context.Context, _ client.Object, field string, extract client.IndexerFunc) error {
	c.indexes[field] = extract
	return nil
}

func (c *indexedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.FieldSelector == nil || c.indexes[options.FieldSelector.Requirements()[0].Field] == nil {
		return c.Client.List(ctx, list, opts...)
	}
	if err := c.Client.List(ctx, list, client.InNamespace(options.Namespace)); err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	wanted := options.FieldSelector.Requirements()[0]
	return meta.SetList(list, slices.DeleteFunc(items, func(item runtime.Object) bool {
		object, _ := item.(client.Object)
		return !slices.Contains(c.indexes[wanted.Field](object), wanted.Value)
	}))
}
