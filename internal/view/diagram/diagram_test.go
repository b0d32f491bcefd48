package diagram

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func diagramOf(t *testing.T, spec string) *Diagram {
	t.Helper()
	revision, err := plan.Compile(testkit.Stack(t, "app", spec), nil)
	if err != nil {
		t.Fatal(err)
	}
	outline, err := revision.Outline()
	if err != nil {
		t.Fatal(err)
	}
	return New(outline)
}

func configMap(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}"
}

// describeEdges returns a line for each edge, with a member or object in [] and anything else in ().
func describeEdges(d *Diagram) []string {
	label := func(number int) string {
		text := strings.Join(d.boxes[number].lines, ": ")
		if d.boxes[number].rounded {
			return "(" + text + ")"
		}
		return "[" + text + "]"
	}
	var lines []string
	for _, e := range d.edges {
		lines = append(lines, fmt.Sprint(label(e.from), " ", mermaidLinks[e.kind], " ", label(e.to)))
	}
	return lines
}

func TestEdges(t *testing.T) {
	a := "name: a, template: " + configMap("name: a")
	b := "name: b, template: " + configMap("name: b")
	list := func(items ...string) string {
		return "name: all, template: {apiVersion: v1, kind: List, items: [" + strings.Join(items, ", ") + "]}"
	}
	for _, test := range []struct {
		name, spec string
		want       []string
	}{
		{"independent members", "members: [{" + a + "}, {" + b + "}]", nil},
		{"dependsOn", "members: [{" + a + "}, {" + b + ", dependsOn: [a]}]", []string{"[a: ConfigMap a] --> [b: ConfigMap b]"}},
		{
			"a hook", "members: [{" + a + "}, {name: b, dependsOn: [a], template: " + configMap("name: b, annotations: {helm.sh/hook: post-install}") + "}]",
			[]string{"[a: ConfigMap a] --> [b: ConfigMap b: hook: post-install]"},
		},
		{
			"an inferred dependency",
			"members: [{name: ns, template: {apiVersion: v1, kind: Namespace, metadata: {name: other}}}, {name: a, template: " +
				configMap("name: a, namespace: other") + "}]",
			[]string{"[ns: Namespace other] -. inferred .-> [a: ConfigMap a]"},
		},
		{
			"a member with several objects", "members: [{" + list(configMap("name: a"), configMap("name: b")) + "}]",
			[]string{"[all: 2 objects] --- [ConfigMap a]", "[all: 2 objects] --- [ConfigMap b]"},
		},
		{
			"sync waves",
			"members: [{" + list(configMap("name: a"), configMap("name: b, annotations: {argocd.argoproj.io/sync-wave: '1'}")) + "}]",
			[]string{"[all: 2 objects] --- [ConfigMap a]", "[all: 2 objects] --- [ConfigMap b]", "(sync wave 0) --> [ConfigMap b]", "[ConfigMap a] --- (sync wave 0)"},
		},
		{
			"a dependency of the whole stack on the hub",
			"{dependencies: {inKubefedCluster: [{kind: FederatedStack, name: base}]}, members: [{" + a + "}]}",
			[]string{"(stack shop/base: on the hub) --> (every member)"},
		},
		{
			"a dependency in the cluster", "members: [{" + a + ", dependencies: {inTargetCluster: [{kind: Secret, name: key}]}}]",
			[]string{"(Secret shop/key: in the cluster) --> [a: ConfigMap a]"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := describeEdges(diagramOf(t, test.spec)); !slices.Equal(got, test.want) {
				t.Errorf(" got %q\nwant %q", got, test.want)
			}
		})
	}
}

func TestFormats(t *testing.T) {
	d := &Diagram{
		boxes: []box{{lines: []string{"db", "Service db"}}, {lines: []string{"outside"}, rounded: true}, {lines: []string{`"]<b>\N&é`}}},
		edges: []edge{{0, 1, explicitDependency, ""}, {1, 2, inferredDependency, ""}, {0, 2, containment, ""}},
	}
	var dot, mermaid strings.Builder
	d.WriteDOT(&dot)
	d.WriteMermaid(&mermaid)
	const wantDOT = `digraph {
  rankdir=LR
  node [shape=box]
  n0 [label="db\nService db"]
  n1 [label="outside", style=rounded]
  n2 [label="\"]<b>\\N&amp;é"]
  n0 -> n1
  n1 -> n2 [style=dashed, label=inferred]
  n0 -> n2 [color=gray, arrowhead=none]
}
`
	const wantMermaid = `flowchart LR
  n0["db<br>Service db"]
  n1(["outside"])
  n2["#34;#93;#60;b#62;#92;N#38;é"]
  n0 --> n1
  n1 -. inferred .-> n2
  n0 --- n2
`
	if dot.String() != wantDOT {
		t.Errorf("got\n%swant\n%s", &dot, wantDOT)
	}
	if mermaid.String() != wantMermaid {
		t.Errorf("got\n%swant\n%s", &mermaid, wantMermaid)
	}
}

func TestAnInputIsALabeledEdge(t *testing.T) {
	d := diagramOf(t, "members: [{name: a, outputs: [{name: out, value: '1'}], template: "+configMap("name: a")+"},"+
		"{name: b, dependsOn: [a], inputs: [{name: in, member: a, output: out}], template: "+configMap("name: b")+"}]")
	var mermaid, dot strings.Builder
	d.WriteMermaid(&mermaid)
	d.WriteDOT(&dot)
	if !strings.Contains(mermaid.String(), `n0 -->|"out as in"| n1`) || !strings.Contains(dot.String(), `n0 -> n1 [label="out as in"]`) {
		t.Errorf("got\n%s%s", &mermaid, &dot)
	}
}
