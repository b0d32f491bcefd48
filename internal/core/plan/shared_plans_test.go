package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/testkit"
)

func withData(name, value string) string {
	return object(name, "v1", "ConfigMap", fmt.Sprintf("data: {value: %q}", value))
}

func withOverride(selection, value string) string {
	return members(withData("a", "1")) + fmt.Sprintf(", overrides: [{%s, clusterOverrides: [{path: /data/value, value: %q}]}]", selection, value)
}

// sharedSpecs says of each spec whether clusters with the same labels share its plan.
var sharedSpecs = map[string]bool{
	members(withData("a", "1"), withData("b", "2")+", dependsOn: [a]"):   true,
	members(withData("a", "$(fedstack.cluster.labels.tier)")):            true,
	withOverride("clusterSelector: {matchLabels: {tier: gold}}", "2"):    true,
	members(object("a", "v1", "Secret", "stringData: {key: value}")):     true,
	members(withData("a", "$(fedstack.cluster.name)")):                   false,
	members(withData("a", "$(fedstack.cluster.labels.missing)")):         false,
	withOverride("clusterName: eu", "2"):                                 false,
	withOverride("clusterSelector: {}", "$(fedstack.cluster.name)"):      false,
	members(withData("a", "1")) + ", protection: {}":                     false,
	"restartOnConfigChange: true, " + members(secretAndItsDeployment...): false,
}

var secretAndItsDeployment = []string{
	object("key", "v1", "Secret", "stringData: {key: value}"),
	object("web", "apps/v1", "Deployment", "spec: {template: {spec: {containers: [{name: web, envFrom: [{secretRef: {name: key}}]}]}}}"),
}

func assignedSpec(t *testing.T, spec, tier string) AssignedRevision {
	t.Helper()
	revision := mustCompile(t, "app", spec)
	return AssignedRevision{Content: revision, Assignment: v1alpha1.Assignment{Revision: revision.Hash, ClusterLabels: map[string]string{"tier": tier}}}
}

func inputFor(cluster string) RenderInput {
	return RenderInput{
		Stack: types.NamespacedName{Namespace: "shop", Name: "app"}, Cluster: cluster, Catalog: testkit.Catalog(),
		Access: Access{HubUser: "hub-of-" + cluster, ClusterUID: "uid-of-" + cluster},
	}
}

func TestWhichPlansClustersShare(t *testing.T) {
	for spec, want := range sharedSpecs {
		eu, us, current := inputFor("eu"), inputFor("us"), assignedSpec(t, spec, "gold")
		eu.Current, us.Current = &current, &current
		if first, second := RenderShared(eu), RenderShared(us); (first == second) != want {
			t.Errorf("%s: shared is %t", spec, first == second)
		}
	}
}

func describeContent(plan *Plan) string {
	var lines []string
	for _, node := range slices.Concat(plan.Desired, plan.Prune) {
		for version := range node.Versions {
			lines = append(lines, fmt.Sprint(version.ID, version.Hash, version.Assignment, version.Policy.DeniedMessage, version.Object.Object))
		}
	}
	return fmt.Sprint(plan.Leaving, len(plan.Desired), plan.RenderErrors, plan.Warnings, plan.Access.Confined, strings.Join(lines, "\n"))
}

func TestASharedPlanIsTheClustersOwn(t *testing.T) {
	var assignments []AssignedRevision
	for spec := range sharedSpecs {
		assignments = append(assignments, assignedSpec(t, spec, "gold"), assignedSpec(t, spec, "iron"))
	}
	slices.SortFunc(assignments, func(a, b AssignedRevision) int {
		return strings.Compare(AssignmentID(a.Assignment), AssignmentID(b.Assignment))
	})
	// A plan is shared only while something refers to it.
	var inUse []*Plan
	testkit.Check(t, func(t *rapid.T) {
		history := rapid.SliceOfNDistinct(rapid.IntRange(0, len(assignments)-1), 1, 2, rapid.ID).Draw(t, "history")
		for _, cluster := range []string{"eu", "us", "ap"} {
			in := inputFor(cluster)
			in.Access.Confined = rapid.Bool().Draw(t, "confined")
			for _, index := range history {
				in.Previous = append(in.Previous, assignments[index])
			}
			if !rapid.Bool().Draw(t, "leaving") {
				in.Current, in.Previous = &in.Previous[0], in.Previous[1:]
			}
			inUse = append(inUse, RenderShared(in))
			if got, want := describeContent(inUse[len(inUse)-1]), describeContent(Render(in)); got != want {
				t.Fatalf("%s got\n%s\nwant\n%s", cluster, got, want)
			}
		}
	})
}
