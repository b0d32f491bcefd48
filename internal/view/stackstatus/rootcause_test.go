package stackstatus

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/viewtest"
)

func describeCause(cause Cause) string {
	location := strings.Join(cause.Path, ", ")
	if cause.Cluster != "" {
		location += " in " + cause.Cluster
	}
	return location + ": " + cause.Message
}

func TestRootCauses(t *testing.T) {
	invalid := viewtest.NewStack("invalid", nil)
	invalid.Status.Conditions[0].Reason, invalid.Status.Message = v1alpha1.ReasonInvalidSpec, "there is a cycle"
	gated := viewtest.NewStack("gated", viewtest.Clusters{"a": {viewtest.Ready("db")}})
	gated.Status.Revision = 2
	viewtest.SetPhase(gated, v1alpha1.RolloutAwaitingApproval, "prod needs approval")
	lost := viewtest.NewStack("lost", viewtest.Clusters{"b": {viewtest.Failed("db")}})
	lost.Bindings["b"].Status.State, lost.Bindings["b"].Status.Message = v1alpha1.StateUnreachable, "no route"
	others := getFrom(
		invalid, gated, lost,
		viewtest.NewStack("base", viewtest.Clusters{"a": {viewtest.Ready("dns"), viewtest.Failed("db"), viewtest.Failed("cache")}, "b": {viewtest.Failed("dns")}}),
		viewtest.NewStack("middle", viewtest.Clusters{"a": {viewtest.Waiting("api", viewtest.OnStack("base", "cache"))}}),
		viewtest.NewStack("circular", viewtest.Clusters{"a": {viewtest.Waiting("api", viewtest.OnStack("app", "web"))}}),
	)
	type members = []v1alpha1.MemberStatus
	for _, test := range []struct {
		name    string
		members members
		want    []string
	}{
		{"all is ready", members{viewtest.Ready("web")}, nil},
		{"a chain has one cause", members{viewtest.Waiting("web", viewtest.OnMember("api")), viewtest.Waiting("api", viewtest.OnMember("db")), viewtest.Failed("db")}, []string{"db: db failed"}},
		{"a whole stack", members{viewtest.Waiting("web", viewtest.OnStack("base", ""))}, []string{"stack shop/base, db: db failed"}},
		{"a member of a stack", members{viewtest.Waiting("web", viewtest.OnStack("base", "cache"))}, []string{"stack shop/base, cache: cache failed"}},
		{"through two stacks", members{viewtest.Waiting("web", viewtest.OnStack("middle", ""))}, []string{"stack shop/middle, stack shop/base, cache: cache failed"}},
		{"in another cluster", members{viewtest.Waiting("web", viewtest.InAllClusters(viewtest.OnStack("base", "dns")))}, []string{"stack shop/base, dns in b: dns failed"}},
		{"a dependency that has just become ready", members{viewtest.Waiting("web", viewtest.OnStack("base", "dns"))}, []string{"web: web waits"}},
		{"a stack that cannot be read", members{viewtest.Waiting("web", viewtest.OnStack("private", ""))}, []string{"web: web waits"}},
		{"a stack with an invalid spec", members{viewtest.Waiting("web", viewtest.OnStack("invalid", ""))}, []string{"stack shop/invalid: there is a cycle"}},
		{"a revision that awaits approval", members{viewtest.Waiting("web", viewtest.OnStack("gated", ""))}, []string{"stack shop/gated: prod needs approval"}},
		{"a cluster that is lost", members{viewtest.Waiting("web", viewtest.InAllClusters(viewtest.OnStack("lost", "db")))}, []string{"stack shop/lost in b: no route"}},
		{"a cycle", members{viewtest.Waiting("web", viewtest.OnStack("circular", ""))}, []string{"stack shop/circular, stack shop/app, web: web waits"}},
		{
			"too many causes", members{viewtest.Failed("a"), viewtest.Failed("b"), viewtest.Failed("c"), viewtest.Failed("d"), viewtest.Failed("e"), viewtest.Failed("f")},
			[]string{"a: a failed", "b: b failed", "c: c failed", "d: d failed", "e: e failed"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, cause := range NewReport(viewtest.NewStack("app", viewtest.Clusters{"a": test.members}), "", others).Groups[0].Causes {
				got = append(got, describeCause(cause))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf(" got %q\nwant %q", got, test.want)
			}
		})
	}
}

func TestEachStackIsReadOnce(t *testing.T) {
	members := []v1alpha1.MemberStatus{viewtest.Waiting("web", viewtest.OnStack("base", "")), viewtest.Waiting("api", viewtest.OnStack("private", "")), viewtest.Waiting("db", viewtest.OnStack("app", "web"))}
	get := getFrom(viewtest.NewStack("base", nil))
	var read []string
	NewReport(viewtest.NewStack("app", viewtest.Clusters{"a": members, "b": members}), "", func(key types.NamespacedName) (Stack, error) {
		read = append(read, key.Name)
		return get(key)
	})
	if want := []string{"base", "private"}; !slices.Equal(read, want) {
		t.Errorf("read %q, want %q", read, want)
	}
}

func TestACauseInPodsComesWithARemedyAtItsRoot(t *testing.T) {
	base := viewtest.NewStack("base", viewtest.Clusters{"a": {viewtest.Faulty("db", v1alpha1.CauseCrash, "postgres")}})
	app := viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Waiting("web", viewtest.OnStack("base", ""))}})
	cause := NewReport(app, "", getFrom(base)).Groups[0].Causes[0]
	if want := "Run: fedstackctl logs base -n shop --member db --previous"; cause.Reason != v1alpha1.CauseCrash || !strings.HasSuffix(cause.Remedy, want) {
		t.Errorf("got %+v", cause)
	}
}
