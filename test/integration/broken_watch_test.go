package integration

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/sandbox"
)

// startProxyThatHidesADeletion breaks the watch of bindings just before one loses its finalizer, and lets the next list
// through only once that binding is deleted. It returns its address, and a channel that is closed then.
func startProxyThatHidesADeletion() (address string, deleted <-chan struct{}) {
	GinkgoHelper()
	var watching sync.RWMutex
	intact, breakWatches := context.WithCancel(ctx)
	gone, markGone := context.WithCancel(ctx)
	DeferCleanup(breakWatches)
	DeferCleanup(markGone)
	return startProxy(hub, func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		query := r.URL.Query()
		ofOne := strings.Contains(r.URL.Path, "/stackbindings/") && !strings.HasSuffix(r.URL.Path, "/status")
		ofInformer := strings.HasSuffix(r.URL.Path, "/v1alpha1/stackbindings") && query.Get("limit") != "1" && !query.Has("fieldSelector")
		switch {
		case ofInformer && intact.Err() == nil:
			watching.RLock()
			defer watching.RUnlock()
			untilBroken, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(intact, cancel)()
			r = r.WithContext(untilBroken)
		case ofInformer:
			select {
			case <-gone.Done():
			case <-r.Context().Done():
			}
		case ofOne && r.Method == http.MethodPatch:
			breakWatches()
			watching.Lock()
			defer watching.Unlock()
		case ofOne && r.Method == http.MethodDelete:
			defer markGone()
		}
		cluster.ServeHTTP(w, r)
	}), gone.Done()
}

var _ = Describe("When a watch of the hub breaks", func() {
	It("the controller goes on, although it never sees the events of its own last writes", func() {
		removed := deploy(member(configMap("x", "1")))
		awaitReady(removed)
		fleet.StopController()
		address, deleted := startProxyThatHidesADeletion()
		controller, err := fleet.StartReplica(ctx, sandbox.Replica{Hub: address, Flags: controllerFlags})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(controller.Stop, syscall.SIGKILL)

		deleteStack(removed)
		Eventually(deleted).Should(BeClosed())
		awaitGone(removed)
		awaitReady(createStack("next", Spec{Placement: on(a), Members: []Member{member(configMap("y", "1"))}}))
	})
})
