package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

const webPod, dbPod, otherPod = "web-5d8f7-x2x2x", "db-5d8f7-x2x2x", "web-api-5d8f7-x2x2x"

var errForbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "it"}, "", errors.New("no"))

func nameOf(row Row) string { return row.Object.GetName() }

func TestWhatGetSelects(t *testing.T) {
	pods, errHub := []string{"pod"}, errors.New("it is down")
	everywhere := scopeOf("", errHub)
	everywhere.AllNamespaces = true
	for name, test := range map[string]struct {
		request GetRequest
		forbid  func(kubetest.Request) bool
		want    []string
	}{
		"a namespace":              {request: GetRequest{Kinds: pods, Namespace: "shop"}, want: []string{webPod, otherPod}},
		"a name in all namespaces": {request: GetRequest{Kinds: pods, Name: dbPod}, want: []string{dbPod}},
		"a name that is missing":   {request: GetRequest{Kinds: pods, Namespace: "shop", Name: dbPod}},
		"a name, with no right to list": {
			request: GetRequest{Kinds: pods, Namespace: "shop", Name: webPod}, forbid: func(r kubetest.Request) bool { return r.Verb == "list" }, want: []string{webPod},
		},
		"several kinds": {
			request: GetRequest{Kinds: []string{"Pod", "widgets", "deployments.v1.apps", "pods"}, Namespace: "data"},
			want:    []string{dbPod, "db", `error: there is no resource type "widgets"`},
		},
		"a stack, in two namespaces": {request: GetRequest{Kinds: pods, Scope: scopeOf("", nil, webID, dbID)}, want: []string{webPod, dbPod}},
		"a member":                   {request: GetRequest{Kinds: pods, Scope: scopeOf("db", nil, dbID)}, want: []string{dbPod}},
		"an object that another stack holds": {
			request: GetRequest{Kinds: pods, Scope: scopeOf("api", nil, plan.ID{GroupKind: deploymentKind, Namespace: "shop", Name: "web-api"})},
		},
		"with the right to read only pods": {
			request: GetRequest{Kinds: pods, Scope: scopeOf("", nil, webID)}, forbid: func(r kubetest.Request) bool { return r.Verb == "list" && r.Resource != "pods" }, want: []string{webPod},
		},
		"with no right in one of its namespaces": {
			request: GetRequest{Kinds: pods, Scope: scopeOf("", nil, webID, dbID)}, forbid: func(r kubetest.Request) bool { return r.Namespace == "data" },
			want: []string{webPod, "error: " + errForbidden.Error()},
		},
		"with no right in its own namespace, where it has nothing": {
			request: GetRequest{Kinds: pods, Scope: scopeOf("", nil, dbID)}, forbid: func(r kubetest.Request) bool { return r.Namespace == "shop" }, want: []string{dbPod},
		},
		"a stack without its inventory": {
			request: GetRequest{Kinds: pods, Scope: scopeOf("", errHub)},
			want:    []string{webPod, "note: only namespace shop is searched (see --all-namespaces), because the hub cannot say where the stack has objects: it is down"},
		},
		"the same in all namespaces": {request: GetRequest{Kinds: pods, Scope: everywhere}, want: []string{webPod, dbPod}},
		"a member without its inventory": {
			request: GetRequest{Kinds: pods, Scope: scopeOf("db", errHub)}, want: []string{"error: the hub cannot say which objects member db has: it is down"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTestCluster(t)
			c.Intercept(func(request kubetest.Request) error {
				if test.forbid != nil && test.forbid(request) {
					return errForbidden
				}
				return nil
			})
			record(t, c, test.request.Read, nameOf).finished().expect(t, test.want...)
		})
	}
}

func TestACycleOfOwnersSelectsNothing(t *testing.T) {
	c := newTestCluster(t)
	c.putChild("apps/v1", "ReplicaSet", "web-5d8f7", webPod, "")
	record(t, c, GetRequest{Kinds: []string{"pods"}, Scope: scopeOf("", nil, webID)}.Read, nameOf).finished().expect(t)
}

func TestClustersWithTheSameObjectsShareAnInventory(t *testing.T) {
	assigned := func(revision string, applied bool, omit ...string) *v1alpha1.StackBinding {
		return &v1alpha1.StackBinding{
			Spec:   v1alpha1.StackBindingSpec{Assignment: &v1alpha1.Assignment{Revision: revision, Omit: omit}},
			Status: v1alpha1.StackBindingStatus{Members: []v1alpha1.MemberStatus{{Applied: applied}}},
		}
	}
	bindings := map[string]*v1alpha1.StackBinding{"a": assigned("1", false), "b": assigned("1", true), "c": assigned("2", true), "d": assigned("1", true, "db"), "e": {}}
	stack := appStack.DeepCopy()
	stack.Spec.Members = []v1alpha1.Member{{Name: "web"}, {Name: "db", Chart: &v1alpha1.Chart{}}}
	for member, want := range map[string]string{"": "bcde", "web": "bcde", "db": "abcde"} {
		var asked string
		scope := NewScope(stack, bindings, member, func(_ context.Context, cluster string) ([]plan.ID, error) {
			asked += cluster
			return []plan.ID{webID}, nil
		})
		for _, cluster := range []string{"a", "b", "c", "d", "e"} {
			if ids, err := scope.inventory(t.Context(), cluster); err != nil || !ids.Has(webID) {
				t.Errorf("%s has %v (%v)", cluster, ids, err)
			}
		}
		if asked != want {
			t.Errorf("for the member %q, asked about %s, want %s", member, asked, want)
		}
	}
}

func TestAStackIsReadWithoutAnInventoryThatTakesTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scope := NewScope(appStack, map[string]*v1alpha1.StackBinding{"eu": {}}, "", func(ctx context.Context, _ string) ([]plan.ID, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		got := record(t, newTestCluster(t), GetRequest{Kinds: []string{"pods"}, Scope: scope}.Read, nameOf)
		kubetest.Advance(inventoryPatience)
		got.expect(t, webPod, "note: only namespace shop is searched (see --all-namespaces), because the hub cannot say where the stack has objects: no answer within 5s")
	})
}

func TestAWatchOutlastsAnOutageAndAnExpiredVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t)
		request := GetRequest{Kinds: []string{"pods"}, Scope: scopeOf("", nil, webID), Watch: true}
		got := record(t, c, request.Read, func(row Row) string { return string(row.Change) + " " + nameOf(row) })
		synctest.Wait()
		c.putPod("second", "web-5d8f7")
		c.putPod("unrelated", "web-api-5d8f7")
		synctest.Wait()
		got.expect(t, "ADDED "+webPod, "ADDED second")

		c.Intercept(func(kubetest.Request) error { return errors.New("no route") })
		c.BreakWatches()
		c.Delete(c.objects[webPod])
		c.putPod("third", "web-5d8f7")
		kubetest.Advance(time.Minute)
		got.expect(t, "note: the connection is lost, and will be tried again: no route")

		c.Intercept(func(kubetest.Request) error {
			c.Intercept(nil)
			return apierrors.NewResourceExpired("too old")
		})
		kubetest.Advance(time.Minute)
		got.expect(t, "DELETED "+webPod, "ADDED third")
	})
}

func TestATableIsReadPageByPage(t *testing.T) {
	c := newTestCluster(t)
	transport := roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if !strings.Contains(request.Header.Get("Accept"), "as=Table") {
			return c.RoundTrip(request)
		}
		name, next := "first", "more"
		if request.URL.Query().Get("continue") == "more" {
			name, next = "second", ""
		}
		const page = `{"kind": "Table", "apiVersion": "meta.k8s.io/v1", "metadata": {"continue": %q}, "columnDefinitions": [{"name": "Restarts"}],
			"rows": [{"cells": [21600000], "object": {"kind": "PartialObjectMetadata", "metadata": {"name": %q}}}]}`
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(fmt.Sprintf(page, next, name)))}, nil
	})
	describe := func(row Row) string {
		return fmt.Sprint(row.Object.GetKind(), " ", nameOf(row), " ", row.Columns[0].Name, row.Cells)
	}
	record(t, transport, GetRequest{Kinds: []string{"pods"}, AsTable: true}.Read, describe).finished().expect(t, "Pod first Restarts[21600000]", "Pod second Restarts[21600000]")
}
