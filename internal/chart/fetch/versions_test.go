package fetch

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fedstack.io/fedstack/test/testkit"
)

func TestChooseVersion(t *testing.T) {
	all := strings.Fields("1.9.0 1.10.0 1.2 1.2.3 v1.11.0 2.0.0-rc.1 2.0.0-rc.10 20240131 latest 0.5.0 0.5.0+9 0.5.0+10 0.6.0+a")
	for wanted, want := range map[string]string{
		"": "v1.11.0", "*": "v1.11.0", "1.x": "v1.11.0", "<1.11": "1.10.0", "~1.9": "1.9.0", "1.11.0": "v1.11.0", "v1.9.0": "1.9.0",
		">=1.2.0 <1.10.0": "1.9.0", "1.2": "1.2", "1.2.x": "1.2.3", "latest": "latest", ">=2.0.0-0": "2.0.0-rc.10", "2.x": "",
		"0.5.x": "0.5.0+10", "0.5.0": "0.5.0", "0.5.0+9": "0.5.0+9", "0.5.0+11": "", "0.6.0": "0.6.0+a",
	} {
		testkit.Check(t, func(t *rapid.T) {
			versions := rapid.Permutation(all).Draw(t, "versions")
			chosen, err := chooseVersion(versions, wanted, parseFullVersion)
			got := ""
			if chosen >= 0 {
				got = versions[chosen]
			}
			if err != nil || got != want {
				t.Fatalf("%q: got %q and %v, want %q", wanted, got, err, want)
			}
		})
	}
	_, err := chooseVersion(all, ">= one", parseFullVersion)
	wantError(t, wantType[*InvalidError](t, err), "not a version or a semver range")
}
