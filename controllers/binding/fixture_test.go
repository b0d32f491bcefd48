package binding

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/clustertest"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/syncinput"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/testkit"
)

// fixture runs the controller between a scripted hub and the scripted cluster "eu". The test plays the stack controller.
type fixture struct {
	t       *testing.T
	timers  *timing.Timers
	fleet   *clustertest.Fleet
	hub, eu *kubetest.Server
	client  client.Client
	events  *events.FakeRecorder
	// revisions maps a hash to its *plan.Revision.
	revisions sync.Map
	// saved is the copy of a binding that is being replaced, or nil.
	saved atomic.Pointer[v1alpha1.StackBinding]
	// seemsConnected has new bindings created with their finalizer.
	seemsConnected atomic.Bool
	controller     *Controller
}

// run calls a test in a bubble with a fake clock, once the window after a restart is over.
func run(t *testing.T, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, timers: timing.Default(), events: events.NewFakeRecorder(100), hub: kubetest.NewServer(t,
			kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind(v1alpha1.StackKind)},
			kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("StackBinding")},
			kubetest.Kind{GroupVersionKind: kubefedv1.SchemeGroupVersion.WithKind("KubeFedCluster")},
		)}
		f.hub.Put("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {%s: %s}}}", v1alpha1.AccessLabel, v1alpha1.AccessCluster)
		f.hub.Put("{apiVersion: %s, kind: KubeFedCluster, metadata: {name: eu, namespace: system}}", kubefedv1.SchemeGroupVersion)
		f.fleet, f.client = clustertest.NewFleet(t, f.timers), f.hub.Client(hubclient.NewScheme())
		f.eu = f.fleet.Add("eu")

		informers, err := cache.New(f.hub.Config(), cache.Options{Scheme: f.client.Scheme()})
		f.must(err)
		clusterSyncer := syncer.New(syncer.Options{Timers: f.timers, Clusters: f.fleet, Logger: logr.Discard()})
		reader := syncinput.NewReader(syncinput.Options{
			Timers: f.timers, Namespace: "system", Client: f.client, Cache: f.client, Fresh: f.client, Revisions: f,
			ListRollouts: func(context.Context) ([]v1alpha1.FederatedStack, error) { return nil, nil },
		})
		f.controller = New(Options{
			Timers: f.timers, Client: f.client, Informers: informers, Recorder: f.events, Syncer: clusterSyncer, Hub: reader, Renderer: loopingRenderer{},
			EarlyFinalizers: &hubclient.EarlyFinalizers{IsConnected: func(string) bool { return f.seemsConnected.Load() }},
		})
		for _, start := range []func(context.Context) error{informers.Start, clusterSyncer.Start, f.controller.Start} {
			go func() {
				if err := start(t.Context()); err != nil {
					t.Error(err)
				}
			}()
		}
		kubetest.Advance(f.timers.RestartWindow)
		test(f)
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) Open(_ context.Context, _ types.NamespacedName, hash string) (*plan.Revision, error) {
	stored, _ := f.revisions.Load(hash)
	if revision, found := stored.(*plan.Revision); found {
		return revision, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, hash)
}

func (*fixture) OpenRender(context.Context, types.NamespacedName, string) (*plan.RenderedChart, error) {
	return nil, renders.ErrLost
}

func (*fixture) OpenValue(context.Context, types.NamespacedName, string) (*plan.Value, error) {
	return nil, inputs.ErrLost
}

func (f *fixture) SavedBindingsIn(context.Context, string) ([]*v1alpha1.StackBinding, error) {
	if saved := f.saved.Load(); saved != nil {
		return []*v1alpha1.StackBinding{saved}, nil
	}
	return nil, nil
}

// configMap is a member with one ConfigMap, and with more fields in YAML.
func configMap(name, value string, fields ...string) string {
	return fmt.Sprintf("{name: %[1]s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {value: '%[2]s'}}, %[3]s}", name, value, strings.Join(fields, ", "))
}

// putStack creates or edits a stack. Its binding stays as it is.
func (f *fixture) putStack(name string, members ...string) *v1alpha1.FederatedStack {
	f.t.Helper()
	stack := testkit.Stack(f.t, name, "{placement: {clusters: [{name: eu}]}, members: ["+strings.Join(members, ", ")+"]}")
	if f.hub.Get(v1alpha1.StackKind, "shop", name) == nil {
		f.must(f.client.Create(f.t.Context(), stack))
	} else {
		f.must(f.client.Update(f.t.Context(), stack))
	}
	return stack
}

// schedule writes a stack's binding and status, as the stack controller does.
func (f *fixture) schedule(stack *v1alpha1.FederatedStack) {
	f.t.Helper()
	revision, err := plan.CompileWith(stack, plan.Sources{Packages: map[string]plan.Package{"chart": {Origin: plan.Origin{Name: "chart"}, Archive: []byte("archive")}}})
	f.must(err)
	if revision.HasCharts() {
		object := json.RawMessage(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "of-chart"}}`)
		revision, err = revision.WithOutlines(stack, map[string]plan.ChartOutline{"chart": {Objects: []json.RawMessage{object}}})
		f.must(err)
	}
	f.revisions.Store(revision.Hash, revision)
	stack.Status.ObservedGeneration, stack.Status.Revision = stack.Generation, stack.Generation
	stack.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "Progressing", ObservedGeneration: stack.Generation}}
	stack.Status.History = []v1alpha1.RevisionStatus{{Number: stack.Generation, Revision: revision.Hash}}
	f.assign(stack, &v1alpha1.Assignment{Revision: revision.Hash, Number: stack.Generation})
	f.must(f.client.Status().Update(f.t.Context(), stack))
	synctest.Wait()
}

// assign gives a stack's binding an assignment. Nil removes the stack from the cluster.
func (f *fixture) assign(stack *v1alpha1.FederatedStack, assignment *v1alpha1.Assignment) {
	f.t.Helper()
	binding := f.binding(stack.Name)
	if binding.Spec.Assignment != nil {
		binding.Spec.Previous = append([]v1alpha1.Assignment{*binding.Spec.Assignment}, binding.Spec.Previous...)
	}
	binding.Spec.Assignment = assignment
	bindings.SetSchedulingMetadata(binding, stack, true)
	if binding.UID == "" {
		f.must(f.controller.options.EarlyFinalizers.Create(f.t.Context(), f.client, binding))
	} else {
		f.must(f.client.Update(f.t.Context(), binding))
	}
	synctest.Wait()
}

func (f *fixture) deploy(name string, members ...string) *v1alpha1.FederatedStack {
	f.t.Helper()
	stack := f.putStack(name, members...)
	f.schedule(stack)
	return stack
}

// binding returns a stack's binding once nothing more happens, or a new one if it has none.
func (f *fixture) binding(stack string) *v1alpha1.StackBinding {
	f.t.Helper()
	synctest.Wait()
	binding := bindings.New(types.NamespacedName{Namespace: "shop", Name: stack}, &v1alpha1.StackBindingSpec{Stack: stack, Cluster: "eu"})
	f.must(client.IgnoreNotFound(f.client.Get(f.t.Context(), client.ObjectKeyFromObject(binding), binding)))
	return binding
}

func (f *fixture) expect(stack string, state v1alpha1.State, message string) {
	f.t.Helper()
	if status := f.binding(stack).Status; status.State != state || !strings.Contains(status.Message, message) {
		f.t.Fatalf("%s is %q with the message %q, want %q with %q", stack, status.State, status.Message, state, message)
	}
}

// expectValue checks a ConfigMap in the cluster. The empty value means that it is absent.
func (f *fixture) expectValue(name, want string) {
	f.t.Helper()
	synctest.Wait()
	var got string
	if live := f.eu.Get("ConfigMap", "shop", name); live != nil {
		got = tree.String(live.Object, "data", "value")
	}
	if got != want {
		f.t.Fatalf("ConfigMap %s has the value %q, want %q", name, got, want)
	}
}
