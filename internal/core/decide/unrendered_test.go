package decide

import (
	"encoding/json"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func TestAChartThatAdoptsItsWorkloadReportsItsReplicasBeforeItIsRendered(t *testing.T) {
	stack := testkit.Stack(t, "app", "members: [{name: web, chart: {url: 'oci://example.com/web'}, ownership: Adopt, replicas: {total: 3}}]")
	workload, err := json.Marshal(testkit.Object(t, manifest("Deployment web 1")).Object)
	if err != nil {
		t.Fatal(err)
	}
	revision, err := plan.CompileWith(stack, plan.Sources{Packages: map[string]plan.Package{"web": {Origin: plan.Origin{Name: "web"}, Archive: []byte("archive")}}})
	if err == nil {
		revision, err = revision.WithOutlines(stack, map[string]plan.ChartOutline{"web": {Objects: []json.RawMessage{workload}}})
	}
	if err != nil {
		t.Fatal(err)
	}
	c, id := newHookCluster(t), deploymentID(t, "web")
	c.assign(&plan.AssignedRevision{Assignment: v1alpha1.Assignment{Revision: revision.Hash, Number: 1, Shares: []v1alpha1.Share{{Workload: id.Key()}}}, Content: revision})

	actions, _ := Decide(c.plan, Snapshot{Objects: map[plan.ID]Observed{id: {Presence: Unlisted}}})
	if len(actions) != 1 || actions[0].Verb != Read {
		t.Errorf("the division waits for a workload that is not read: the actions are %v", actions)
	}
	c.put("Deployment web 1")
	actions, report := Decide(c.plan, c.observe())
	if len(actions)+len(report.Renderable) > 0 || len(report.Workloads) != 1 || report.Workloads[0].Replicas == nil {
		t.Errorf("got the actions %v, and the workloads %v", actions, report.Workloads)
	}
}
