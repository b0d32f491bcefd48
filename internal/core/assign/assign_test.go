package assign

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

const euFirst = "rollout: {onFailure: Rollback, stages: [{name: canary, clusterSelector: {matchLabels: {region: eu}}}, {name: rest}]}"

func TestOnlyJoinedAndPermittedClustersGetABinding(t *testing.T) {
	f := newFleet(t, "app", only("eu", "us", "unjoined"), configMaps("a"))
	f.in.Permitted = scheduler.ByName("eu", "unjoined")
	result := f.expect("eu:1")
	if us, unjoined := result.Clusters["us"].Verdict, result.Clusters["unjoined"].Verdict; us != scheduler.Refuse || unjoined != scheduler.Await {
		t.Errorf("got %v for us, and %v for the unjoined cluster", us, unjoined)
	}
}

func TestAMemberIsOmittedWhereItIsNotPlaced(t *testing.T) {
	f := newFleet(t, "app", only("eu", "us"), "members: [{name: m, "+only("eu")+", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: m}}}]")
	clusters := f.expect("eu:1 us:1").Clusters
	if eu, us := clusters["eu"].Assignment.Omit, clusters["us"].Assignment.Omit; len(eu) > 0 || !slices.Equal(us, []string{"m"}) {
		t.Errorf("eu omits %v, and us omits %v", eu, us)
	}
}

// unlabelled returns a converged fleet in which a change of labels has just deselected the cluster us.
func unlabelled(t *testing.T) *fleet {
	t.Helper()
	f := newFleet(t, "app", "placement: {clusterSelector: {matchExpressions: [{key: region, operator: In, values: [eu, us]}]}}", configMaps("a"))
	f.converge()
	f.in.Clusters["us"] = scheduler.Cluster{Name: "us"}
	return f
}

func TestADeselectedClusterIsEmptiedAfterTheRemovalDelay(t *testing.T) {
	f := unlabelled(t)
	result := f.expect("eu:1 us:1")
	if want := f.in.Now.Add(scheduler.DefaultRemovalDelay); !result.Recheck.Equal(want) {
		t.Fatalf("rechecks at %v, want %v", result.Recheck, want)
	}
	f.in.Now = result.Recheck
	f.expect("eu:1 us:-")
	f.report("us", v1alpha1.StateProgressing)
	f.expect("eu:1 us:-")
	f.report("us", v1alpha1.StateReady)
	f.expect("eu:1")
}

func TestAFrozenStackKeepsItsClusters(t *testing.T) {
	f := unlabelled(t)
	f.expect("eu:1 us:1")
	f.in.Frozen, f.in.Now = true, f.in.Now.Add(time.Hour)
	f.in.Stack.Spec.Placement = &v1alpha1.Placement{Clusters: []v1alpha1.ClusterReference{{Name: "ap"}}}
	f.expect("eu:1 us:1")
}

func TestTheFinalStateSkipsDelaysAndStages(t *testing.T) {
	f := unlabelled(t)
	f.in.FinalState = true
	f.expect("eu:1 us:-")

	f = newFleet(t, "app", everywhere, euFirst, configMaps("a"))
	f.in.FinalState = true
	f.expect("ap:1 eu:1 us:1")
}

// inCanary returns a fleet whose second revision has just reached the first stage.
func inCanary(t *testing.T) *fleet {
	t.Helper()
	f := newFleet(t, "app", everywhere, euFirst, configMaps("a"))
	f.expect("eu:1")
	f.converge()
	f.edit(everywhere, euFirst, configMaps("b"))
	if clusters := f.expect("ap:1 eu:2 us:1").Clusters; clusters["eu"].Pending || !clusters["us"].Pending {
		t.Fatalf("got %+v", clusters)
	}
	return f
}

func TestAStageStartsOnceTheOneBeforeIsReady(t *testing.T) {
	f := inCanary(t)
	f.report("eu", v1alpha1.StateProgressing)
	f.expect("ap:1 eu:2 us:1")
	f.report("eu", v1alpha1.StateReady)
	f.expect("ap:2 eu:2 us:2")
	if result := f.converge(); result.Rollout.Phase != v1alpha1.RolloutComplete || result.State.Stable != f.in.Latest.Hash {
		t.Errorf("got %+v and %+v", result.Rollout, result.State)
	}
}

func TestAFailedStageIsRolledBackWithItsInventory(t *testing.T) {
	f := inCanary(t)
	f.report("eu", v1alpha1.StateFailed)
	f.in.Now = f.in.Now.Add(time.Hour)
	result := f.expect("ap:1 eu:1 us:1")
	if spec := f.in.Bindings["eu"].Spec; !result.State.Rejected || !spec.RollingBack || len(spec.Previous) != 1 || spec.Previous[0].Number != 2 {
		t.Errorf("got %+v, and in eu %+v", result.State, spec)
	}
}

func TestAnEditThatDoesNotCompileSkipsNoStage(t *testing.T) {
	f := inCanary(t)
	f.report("eu", v1alpha1.StateReady)
	f.in.Frozen, f.in.Stack.Spec.Rollout = true, nil
	if result := f.expect("ap:1 eu:2 us:1"); result.State.Paused {
		t.Error("the pause is stored, and would outlast the invalid spec")
	}
}

func TestABlockedClusterStaysOnItsRevision(t *testing.T) {
	f := inCanary(t)
	f.report("eu", v1alpha1.StateReady)
	f.in.WhyBlocked = func(cluster string, _ []string) string { return map[string]string{"us": "waits for db"}[cluster] }
	if us := f.expect("ap:2 eu:2 us:1").Clusters["us"]; !us.Pending || us.BlockedBy != "waits for db" {
		t.Errorf("got %+v", us)
	}
}

func TestATeardownWaitsForAnUnjoinedClusterOnlyForAWhile(t *testing.T) {
	f := newFleet(t, "app", only("eu", "us"), configMaps("a"))
	f.converge()
	delete(f.in.Clusters, "us")
	f.report("us", v1alpha1.StateUnreachable)
	f.in.Stack.DeletionTimestamp = &metav1.Time{Time: f.in.Now}
	f.expect("eu:- us:-")
	f.report("eu", v1alpha1.StateReady)
	f.in.Now = f.in.Now.Add(rejoinGrace - time.Second)
	f.expect("us:-")
	f.in.Now = f.in.Now.Add(time.Second)
	f.expect("")
}

func TestSharesAddUpToTheTotal(t *testing.T) {
	const divided = "members: [{name: web, replicas: {total: %d}, template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}}]"
	placements := []string{only("eu"), only("eu", "us"), only("ap", "us"), everywhere}
	testkit.Check(t, func(rt *rapid.T) {
		f := newFleet(t, "app")
		for _, total := range rapid.SliceOfN(rapid.Int32Range(0, 20), 1, 4).Draw(rt, "totals") {
			f.edit(rapid.SampledFrom(placements).Draw(rt, "placement"), "removalDelay: 0s", fmt.Sprintf(divided, total))
			f.converge()
			var sum int32
			for _, binding := range f.in.Bindings {
				for _, share := range sharesOf(binding) {
					sum += *share.Replicas
				}
			}
			if sum != total {
				rt.Fatalf("the shares add up to %d, want %d", sum, total)
			}
		}
	})
}

func TestMembersThatListTheSameObjectNeverShareACluster(t *testing.T) {
	const x = "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}"
	for template, want := range map[string]string{
		x: "old",
		// The other object is protected by the removal delay.
		"{apiVersion: v1, kind: List, items: [" + x + ", {apiVersion: v1, kind: Secret, metadata: {name: x}}]}": "new",
	} {
		f := newFleet(t, "app", only("us"), fmt.Sprintf(`members: [
			{name: old, placement: {clusterSelector: {matchLabels: {region: us}}}, template: %s},
			{name: new, placement: {clusterSelector: {matchLabels: {region: eu}}}, template: %s}]`, template, x))
		f.converge()
		f.in.Clusters["us"] = scheduler.Cluster{Name: "us", Labels: map[string]string{"region": "eu"}}
		if got := f.expect("us:1").Clusters["us"].Assignment.Omit; !slices.Equal(got, []string{want}) {
			t.Errorf("omits %v, want %s", got, want)
		}
	}
}

func TestADrainTakesAwayOnlyReplicas(t *testing.T) {
	const members = `members: [{name: settings, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}},
  {name: web, dependsOn: [settings], replicas: {total: 2, clusters: {eu: {}, us: {}}}, template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}}]`
	f := newFleet(t, "app", everywhere, members)
	expect := func(maintenance scheduler.Maintenance, want string) {
		t.Helper()
		for _, name := range []string{"ap", "eu"} {
			f.in.Clusters[name] = scheduler.Cluster{Name: name, Maintenance: maintenance}
		}
		f.converge()
		got := ""
		for _, name := range []string{"ap", "eu", "us"} {
			assignment := f.in.Bindings[name].Spec.Assignment
			got += fmt.Sprintf("%s:%d%v ", name, *assignment.Shares[0].Replicas, assignment.Omit)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(scheduler.InService, "ap:0[settings web] eu:1[] us:1[] ")
	expect(scheduler.Drained, "ap:0[settings web] eu:0[] us:2[] ")
	expect(scheduler.InService, "ap:0[settings web] eu:0[settings web] us:2[] ")
}
