package assign

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
)

func dependsOnAllOf(stack, options string) string {
	return "dependencies: {inKubefedCluster: [{kind: FederatedStack, scope: AllClusters, name: " + stack + options + "}]}"
}

func TestWhichDependentsHoldARemoval(t *testing.T) {
	const nowhere, held = "placement: {clusters: []}", "shop/app in cluster ap"
	// The stack db is removed from the cluster eu, and app depends on it from the cluster ap.
	for name, test := range map[string]struct {
		newPlacement, options string
		mutual                bool
		changeApp             func(*fleet)
		// want is part of the hold's message, or empty for no hold.
		want string
	}{
		"the last placement":        {newPlacement: nowhere, want: held},
		"another placement remains": {newPlacement: only("us")},
		"an optional dependency":    {newPlacement: nowhere, options: ", optional: true"},
		"a cycle":                   {newPlacement: nowhere, mutual: true},
		"the dependent is deleted too": {
			newPlacement: only("us"), want: held,
			changeApp: func(app *fleet) { app.in.Stack.DeletionTimestamp = new(metav1.Unix(1, 0)) },
		},
		"the dependent is unreachable": {
			newPlacement: nowhere, want: "run fedstackctl abandon app -n shop --cluster ap",
			changeApp: func(app *fleet) { app.report("ap", v1alpha1.StateUnreachable) },
		},
		"the dependent is abandoned": {
			newPlacement: nowhere,
			changeApp: func(app *fleet) {
				app.in.Bindings["ap"].Annotations = map[string]string{v1alpha1.AbandonAnnotation: "true"}
			},
		},
		"the dependent's revision is lost": {
			newPlacement: only("us"), want: "one of its revisions cannot be read",
			changeApp: func(app *fleet) { clear(app.contents) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := newFleet(t, "app", only("ap"), dependsOnAllOf("db", test.options), configMaps("web"))
			app.converge()
			if test.changeApp != nil {
				test.changeApp(app)
			}
			content := configMaps("data") + ", removalDelay: 0s"
			if test.mutual {
				content += ", " + dependsOnAllOf("app", "")
			}
			db := newFleet(t, "db", only("eu", "us"), content)
			db.dependents = map[types.NamespacedName]Peer{{Namespace: "shop", Name: "app"}: {Stack: app.in.Stack, Bindings: app.in.Bindings, Open: app.open}}
			db.converge()
			db.edit(test.newPlacement, content)
			db.reconcile()

			spec := db.in.Bindings["eu"].Spec
			if spec.Assignment != nil || (len(spec.Holds) > 0) != (test.want != "") {
				t.Fatalf("got %+v", spec)
			}
			for _, hold := range spec.Holds {
				if !strings.Contains(hold.Message, test.want) {
					t.Errorf("got the hold %q, want %q", hold.Message, test.want)
				}
			}
		})
	}
}

func TestAnInputFromAnotherStackHoldsARemovalFromClustersThatLackTheProducer(t *testing.T) {
	const content = "removalDelay: 0s, members: [{name: data, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: data}}, outputs: [{name: out, value: '1'}]}]"
	app := newFleet(t, "app", only("ap"),
		"members: [{name: web, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}, inputs: [{name: in, stack: db, member: data, output: out}]}]")
	app.converge()
	// A cluster that has the producer holds it by itself.
	for placement, want := range map[string]int{only("eu"): 1, only("ap", "eu"): 0} {
		db := newFleet(t, "db", placement, content)
		db.dependents = map[types.NamespacedName]Peer{{Namespace: "shop", Name: "app"}: {Stack: app.in.Stack, Bindings: app.in.Bindings, Open: app.open}}
		db.converge()
		db.edit("placement: {clusters: []}", content)
		db.reconcile()
		if holds := db.in.Bindings["eu"].Spec.Holds; len(holds) != want {
			t.Errorf("with %s, got the holds %v", placement, holds)
		}
	}
}

func TestAHoldSaysIfAListOfTheStackNeedsTheMember(t *testing.T) {
	member := func(name, cluster, fields string) string {
		return fmt.Sprintf("{name: %[1]s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}}, %s, %s}", name, only(cluster), fields)
	}
	f := newFleet(t, "app", only("eu", "us"), "members: ["+strings.Join([]string{
		member("base", "eu", ""), member("gateway", "us", "dependsOn: [base], outputs: [{name: out, value: '1'}]"),
		member("peers", "eu", "inputs: [{name: in, member: gateway, output: out, scope: AllClusters}]"),
		member("other", "eu", ""), member("user", "us", "dependsOn: [other]"),
	}, ", ")+"]")
	f.converge()
	f.in.Stack.DeletionTimestamp = new(metav1.Unix(1, 0))
	f.reconcile()
	got := map[string]bool{}
	for _, hold := range slices.Concat(f.in.Bindings["eu"].Spec.Holds, f.in.Bindings["us"].Spec.Holds) {
		got[hold.Member] = hold.ByOwnList
	}
	if want := map[string]bool{"base": true, "gateway": true, "other": false}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
