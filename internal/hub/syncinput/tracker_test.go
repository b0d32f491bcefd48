package syncinput

import "testing"

func TestAReferenceIsTrackedForAsLongAsEachSyncUsesIt(t *testing.T) {
	var all tracker
	notified := 0
	owner := all.subscribe(func() { notified++ })
	eu, us := reference{part: clusterPlans, name: "eu"}, reference{part: clusterPlans, name: "us"}
	expect := func(changed reference, want int) {
		t.Helper()
		notified = 0
		all.changed(changed)
		if notified != want {
			t.Fatalf("a change in %s gave %d notifications, want %d", changed.name, notified, want)
		}
	}

	owner.track(eu)
	owner.track(eu)
	expect(eu, 1)
	expect(us, 0)
	owner.releaseUnused()
	expect(eu, 1)

	owner.track(us)
	owner.releaseUnused()
	expect(eu, 0)
	expect(us, 1)

	owner.close()
	expect(us, 0)
	if len(all.topics) > 0 {
		t.Errorf("%d references are left", len(all.topics))
	}
}
