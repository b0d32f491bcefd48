package queue

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func request(key string) reconcile.Request {
	namespace, name, _ := strings.Cut(key, "/")
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}

func TestNamespacesTakeTurnsInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, started := NewFair("test", clock.RealClock{}, 2), make(chan string, 10)
		defer queue.ShutDown()
		for _, key := range []string{"busy/1", "busy/2", "busy/3", "busy/3", "busy/4", "shop/1", "blog/1"} {
			queue.Add(request(key))
		}
		go func() {
			for item, shutdown := queue.Get(); !shutdown; item, shutdown = queue.Get() {
				started <- item.String()
			}
		}()
		expect := func(when string, want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(started) > 0 {
				got = append(got, <-started)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: %v started, want %v", when, got, want)
			}
		}
		expect("at first", "busy/1", "shop/1", "blog/1", "busy/2")

		queue.Add(request("shop/1"))
		expect("while the item is in progress")
		queue.Done(request("shop/1"))
		expect("once it is done", "shop/1")

		queue.Done(request("busy/2"))
		expect("once the namespace is under its limit", "busy/3")
		queue.Done(request("busy/1"))
		queue.Done(request("busy/3"))
		expect("in the end", "busy/4")
	})
}
