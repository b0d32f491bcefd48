package syncer

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/tree"
)

func TestAnAPIWithoutServerSideApplyIsCreatedUpdatedAndRepaired(t *testing.T) {
	kind := kubetest.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}}
	widget := func(spec string) string {
		return fmt.Sprintf("{name: x, readyWhen: 'true', template: {apiVersion: example.com/v1, kind: Widget, metadata: {name: x}, spec: {%s}}}", spec)
	}
	refuse := func(code int) error {
		return apierrors.NewGenericServerResponse(code, "patch", kind.Resource().GroupResource(), "x", "", 0, false)
	}
	for name, refusal := range map[string]func(request kubetest.Request, created bool) error{
		"it patches only what exists": func(request kubetest.Request, created bool) error {
			if request.IsApply() && !created {
				return refuse(http.StatusNotFound)
			}
			return nil
		},
		"it has no apply": func(request kubetest.Request, _ bool) error {
			if request.IsApply() {
				return refuse(http.StatusUnsupportedMediaType)
			}
			return nil
		},
		"it has no patch": func(request kubetest.Request, _ bool) error {
			if request.Verb == "patch" {
				return refuse(http.StatusMethodNotAllowed)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				server, created := f.eu, &atomic.Bool{}
				server.Serve(kind)
				server.Intercept(func(request kubetest.Request) error {
					if request.Verb == "create" && request.Resource == "widgets" {
						created.Store(true)
					}
					return refusal(request, created.Load())
				})
				f.fleet.Connect("eu", server)
				app := f.deploy("eu", widget("size: 1, dropped: 1"))
				expectSpec := func(want string) {
					f.t.Helper()
					synctest.Wait()
					app.expect(v1alpha1.StateReady, "")
					if got := fmt.Sprint(tree.Object(server.Get("Widget", "shop", "x").Object, "spec")); got != want {
						f.t.Fatalf("the spec is %s, want %s", got, want)
					}
				}
				expectSpec("map[dropped:1 size:1]")
				app.update(widget("size: 2"))
				expectSpec("map[size:2]")
				server.Patch(server.Get("Widget", "shop", "x"), "spec: {size: null}")
				expectSpec("map[size:2]")

				server.TakeRequests()
				f.fleet.Connect("eu", server)
				kubetest.Advance(time.Minute)
				if writes := server.TakeRequests().Writes(); writes != "" {
					f.t.Errorf("a new connection caused writes: %s", writes)
				}
			})
		})
	}
}
