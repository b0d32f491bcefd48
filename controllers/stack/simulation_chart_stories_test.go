package stack

import (
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/model"
)

// Random edits come upon these only once in dozens of seeds. The oracle finds what would go wrong.
func TestRareHistoriesOfCharts(t *testing.T) {
	const namespace = "simulated-platform"
	member := func(name string, version int, dependsOn ...string) model.Member {
		return model.Member{Object: model.Object{Kind: model.ConfigMap, Namespace: namespace, Name: name}, Version: version, DependsOn: dependsOn}
	}
	chart := func(name string, version int, chart model.Chart) model.Member {
		charted := member(name, version)
		chart.Release = "chart"
		charted.Chart = chart
		return charted
	}
	stack := func(name string) model.Stack { return model.Stack{Namespace: namespace, Name: name} }
	set := func(name string, spec model.Spec, members ...model.Member) model.Edit {
		spec.Members, spec.Clusters = members, model.Clusters()
		return model.Edit{Action: model.Set, Stack: stack(name), Spec: spec}
	}
	plain, gated, noOutline := model.Spec{}, model.Spec{Gated: true}, model.Chart{NeedsCluster: true}
	slow, kept := member("web", 2, "db"), chart("data", 2, noOutline)
	slow.Finalizer, kept.OnRemoval = true, v1alpha1.RemovalKeep

	for name, edits := range map[string][]model.Edit{
		"an object moves to a chart that has no outline, and awaits approval": {
			set("giver", plain, member("data", 1), member("x", 2)), set("taker", gated, chart("data", 3, noOutline)), set("giver", plain, member("x", 2)),
		},
		"a dependent outlasts the render that it was applied after": {
			set("app", plain, chart("db", 1, model.Chart{}), slow), set("app", plain, chart("db", 3, model.Chart{})), {Action: model.Delete, Stack: stack("app")},
		},
		"a cluster skips the revision in which a template becomes a kept chart that has no outline": {
			set("db", plain, member("data", 1)), set("db", gated, kept), {Action: model.Delete, Stack: stack("db")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.faulty = false
			for _, edit := range edits {
				w.make(edit)
				for range 10 {
					w.runAll(100)
				}
			}
			for _, violation := range w.history.Check() {
				t.Fatal(w.history.Story(violation))
			}
			if len(w.clusters[model.Prod].states()) == 0 {
				t.Error("the last cluster has nothing left")
			}
		})
	}
}
