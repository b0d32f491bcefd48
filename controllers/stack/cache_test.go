package stack

import (
	"testing"
	"time"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

const (
	fromSource     = "members: [{name: settings, ref: {apiVersion: v1, kind: ConfigMap, name: settings}}]"
	sourceManifest = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {level: %s}}"
)

// loadSources runs the reconcile that starts the watches of a stack's sources, and waits for them to queue it again.
func (h *testHub) loadSources(name string) {
	h.t.Helper()
	// A watch that loads before the reconcile has read it has no reason to queue the stack.
	reconciled := make(chan struct{})
	h.server.Intercept(func(request kubetest.Request) error {
		if request.Resource == "configmaps" {
			<-reconciled
		}
		return nil
	})
	result := h.tryReconcile(name)
	close(reconciled)
	h.server.Intercept(nil)
	h.must(result.err)
	kubetest.Advance(time.Second)
	if !h.isQueued(name) {
		h.t.Fatal("the stack is not queued once its sources are loaded")
	}
}

func TestAStackIsCompiledOnceForEachGeneration(t *testing.T) {
	withHub(t, func(h *testHub) {
		compiled := func() *plan.Revision {
			h.reconcile("app")
			return h.reconciler.caches.get(h.stack("app")).compiled.revision
		}
		h.apply("app", only("eu"), configMap("a"))
		first := compiled()
		h.annotate(h.stack("app"), "example.com/note", "unrelated")
		if compiled() != first {
			h.t.Error("the same spec was compiled again")
		}
		h.apply("app", only("eu"), configMap("b"))
		if compiled().Hash == first.Hash {
			h.t.Error("an edit was not compiled")
		}
	})
}

func TestAStackFollowsItsSource(t *testing.T) {
	withHub(t, func(h *testHub) {
		reconcileQueued := func() {
			h.t.Helper()
			if !h.isQueued("app") {
				h.t.Fatal("a change of the source has not queued the stack")
			}
			kubetest.Advance(time.Minute)
			h.reconcile("app")
		}
		h.apply("app", only("eu"), fromSource)
		h.loadSources("app")
		h.reconcile("app")
		h.expectStatus("app", "WaitingForSource 0/0")

		h.server.Put(sourceManifest, "low")
		reconcileQueued()
		h.expectBindings("app", "eu:1")
		source := h.server.Put(sourceManifest, "high")
		reconcileQueued()
		h.expectBindings("app", "eu:2")

		h.server.Delete(source)
		reconcileQueued()
		h.expectBindings("app", "eu:2")
		h.expectStatus("app", "WaitingForSource 0/1")
	})
}

func TestNothingIsKeptOfAStackThatIsGone(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.server.Put(sourceManifest, "low")
		h.apply("app", only("eu"), fromSource)
		h.loadSources("app")
		h.converge("app")
		if len(h.server.OpenWatches("configmaps")) == 0 {
			h.t.Fatal("the source is not watched")
		}
		h.delete(h.stack("app"))
		h.converge("app")
		kubetest.Advance(time.Hour)
		watches, caches, tracked := h.server.OpenWatches("configmaps"), h.reconciler.caches.byStack, h.reconciler.tracker.dirtyClusters
		if len(watches)+len(caches)+len(tracked) > 0 {
			h.t.Errorf("it keeps %d watches, %d caches and %d tracked stacks", len(watches), len(caches), len(tracked))
		}
	})
}
