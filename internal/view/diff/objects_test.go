package diff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/mask"
	"fedstack.io/fedstack/test/testkit"
)

func planOf(t *testing.T, spec string) *plan.Plan {
	t.Helper()
	stack := testkit.Stack(t, "app", spec)
	revision, err := plan.Compile(stack, nil)
	if err != nil {
		t.Fatal(err)
	}
	key := types.NamespacedName{Namespace: stack.Namespace, Name: stack.Name}
	return plan.RenderOffline(plan.RenderInput{Stack: key, Cluster: "eu", Current: &plan.AssignedRevision{Content: revision}})
}

func configMap(name, more string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: web, name: %s%s}}", name, more)
}

func TestObjectsNameWhatTheyDependOn(t *testing.T) {
	current := planOf(t, `members: [
  {name: last, dependsOn: [empty], template: `+configMap("last", "")+`},
  {name: empty, dependsOn: [first], selector: {apiVersion: v1, kind: ConfigMap, labelSelector: {}}},
  {name: first, template: `+configMap("first", "")+`},
  {name: waved, template: `+configMap("waved", `, annotations: {argocd.argoproj.io/sync-wave: "1"}`)+`},
  {name: namespace, template: {apiVersion: v1, kind: Namespace, metadata: {name: web}}}]`)
	var got []string
	for _, object := range describeObjects(current, nil, "") {
		got = append(got, object.ID+" < "+strings.Join(object.After, ", "))
	}
	want := []string{
		"Namespace web < ",
		"ConfigMap web/first < Namespace web",
		"ConfigMap web/last < ConfigMap web/first, Namespace web",
		"ConfigMap web/waved < ConfigMap web/first, ConfigMap web/last, Namespace web",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestALargeMemberIsRepresentedByWhatIsNotReady(t *testing.T) {
	list := func(prefix string) string {
		items := make([]string, 1000)
		for i := range items {
			items[i] = configMap(fmt.Sprint(prefix, i), "")
		}
		return "{apiVersion: v1, kind: List, items: [" + strings.Join(items, ", ") + "]}"
	}
	current := planOf(t, "members: [{name: a, template: "+list("a")+"}, {name: b, dependsOn: [a], template: "+list("b")+"}]")
	states := map[plan.ID]decide.ObjectState{}
	for _, node := range current.Desired {
		if node.ID.Name != "a700" {
			states[node.ID] = decide.ObjectState{State: v1alpha1.StateReady}
		}
	}
	objects := describeObjects(current, states, "b")
	if len(objects) != 1000 {
		t.Fatalf("got %d objects", len(objects))
	}
	for _, object := range objects {
		if len(object.After) != maxAfterPerGroup || !slices.Contains(object.After, "ConfigMap web/a700") {
			t.Fatalf("%s is after %q", object.ID, object.After)
		}
	}
}

func TestClosedSource(t *testing.T) {
	for source, closed := range map[string]bool{
		"template: " + configMap("x", ""):                                    false,
		"ref: {apiVersion: v1, kind: ConfigMap, name: x}":                    false,
		"bundle: {kind: ConfigMap, names: [x]}":                              false,
		"chart: {archive: {kind: ConfigMap, names: [x]}}":                    false,
		"chart: {url: 'oci://example.com/x'}":                                false,
		"ref: {apiVersion: example.com/v1, kind: ConfigMap, name: x}":        true,
		"selector: {apiVersion: v1, kind: Secret, labelSelector: {}}":        true,
		"bundle: {kind: Secret, names: [x]}":                                 true,
		"chart: {archive: {kind: Secret, names: [x]}}":                       true,
		"artifact: {url: 'oci://example.com/x', secretRef: {name: private}}": true,
		"artifact: {sourceRef: {kind: GitRepository, name: x}}":              true,
	} {
		if got := closedSource(&testkit.Stack(t, "app", "members: [{name: m, "+source+"}]").Spec.Members[0]); (got != "") != closed {
			t.Errorf("%s: got %q", source, got)
		}
	}
}

func TestConfinedHidesOtherNamespaces(t *testing.T) {
	object := func(namespace string) mask.Object {
		const message = "is still needed by stack shop/db, stack shop-2/db.v1 and FederatedSecret ops/key"
		return mask.Object{ID: plan.ID{Namespace: namespace}, Before: tree.Map{}, After: tree.Map{}, Message: message}
	}
	own, other := confined(object("shop"), "shop"), confined(object("ops"), "shop")
	if own.Before == nil || own.After == nil || other.Before != nil || other.After != nil {
		t.Errorf("got %+v and %+v", own, other)
	}
	if want := "is still needed by stack shop/db, a stack of another namespace and a stack of another namespace"; own.Message != want {
		t.Errorf("got %q", own.Message)
	}
}
