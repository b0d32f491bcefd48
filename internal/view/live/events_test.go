package live

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

var webRef = ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}

func withEvents(t *testing.T) *testCluster {
	t.Helper()
	c := newTestCluster(t)
	c.putEvent("shop", "scaled", "apiVersion: apps/v1, kind: Deployment, name: web", "type: Normal, lastTimestamp: '2026-01-01T00:00:01Z'")
	c.putEvent("shop", "created", "kind: ReplicaSet, name: web-5d8f7", "type: Normal, lastTimestamp: '2026-01-01T00:00:02Z'")
	c.putEvent("shop", "crashed", "kind: Pod, name: web-5d8f7-x2x2x", "type: Warning, lastTimestamp: '2026-01-01T00:00:04Z', message: cannot use hunter2")
	c.putEvent("shop", "evicted-long-ago", "kind: Pod, name: web-66666-b2b2b", "type: Warning, lastTimestamp: '2026-01-01T00:00:03Z'")
	c.putEvent("data", "unbound", "kind: Pod, name: db-5d8f7-x2x2x", "type: Warning")
	c.putEvent("shop", "of-another-stack", "kind: Pod, name: web-api-5d8f7-x2x2x", "")
	c.putEvent("shop", "of-another-stack-long-ago", "kind: Pod, name: web-api-66666-b2b2b", "")
	c.putEvent("shop", "denied", "apiVersion: v1, kind: Secret, name: password", "type: Warning, message: hunter2 is weak")
	return c
}

func reasonOf(event Event) string { return event.Reason }

func TestObjectEventsIncludeWhatTheObjectOwns(t *testing.T) {
	events, err := fleetOf(withEvents(t)).ObjectEvents(t.Context(), "eu", webRef, false)
	if want := []string{"scaled", "created", "evicted-long-ago", "crashed"}; err != nil || !slices.EqualFunc(events, want, func(e Event, reason string) bool { return e.Reason == reason }) {
		t.Errorf("got %+v (%v), want %q", events, err, want)
	}
	_, err = NewFleet(clientcmdapi.Config{}, nil, Options{}).ObjectEvents(t.Context(), "eu", webRef, false)
	if missing, ok := errors.AsType[*NoContextError](err); !ok || missing.Cluster != "eu" {
		t.Errorf("without a context, got %v", err)
	}
}

func TestObjectEventsQuoteNoSecretValue(t *testing.T) {
	c := withEvents(t)
	c.Patch(c.objects["web"], "spec: {template: {spec: {containers: [{args: [hunter2]}]}}}")
	c.putEvent("shop", "policy", "kind: ConfigMap, name: rules", "related: {kind: Secret, name: password}, message: hunter2 is weak")
	expectLast := func(object ObjectRef, sensitive bool, want string) {
		t.Helper()
		events, err := fleetOf(c).ObjectEvents(t.Context(), "eu", object, sensitive)
		if err != nil || len(events) == 0 || events[len(events)-1].Message != want {
			t.Errorf("%v: got %+v (%v), want %q", object, events, err, want)
		}
	}
	expectLast(ObjectRef{Kind: "Secret", Namespace: "shop", Name: "password"}, false, WithheldMessage)
	expectLast(ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: "rules"}, false, WithheldMessage)
	expectLast(webRef, true, "cannot use [redacted]")
	for message, want := range map[string]string{
		"Readiness probe failed: no login with hunter2":                   "Readiness probe failed: [the output is withheld: fedstackctl events shows it]",
		"Liveness probe failed: HTTP probe failed with statuscode: 503":   "Liveness probe failed: HTTP probe failed with statuscode: 503",
		"Startup probe failed: HTTP probe failed with statuscode: 1, 234": "Startup probe failed: [the output is withheld: fedstackctl events shows it]",
		"Startup probe failed:": "Startup probe failed:",
	} {
		c.putEvent("shop", "probe", "kind: Pod, name: probed", fmt.Sprintf("message: %q", message))
		expectLast(ObjectRef{Kind: "Pod", Namespace: "shop", Name: "probed"}, false, want)
	}
	c.Delete(c.objects["web"])
	expectLast(webRef, true, WithheldMessage)
}

func TestEventsOfAScope(t *testing.T) {
	passwordID := plan.ID{GroupKind: plan.SecretKind, Namespace: "shop", Name: "password"}
	for name, test := range map[string]struct {
		request EventsRequest
		want    string
	}{
		"the stack":  {EventsRequest{Scope: scopeOf("", nil, webID, dbID, passwordID)}, "scaled created crashed evicted-long-ago unbound denied"},
		"one member": {EventsRequest{Scope: scopeOf("db", nil, dbID)}, "unbound"},
		"one type":   {EventsRequest{Scope: scopeOf("", nil, webID), Types: []string{"normal"}}, "scaled created"},
	} {
		t.Run(name, func(t *testing.T) {
			record(t, withEvents(t), test.request.Read, reasonOf).finished().expect(t, strings.Fields(test.want)...)
		})
	}
}

func TestWatchedEventsIncludeThoseOfNewPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t)
		got := record(t, c, EventsRequest{Scope: scopeOf("", nil, webID), Watch: true}.Read, reasonOf)
		c.putEvent("shop", "first", "kind: Pod, name: web-5d8f7-x2x2x", "")
		kubetest.Advance(time.Second)
		c.putChild("apps/v1", "ReplicaSet", "renamed", "web", "")
		c.putPod("new", "renamed")
		c.putEvent("shop", "second", "kind: Pod, name: new", "")
		c.Delete(c.Get("Event", "shop", "first"))
		synctest.Wait()
		got.expect(t, "first", "second")
	})
}

func TestAnEventHasItsLatestTimeAndCount(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	for want, event := range map[int64]corev1.Event{
		1: {ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at(1))}},
		2: {FirstTimestamp: metav1.NewTime(at(1)), LastTimestamp: metav1.NewTime(at(2)), Count: 2},
		3: {EventTime: metav1.NewMicroTime(at(1)), Series: &corev1.EventSeries{Count: 3, LastObservedTime: metav1.NewMicroTime(at(3))}},
	} {
		if got := eventOf(&event); !got.Time.Equal(at(want)) || int64(got.Count) != want {
			t.Errorf("got %+v, want the second and the count %d", got, want)
		}
	}
}
