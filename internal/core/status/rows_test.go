package status

import (
	"slices"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

func TestFindUnbound(t *testing.T) {
	const byName, bySelector = "placement: {clusters: [{name: eu}]}", "placement: {clusterSelector: {}}"
	for name, test := range map[string]struct {
		spec     string
		decision assign.Decision
		bound    bool
		// wantState is empty for no row.
		wantState               v1alpha1.State
		wantMessage, wantDenied string
	}{
		"not joined":              {spec: byName, decision: assign.Decision{Verdict: scheduler.Await}, wantState: v1alpha1.StateUnreachable, wantMessage: bindings.NotJoined},
		"not reached":             {spec: byName, decision: assign.Decision{Verdict: scheduler.Place, Pending: true}, wantState: v1alpha1.StatePending, wantMessage: "waits for its turn in the rollout"},
		"blocked":                 {spec: byName, decision: assign.Decision{Verdict: scheduler.Place, Pending: true, BlockedBy: "db"}, wantState: v1alpha1.StateWaiting, wantMessage: "db"},
		"denied, by name":         {spec: byName, decision: assign.Decision{Verdict: scheduler.Refuse}, wantState: v1alpha1.StateFailed, wantMessage: "denied", wantDenied: "denied"},
		"denied, by selector":     {spec: bySelector, decision: assign.Decision{Verdict: scheduler.Refuse}, wantDenied: "denied"},
		"a binding speaks for it": {spec: byName, decision: assign.Decision{Verdict: scheduler.Place, Pending: true}, bound: true},
	} {
		bound := map[string]*v1alpha1.StackBinding{}
		if test.bound {
			bound["eu"] = binding("eu", v1alpha1.StateReady, "")
		}
		unbound := FindUnbound(testkit.Stack(t, "app", test.spec), bound, assign.Result{Clusters: map[string]assign.Decision{"eu": test.decision}}, "denied")
		if row := unbound.Rows["eu"]; row.State != test.wantState || row.Message != test.wantMessage || unbound.DeniedMessage != test.wantDenied {
			t.Errorf("%s: got %+v", name, unbound)
		}
	}
}

func TestAClusterThatIsReadyAtAnOldRevisionIsPending(t *testing.T) {
	row := bindingRow(binding("eu", v1alpha1.StateReady, ""), assign.Decision{Pending: true})
	if row.State != v1alpha1.StatePending || row.settled || row.Message != "waits for its turn in the rollout, at revision 4" {
		t.Errorf("got %+v", row)
	}
}

func TestWhichClustersAStoredStatusShowsAsBound(t *testing.T) {
	stack := &v1alpha1.FederatedStack{}
	stack.Status.Clusters = []v1alpha1.ClusterStatus{
		{Name: "ready", State: v1alpha1.StateReady},
		{Name: "down", State: v1alpha1.StateUnreachable, Message: "timeout"},
		{Name: "failed", State: v1alpha1.StateFailed},
		{Name: "pending", State: v1alpha1.StatePending},
		{Name: "unjoined", State: v1alpha1.StateUnreachable, Message: bindings.NotJoined},
	}
	stack.Status.Summary.Total = 5
	if got := BoundClusters(stack); !slices.Equal(got, []string{"ready", "down"}) {
		t.Errorf("certainly bound: %v", got)
	}
	for cluster, want := range map[string]bool{"ready": true, "down": true, "failed": true, "pending": false, "unjoined": false, "unlisted": false} {
		if got := MayBeBound(stack, cluster); got != want {
			t.Errorf("%s: got %t", cluster, got)
		}
	}
	stack.Status.Summary.Total = 100
	if !MayBeBound(stack, "unlisted") {
		t.Error("a cluster that a truncated list may have left out counts as never bound")
	}
}

func TestAClusterWithACauseComesBeforeOneThatIsOnlySlow(t *testing.T) {
	slow, broken := binding("eu", v1alpha1.StateProgressing, "0/3 ready"), binding("us", v1alpha1.StateProgressing, "cannot pull image x")
	broken.Status.Members = []v1alpha1.MemberStatus{{Cause: v1alpha1.Cause{Reason: v1alpha1.CauseImagePull}}}
	rows := sortedRows(&v1alpha1.FederatedStack{}, map[string]Row{"eu": bindingRow(slow, assign.Decision{}), "us": bindingRow(broken, assign.Decision{})})
	if got := headline(rows); got != "us: cannot pull image x" {
		t.Errorf("got %q", got)
	}
}
