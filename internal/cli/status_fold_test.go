package cli

import (
	"fmt"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/stackstatus"
	"fedstack.io/fedstack/internal/view/viewtest"
)

func stackText(stack stackstatus.Stack, style statusStyle) string {
	var out strings.Builder
	printReport(&out, style, stackstatus.NewReport(stack, "", fleet.Stacks{}.Get))
	return out.String()
}

func fleetText(style statusStyle, stacks ...stackstatus.Stack) string {
	byKey := fleet.Stacks{}
	for _, stack := range stacks {
		byKey[stack.Key()] = stack
	}
	var out strings.Builder
	printFleet(&out, style, fleetStatus{Report: fleet.NewReport(byKey.Sorted(), nil, byKey.Get), scope: "on the hub"})
	return out.String()
}

func expectReadable(t *testing.T, output string, maxLines int, wanted ...string) {
	t.Helper()
	for line := range strings.Lines(output) {
		if len(line) > 200 {
			t.Errorf("a line has %d bytes: %.200s", len(line), line)
		}
	}
	if lines := strings.Count(output, "\n"); lines > maxLines {
		t.Errorf("there are %d lines", lines)
	}
	for _, want := range wanted {
		if !strings.Contains(output, want) {
			t.Errorf("%q is not in\n%s", want, output)
		}
	}
}

func TestReadyMembersAreFoldedUnlessAllAreAskedFor(t *testing.T) {
	stack := viewtest.NewStack("app", viewtest.Clusters{
		"a": {viewtest.Ready("db"), viewtest.Ready("web")}, "b": {viewtest.Ready("db"), viewtest.Faulty("web", v1alpha1.CauseOutOfMemory, "main")},
	})
	want := `Stack shop/app is not ready (Waiting): revision 0, no clusters

a  Ready  revision 1
2 members Ready

b  Progressing  revision 1
└─ web  Progressing  OutOfMemory of main
1 more member Ready
Root cause: web: OutOfMemory of main
Remedy: Raise the container's memory limit, or make it use less.
`
	if got := stackText(stack, statusStyle{}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := stackText(stack, statusStyle{all: true}); strings.Count(got, "─ db") != 2 {
		t.Errorf("with all, got\n%s", got)
	}
}

func TestTheStatusOfALargeStackIsShort(t *testing.T) {
	spec, status := viewtest.Chain(2000, 700)
	deep := viewtest.NewStack("deep", viewtest.Clusters{"a": status})
	deep.Spec.Members = spec
	expectReadable(t, stackText(deep, statusStyle{}), 30, "Root cause: m700: m700 failed", "1980 more members: 700 Ready, 1280 Waiting")

	wide := viewtest.NewStack("wide", viewtest.Numbered(500, func(number int) []v1alpha1.MemberStatus {
		if number%2 == 0 {
			return []v1alpha1.MemberStatus{viewtest.Ready("web")}
		}
		return []v1alpha1.MemberStatus{viewtest.Failed(fmt.Sprint("web", number))}
	}))
	expectReadable(t, stackText(wide, statusStyle{}), 40, "c000, c002, c004 and 247 more  Ready", "and 241 more  Failed", "Root cause: web1: web1 failed")
	if got := stackText(wide, statusStyle{all: true}); !strings.Contains(got, "c498") || !strings.Contains(got, "web499 failed") {
		t.Error("with all, clusters are missing")
	}
}

func TestTheStatusOfTheFleet(t *testing.T) {
	db := viewtest.NewStack("db", viewtest.Clusters{"a": {viewtest.Faulty("pg", v1alpha1.CauseCrash, "\x1b[31mmain")}, "b": {viewtest.Ready("pg")}})
	app := viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Waiting("web", viewtest.OnStack("db", ""))}})
	fine := viewtest.NewStack("fine", viewtest.Clusters{"a": {viewtest.Ready("web")}})
	want := `3 stacks on the hub, in 2 clusters: 1 ready, 1 problem

Crash  shop/db → pg in a
  Crash of [31mmain
  Blocks: shop/app in a
  Remedy: Read what the container printed before it exited. Run: fedstackctl logs db -n shop --member pg --previous

NAMESPACE   NAME   STATE     CLUSTERS   REVISION   WARNINGS
shop        db     Waiting   -          0          0
shop        app    Waiting   -          0          0
`
	if got := fleetText(statusStyle{}, db, app, fine); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	expectReadable(t, fleetText(statusStyle{all: true}, db, app, fine), 12, "fine   Ready")
	expectReadable(t, fleetText(statusStyle{}), 1, "There are no stacks on the hub")
}

func TestTheStatusOfALargeFleetIsShort(t *testing.T) {
	var stacks []stackstatus.Stack
	for i := range 50 {
		stacks = append(stacks, viewtest.NewStack(fmt.Sprint("app", i), viewtest.Numbered(500, func(number int) []v1alpha1.MemberStatus {
			member := viewtest.Failed("web")
			member.Message += fmt.Sprint(" on node ", number)
			return []v1alpha1.MemberStatus{member}
		})))
	}
	expectReadable(t, fleetText(statusStyle{}, stacks...), 100, "50 problems", "and 40 more problems", "and 497 more messages", "and 30 more stacks")
}

func TestTheMembersOfOneStackAreCounted(t *testing.T) {
	locations := []fleet.Location{
		{Namespace: "shop", Stack: "db", Member: "primary", Clusters: []string{"us"}},
		{Namespace: "shop", Stack: "docs"},
		{Namespace: "shop", Stack: "web", Member: "api", Clusters: []string{"eu"}},
		{Namespace: "shop", Stack: "web", Member: "ui", Clusters: []string{"eu"}},
	}
	for all, want := range map[bool]string{
		false: "shop/db → primary, shop/docs, shop/web → 2 members in eu, us",
		true:  "shop/db → primary, shop/docs, shop/web → (api, ui) in eu, us",
	} {
		if got := describeLocations(statusStyle{all: all}, locations); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
