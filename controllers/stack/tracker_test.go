package stack

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func keyOf(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

// newTestTracker returns a tracker, and a function that returns the names that it has queued since the last call.
func newTestTracker() (tracker *changeTracker, takeQueued func() []string) {
	queued := sets.New[string]()
	return newChangeTracker(func(stack types.NamespacedName, _ time.Duration) { queued.Insert(stack.Name) }), func() []string {
		defer clear(queued)
		return sets.List(queued)
	}
}

func TestDirtyClustersAreTakenOnce(t *testing.T) {
	tracker, takeQueued := newTestTracker()
	app := keyOf("app")
	expectDirty := func(when string, want ...string) {
		t.Helper()
		if got := sets.List(tracker.takeDirtyClusters(app)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
	tracker.markDirty(app, "eu")
	if got := takeQueued(); !slices.Equal(got, []string{"app"}) || len(tracker.dirtyClusters) > 0 {
		t.Errorf("a stack that was never reconciled: queued %v, and kept %v", got, tracker.dirtyClusters)
	}
	expectDirty("at first", allClusters)
	tracker.markDirty(app, "eu")
	tracker.markDirty(app, "us")
	tracker.markDirty(keyOf("other"), "ap")
	expectDirty("after two changes", "eu", "us")
	expectDirty("after none")
	tracker.forget(app)
	expectDirty("after the stack was created again", allClusters)
}

func TestSubscribersAreQueuedForAllClusters(t *testing.T) {
	tracker, takeQueued := newTestTracker()
	app, db, cache := keyOf("app"), keyOf("db"), keyOf("cache")
	expectQueued := func(when string, want ...string) {
		t.Helper()
		if got := takeQueued(); !slices.Equal(got, want) {
			t.Errorf("%s: queued %v, want %v", when, got, want)
		}
	}
	tracker.takeDirtyClusters(app)
	tracker.subscribe(app, db)
	tracker.subscribe(app, cache)
	tracker.markDirtyAndNotify(db, "eu")
	expectQueued("after a change to a peer", "app", "db")
	if got := sets.List(tracker.takeDirtyClusters(app)); !slices.Equal(got, []string{allClusters}) {
		t.Errorf("the subscriber's dirty clusters are %q", got)
	}

	tracker.unsubscribeExcept(app, sets.New(db))
	tracker.notifySubscribers(cache)
	expectQueued("after a change to a former peer")
	tracker.forget(db)
	tracker.notifySubscribers(db)
	expectQueued("after a peer was created again", "app")

	tracker.forget(app)
	if len(tracker.subscribers)+len(tracker.subscriptions)+len(tracker.dirtyClusters) > 0 {
		t.Errorf("with no stack left, it keeps %v, %v and %v", tracker.subscribers, tracker.subscriptions, tracker.dirtyClusters)
	}
}

func TestOnlyReportsAreDelayed(t *testing.T) {
	delays := map[string]time.Duration{}
	tracker := newChangeTracker(func(stack types.NamespacedName, delay time.Duration) { delays[stack.Name] = delay })
	large, dependent := keyOf("large"), keyOf("dependent")
	tracker.takeDirtyClusters(large)
	tracker.subscribe(dependent, large)
	tracker.setReportDelay(large, time.Second)
	tracker.setReportDelay(dependent, time.Millisecond)

	tracker.markReported(large, "eu")
	if delays["large"] != time.Second || delays["dependent"] != time.Millisecond || !tracker.takeDirtyClusters(large).Has("eu") {
		t.Errorf("a report queued the stacks after %v", delays)
	}
	tracker.markDirtyAndNotify(large, "eu")
	if delays["large"]+delays["dependent"] > 0 {
		t.Errorf("another change queued them after %v", delays)
	}
}
