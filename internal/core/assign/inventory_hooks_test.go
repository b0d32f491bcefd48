package assign

import (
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
