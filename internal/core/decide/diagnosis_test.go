package decide

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/cause"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

var badImage = Diagnosis{Finding: cause.Finding{Reason: v1alpha1.CauseImagePull, Subject: "x", Summary: "cannot pull image x", Detail: "not found"}}

// deployments renders one member for each list of dependencies, named d0, d1 and so on. All are applied, with 0/1 ready.
func deployments(t *testing.T, dependsOn ...string) (*plan.Plan, Snapshot) {
	t.Helper()
	var members []string
	for i, names := range dependsOn {
		members = append(members, fmt.Sprintf("{name: d%[1]d, dependsOn: [%[2]s], template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: d%[1]d}}}", i, names))
	}
	revision, err := plan.Compile(testkit.Stack(t, "app", "members: ["+strings.Join(members, ", ")+"]"), nil)
	if err != nil {
		t.Fatal(err)
	}
	p := plan.Render(plan.RenderInput{Stack: revision.Stack(), Catalog: testkit.Catalog(), Current: &plan.AssignedRevision{Content: revision}})
	snapshot := Snapshot{Objects: map[plan.ID]Observed{}, Diagnoses: map[plan.ID]Diagnosis{}}
	for _, node := range p.Desired {
		snapshot.Objects[node.ID] = Observed{
			Presence: Present, Live: node.Object, Applied: node, Health: health.Result{Message: "0/1 ready"},
			Ownership: ownership.Status{State: ownership.Owned, Claim: ownership.Claim{Hash: node.Hash, Created: true}},
		}
	}
	return p, snapshot
}

func TestACauseReachesTheMembersThatWaitAndTheHeadline(t *testing.T) {
	p, snapshot := deployments(t, "", "", "d0, d1", "d2")
	snapshot.Diagnoses[p.Desired[1].ID] = badImage
	_, report := Decide(p, snapshot)
	const waits = "waits for d1 (Deployment is not ready: cannot pull image x: not found (0/1 ready))"
	for i, want := range []v1alpha1.MemberStatus{
		{Message: "Deployment shop/d0 0/1 ready", Cause: v1alpha1.Cause{Object: "Deployment shop/d0"}},
		{
			Message: "Deployment shop/d1 is not ready: cannot pull image x: not found (0/1 ready)",
			Cause:   v1alpha1.Cause{Reason: v1alpha1.CauseImagePull, Object: "Deployment shop/d1", Subject: "x"},
		},
		{Message: waits},
		{Message: "waits for d2 (waits for d1: Deployment shop/d1: cannot pull image x)"},
	} {
		if got := report.Members[i]; got.Message != want.Message || got.Cause != want.Cause {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if report.Message != "d2 "+waits {
		t.Errorf("got %q", report.Message)
	}
}

func TestADiagnosisChangesNoActionAndNoState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		dependsOn := make([]string, 6)
		for i := range dependsOn {
			for before := range i {
				if random.IntN(3) == 0 {
					dependsOn[i] += fmt.Sprintf("d%d,", before)
				}
			}
		}
		p, snapshot := deployments(t, dependsOn...)
		diagnoses := map[plan.ID]Diagnosis{}
		for _, node := range p.Desired {
			observed := snapshot.Objects[node.ID]
			observed.Health.State = []health.State{health.Ready, health.Ready, health.NotReady, health.Failed}[random.IntN(4)]
			if random.IntN(4) == 0 {
				observed = Observed{Presence: Absent}
			}
			snapshot.Objects[node.ID], diagnoses[node.ID] = observed, []Diagnosis{{}, {Loading: true}, badImage}[random.IntN(3)]
		}
		verdicts := func() (actions []Action, report Report) {
			actions, report = Decide(p, snapshot)
			report.Reason, report.Message = Reason{}, ""
			for i := range report.Members {
				report.Members[i].Message, report.Members[i].WaitsFor, report.Members[i].Cause = "", nil, v1alpha1.Cause{}
			}
			return actions, report
		}
		wantActions, wantReport := verdicts()
		snapshot.Diagnoses = diagnoses
		if actions, report := verdicts(); !reflect.DeepEqual(actions, wantActions) || !reflect.DeepEqual(report, wantReport) {
			t.Fatalf("with %v, got %v and %+v, want %v and %+v", dependsOn, actions, report, wantActions, wantReport)
		}
	}
}
