package stack

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/status"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

func TestAQuickEditCausesOneStatusWrite(t *testing.T) {
	const settings = "members: [{name: m, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {level: %s}}}]"
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu"), fmt.Sprintf(settings, "low"))
		h.converge("app")
		h.expectEvents("Normal Ready")
		h.apply("app", only("eu"), fmt.Sprintf(settings, "high"))
		if after := h.expectWrites("app", "create secrets", updateBinding).requeueAfter; after != h.options.Timers.EditDebounce {
			h.t.Errorf("requeues after %v", after)
		}
		h.report("app", "eu", v1alpha1.StateReady)
		h.expectWrites("app", updateStatus)
		h.expectStatus("app", "Ready 1/1")
		h.expectEvents("Normal Ready")
	})
}

func TestHistoryHasTheChangeCauseOfEachRevision(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu"), configMap("a"))
		h.converge("app")
		h.annotate(h.stack("app"), v1alpha1.ChangeCauseAnnotation, "rename it")
		h.expectWrites("app")

		h.apply("app", only("eu"), configMap("b"))
		h.converge("app")
		h.annotate(h.stack("app"), v1alpha1.ChangeCauseAnnotation, "something else")
		h.restart()
		h.expectWrites("app")
		if history := h.stack("app").Status.History; len(history) != 2 || history[0].ChangeCause != "rename it" || history[1].ChangeCause != "" {
			h.t.Errorf("got the history %+v", history)
		}
	})
}

func TestRoutineChangesAreWrittenTogetherAfterADelay(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", everywhere, configMap("a"))
		kubetest.Advance(h.reconcile("app").requeueAfter)
		h.expectWrites("app", updateStatus)
		h.expectStatus("app", "Progressing 0/4")

		want := h.options.Timers.StatusDebounce + 4*h.options.Timers.StatusDebouncePerCluster
		for _, cluster := range []string{"eu", "us"} {
			h.report("app", cluster, v1alpha1.StateReady)
			if after := h.expectWrites("app").requeueAfter; after != want {
				h.t.Fatalf("requeues after %v, want %v", after, want)
			}
		}
		kubetest.Advance(want)
		h.expectWrites("app", updateStatus)
		h.expectStatus("app", "Progressing 2/4")
		h.expectEvents()
	})
}

func TestAFailedWriteIsReportedUnlessItWasOnlyStale(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu"), configMap("a"))
		h.failOn("create", "stackbindings", apierrors.NewAlreadyExists(schema.GroupResource{}, "app.eu"))
		if after := h.expectWrites("app", patchStack, "create secrets", createBinding).requeueAfter; after == 0 {
			h.t.Error("a stale write is not retried")
		}
		h.failOn("create", "stackbindings", errHubDown)
		if err := h.tryReconcile("app").err; !apierrors.IsServiceUnavailable(err) {
			h.t.Errorf("got %v", err)
		}
		h.expectStatus("app", "HubError 0/0")
		h.expectEvents("Warning HubError")
	})
}

func TestAStatusThatDoesNotFitIsShortened(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", only("eu"), configMap("a"))
		h.reconcile("app")
		h.report("app", "eu", v1alpha1.StateReady)
		refused := false
		h.server.Intercept(func(request kubetest.Request) error {
			if request.Resource != "federatedstacks/status" || refused {
				return nil
			}
			refused = true
			return apierrors.NewInternalError(errors.New("etcdserver: request is too large"))
		})
		h.expectWrites("app", updateStatus, updateStatus)
		h.expectStatus("app", "Ready 1/1")
		if got := h.stack("app").Status; !strings.HasPrefix(got.Message, status.TooLargeMessage) || len(got.Clusters) > 0 {
			h.t.Errorf("got %+v", got)
		}
		h.restart()
		h.expectWrites("app")
	})
}

func TestAStackWithNoRoomForAnyStatusIsTriedAgainOnlyAfterAnEdit(t *testing.T) {
	withHub(t, func(h *testHub) {
		h.apply("app", configMap("a"))
		h.failOn("update", "federatedstacks/status", apierrors.NewRequestEntityTooLargeError("limit"))
		h.reconcile("app")
		h.expectEvents("Warning HubError", "Warning NotPlaced")
		kubetest.Advance(time.Minute)
		h.expectWrites("app")

		h.server.Intercept(nil)
		h.apply("app", configMap("b"))
		h.reconcile("app")
		h.expectStatus("app", "NotPlaced 0/0")
	})
}
