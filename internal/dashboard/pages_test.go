package dashboard

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/stackstatus"
	"fedstack.io/fedstack/internal/view/viewtest"
	"fedstack.io/fedstack/test/testkit"
)

func viewWith(stacks ...viewtest.Stack) hubView {
	view := hubView{stacks: fleet.Stacks{}, clusters: loaded[[]query.Cluster]{done: true, value: []query.Cluster{
		{Name: "a", Labels: map[string]string{"ring": "canary"}}, {Name: "b"}, {Name: "c"},
	}}}
	for _, stack := range stacks {
		view.stacks[stackstatus.Stack(stack).Key()] = stack
	}
	return view
}

func paramsOf(search string) url.Values {
	params, _ := url.ParseQuery(search)
	return params
}

func knownObjects(objects ...query.Object) func(string) loaded[[]query.Object] {
	return func(string) loaded[[]query.Object] { return loaded[[]query.Object]{value: objects, done: true} }
}

// describeGraph marks a node on the path with !, and the selection with *.
func describeGraph(view graphView) string {
	var nodes []string
	for _, each := range view.Nodes {
		nodes = append(nodes, each.Title+":"+each.State+map[bool]string{true: "!"}[each.OnPath]+map[bool]string{true: "*"}[each.Selected])
	}
	return fmt.Sprintf("%s; %d edges", strings.Join(nodes, " "), len(view.Edges))
}

func TestFleetFilters(t *testing.T) {
	view := viewWith(
		viewtest.NewStack("fine", viewtest.Clusters{"a": {viewtest.Ready("web")}, "b": {viewtest.Ready("web")}}),
		viewtest.NewStack("sick", viewtest.Clusters{"a": {viewtest.Ready("web")}, "c": {viewtest.Faulty("web", v1alpha1.CauseCrash, "main")}}))
	for search, want := range map[string]string{
		"":                     "[sick fine] in [c a b], 1 problems",
		"q=CRASH shop":         "[sick] in [c a], 1 problems",
		"q=nothing":            "[] in [], 0 problems",
		"state=Unready":        "[sick] in [c a], 1 problems",
		"state=None":           "[fine] in [a b], 0 problems",
		"namespace=other":      "[] in [], 0 problems",
		"clusters=b":           "[fine] in [b], 0 problems",
		"clusters=ring=canary": "[fine sick] in [a], 0 problems",
		"clusters=(&page=-4":   "[sick fine] in [c a b], 1 problems, with an error",
	} {
		page := newFleetPage(view, paramsOf(search))
		var stacks, clusters []string
		for _, row := range page.Rows.Items {
			stacks = append(stacks, row.Name)
		}
		for _, column := range page.Columns {
			clusters = append(clusters, column.Cluster)
		}
		got := fmt.Sprintf("%v in %v, %d problems", stacks, clusters, len(page.Problems.Items))
		if page.FilterError != "" {
			got += ", with an error"
		}
		if got != want || page.Totals.Stacks != 2 {
			t.Errorf("%s: got %s out of %d stacks, want %s", search, got, page.Totals.Stacks, want)
		}
	}
}

func TestEveryClusterOfALargeFleetIsInOneColumn(t *testing.T) {
	report := fleet.NewReport(viewWith(viewtest.LargeFleet()...).stacks.Sorted(), nil, fleet.Stacks{}.Get)
	for fold, wantPages := range map[bool]int{true: 2, false: 42} {
		clusters := 0
		for page := range wantPages {
			shown := newMatrix(report.Stacks, fold, page)
			for _, column := range shown.Columns {
				clusters += column.Count
			}
			if shown.Pages != wantPages || page == 0 && shown.Columns[0].Severity != fleet.SeverityError {
				t.Fatalf("folded: %t: got %d pages, and the columns %+v", fold, shown.Pages, shown.Columns)
			}
		}
		if clusters != 500 {
			t.Errorf("folded: %t: the columns have %d clusters", fold, clusters)
		}
	}
}

func TestThePagesOfALargeFleetAreSmall(t *testing.T) {
	stacks := viewtest.LargeFleet()
	view := viewWith(stacks...)
	deep := newStackPage(view.stacks, stacks[50], nil, knownObjects())
	encodedFleet, _ := json.Marshal(newFleetPage(view, nil)) //nolint:errchkjson // Only the size matters.
	encodedStack, _ := json.Marshal(deep)                    //nolint:errchkjson // Likewise.
	if len(encodedFleet) > 100<<10 || len(encodedStack) > 10<<10 {
		t.Errorf("the fleet takes %d bytes, and the deep stack %d", len(encodedFleet), len(encodedStack))
	}
	if got := describeGraph(deep.Graph); !strings.Contains(got, "m699:Ready m700:Failed!* m701:Waiting!") || len(deep.Graph.Nodes) > 15 {
		t.Errorf("got %s", got)
	}
	if last := deep.Blocker.Steps[len(deep.Blocker.Steps)-1]; last.Member != "m700" || len(deep.Blocker.Steps)+deep.Blocker.Skipped != 200 {
		t.Errorf("got %+v", deep.Blocker)
	}
}

func TestTheGraphOfAStack(t *testing.T) {
	base := viewtest.NewStack("base", viewtest.Clusters{"a": {viewtest.Ready("dns")}, "b": {viewtest.Failed("dns")}, "c": {viewtest.Ready("dns")}})
	app := viewtest.NewStack("app", viewtest.Clusters{
		"a": {viewtest.Ready("key"), viewtest.Ready("db"), viewtest.Ready("web")},
		"b": {viewtest.Ready("key"), viewtest.Waiting("db", viewtest.OnStack("base", "")), viewtest.Waiting("web", viewtest.OnMember("db"))},
		"c": {viewtest.Ready("key"), viewtest.Faulty("db", v1alpha1.CauseCrash, "pg")},
	})
	app.Bindings["c"].Spec.Assignment.Omit = []string{"web"}
	app.Spec = testkit.Stack(t, "app", `members:
- {name: key, dependencies: {inTargetCluster: [{kind: Secret, name: ca}]}}
- {name: db, dependencies: {inKubefedCluster: [{kind: FederatedStack, name: base}]}}
- {name: web, dependsOn: [db]}`).Spec
	objects := knownObjects(
		query.Object{ID: "Secret shop/key", Name: "key", Member: "key"},
		query.Object{ID: "Deployment shop/db", Name: "db", Member: "db", State: v1alpha1.StateProgressing, After: []string{"Secret shop/key"}},
		query.Object{ID: "Job shop/seed", Name: "seed", Member: "db", State: v1alpha1.StateWaiting, After: []string{"Deployment shop/db"}})
	for search, want := range map[string]string{
		"":                     "key:Ready db:Crash!* web: ca:Met base:Ready; 4 edges",
		"cluster=a":            "key:Ready db:Ready web:Ready ca:Met base:Ready; 4 edges",
		"cluster=b":            "key:Ready db:Waiting!* web:Waiting! ca:Met base:Failed!; 4 edges",
		"cluster=b&member=key": "key:Ready* db:Waiting! web:Waiting! ca:Met base:Failed!; 4 edges",
		"view=objects":         "db:Crash* seed:Waiting; 1 edges",
		"view=objects&member=db&object=Job shop/seed": "db:Crash! seed:Waiting!*; 1 edges",
	} {
		if got := describeGraph(newStackPage(viewWith(base, app).stacks, app, paramsOf(search), objects).Graph); got != want {
			t.Errorf("%s:\n got %s\nwant %s", search, got, want)
		}
	}
}

func TestThePathLeadsToAnObjectOutsideTheStack(t *testing.T) {
	app := viewtest.NewStack("app", viewtest.Clusters{"a": {
		{Name: "deployment-web", State: v1alpha1.StateWaiting, Message: "waits for Secret shop/ca (not found)"},
		viewtest.Waiting("routes", viewtest.OnMember("deployment-web")),
	}})
	app.Spec = testkit.Stack(t, "app", `members:
- {name: deployment-web, dependencies: {inTargetCluster: [{kind: Secret, name: ca}]}}
- {name: routes, dependsOn: [deployment-web], dependencies: {inTargetCluster: [{kind: Secret, name: tls}]}}`).Spec
	objects := knownObjects(query.Object{ID: "Deployment shop/web", Kind: "Deployment", Name: "web", Member: "deployment-web"})
	const want = "web:Waiting!* routes:Waiting! ca:Awaited! tls:; 3 edges"
	if got := describeGraph(newStackPage(viewWith(app).stacks, app, nil, objects).Graph); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestAStackOfOneChartOpensAtItsObjects(t *testing.T) {
	app := viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Ready("chart")}})
	app.Spec.Members = []v1alpha1.Member{{Name: "chart"}}
	page := newStackPage(viewWith(app).stacks, app, nil, knownObjects(
		query.Object{ID: "Secret shop/key", Name: "key", Member: "chart"},
		query.Object{ID: "Deployment shop/db", Name: "db", Member: "chart", After: []string{"Secret shop/key"}}))
	if got := describeGraph(page.Graph); got != "key:Ready db:Ready; 1 edges" || !page.WithinMember {
		t.Errorf("got %s", got)
	}
}

func TestAStackThatIsNowhereShowsItsSpecAndWhy(t *testing.T) {
	app := viewtest.NewStack("app", nil)
	app.Spec.Members = []v1alpha1.Member{{Name: "db"}, {Name: "web", DependsOn: []string{"db", "missing"}}}
	viewtest.SetReason(app, v1alpha1.ReasonInvalidSpec, "no such member")
	page := newStackPage(viewWith(app).stacks, app, nil, knownObjects())
	if got := describeGraph(page.Graph); got != "db: web:; 1 edges" || page.Cluster != nil || page.Blocker.Message != "no such member" {
		t.Errorf("got %s, blocked by %+v", got, page.Blocker)
	}
}

// gatedStack has passed its canary at revision 2, and awaits approval.
func gatedStack(t *testing.T) viewtest.Stack {
	t.Helper()
	app := viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Ready("web")}, "b": {viewtest.Ready("web")}, "c": {viewtest.Ready("web")}})
	app.Spec = testkit.Stack(t, "app", "rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {ring: canary}}}, {name: prod, approval: true}]}").Spec
	app.Annotations = map[string]string{v1alpha1.RolloutAnnotation: `{"stable":"one","revision":"two","passed":["canary"]}`}
	app.Status.Revision, app.Status.History = 2, []v1alpha1.RevisionStatus{{Number: 2, Revision: "two"}, {Number: 1, Revision: "one"}}
	app.Bindings["a"].Spec.Assignment.Number = 2
	viewtest.SetPhase(app, v1alpha1.RolloutAwaitingApproval, "")
	app.Status.Rollout.Stage = "prod"
	return app
}

func TestStagesAndHistory(t *testing.T) {
	app := gatedStack(t)
	page := newRolloutPage(viewWith(app), app)
	var got []string
	for _, stage := range page.Stages {
		got = append(got, fmt.Sprintf("%s %s %d/%d", stage.Name, stage.State, stage.Updated, len(stage.Clusters.Items)))
	}
	for _, revision := range page.History {
		got = append(got, fmt.Sprintf("%d in %s, undo: %t", revision.Number, revision.Clusters, revision.Undo != nil))
	}
	if want := []string{"canary Complete 1/1", "prod AwaitingApproval 0/2", "2 in a, undo: false", "1 in b, c, undo: true"}; !slices.Equal(got, want) {
		t.Errorf(" got %q\nwant %q", got, want)
	}
}

func TestActionsOffered(t *testing.T) {
	for _, test := range []struct {
		after action
		want  string
	}{
		{action{Verb: verbPause}, "[{rollout approve  prod 0} {rollout resume   0} {suspend   0} {suspend b  0}]"},
		{action{Verb: verbUndo, ToRevision: 1}, "[{suspend   0} {suspend b  0}]"},
		{action{Verb: verbSuspend}, "[{rollout approve  prod 0} {rollout pause   0} {resume   0}]"},
		{action{Verb: verbSuspend, Cluster: "b"}, "[{rollout approve  prod 0} {rollout pause   0} {suspend   0} {resume b  0}]"},
	} {
		app := gatedStack(t)
		if _, err := test.after.apply(app, app.CreationTimestamp.Time); err != nil {
			t.Fatal(err)
		}
		annotations := fmt.Sprint(app.Annotations)
		if got := fmt.Sprint(actionsFor(app, "b")); got != test.want || fmt.Sprint(app.Annotations) != annotations {
			t.Errorf("after %+v:\n got %s\nwant %s\nand the annotations are %v", test.after, got, test.want, app.Annotations)
		}
	}
}

func TestAnActionMustNameItsStageOrRevision(t *testing.T) {
	for _, verb := range []verb{verbApprove, verbUndo, "delete"} {
		if (action{Verb: verb}).isPossible(gatedStack(t)) {
			t.Errorf("%s is possible", verb)
		}
	}
}

// BenchmarkPages builds the pages of 500 clusters by 50 stacks, and of a stack with 2,000 members.
func BenchmarkPages(b *testing.B) {
	stacks := viewtest.LargeFleet()
	view := viewWith(stacks...)
	for name, build := range map[string]func(){
		"fleet":    func() { newFleetPage(view, nil) },
		"search":   func() { newFleetPage(view, paramsOf("q=app-0")) },
		"clusters": func() { newClustersPage(view, nil) },
		"wide":     func() { newStackPage(view.stacks, stacks[7], nil, knownObjects()) },
		"deep":     func() { newStackPage(view.stacks, stacks[50], nil, knownObjects()) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				build()
			}
		})
	}
}
