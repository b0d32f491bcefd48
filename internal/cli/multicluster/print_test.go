package multicluster

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/live"
)

var serverColumns = []metav1.TableColumnDefinition{{Name: "Name", Format: "name"}, {Name: "Ready"}, {Name: "Images", Priority: 1}}

func deploymentIn(cluster, namespace, name string, options ObjectOptions) Item[live.Row] {
	object := &unstructured.Unstructured{Object: tree.Map{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": tree.Map{
		"namespace": namespace, "name": name, "labels": tree.Map{"example.com/tier": "front"}, "managedFields": []tree.Value{},
	}}}
	row := live.Row{Object: object, Change: watch.Added}
	if !options.NeedsObjects() {
		row.Columns, row.Cells = serverColumns, []tree.Value{name, "1/\x1b1", nil}
	}
	return Item[live.Row]{Cluster: cluster, Value: row}
}

func TestObjectFormats(t *testing.T) {
	const metadata = `"metadata":{"labels":{"example.com/tier":"front"},"name":"%s","namespace":"shop"}`
	line := func(cluster, name string) string {
		return `{"apiVersion":"apps/v1","cluster":"` + cluster + `","kind":"Deployment",` + strings.Replace(metadata, "%s", name, 1) + "}\n"
	}
	for name, test := range map[string]struct {
		options ObjectOptions
		want    string
	}{
		"a table, with a late cluster": {want: `
CLUSTER   NAME   READY
eu        web    1/ 1
us        web    1/ 1
ap        db     1/ 1
`},
		"wide, with labels": {ObjectOptions{Output: "wide", ShowLabels: true, LabelColumns: []string{"example.com/tier"}, ShowKind: true, WatchEvents: true}, `
CLUSTER   EVENT   NAME                  READY   IMAGES   TIER    LABELS
eu        ADDED   deployment.apps/web   1/ 1    <none>   front   example.com/tier=front
us        ADDED   deployment.apps/web   1/ 1    <none>   front   example.com/tier=front
ap        ADDED   deployment.apps/db    1/ 1    <none>   front   example.com/tier=front
`},
		"no headers":            {ObjectOptions{Layout: Layout{NoHeaders: true}}, "\neu   web   1/ 1\nus   web   1/ 1\nap   db    1/ 1\n"},
		"names":                 {ObjectOptions{Output: "name"}, "\neu deployment.apps/web\nus deployment.apps/web\nap deployment.apps/db\n"},
		"a template for a list": {ObjectOptions{Output: `jsonpath={range .items[*]}{.metadata.name}{"\n"}{.cluster}{end}`}, "\neu web\neu eu\nus web\nus us\nap db\nap ap\n"},
		"a template for one":    {ObjectOptions{Output: "go-template={{.metadata.name}}", Single: true}, "\neu web\nus web\nap db\n"},
		"custom columns": {ObjectOptions{Output: "custom-columns=Name:metadata.name,X:{.spec.x[3]}"},
			"\nCLUSTER   Name   X\neu        web    <none>\nus        web    <none>\nap        db     <none>\n"},
		"watched JSON": {ObjectOptions{Output: "json", Watch: true}, "\n" + line("eu", "web") + line("us", "web") + line("ap", "db")},
	} {
		var out strings.Builder
		test.options.Namespace = "shop"
		printer, err := NewObjectPrinter(&out, test.options)
		if err != nil {
			t.Fatal(err)
		}
		printAll(t, printer, nil,
			[]Item[live.Row]{deploymentIn("us", "shop", "web", test.options), deploymentIn("eu", "shop", "web", test.options)},
			[]Item[live.Row]{deploymentIn("ap", "shop", "db", test.options)})
		if got := "\n" + out.String(); got != test.want {
			t.Errorf("%s: got%swant%s", name, got, test.want)
		}
	}
}

func printAll[T any](t *testing.T, printer Printer[T], failures []Failure, batches ...[]Item[T]) {
	t.Helper()
	for _, batch := range batches {
		if err := printer.Print(batch); err != nil {
			t.Fatal(err)
		}
	}
	if err := printer.Finish(failures); err != nil {
		t.Fatal(err)
	}
}

func TestClustersWithOtherColumnsGetAHeaderOfTheirOwn(t *testing.T) {
	var out strings.Builder
	printer, _ := NewObjectPrinter(&out, ObjectOptions{Layout: Layout{Namespace: "shop"}})
	old := deploymentIn("b", "shop", "web", ObjectOptions{Output: "json"})
	printAll(t, printer, nil, []Item[live.Row]{deploymentIn("a", "shop", "web", ObjectOptions{}), old, deploymentIn("c", "data", "db", ObjectOptions{})})
	const want = `CLUSTER   NAMESPACE   NAME   READY
a         shop        web    1/ 1
c         data        db     1/ 1

CLUSTER   NAMESPACE   NAME   AGE
b         shop        web    <unknown>
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestAListIsOneDocumentThatNamesItsGaps(t *testing.T) {
	var out strings.Builder
	options := ObjectOptions{Output: "json"}
	printer, _ := NewObjectPrinter(&out, options)
	printAll(t, printer, []Failure{{Cluster: "ap", Message: "down"}},
		[]Item[live.Row]{deploymentIn("us", "shop", "web", options)}, []Item[live.Row]{deploymentIn("eu", "shop", "web", options)})
	var list tree.Map
	if err := json.Unmarshal([]byte(out.String()), &list); err != nil {
		t.Fatal(err)
	}
	if items := tree.Objects(list, "items"); len(items) != 2 || items[0]["cluster"] != "eu" || tree.Objects(list, "failures")[0]["cluster"] != "ap" {
		t.Errorf("got %s", &out)
	}
}

func TestATemplateThatFailsDoesNotPrintTheObject(t *testing.T) {
	options := ObjectOptions{Output: "jsonpath={.metadata.managedFields[3]}", Single: true, ShowManagedFields: true}
	printer, _ := NewObjectPrinter(&strings.Builder{}, options)
	if err := printer.Print([]Item[live.Row]{deploymentIn("eu", "shop", "web", options)}); err == nil || strings.Contains(err.Error(), "front") {
		t.Errorf("got %v", err)
	}
}

func TestEventsAreSortedAcrossClusters(t *testing.T) {
	event := func(cluster string, age time.Duration, count int32) Item[live.Event] {
		return Item[live.Event]{Cluster: cluster, Value: live.Event{
			Time: time.Now().Add(-age), Type: "Warning", Reason: "BackOff", Count: count, Message: "two\nlines", Object: live.ObjectRef{Kind: "Pod", Namespace: "shop", Name: "web"},
		}}
	}
	var out strings.Builder
	printAll(t, NewEventPrinter(&out, Layout{Namespace: "shop"}, "", false), nil, []Item[live.Event]{event("eu", 20*time.Minute, 3), event("us", 30*time.Minute, 1)})
	const want = `CLUSTER   LAST SEEN   TYPE      REASON    OBJECT    MESSAGE
us        30m         Warning   BackOff   Pod/web   two lines
eu        20m (x3)    Warning   BackOff   Pod/web   two lines
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestALogLineKeepsItsSpacingButCannotSteerATerminal(t *testing.T) {
	line := live.LogLine{Namespace: "data", Pod: "db-0", Container: "db", Time: time.Unix(1, 0).UTC(), Message: "\t\x1b[31mred\x1b[0m  é\r\x1b]0;title\a\u009b\u202e\xff"}
	var out strings.Builder
	printAll(t, LogPrinter{Out: &out, Namespace: "shop", Prefix: true, Timestamps: true}, nil, []Item[live.LogLine]{{Cluster: "eu", Value: line}})
	if want := "eu data/db-0/db 1970-01-01T00:00:01.000000000Z \tred  é" + `\r\x1b]0;title\a\u009b\u202e` + "\ufffd\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestNoTextReachesATerminalAsControlCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.String().Draw(t, "message")
		for _, format := range []string{"", FormatJSON} {
			var out strings.Builder
			if err := (LogPrinter{Out: &out, Format: format}).Print([]Item[live.LogLine]{{Value: live.LogLine{Message: message}}}); err != nil {
				t.Fatal(err)
			}
			if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), func(r rune) bool { return !isHarmless(r) }) {
				t.Fatalf("got %q", &out)
			}
			var decoded live.LogLine
			if format == FormatJSON && (json.Unmarshal([]byte(out.String()), &decoded) != nil || decoded.Message != message) {
				t.Fatalf("%q does not decode to the message", &out)
			}
		}
	})
}
