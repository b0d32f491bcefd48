package decide

import (
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func TestAHealthConcernShowsButHoldsNoDependent(t *testing.T) {
	revision, err := plan.Compile(testkit.Stack(t, "app", `{members: [
		{name: db, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: db}}},
		{name: web, dependsOn: [db], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	p := plan.Render(plan.RenderInput{Stack: revision.Stack(), Catalog: testkit.Catalog(), Current: &plan.AssignedRevision{Content: revision}})
	objects := map[plan.ID]Observed{}
	for node, concern := range map[*plan.Node]string{p.Desired[0]: "is not Healthy", p.Desired[1]: ""} {
		objects[node.ID] = Observed{
			Presence: Present, Live: node.Object, Applied: node, Health: health.Result{State: health.Ready, Concern: concern},
			Ownership: ownership.Status{State: ownership.Owned, Claim: ownership.Claim{Hash: node.Hash, Created: true}},
		}
	}
	actions, report := Decide(p, Snapshot{Objects: objects})
	message := p.Desired[0].ID.String() + " is not Healthy"
	db := v1alpha1.MemberStatus{
		Name: "db", State: v1alpha1.StateProgressing, Message: message, Applied: true, ReadyByLegacyRules: true,
		Cause: v1alpha1.Cause{Object: "ConfigMap shop/db"},
	}
	web := v1alpha1.MemberStatus{Name: "web", State: v1alpha1.StateReady, Applied: true}
	if len(actions) > 0 || report.State != v1alpha1.StateProgressing || report.Message != "db: "+message || report.Members[0] != db || report.Members[1] != web {
		t.Errorf("got %v and %+v", actions, report)
	}
}

func TestAVerdictThatAnUpgradeChangedCountsTheSameReplicas(t *testing.T) {
	live := testkit.Object(t, "{kind: Database, spec: {replicas: 3}, status: {replicas: 3}}")
	for result, want := range map[health.Result]int32{
		{State: health.Ready}:                            3,
		{State: health.Ready, Concern: "is not Healthy"}: 3,
		{State: health.Ready, ReadySinceUpgrade: true}:   0,
		{Message: "is not Healthy"}:                      0,
	} {
		var status v1alpha1.WorkloadStatus
		countReplicas(&status, apicatalog.Scale{Spec: ".spec.replicas", Status: ".status.replicas"}, Observed{Live: live, Health: result})
		if *status.Ready != want {
			t.Errorf("%+v: %d are ready, want %d", result, *status.Ready, want)
		}
	}
}
