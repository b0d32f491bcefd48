package stack

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/scheduler"
)

const (
	patchStack    = "patch federatedstacks"
	updateStatus  = "update federatedstacks/status"
	createBinding = "create stackbindings"
	updateBinding = "update stackbindings"
)

var errHubDown = apierrors.NewServiceUnavailable("the hub is down")

func TestTheFinalizerAndTheRevisionAreStoredBeforeAnyBinding(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu", "us"), configMap("a"))
		h.expectWrites("app", patchStack, "create secrets", createBinding, createBinding)
		h.expectBindings("app", "eu:1 us:1")
	})
}

func TestAConvergedStackCausesNoWritesAfterARestart(t *testing.T) {
	withHub(t, func(h *testHub) {
		for _, member := range []string{"a", "b"} {
			h.apply("app", everywhere, configMap(member))
			h.converge("app")
		}
		h.expectStatus("app", "Ready 4/4")
		h.restart()
		if after := h.expectWrites("app").requeueAfter; after != 0 {
			h.t.Errorf("requeues after %v", after)
		}
	})
}

func TestNoBindingIsWrittenUntilTheRolloutStateIsStored(t *testing.T) {
	const staged = "rollout: {stages: [{name: all}]}"
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu"), staged, configMap("a"))
		h.converge("app")
		h.apply("app", only("eu"), staged, configMap("b"))
		h.failOn("patch", "federatedstacks", errHubDown)
		if h.tryReconcile("app").err == nil {
			h.t.Error("the reconcile has succeeded")
		}
		h.expectBindings("app", "eu:1")
		h.server.Intercept(nil)
		h.reconcile("app")
		h.expectBindings("app", "eu:2")
	})
}

func TestADeselectedClusterIsRecheckedWhenItsRemovalDelayEnds(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", everywhere, configMap("a"))
		h.converge("app")
		h.join("us", "")
		if after := h.reconcile("app").requeueAfter; after != scheduler.DefaultRemovalDelay {
			h.t.Fatalf("requeues after %v", after)
		}
		h.expectBindings("app", "ap:1 eu:1 sa:1 us:1")
		kubetest.Advance(scheduler.DefaultRemovalDelay)
		h.reconcile("app")
		h.expectBindings("app", "ap:1 eu:1 sa:1 us:-")
	})
}

func TestASpecThatDoesNotCompileChangesOnlyRequests(t *testing.T) {
	const invalid = "members: [{name: a, template: {kind: ConfigMap}}]"
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu", "us"), configMap("a"))
		h.converge("app")
		h.apply("app", only("ap"), invalid)
		h.expectWrites("app", updateStatus)
		h.expectStatus("app", "InvalidSpec 2/2")

		h.annotate(h.stack("app"), v1alpha1.SuspendedClustersAnnotation, "eu")
		h.reconcile("app")
		h.expectBindings("app", "eu:1 us:1")
		if byCluster := h.bindings("app"); !byCluster["eu"].Spec.Suspend || byCluster["us"].Spec.Suspend {
			h.t.Errorf("got %+v in eu, and %+v in us", byCluster["eu"].Spec, byCluster["us"].Spec)
		}
	})
}

func TestHistoryIsTruncatedShortlyAfterAnEditEvenIfNoClusterReports(t *testing.T) {
	withHub(t, func(h *testHub) {
		for _, member := range []string{"a", "b"} {
			h.apply("app", only("eu"), "revisionHistoryLimit: 1", configMap(member))
			h.converge("app")
		}
		h.apply("app", only("eu"), "revisionHistoryLimit: 1", configMap("c"))
		delay := h.reconcile("app").requeueAfter
		h.expectRevisions("app", 3, 2, 1)
		kubetest.Advance(delay)
		h.reconcile("app")
		h.expectRevisions("app", 3, 2)
	})
}

func TestHistoryIsTruncatedOnlyOnceNoBindingNeedsIt(t *testing.T) {
	withHub(t, func(h *testHub) {
		for _, member := range []string{"a", "b", "c"} {
			h.apply("app", only("eu"), "revisionHistoryLimit: 1", configMap(member))
			h.reconcile("app")
		}
		h.expectRevisions("app", 3, 2, 1)
		h.converge("app")
		h.expectRevisions("app", 3, 2)
	})
}

func TestARolloutWaitsForTheLatestRevisionOfItsDependency(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("db", only("eu"), configMap("db"))
		h.apply("app", only("us"), "rollout: {stages: [{name: all}]}", dependsOnAllOf("db"), configMap("app"))
		h.reconcile("app")
		h.expectBindings("app", "")

		h.converge("db")
		if !h.isQueued("app") {
			h.t.Fatal("the dependency has not queued the stack")
		}
		h.server.Intercept(func(request kubetest.Request) error {
			if request.Name == "db" {
				return errHubDown
			}
			return nil
		})
		if err := h.tryReconcile("app").err; !apierrors.IsServiceUnavailable(err) {
			h.t.Errorf("a dependency that cannot be read gave %v", err)
		}
		h.server.Intercept(nil)
		h.reconcile("app")
		h.expectBindings("app", "us:1")
	})
}

func TestAChangeToTheNamespaceReachesAllClustersOfItsStacks(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", everywhere, configMap("a"))
		h.converge("app")
		namespace := &corev1.Namespace{}
		namespace.Name, namespace.Annotations = "shop", map[string]string{v1alpha1.ClusterSelectorAnnotation: "tier=gold"}
		h.must(h.client.Update(h.t.Context(), namespace))
		h.reconciler.namespaceChanged(h.t.Context(), namespace)
		if !h.isQueued("app") || !h.reconcile("app").wasFull() {
			h.t.Fatal("the stack was not queued for a full reconcile")
		}
		// The limit keeps the stack out of new clusters, and removes it from none.
		h.join("af", "fleet: shop")
		h.join("oc", "fleet: shop, tier: gold")
		h.reconcile("app")
		h.expectBindings("app", "ap:1 eu:1 oc:1 sa:1 us:1")
	})
}

func TestRevisionsFromABackupEnterEveryInventoryOnce(t *testing.T) {
	withHub(t, func(h *testHub) {
		old, err := plan.Compile(stackOf(h.t, "app", configMap("old")), nil)
		h.must(err)
		_, err = h.options.Revisions.SaveLatest(h.t.Context(), old, "the UID in the backup", "")
		h.must(err)
		h.apply("app", only("eu"), "revisionHistoryLimit: 0", configMap("new"))
		h.expectWrites("app", patchStack, "create secrets", createBinding, "patch secrets")
		if eu := h.bindings("app")["eu"]; len(eu.Spec.Previous) != 1 || eu.Spec.Previous[0].Revision != old.Hash || !hubclient.HasFinalizer(eu) {
			h.t.Fatalf("got %+v", eu)
		}
		h.converge("app")
		h.expectRevisions("app", 2)
	})
}

func TestWhichNewBindingsGetAFinalizer(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*testHub)
		want    bool
	}{
		"the cluster is not known to be up": {prepare: func(*testHub) {}},
		"it is connected": {want: true, prepare: func(h *testHub) {
			h.reconciler.options.EarlyFinalizers = &hubclient.EarlyFinalizers{IsConnected: func(string) bool { return true }}
		}},
		"the stack is from a backup": {want: true, prepare: func(h *testHub) {
			h.must(hubclient.AddFinalizer(h.t.Context(), h.client, h.stack("app")))
		}},
		"its binding was removed by force": {want: true, prepare: func(h *testHub) {
			h.converge("app")
			h.removeByForce("app", "eu")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withHub(t, func(h *testHub) {
				h.apply("app", only("eu"), configMap("a"))
				test.prepare(h)
				h.reconcile("app")
				if got := hubclient.HasFinalizer(h.bindings("app")["eu"]); got != test.want {
					h.t.Errorf("got %t", got)
				}
			})
		})
	}
}

func TestPredictedBindingsAreThoseThatAreThenWritten(t *testing.T) {
	withHub(t, func(h *testHub) {
		edits := [][]string{
			{only("eu", "us"), configMap("a")},
			{only("eu", "us"), configMap("a")},
			{only("ap", "eu", "us", "unjoined"), configMap("b")},
			{only("eu"), configMap("a"), "onRemoval: Keep"},
		}
		// So many edits that no cluster applies make the controller merge revisions.
		for i := range 14 {
			edits = append(edits, []string{only("eu"), configMap(fmt.Sprint("m", i))})
		}
		merged := false
		for i, edit := range edits {
			edit = slices.Concat(edit, []string{"removalDelay: 0s"})
			predicted := h.predict("app", edit...)
			merged = merged || len(predicted.Unstored) > 1
			h.apply("app", edit...)
			h.reconcile("app")
			written := h.bindings("app")
			if len(written) != len(predicted.Bindings) {
				h.t.Fatalf("edit %d: predicted %d bindings, and %d are written", i, len(predicted.Bindings), len(written))
			}
			for cluster, want := range written {
				got := predicted.Bindings[cluster]
				if got.Name != want.Name || got.Generation != want.Generation || !equality.Semantic.DeepEqual(got.Spec, want.Spec) {
					h.t.Fatalf("edit %d: predicted %+v, and %+v is written", i, got, want)
				}
				if _, _, lost, err := bindings.OpenRevisions(got, predicted.Open); err != nil || len(lost) > 0 {
					h.t.Fatalf("edit %d: cannot open %v (%v)", i, lost, err)
				}
			}
			if i == 1 {
				h.annotate(h.stack("app"), v1alpha1.SuspendedClustersAnnotation, "us")
			}
		}
		if !merged {
			h.t.Error("no prediction has a merged revision")
		}
	})
}

// predict reads the hub as a command does, with no cache, and checks that nothing is written.
func (h *testHub) predict(name string, spec ...string) predict.Result {
	h.t.Helper()
	in := predict.Input{
		Now:       h.options.Timers.Clock.Now(),
		Stack:     stackOf(h.t, name, spec...),
		Live:      h.stack(name),
		Permitted: scheduler.Everywhere(),
		Bindings:  h.bindings(name),
	}
	var err error
	in.Latest, err = plan.Compile(in.Stack, nil)
	h.must(err)
	in.Clusters, err = hubclient.ListClusters(h.t.Context(), h.client, systemNamespace)
	h.must(err)
	h.server.TakeRequests()
	result, err := predict.Bindings(h.t.Context(), revisionstore.NewReader(h.client.Client, systemNamespace), in)
	h.must(err)
	if writes := h.server.TakeRequests().Writes(); writes != "" {
		h.t.Fatalf("the prediction wrote %s", writes)
	}
	return result
}
