package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

func binding(cluster string, state v1alpha1.State, message string) *v1alpha1.StackBinding {
	return &v1alpha1.StackBinding{
		ObjectMeta: metav1.ObjectMeta{Generation: 2},
		Spec:       v1alpha1.StackBindingSpec{Cluster: cluster, Assignment: &v1alpha1.Assignment{Number: 4}},
		Status:     v1alpha1.StackBindingStatus{ObservedGeneration: 2, State: state, Message: message},
	}
}

func inputOf(all ...*v1alpha1.StackBinding) Input {
	in := Input{Now: time.Unix(1000, 0), Stack: &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Generation: 1}}, Rows: map[string]Row{}}
	for _, binding := range all {
		in.Rows[binding.Spec.Cluster] = bindingRow(binding, assign.Decision{})
	}
	return in
}

func (in Input) with(change func(*Input)) Input {
	change(&in)
	return in
}

func trueConditions(status v1alpha1.FederatedStackStatus) (types []string) {
	for _, condition := range status.Conditions {
		if condition.Status == metav1.ConditionTrue {
			types = append(types, condition.Type)
		}
	}
	return types
}

func TestAggregate(t *testing.T) {
	ready, unreachable := binding("a", v1alpha1.StateReady, ""), binding("b", v1alpha1.StateUnreachable, "silent")
	stale, delayed, removing := binding("b", v1alpha1.StateReady, ""), binding("b", v1alpha1.StateReady, ""), binding("b", v1alpha1.StateRemoving, "held")
	stale.Generation++
	delayed.Spec.Leaving = []v1alpha1.Leaving{{RemoveAt: new(metav1.Unix(0, 0))}}
	removing.Spec.Assignment = nil
	tolerate := func(limit intstr.IntOrString) func(*Input) {
		return func(in *Input) { in.Stack.Spec.MaxUnreachable = &limit }
	}
	inPhase := func(phase v1alpha1.RolloutPhase) func(*Input) {
		return func(in *Input) { in.Assigned.Rollout = &v1alpha1.RolloutStatus{Phase: phase, Message: "stage one"} }
	}
	deleted := func(in *Input) { in.Stack.DeletionTimestamp = new(metav1.Unix(1, 0)) }
	invalid := func(in *Input) { in.CompileErr = errors.New("member x: bad") }

	// Each want has the true condition, the reason, the count of ready clusters and the message.
	for name, test := range map[string]struct {
		in   Input
		want string
	}{
		"ready":           {inputOf(ready), "[Ready] Ready 1/1 "},
		"placed nowhere":  {inputOf(), "[] NotPlaced 0/0 placed in no cluster: set placement.clusters or placement.clusterSelector"},
		"denied":          {inputOf().with(func(in *Input) { in.DeniedMessage = "denied" }), "[] NotPlaced 0/0 placed in no cluster: denied"},
		"stale report":    {inputOf(ready, stale), "[Reconciling] Progressing 1/2 b: applying revision 4"},
		"delayed removal": {inputOf(ready, delayed), "[Ready] Ready 1/1 b: no longer selected: removal is pending until 1970-01-01T00:00:00Z (removalDelay)"},
		"removal":         {inputOf(ready, removing), "[Reconciling] Removing 1/1 b: held"},
		"the most urgent clusters come first": {
			inputOf(binding("a", v1alpha1.StateWaiting, "waits"), binding("b", v1alpha1.StateConflict, "taken"), binding("c", v1alpha1.StateConflict, "taken")),
			"[Stalled] Conflict 0/3 b, c: taken",
		},
		"suspended":            {inputOf(binding("a", v1alpha1.StateSuspended, "idle")), "[] Suspended 0/1 a: idle"},
		"invalid":              {inputOf(ready).with(invalid), "[Stalled] InvalidSpec 1/1 member x: bad"},
		"invalid, but deleted": {inputOf().with(invalid).with(deleted), "[Reconciling] Removing 0/0 removing the stack"},
		"missing source":       {inputOf(ready).with(invalid).with(func(in *Input) { in.WaitsForSource = true }), "[Reconciling] WaitingForSource 1/1 member x: bad"},
		"hub error":            {inputOf(ready).with(invalid).with(func(in *Input) { in.ReconcileErr = errors.New("down") }), "[Reconciling] HubError 1/1 down"},
		"an unjoined cluster is left out": {
			inputOf().with(func(in *Input) {
				in.Rows = BindingRows(map[string]*v1alpha1.StackBinding{"a": ready, "b": unreachable}, map[string]scheduler.Cluster{"a": {}}, assign.Result{})
			}),
			"[Ready] Ready 1/1 ",
		},
		"unreachable":                 {inputOf(ready, unreachable), "[Reconciling] Unreachable 1/2 b: silent"},
		"unreachable, but tolerated":  {inputOf(ready, unreachable).with(tolerate(intstr.FromString("50%"))), "[Ready] Ready 1/2 b: silent"},
		"unreachable, and none ready": {inputOf(unreachable).with(tolerate(intstr.FromInt32(1))), "[Reconciling] Unreachable 0/1 b: silent"},
		"rolling out":                 {inputOf(ready).with(inPhase(v1alpha1.RolloutSoaking)), "[Reconciling] Soaking 1/1 stage one"},
		"paused":                      {inputOf(ready).with(inPhase(v1alpha1.RolloutPaused)), "[] Paused 1/1 stage one"},
		"rolling back":                {inputOf(stale).with(inPhase(v1alpha1.RolloutRolledBack)), "[Stalled] RolledBack 0/1 stage one; now b: applying revision 4"},
		"rolled out":                  {inputOf(ready).with(inPhase(v1alpha1.RolloutComplete)), "[Ready] Ready 1/1 "},
	} {
		status := Aggregate(test.in)
		if got := fmt.Sprintf("%v %s %s %s", trueConditions(status), readyCondition(status).Reason, status.ReadyClusters, status.Message); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestStatusIsBoundedAndCountsAreExact(t *testing.T) {
	all := []*v1alpha1.StackBinding{binding("a-ready-one", v1alpha1.StateReady, "")}
	for i := range 500 {
		all = append(all, binding(fmt.Sprint(strings.Repeat("c", 250), i), v1alpha1.StateFailed, strings.Repeat("<long> ", 10_000)))
	}
	in := inputOf(all...)
	for i := range 1000 {
		in.Revisions = append(in.Revisions, v1alpha1.Assignment{Revision: strings.Repeat("f", 20), Number: int64(1e9 - i)})
	}
	status := Aggregate(in)
	encoded, err := json.Marshal(status)
	if err != nil || len(encoded) >= 64<<10 {
		t.Errorf("the status takes %d bytes (%v)", len(encoded), err)
	}
	if want := (v1alpha1.Summary{Total: 501, Ready: 1, Failed: 500}); status.Summary != want {
		t.Errorf("got %+v, want %+v", status.Summary, want)
	}
	if len(status.Clusters) != 50 || status.Clusters[0].State != v1alpha1.StateFailed {
		t.Errorf("lists %d clusters, the first %s", len(status.Clusters), status.Clusters[0].State)
	}
}

func drawInput(t *rapid.T) Input {
	var all []*v1alpha1.StackBinding
	states := rapid.OneOf(rapid.Just(v1alpha1.StateReady), rapid.SampledFrom(StatesByUrgency))
	for i, state := range rapid.SliceOfN(states, 0, 60).Draw(t, "states") {
		all = append(all, binding(fmt.Sprint("c", i), state, rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "message")))
	}
	in := inputOf(all...)
	in.Revisions = []v1alpha1.Assignment{{Revision: "new", Number: 4}, {Revision: "old", Number: 3}}
	return in
}

func TestAStackIsReadyExactlyIfAllItsClustersAre(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		allReady := len(in.Rows) > 0
		for _, row := range in.Rows {
			allReady = allReady && row.State == v1alpha1.StateReady
		}
		status := Aggregate(in)
		if isReady := readyCondition(status).Status == metav1.ConditionTrue; isReady != allReady || len(trueConditions(status)) > 1 {
			t.Fatalf("the true conditions are %v, with %+v", trueConditions(status), status.Summary)
		}
	})
}

func TestAStatusAtRestDoesNotChange(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		in.Stack.Status = Aggregate(in)
		in.Now = in.Now.Add(time.Hour)
		again := Aggregate(in)
		if !equality.Semantic.DeepEqual(again, in.Stack.Status) {
			t.Fatalf("got %+v after %+v", again, in.Stack.Status)
		}
		if event, found := EventFor(in.Stack.Status, again); found {
			t.Fatalf("got the Event %+v", event)
		}
	})
}
