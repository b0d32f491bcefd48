package plan

import (
	"fmt"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/testkit"
)

func TestWhichLaterMemberSkipsTheDeleteHooksOfAnother(t *testing.T) {
	const (
		plain    = "template: {}"
		chart    = "chart: {url: 'oci://example.com/db'}"
		release  = "chart: {url: 'oci://example.com/db', namespace: shop, releaseName: db}"
		another  = "chart: {url: 'oci://example.com/db', releaseName: other}"
		artifact = "artifact: {url: 'oci://example.com/app'}"
		skip     = ", deleteHooks: Skip"
		run      = ", deleteHooks: Run"
	)
	for name, test := range map[string]struct{ member, later, want string }{
		"the same member":              {plain + run, "name: m, " + plain, "skips"},
		"a renamed member":             {plain + run, "name: n, " + plain + run, "runs"},
		"whatever a chart says":        {plain + run, "name: n, " + chart, "skips"},
		"a chart by default":           {release, "name: m, " + chart, "runs"},
		"a renamed chart":              {release, "name: n, " + chart + skip, "skips"},
		"another release":              {release, "name: n, " + another + skip, "undecided"},
		"a member with a chart's name": {release, "name: m, " + plain, "runs"},
		"and with Skip":                {release, "name: m, " + plain + skip, "skips"},
		"a renamed artifact":           {artifact + run, "name: n, " + artifact, "skips"},
		"a dropped artifact":           {artifact + run, "name: n, " + plain, "undecided"},
	} {
		both := testkit.Stack(t, "app", fmt.Sprintf("members: [{name: m, %s}, {%s}]", test.member, test.later)).Spec.Members
		got := "undecided"
		if skips, decided := skipsDeleteHooks(&both[0], []*v1alpha1.Member{&both[1]}); decided {
			got = map[bool]string{true: "skips", false: "runs"}[skips]
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
