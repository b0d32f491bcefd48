package binding

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

func TestABindingThatIsCreatedWithItsFinalizerNeedsNoPatch(t *testing.T) {
	run(t, func(f *fixture) {
		f.seemsConnected.Store(true)
		f.deploy("app", configMap("web", "1"))
		f.expectValue("web", "1")
		if patches := f.hub.TakeRequests().Matching("patch", "stackbindings"); len(patches) > 0 || !hubclient.HasFinalizer(f.binding("app")) {
			f.t.Errorf("after %d patches, the finalizers are %q", len(patches), f.binding("app").Finalizers)
		}
	})
}

func TestAnEarlyFinalizerIsTakenBackOnlyIfNothingWasSent(t *testing.T) {
	run(t, func(f *fixture) {
		f.seemsConnected.Store(true)
		// A write that gets a server error may still take effect.
		f.eu.Intercept(func(request kubetest.Request) error {
			if request.IsWrite() {
				return apierrors.NewInternalError(errors.New("etcd is slow"))
			}
			return nil
		})
		sent := f.deploy("sent", configMap("web", "1"))
		f.fleet.Disconnect("eu", "connection refused")
		never := f.deploy("never", configMap("db", "1"))
		f.assign(sent, nil)
		f.assign(never, nil)
		kubetest.Advance(time.Minute)
		if sent, never := f.binding("sent"), f.binding("never"); sent.Status.Pruned || !hubclient.HasFinalizer(sent) || !never.Status.Pruned {
			f.t.Errorf("got %+v where a write was sent, and %+v where none was", sent, never)
		}
	})
}
