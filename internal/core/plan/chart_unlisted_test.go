package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

func TestAChartWithNoOutlineMayTakeOverWhatOthersPrune(t *testing.T) {
	const onGiver = "dependencies: {inKubefedCluster: [{kind: FederatedStack, namespace: shop, name: giver}]}, "
	failed := ChartOutline{Error: "a value is required"}
	for name, c := range map[string]struct {
		stackNamespace, releaseNamespace, settings string
		outline                                    ChartOutline
		want                                       bool
	}{
		"in the same namespace":        {"shop", "other", "", failed, true},
		"with its release there":       {"platform", "shop", "", failed, true},
		"far away":                     {"platform", "other", "", failed, false},
		"with an outline":              {"shop", "shop", "", ChartOutline{}, false},
		"as a dependent of that stack": {"shop", "shop", onGiver, failed, false},
	} {
		t.Run(name, func(t *testing.T) {
			stack := testkit.Stack(t, "taker", "{"+c.settings+members("name: db, chart: {url: 'oci://example.com/db', namespace: "+c.releaseNamespace+"}")+"}")
			stack.Namespace = c.stackNamespace
			revision, err := CompileWith(stack, Sources{Packages: map[string]Package{"db": {Origin: Origin{Name: "db"}, Archive: []byte("chart")}}})
			if err == nil {
				revision, err = revision.WithOutlines(stack, map[string]ChartOutline{"db": c.outline})
			}
			if err != nil {
				t.Fatal(err)
			}
			giver, plans := render(t, "giver", members(configMap("stays")), members(configMap("moves"))), NewClusterPlans()
			plans.Set(giver)
			plans.Set(Render(RenderInput{
				Stack: types.NamespacedName{Namespace: stack.Namespace, Name: stack.Name}, Cluster: "eu", Catalog: testkit.Catalog(),
				Current: &AssignedRevision{Content: revision, Assignment: v1alpha1.Assignment{Revision: revision.Hash}},
			}))
			moves := giver.Prune[0].ID
			if _, reserved := plans.Handovers(giver).UnrenderedNextOwners[moves]; reserved != c.want {
				t.Errorf("once the cluster has the chart's revision, got %t", reserved)
			}
			if reserved := UpcomingObjectsOf(stack, revision, false).MayRender(moves, giver.Owner, scheduler.Cluster{Name: "eu"}); reserved != c.want {
				t.Errorf("before the cluster has the chart's revision, got %t", reserved)
			}
		})
	}
}
