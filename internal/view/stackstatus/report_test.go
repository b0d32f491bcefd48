package stackstatus

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/viewtest"
)

func getFrom(stacks ...Stack) GetStackFunc {
	return func(key types.NamespacedName) (Stack, error) {
		for _, stack := range stacks {
			if stack.Name == key.Name {
				return stack, nil
			}
		}
		return Stack{}, errors.New("forbidden")
	}
}

func TestGroups(t *testing.T) {
	stack := viewtest.NewStack("app", viewtest.Clusters{
		"a": {viewtest.Failed("db")}, "b": {viewtest.Ready("db")}, "c": {viewtest.Failed("db")}, "d": {viewtest.Ready("db")}, "newer": {viewtest.Ready("db")}, "pending": {viewtest.Ready("db")},
	})
	stack.Bindings["newer"].Spec.Assignment.Number = 2
	stack.Status.Clusters = []v1alpha1.ClusterStatus{
		{Name: "a", State: v1alpha1.StateReady},
		{Name: "pending", State: v1alpha1.StatePending},
		{Name: "unbound", State: v1alpha1.StateUnreachable},
	}
	for onlyCluster, want := range map[string][]string{
		"":        {"[b d] Ready 1", "[newer] Ready 2", "[a c] Failed 1", "[pending] Pending 1", "[unbound] Unreachable 0"},
		"c":       {"[c] Failed 1"},
		"unknown": nil,
	} {
		var got []string
		for _, group := range NewReport(stack, onlyCluster, getFrom()).Groups {
			got = append(got, fmt.Sprintf("%v %s %d", group.Clusters, group.State, group.Revision))
		}
		if !slices.Equal(got, want) {
			t.Errorf("for cluster %q, got %q, want %q", onlyCluster, got, want)
		}
	}
}

func TestAfterNamesTheDependenciesThatArePlacedInTheCluster(t *testing.T) {
	stack := viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Ready("db"), viewtest.Failed("crd"), viewtest.Waiting("web", viewtest.OnMember("crd"))}})
	stack.Spec.Members = []v1alpha1.Member{{Name: "web", DependsOn: []string{"db", "elsewhere"}}}
	got := NewReport(stack, "", getFrom()).Groups[0].Members[2].After
	if want := []string{"db", "crd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReportKeepsItsJSONForm(t *testing.T) {
	unobserved := viewtest.NewStack("app", nil)
	unobserved.Generation = 1
	blocked := viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Waiting("web", viewtest.InAllClusters(viewtest.OnStack("base", "")))}})
	blocked.Status.Message, blocked.Status.Revision, blocked.Status.ReadyClusters = "a: web waits", 1, "0/1"
	base := viewtest.NewStack("base", viewtest.Clusters{"b": {viewtest.Failed("db")}})
	for _, test := range []struct {
		stack Stack
		want  string
	}{
		{unobserved, `{"namespace":"shop","name":"app","ready":false,"reason":"Unobserved",` +
			`"message":"the controller has not yet seen the latest spec","revision":0,"readyClusters":"","groups":[]}`},
		{blocked, `{"namespace":"shop","name":"app","ready":false,"reason":"Waiting","message":"a: web waits","revision":1,"readyClusters":"0/1",` +
			`"groups":[{"clusters":["a"],"state":"Waiting","revision":1,"members":[{"name":"web","state":"Waiting","message":"web waits"}],` +
			`"causes":[{"path":["stack shop/base","db"],"cluster":"b","message":"db failed"}]}]}`},
	} {
		got, err := json.Marshal(NewReport(test.stack, "", getFrom(base)))
		if err != nil || string(got) != test.want {
			t.Errorf(" got %s (%v)\nwant %s", got, err, test.want)
		}
	}
}

func TestAdditionalCause(t *testing.T) {
	base := viewtest.NewStack("base", viewtest.Clusters{"a": {viewtest.Failed("db")}})
	for _, test := range []struct {
		name     string
		clusters viewtest.Clusters
		want     string
	}{
		{"all is ready", viewtest.Clusters{"a": {viewtest.Ready("web")}}, ""},
		{"the stack's message covers it", viewtest.Clusters{"a": {viewtest.Waiting("web", viewtest.OnMember("db")), viewtest.Failed("db")}}, ""},
		{"it is in another stack", viewtest.Clusters{"a": {viewtest.Waiting("web", viewtest.OnStack("base", ""))}}, "a: stack shop/base, db: db failed"},
		{"it is in a cluster with another state", viewtest.Clusters{"b": {viewtest.Failed("web")}}, "b: web: web failed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := ""
			if cause, clusters, found := NewReport(viewtest.NewStack("app", test.clusters), "", getFrom(base)).AdditionalCause(); found {
				got = strings.Join(clusters, ", ") + ": " + describeCause(cause)
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestClustersBeyondTheListAwaitTheirTurnToo(t *testing.T) {
	stack := Stack(viewtest.NewStack("app", viewtest.Clusters{"old": {viewtest.Ready("db")}, "new": {viewtest.Ready("db")}}))
	stack.Bindings["new"].Spec.Assignment.Number, stack.Status.Revision = 2, 2
	stack.Status.Summary = v1alpha1.Summary{Total: 60, Pending: 59}
	if got := stack.ClusterStatuses(); got["old"].State != v1alpha1.StatePending || got["new"].State != v1alpha1.StateReady {
		t.Errorf("got %+v", got)
	}
}
