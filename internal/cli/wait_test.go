package cli

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

// These are statuses of a stack whose generation is 2.
const (
	statusWaiting = `observedGeneration: 2, readyClusters: 0/1, message: db is starting, conditions: [{type: Ready, status: "False", reason: Waiting}]`
	statusStalled = `observedGeneration: 2, readyClusters: 0/1, message: db has failed,
  conditions: [{type: Ready, status: "False", reason: Failed}, {type: Stalled, status: "True"}]`
	statusReady    = `observedGeneration: 2, readyClusters: 1/1, revision: 3, conditions: [{type: Ready, status: "True", reason: Ready}]`
	statusOutdated = `observedGeneration: 1, readyClusters: 1/1, revision: 2, conditions: [{type: Ready, status: "True", reason: Ready}]`
)

// waitTest is a wait for the stack shop/app that runs in the background, inside a synctest bubble.
type waitTest struct {
	*testing.T
	hub         *kubetest.Server
	out, errOut strings.Builder
	result      chan error
}

func startWait(t *testing.T, status string, timeout time.Duration) *waitTest {
	t.Helper()
	return startWaitOn(t, nil, status, timeout)
}

func startWaitOn(t *testing.T, screenSize func() terminal.Size, status string, timeout time.Duration) *waitTest {
	t.Helper()
	w := &waitTest{T: t, result: make(chan error, 1), hub: kubetest.NewServer(t,
		kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind(v1alpha1.StackKind)},
		kubetest.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("StackBinding")},
	)}
	w.setStatus(status)
	hub, err := client.NewWithWatch(w.hub.Config(), client.Options{Scheme: hubclient.NewScheme()})
	if err != nil {
		t.Fatal(err)
	}
	waiter := &readyWaiter{hub: hub, key: client.ObjectKey{Namespace: "shop", Name: "app"}, out: &w.out, errOut: &w.errOut, screenSize: screenSize}
	go func() { w.result <- waiter.wait(t.Context(), timeout) }()
	synctest.Wait()
	return w
}

func (w *waitTest) setStatus(status string) {
	w.hub.Put("{apiVersion: fedstack.io/v1alpha1, kind: FederatedStack, metadata: {namespace: shop, name: app, generation: 2}, status: {%s}}", status)
}

// expectAfter advances the clock, and expects "still waiting", "ready", or the start of an error.
func (w *waitTest) expectAfter(duration time.Duration, want string) {
	w.Helper()
	kubetest.Advance(duration)
	got := "still waiting"
	select {
	case err := <-w.result:
		got = "ready"
		if err != nil {
			got = err.Error()
		}
	default:
	}
	if !strings.HasPrefix(got, want) {
		w.Fatalf("got %q, want %q", got, want)
	}
}

func TestWaitPrintsEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWait(t, statusWaiting, time.Minute)
		w.expectAfter(5*time.Second, "still waiting")
		w.setStatus(statusReady)
		w.expectAfter(debounceInterval, "ready")
		const want = "   0s  Waiting 0/1 db is starting\n   5s  Ready 1/1\nstack app is ready in 1/1 clusters at revision 3\n"
		if got := w.out.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestARootCauseIsDroppedWhenAClusterMovesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack := &v1alpha1.FederatedStack{Status: v1alpha1.FederatedStackStatus{Summary: v1alpha1.Summary{Waiting: 2}}}
		w := &readyWaiter{progress: waitProgress{stack: stack, rootCause: "in eu"}, lastRootCause: time.Now(), summaryAtRootCause: stack.Status.Summary}
		if w.updateRootCause(t.Context()); w.progress.rootCause == "" {
			t.Error("it is dropped although nothing has changed")
		}
		stack.Status.Summary = v1alpha1.Summary{Ready: 1, Waiting: 1}
		if w.updateRootCause(t.Context()); w.progress.rootCause != "" {
			t.Error("it is kept although a cluster has become ready")
		}
	})
}

func TestWaitRedrawsOnATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiting = statusWaiting + ", summary: {total: 1, ready: 0, waiting: 1}, clusters: [{name: eu, state: Waiting, message: db is starting}]"
		w := startWaitOn(t, func() terminal.Size { return terminal.Size{Width: 200, Height: 24} }, waiting, time.Minute)
		w.expectAfter(time.Second, "still waiting")
		w.hub.Intercept(func(kubetest.Request) error { return errors.New("no route") })
		w.expectAfter(2*resyncInterval, "still waiting")
		w.hub.Intercept(nil)
		w.setStatus(statusReady + ", summary: {total: 1, ready: 1}, clusters: [{name: eu, state: Ready}]")
		w.expectAfter(debounceInterval, "ready")

		frames := strings.Split(regexp.MustCompile(`\x1b\[[?0-9]*[lhJK]`).ReplaceAllString(w.out.String(), ""), "\r")
		const first = "⠙ Waiting  app  0/1 ready ░░░░░░░░░░░░░░░░░░░░  revision 0  0s\n  Waiting  1  eu\n      db is starting\n\x1b[3A"
		const last = "✓ Ready  app  1/1 ready ████████████████████  revision 3  5s\n  Ready  1  eu\nstack app is ready in 1/1 clusters at revision 3\n"
		if frames[1] != first || frames[len(frames)-1] != last || !strings.Contains(frames[len(frames)-3], "cannot read stack app") || w.errOut.Len() > 0 {
			t.Errorf("got the frames %q, and the warnings %q", frames, &w.errOut)
		}
	})
}

func TestWaitIgnoresTheStatusOfAnOlderSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWait(t, statusOutdated, time.Minute)
		w.expectAfter(time.Minute, "stack app is not ready after 1m0s: the controller has not yet seen the latest spec")
	})
}

func TestWaitWithNoTimeoutChecksOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startWait(t, statusReady, 0).expectAfter(0, "ready")
		startWait(t, statusWaiting, 0).expectAfter(0, "stack app is not ready after 0s: db is starting\nfor details, run: fedstackctl status app -n shop")
	})
}

func TestWaitGivesUpOnlyOnAStackThatStaysStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWait(t, statusStalled, time.Hour)
		w.expectAfter(stalledGracePeriod-time.Second, "still waiting")
		w.setStatus(statusWaiting)
		w.expectAfter(debounceInterval, "still waiting")
		w.setStatus(statusStalled)
		w.expectAfter(stalledGracePeriod-time.Second, "still waiting")
		w.expectAfter(time.Second+resyncInterval, "stack app is stalled: db has failed")
	})
}

func TestWaitOutlastsAnOutageOfTheHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWait(t, statusWaiting, time.Hour)
		w.hub.Intercept(func(kubetest.Request) error { return errors.New("no route") })
		w.hub.BreakWatches()
		w.setStatus(statusReady)
		w.expectAfter(time.Minute, "still waiting")
		w.hub.Intercept(nil)
		w.expectAfter(resyncInterval+debounceInterval, "ready")
		if got := w.errOut.String(); !strings.HasPrefix(got, "warning: cannot read stack app, and will try again") {
			t.Errorf("got the warnings %q", got)
		}
	})
}

func TestWaitFailsWhenTheStackIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWait(t, statusWaiting, time.Hour)
		w.hub.Delete(w.hub.Get(v1alpha1.StackKind, "shop", "app"))
		w.expectAfter(debounceInterval, "stack app was deleted before it became ready")
	})
}
