package assign

import (
	"fmt"
	"slices"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
)

func TestASkippedRevisionStillSkipsTheDeleteHooksOfADroppedMember(t *testing.T) {
	artifact := func(deleteHooks string) string {
		return "members: [{name: app, artifact: {url: 'oci://example.com/app'}, deleteHooks: " + deleteHooks + "}]"
	}
	for name, test := range map[string]struct {
		skipped []string
		listed  bool
	}{
		"Skip":              {[]string{artifact("Skip")}, true},
		"Skip and then Run": {[]string{artifact("Skip"), artifact("Run, ownership: Adopt")}, false},
	} {
		f := newFleet(t, "app", only("eu"), artifact("Run"))
		f.converge()
		for _, members := range test.skipped {
			f.edit(only("eu"), members)
		}
		f.edit(only("eu"), configMaps("other"))
		f.reconcile()
		previous := f.in.Bindings["eu"].Spec.Previous
		if listed := slices.ContainsFunc(previous, func(entry v1alpha1.Assignment) bool { return entry.Skipped }); listed != test.listed {
			t.Errorf("%s: spec.previous is %+v", name, previous)
		}
	}
}

func TestAMergeLeavesTheDeleteHooksOfADroppedMemberAlone(t *testing.T) {
	f := newFleet(t, "app", only("eu"), configMaps("first"))
	f.converge()
	f.edit(only("eu"), "members: [{name: app, artifact: {url: 'oci://example.com/app'}, deleteHooks: Run}]")
	withHooks := f.in.Latest.Hash
	for i := range 3 * maxPrevious {
		f.reconcile()
		f.edit(only("eu"), configMaps(fmt.Sprint("object", i)))
	}
	previous := f.in.Bindings["eu"].Spec.Previous
	if len(previous) > maxPrevious || !slices.ContainsFunc(previous, func(entry v1alpha1.Assignment) bool { return entry.Revision == withHooks && !entry.Skipped }) {
		t.Errorf("spec.previous is %+v", previous)
	}
}
