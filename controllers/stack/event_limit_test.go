package stack

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestEachNamespaceHasItsOwnLimitOfReadyEvents(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(time.Now())
	limit := newReadyEventLimit(clock)
	expectAllowed := func(namespace string, want int) {
		t.Helper()
		got := 0
		for range 100 {
			if limit.allow(namespace) {
				got++
			}
		}
		if got != want {
			t.Errorf("%s got %d Events, want %d", namespace, got, want)
		}
	}
	expectAllowed("busy", 25)
	expectAllowed("shop", 25)
	clock.SetTime(clock.Now().Add(3 * time.Second))
	expectAllowed("busy", 6)
}
