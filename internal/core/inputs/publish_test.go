package inputs

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

func publish(t *testing.T, binding *v1alpha1.StackBinding, state v1alpha1.State, result *decide.OutputResult, sensitive bool, names ...string) Published {
	t.Helper()
	p, report := &plan.Plan{}, decide.Report{Members: []v1alpha1.MemberStatus{{Name: "source", State: state}}, Outputs: decide.OutputResults{}}
	for _, name := range names {
		output := &plan.Output{OutputName: plan.OutputName{Member: "source", Name: name}}
		if p.Outputs = append(p.Outputs, plan.PlacedOutput{Output: output, Node: &plan.Node{}, Sensitive: sensitive}); result != nil {
			report.Outputs[output.OutputName] = *result
		}
	}
	binding.Spec.Assignment = &v1alpha1.Assignment{Revision: "new"}
	published, err := Publish(binding, p, report, func() ([]byte, error) { return []byte("key"), nil })
	if err != nil {
		t.Fatal(err)
	}
	return published
}

func TestWhatIsPublished(t *testing.T) {
	const ready, unready = v1alpha1.StateReady, v1alpha1.StateProgressing
	value, missing := &decide.OutputResult{Value: json.RawMessage("2")}, &decide.OutputResult{}
	for name, test := range map[string]struct {
		// lastAt is the revision at which the output had the value 1, if it has had one.
		lastAt    string
		state     v1alpha1.State
		result    *decide.OutputResult
		sensitive bool
		want      string
	}{
		"a first value":               {state: ready, result: value, want: "2 at new"},
		"not before it is ready":      {state: unready, result: value},
		"no value yet":                {state: ready, result: missing},
		"a new value":                 {lastAt: "old", state: ready, result: value, want: "2 at new"},
		"a new value, but not ready":  {lastAt: "old", state: unready, result: value, want: "1 at old"},
		"not evaluated":               {lastAt: "old", state: ready, want: "1 at old"},
		"gone missing":                {lastAt: "new", state: unready, result: missing, want: "1 at new missing"},
		"being replaced":              {lastAt: "old", state: unready, result: missing, want: "1 at old"},
		"failed":                      {lastAt: "old", state: ready, result: &decide.OutputResult{Error: "bad"}, want: "bad at new"},
		"sensitive":                   {lastAt: "old", state: ready, result: value, sensitive: true, want: "stored at new"},
		"sensitive since it was read": {lastAt: "old", state: unready, result: value, sensitive: true},
	} {
		binding := newBinding()
		if test.lastAt != "" {
			binding.Status.Outputs = []v1alpha1.OutputStatus{{Member: "source", Name: "out", Revision: test.lastAt, Value: &runtime.RawExtension{Raw: []byte("1")}}}
		}
		published := publish(t, binding, test.state, test.result, test.sensitive, "out")
		var got string
		for _, entry := range slices.Concat(published.Plain, published.Sensitive) {
			if got += entry.Error; entry.Value != nil {
				got += string(entry.Value.Raw)
			}
			if len(published.Stored) == 1 && entry.StoredAs == published.Stored[0].Hash() {
				got += "stored"
			}
			if got += " at " + entry.Revision; entry.Missing {
				got += " missing"
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOutputsThatDoNotFitFailByThemselves(t *testing.T) {
	large := &decide.OutputResult{Value: json.RawMessage(strings.Repeat("1", plan.MaxOutputBytes))}
	published := publish(t, newBinding(), v1alpha1.StateReady, large, false, "a", "b", "c", "d", "e")
	if published.Plain[3].Value == nil || published.Plain[4].Value != nil || len(published.Warnings) != 1 ||
		published.Warnings[0].Message != "output e: the stack's outputs are too large: the limit in one cluster is 256 KiB" {
		t.Errorf("got the warnings %v", published.Warnings)
	}
}
