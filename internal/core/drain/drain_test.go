package drain

import (
	"testing"

	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
)

func TestOf(t *testing.T) {
	const web = "workload: apps/Deployment/shop/web"
	with := func(share, rest string) string {
		return "{spec: {assignment: {shares: [{" + web + ", " + share + "}]}}, " + rest + "}"
	}
	receiver := with("replicas: 6, incoming: 2", "status: {message: 4/6 ready}")
	for name, test := range map[string]struct {
		binding string
		want    Progress
	}{
		"undivided":   {"{spec: {assignment: {}}}", Progress{Undivided, "stays, because it has no divided replicas"}},
		"not yet":     {with("replicas: 3", ""), Progress{Moving, "web: waits for the controller to divide its replicas again"}},
		"undecided":   {with("", "status: {workloads: [{"+web+", replicas: 1}]}"), Progress{Moving, "web: waits for the controller to divide its replicas again"}},
		"outgoing":    {with("replicas: 2, outgoing: 2", ""), Progress{Moving, "web: keeps 2 replicas until the replacements are ready in us (4/6 ready)"}},
		"stranded":    {with("replicas: 3, outgoing: 2, stranded: no room", ""), Progress{Stuck, "web: cannot move 1 replica: no room"}},
		"stopping":    {with("replicas: 0", "status: {workloads: [{"+web+", replicas: 0, ready: 1}]}"), Progress{Moving, "web: is being scaled down"}},
		"unreported":  {with("replicas: 0", "metadata: {generation: 1}"), Progress{Moving, "web: is being scaled down"}},
		"moved":       {with("replicas: 0", "status: {workloads: [{"+web+", replicas: 0, ready: 0}]}"), Progress{Moved, "has no replicas left"}},
		"unreachable": {with("replicas: 0", "status: {state: Unreachable}"), Progress{Moved, "has been replaced elsewhere, but its pods here may run until the cluster is reachable"}},
		"suspended": {
			"{spec: {suspend: true, assignment: {shares: [{" + web + ", replicas: 0}]}}, status: {workloads: [{" + web + ", replicas: 3}]}}",
			Progress{Stuck, "web: cannot move 3 replicas: the stack or the cluster is suspended"},
		},
	} {
		var all map[string]*v1alpha1.StackBinding
		if err := yaml.UnmarshalStrict([]byte("{eu: "+test.binding+", ap: {}, us: "+receiver+"}"), &all); err != nil {
			t.Fatal(name, err)
		}
		if got := Of("eu", all); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestOfFederated(t *testing.T) {
	for _, test := range []struct {
		share v1alpha1.Share
		want  Progress
	}{
		{v1alpha1.Share{Replicas: new(int32(3)), Outgoing: 2, Stranded: "no room"}, Progress{Stuck, "cannot move 1 replica: no room"}},
		{v1alpha1.Share{Replicas: new(int32(2)), Outgoing: 2}, Progress{Moving, "keeps 2 replicas until the replacements are ready"}},
		{v1alpha1.Share{Replicas: new(int32(0))}, Progress{Moved, "has no replicas left"}},
	} {
		if got := OfFederated(test.share); got != test.want {
			t.Errorf("got %+v, want %+v", got, test.want)
		}
	}
}
