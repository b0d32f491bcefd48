package leftovers

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/test/testkit"
)

func TestIsLeftover(t *testing.T) {
	object := Leftover{Kind: "ConfigMap", Namespace: "shop", Name: "a"}
	handedOver := object
	handedOver.handedOver = true
	for _, test := range []struct {
		name      string
		inventory inventory
		object    Leftover
		want      bool
	}{
		{"the stack is not in the cluster", inventory{}, object, true},
		{"the inventory lacks it", inventory{fromBinding: true}, object, true},
		{"the inventory has it", inventory{fromBinding: true, objects: sets.New(object.id())}, object, false},
		{"the inventory is unknown", inventory{unknown: true}, object, false},
		{"handed over to a stack in the cluster", inventory{fromBinding: true}, handedOver, false},
		{"handed over to a stack that is gone", inventory{}, handedOver, true},
	} {
		if got := test.inventory.isLeftover(test.object); got != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got, test.want)
		}
	}
}

func TestWhyKeep(t *testing.T) {
	created := ownership.Claim{Created: true}
	for _, test := range []struct {
		name, kind   string
		status       ownership.Status
		stackKeepsIt bool
		want         string
	}{
		{"created by the stack", "ConfigMap", ownership.Status{Claim: created}, false, ""},
		{"shared, with no other owner left", "ConfigMap", ownership.Status{Claim: ownership.Claim{Created: true, Shared: true}}, false, ""},
		{"onRemoval: Keep", "ConfigMap", ownership.Status{Claim: created}, true, "its stack has onRemoval: Keep for it"},
		{"other owners", "ConfigMap", ownership.Status{Claim: created, HasOtherOwners: true}, false, "it has other owners"},
		{"adopted", "ConfigMap", ownership.Status{}, false, "its stack did not create it"},
		{"a volume claim", "PersistentVolumeClaim", ownership.Status{Claim: created}, false, "deleting an object of this kind would also delete other objects or data"},
	} {
		live := testkit.Object(t, "{apiVersion: v1, kind: "+test.kind+", metadata: {name: a}}")
		if got := whyKeep(live, test.status, test.stackKeepsIt); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
	annotated := testkit.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {helm.sh/resource-policy: keep}}}")
	if got := whyKeep(annotated, ownership.Status{Claim: created}, false); got != "it is annotated to be kept" {
		t.Errorf("an object with Helm's keep policy: got %q", got)
	}
}
