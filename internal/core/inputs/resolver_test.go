package inputs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

// fleet is a Hub with the stack db/db, whose member "source" may be placed in the clusters a, b and c. The stack shop/app
// reads it in the cluster c.
type fleet struct {
	t        *testing.T
	db       dependency.Target
	revision *plan.Revision
	app      *v1alpha1.FederatedStack
	binding  *v1alpha1.StackBinding
	record   Record
}

func inputFrom(fields string) string {
	return "{name: in, namespace: db, stack: db, member: source, output: out, " + fields + "}"
}

func newFleet(t *testing.T, input string) *fleet {
	t.Helper()
	f := &fleet{t: t, binding: newBinding()}
	f.app = testkit.Stack(t, "app", "{members: [{name: x, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}}, inputs: ["+input+"]}]}")
	f.binding.Spec.Cluster, f.binding.Spec.Assignment = "c", &v1alpha1.Assignment{Revision: f.compile(f.app).Hash, Number: 1}
	stack := testkit.Stack(t, "db", `{members: [{name: source, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: source}},
		outputs: [{name: out, value: self.data.value, exportTo: [shop]}]}]}`)
	stack.Namespace = "db"
	f.revision = f.compile(stack)
	stack.Status.ObservedGeneration = stack.Generation
	stack.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, ObservedGeneration: stack.Generation}}
	f.db = dependency.Target{FederatedStack: stack, Open: func(string) (*plan.Revision, error) { return f.revision, nil }}
	return f
}

func (f *fleet) compile(stack *v1alpha1.FederatedStack) *plan.Revision {
	f.t.Helper()
	revision, err := plan.Compile(stack, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	return revision
}

func (f *fleet) Producer(_ types.NamespacedName, allClusters bool) (dependency.Target, error) {
	target := f.db
	target.Bindings = maps.Clone(target.Bindings)
	maps.DeleteFunc(target.Bindings, func(cluster string, _ *v1alpha1.StackBinding) bool { return !allClusters && cluster != "c" })
	return target, nil
}

func (*fleet) OpenValue(types.NamespacedName, string) (*plan.Value, error) { return nil, ErrLost }

func (*fleet) Clusters(string) dependency.ClusterLister {
	return func(string) (map[string]scheduler.Cluster, error) {
		return map[string]scheduler.Cluster{"a": {Name: "a"}, "b": {Name: "b"}, "c": {Name: "c"}}, nil
	}
}

// place gives the producer one binding for each word. In "a=1", the cluster a has the value 1, and in "a=" it has yet to
// become ready. A suffix ",missing", ",down" or ",leaving" says what has happened since.
func (f *fleet) place(description string) {
	placement := &v1alpha1.Placement{}
	f.db.Bindings, f.db.Spec.Placement = map[string]*v1alpha1.StackBinding{}, placement
	for word := range strings.FieldsSeq(description) {
		cluster, rest, _ := strings.Cut(word, "=")
		value, since, _ := strings.Cut(rest, ",")
		assignment := v1alpha1.Assignment{Revision: f.revision.Hash, Number: 1}
		binding := bindings.New(f.revision.Stack(), &v1alpha1.StackBindingSpec{Stack: "db", Cluster: cluster, Assignment: &assignment})
		binding.Generation = 1
		status := &binding.Status
		*status = v1alpha1.StackBindingStatus{ObservedGeneration: 1, Revision: f.revision.Hash, State: v1alpha1.StateProgressing, ReadyMembers: "0/1"}
		if value != "" {
			status.State = v1alpha1.StateReady
			status.Outputs = []v1alpha1.OutputStatus{{
				Member: "source", Name: "out", Revision: f.revision.Hash, Value: &runtime.RawExtension{Raw: []byte(value)}, Missing: since == "missing",
			}}
		}
		status.Members = []v1alpha1.MemberStatus{{Name: "source", State: status.State, Applied: true}}
		if since == "down" {
			status.State, status.ReadyMembers, status.Members = v1alpha1.StateUnreachable, "", nil
		}
		if f.db.Bindings[cluster] = binding; since == "leaving" {
			binding.Spec.Assignment, binding.Spec.Previous = nil, []v1alpha1.Assignment{assignment}
		} else {
			placement.Clusters = append(placement.Clusters, v1alpha1.ClusterReference{Name: cluster})
		}
	}
}

func (f *fleet) plan() *plan.Plan {
	current := &plan.AssignedRevision{Content: f.compile(f.app)}
	return plan.Render(plan.RenderInput{Stack: shopApp, Cluster: "c", Catalog: testkit.Catalog(), Current: current, Values: f.record.Sets})
}

// sync resolves the input and records it. It returns the value, or else why the consumer waits, and then the warnings' reasons.
func (f *fleet) sync() string {
	f.t.Helper()
	before := f.plan()
	resolver := Resolver{Hub: f, Cluster: scheduler.Cluster{Name: "c"}, Binding: f.binding, Stack: f.app, Plan: before}
	resolutions, input := resolver.FromHub(f.t.Context(), false), before.Inputs[0].Input
	if changed := resolutions.Changed(); len(changed) > 0 {
		f.record = f.record.With(changed, before)
	}
	resolution := resolutions[input.Key]
	words := []string{resolution.Message}
	if resolution.Met {
		value := f.record.Sets[0].Of(input)
		if words[0] = value.Error; value.Error == "" {
			words[0] = strings.Trim(string(value.JSON()), `"`)
		}
		f.binding.Status.Inputs = []v1alpha1.InputStatus{{Member: "x", Name: "in", Revision: f.binding.Spec.Assignment.Revision}}
	}
	for _, warning := range resolution.Warnings {
		words = append(words, warning.Reason)
	}
	return strings.Join(slices.Compact(words), " ")
}

func TestWhichValueAnInputTakes(t *testing.T) {
	const (
		list             = "scope: AllClusters, value: 'self.map(e, e.cluster + string(e.value)).join()'"
		kept, incomplete = " " + ReasonInputKept, " " + ReasonInputIncomplete
	)
	// Each step has the producer's clusters, and then what the consumer makes of them.
	for name, test := range map[string]struct {
		input string
		steps [][2]string
	}{
		"it follows the producer": {steps: [][2]string{{"a=1", "1"}, {"a=2", "2"}, {"b=3", "3"}}},
		"its own cluster first":   {steps: [][2]string{{"a=1 c=2", "2"}}},
		"clusters that agree":     {steps: [][2]string{{"a=1 b=1", "1"}}},
		"clusters that differ":    {steps: [][2]string{{"a=1 b=2", "its values in a and b differ: place the member in one cluster, or use scope: AllClusters"}}},
		"a value that is missing": {steps: [][2]string{{"a=1", "1"}, {"a=1,missing", "1" + kept}, {"a=2", "2"}}},
		"a late consumer":         {steps: [][2]string{{"a=1,missing", "1" + kept}}},
		"an unreachable producer": {steps: [][2]string{{"a=1", "1"}, {"a=1,down", "1" + kept}}},
		"an expression":           {input: "value: self + 1", steps: [][2]string{{"a=1", "2"}, {`a="x"`, "no such overload"}, {"a=2", "3"}}},

		"a list waits for all":     {input: list, steps: [][2]string{{"a=1 b=", "no value yet in b"}, {"a=1 b=2", "a1b2"}}},
		"but not for one down":     {input: list, steps: [][2]string{{"a=1 b=,down", "a1" + incomplete}}},
		"newcomers come together":  {input: list, steps: [][2]string{{"a=1", "a1"}, {"a=2 b=3 c=", "a2" + incomplete}, {"a=2 b=3 c=4", "a2b3c4"}}},
		"an entry outlasts faults": {input: list, steps: [][2]string{{"a=1 b=2", "a1b2"}, {"a=1,down b=2,missing", "a1b2" + kept}}},
		"an entry leaves at once":  {input: list, steps: [][2]string{{"a=1 b=2", "a1b2"}, {"a=1 b=2,leaving c=", "a1" + incomplete}}},
	} {
		f := newFleet(t, inputFrom(test.input))
		for _, step := range test.steps {
			if f.place(step[0]); f.sync() != step[1] {
				t.Errorf("%s: with %q, got %q, want %q", name, step[0], f.sync(), step[1])
			}
		}
	}
}

func TestAnExportCanBeTakenBack(t *testing.T) {
	early, late := newFleet(t, inputFrom("")), newFleet(t, inputFrom(""))
	early.place("a=1")
	early.sync()
	for _, f := range []*fleet{early, late} {
		// The clusters still have the revision that exports it.
		f.place("a=2")
		f.db.Spec.Members[0].Outputs[0].ExportTo = nil
	}
	want := "1 " + ReasonInputKept + ", not exported to namespace shop: add that to the output's exportTo"
	if got := fmt.Sprint(early.sync(), ", ", late.sync()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
