package rollout

import (
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/test/testkit"
)

func TestRetryTargets(t *testing.T) {
	stack := testkit.Stack(t, "app", "{members: [{name: good, chart: {}}, {name: bad, chart: {}}, {name: plain}]}")
	binding := &v1alpha1.StackBinding{Spec: v1alpha1.StackBindingSpec{Assignment: &v1alpha1.Assignment{}}}
	binding.Status.Members = []v1alpha1.MemberStatus{
		{Name: "good", State: v1alpha1.StateReady}, {Name: "bad", State: v1alpha1.StateFailed},
		{Name: "plain", State: v1alpha1.StateFailed}, {Name: "dropped", State: v1alpha1.StateReady},
	}
	renders.Record{}.Store(binding)
	for options, want := range map[Retry]string{
		{}:                              "bad",
		{Member: "good"}:                "",
		{Render: true}:                  "good bad dropped",
		{Render: true, Member: "good"}:  "good",
		{Render: true, Member: "plain"}: "",
	} {
		if got := strings.Join(options.targetsIn(stack, binding), " "); got != want {
			t.Errorf("%+v: got %q, want %q", options, got, want)
		}
	}
}
