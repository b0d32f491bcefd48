package mirror

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/viewtest"
)

var appKey = types.NamespacedName{Namespace: viewtest.Namespace, Name: "app"}

func appIn(member v1alpha1.MemberStatus) viewtest.Stack {
	stack := viewtest.NewStack(appKey.Name, viewtest.Clusters{"a": {member}})
	stack.Bindings["a"].ResourceVersion = "2"
	return stack
}

// pass lets time pass in the bubble.
func pass(duration time.Duration) {
	<-time.After(duration)
	synctest.Wait()
}

// startMirror returns a mirror that has read a hub whose stack is ready. It needs a synctest bubble.
func startMirror(t *testing.T) (*viewtest.Hub, *Mirror) {
	t.Helper()
	hub := &viewtest.Hub{}
	hub.Set(nil, appIn(viewtest.Ready("web")))
	mirror := New(hub, Options{})
	go mirror.Run(t.Context())
	pass(time.Second)
	expectState(t, mirror, v1alpha1.StateReady, nil)
	return hub, mirror
}

func expectState(t *testing.T, mirror *Mirror, want v1alpha1.State, wantErr error) {
	t.Helper()
	snapshot := mirror.Snapshot()
	if got := snapshot.Stacks[appKey].ClusterStatuses()["a"].State; got != want || !errors.Is(snapshot.Err, wantErr) {
		t.Fatalf("got %q and %v, want %q and %v", got, snapshot.Err, want, wantErr)
	}
}

func TestABurstOfEventsIsAnnouncedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, mirror := startMirror(t)
		announced := make(chan struct{}, 100)
		go func() {
			for change := range mirror.Changes(t.Context(), time.Hour) {
				announced <- change
			}
		}()
		synctest.Wait()
		before := mirror.Snapshot()
		for range 20 {
			hub.Send(&v1alpha1.StackBindingList{}, watch.Event{Type: watch.Modified, Object: appIn(viewtest.Failed("web")).Bindings["a"]})
		}
		pass(time.Minute)
		expectState(t, mirror, v1alpha1.StateFailed, nil)
		if len(announced) != 2 || before.Stacks[appKey].Bindings["a"].Status.State != v1alpha1.StateReady {
			t.Errorf("got %d announcements, counting the first, and the earlier snapshot is %+v", len(announced), before.Stacks[appKey].Bindings["a"].Status)
		}
		hub.Send(&v1alpha1.StackBindingList{}, watch.Event{Type: watch.Deleted, Object: appIn(viewtest.Failed("web")).Bindings["a"]})
		synctest.Wait()
		expectState(t, mirror, "", nil)
	})
}

func TestAHubThatFailsUnderASilentWatchIsLostAndThenReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, mirror := startMirror(t)
		lost := errors.New("no route")
		hub.Set(lost)
		pass(probeInterval)
		expectState(t, mirror, v1alpha1.StateReady, lost)
		hub.Set(nil, appIn(viewtest.Failed("web")))
		pass(reconnectInterval)
		expectState(t, mirror, v1alpha1.StateFailed, nil)
	})
}

func TestAnExpiredWatchIsNoLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, mirror := startMirror(t)
		hub.Set(nil, appIn(viewtest.Failed("web")))
		expired := &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusGone, Reason: metav1.StatusReasonExpired}
		hub.Send(&v1alpha1.StackBindingList{}, watch.Event{Type: watch.Error, Object: expired})
		synctest.Wait()
		expectState(t, mirror, v1alpha1.StateReady, nil)
		pass(reconnectInterval)
		expectState(t, mirror, v1alpha1.StateFailed, nil)
	})
}

func TestManifestsAreNotKept(t *testing.T) {
	hub, stack := &viewtest.Hub{}, appIn(viewtest.Ready("web"))
	stack.Spec.Members = []v1alpha1.Member{{Name: "web", Template: &runtime.RawExtension{Raw: []byte(`{}`)}}}
	hub.Set(nil, stack)
	if stacks, err := List(t.Context(), hub, ""); err != nil || stacks[appKey].Spec.Members[0].Template != nil {
		t.Errorf("got %+v (%v)", stacks[appKey].Spec, err)
	}
}
