package dashboard

import (
	"context"
	"errors"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestBackgroundLoadsOnceForEachVersionAndAge(t *testing.T) {
	clock, answers, arrived := clocktesting.NewFakePassiveClock(time.Now()), make(chan loaded[string]), make(chan struct{})
	cache := newBackground(clock, func() { arrived <- struct{}{} }, func(context.Context, string) (string, error) {
		answer := <-answers
		return answer.value, answer.err
	})
	expect := func(version string, want loaded[string], loads bool) {
		t.Helper()
		got := cache.get("key", version)
		cached, _ := cache.entries.Get("key")
		if current, _ := cached.(*entry[string]); got != want || current.loading != loads {
			t.Fatalf("got %+v, loading: %t; want %+v, loading: %t", got, current.loading, want, loads)
		}
	}
	deliver := func(value string, err error) {
		answers <- loaded[string]{value: value, err: err}
		<-arrived
	}
	expect("1", loaded[string]{}, true)
	expect("2", loaded[string]{}, true)
	deliver("first", nil)
	expect("2", loaded[string]{"first", nil, true}, true)
	deliver("second", nil)
	expect("2", loaded[string]{"second", nil, true}, false)

	clock.SetTime(clock.Now().Add(maxAge + time.Second))
	expect("2", loaded[string]{"second", nil, true}, true)
	failed := errors.New("no route")
	deliver("", failed)
	expect("2", loaded[string]{"second", failed, true}, false)
}
