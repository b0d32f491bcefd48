package diagram

import (
	"encoding/json"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/stackstatus"
	"fedstack.io/fedstack/internal/view/viewtest"
	"fedstack.io/fedstack/test/testkit"
)

func TestBetweenStacks(t *testing.T) {
	app, db := viewtest.NewStack("app", nil), viewtest.NewStack("db", viewtest.Clusters{"a": {viewtest.Ready("pg")}})
	app.Spec = testkit.Stack(t, "app", `
dependencies: {inKubefedCluster: [{kind: `+v1alpha1.StackKind+`, namespace: infra, name: mesh}]}
members:
- {name: api, inputs: [{name: host, stack: db, member: pg, output: host}]}
- {name: web, dependsOn: [api], dependencies: {inKubefedCluster: [{kind: `+v1alpha1.StackKind+`, name: db}]}}`).Spec
	got, err := json.Marshal(BetweenStacks([]stackstatus.Stack{app, db}))
	want := `{"nodes":[{"id":0,"name":"shop/app","details":["Waiting"]},{"id":1,"name":"shop/db","details":["Ready"]},{"id":2,"name":"infra/mesh","rounded":true}],` +
		`"edges":[{"from":1,"to":0,"kind":"Explicit"},{"from":2,"to":0,"kind":"Explicit"}]}`
	if err != nil || string(got) != want {
		t.Errorf(" got %s (%v)\nwant %s", got, err, want)
	}
}
