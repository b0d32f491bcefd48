package watch

import (
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/transport"

	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/tree"
)

func TestATrimmedWatchKeepsAndNotifiesOnlyWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		w, query := newTestWatcher(t, startPool(t, server, Options{})), shopConfigMaps
		query.Trim = new(Trimmer(func(object *unstructured.Unstructured) *unstructured.Unstructured {
			if tree.String(object.Object, "data", "a") != "b" {
				return nil
			}
			return &unstructured.Unstructured{Object: tree.Map{"metadata": tree.Map{"name": object.GetName(), "namespace": object.GetNamespace()}}}
		}))
		expectKept := func(want int, when string) {
			t.Helper()
			objects, result := w.List(query)
			if !result.Known || len(objects) != want || want > 0 && objects[0].Object["data"] != nil {
				t.Errorf("%s: got %v and %+v", when, objects, result)
			}
		}
		kept, dropped := putConfigMap(server, inShop("kept")), server.Patch(putConfigMap(server, inShop("dropped")), "data: {a: c}")
		w.List(query)
		w.expectNotified(true, "after the list")
		expectKept(1, "after the list")

		server.Patch(kept, "data: {other: d}")
		server.Delete(dropped)
		w.expectNotified(false, "after changes to what is not kept")
		server.Patch(kept, "data: {a: c}")
		w.expectNotified(true, "after it is dropped")
		expectKept(0, "after it is dropped")
	})
}

func TestEachUserHasAWatchOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.NewServer(t)
		w := newTestWatcher(t, startPool(t, server, Options{}))
		for _, user := range []string{"deployer", ""} {
			query := shopConfigMaps
			query.User = user
			w.List(query)
			synctest.Wait()
			requests := server.TakeRequests()
			if len(requests) != 2 || requests[0].Header.Get(transport.ImpersonateUserHeader) != user || requests[1].Header.Get(transport.ImpersonateUserHeader) != user {
				t.Errorf("as %q, got %+v", user, requests)
			}
		}
	})
}
