package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

var shopApp = types.NamespacedName{Namespace: "shop", Name: "app"}

// dbChart returns a member with the chart db. inChart has further fields of the chart, and rest those of the member.
func dbChart(name, inChart, rest string) string {
	return fmt.Sprintf("name: %s, chart: {url: 'oci://registry.example.com/db', %s}, %s", name, inChart, rest)
}

// rawObjects encodes manifests. A bare word stands for a ConfigMap of that name.
func rawObjects(t *testing.T, manifests ...string) (objects []json.RawMessage) {
	t.Helper()
	for _, manifest := range manifests {
		if !strings.HasPrefix(manifest, "{") {
			manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + manifest + "}}"
		}
		objects = append(objects, encodeValues(testkit.Object(t, manifest).Object))
	}
	return objects
}

// tryCompileCharts gives every chart of a spec the package fetched, and the same outline.
func tryCompileCharts(t *testing.T, spec string, fetched Package, outline ChartOutline) (*Revision, error) {
	t.Helper()
	stack, packages, outlines := testkit.Stack(t, "app", "{"+spec+"}"), map[string]Package{}, map[string]ChartOutline{}
	for _, member := range stack.Spec.Members {
		packages[member.Name], outlines[member.Name] = fetched, outline
	}
	revision, err := CompileWith(stack, Sources{Packages: packages})
	if err != nil {
		return nil, err
	}
	return revision.WithOutlines(stack, outlines)
}

var dbPackage = Package{Origin: Origin{Name: "db", Version: "1.0.0", Digest: "sha256:1"}, Archive: []byte("archive")}

func compileCharts(t *testing.T, spec string, outline ...string) *Revision {
	t.Helper()
	revision, err := tryCompileCharts(t, spec, dbPackage, ChartOutline{Objects: rawObjects(t, outline...)})
	if err != nil {
		t.Fatal(err)
	}
	return revision
}

// renderedIn returns what the first member of a revision is said to have rendered in the cluster eu.
func renderedIn(t *testing.T, revision *Revision, facts RenderFacts, manifests ...string) *RenderedChart {
	t.Helper()
	input, _ := revision.ChartInput(revision.members[0].Name, scheduler.Cluster{Name: "eu"})
	render, err := NewRenderedChart(shopApp, input, rawObjects(t, manifests...), nil, facts, []byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	return render
}

// planWithRenders plans for revisions that are given newest first. If the first is nil, the stack is leaving.
func planWithRenders(revisions []*Revision, renders ...*RenderedChart) *Plan {
	in := RenderInput{Stack: shopApp, Cluster: "eu", Catalog: testkit.Catalog(), Renders: ChartRenders{InUse: renders}}
	for age, revision := range revisions {
		if revision == nil {
			continue
		}
		assigned := AssignedRevision{Assignment: v1alpha1.Assignment{Revision: revision.Hash, Number: int64(len(revisions) - age)}, Content: revision}
		if age == 0 {
			in.Current = &assigned
		} else {
			in.Previous = append(in.Previous, assigned)
		}
	}
	return Render(in)
}

// describeNodes lists names in order, with ? after a placeholder and ! after an object that removal keeps.
func describeNodes(nodes []*Node) string {
	var all []string
	for _, node := range nodes {
		all = append(all, node.ID.Name+strings.Repeat("?", countTrue(node.Policy.Placeholder))+strings.Repeat("!", countTrue(node.Policy.Removal == Keep)))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestInvalidChartsAndArtifactsAreRefusedByName(t *testing.T) {
	for spec, want := range map[string]string{
		members("name: a, chart: {}"):                                                    "member a: chart: set exactly one of url, sourceRef and archive",
		members("name: a, chart: {url: 'https://example.com'}"):                          "name is required",
		members("name: a, chart: {url: 'ftp://example.com', name: a}"):                   "must start with oci://, https:// or http://",
		members("name: a, artifact: {url: 'https://example.com/shop.git'}"):              "use sourceRef with a Flux GitRepository",
		members("name: a, artifact: {sourceRef: {kind: Bucket, name: a}, version: 1.x}"): "apply only to url",
		members(dbChart("a", "path: charts/db", "")):                                     "path applies only to sourceRef",
		members(dbChart("a", "values: {a: $(fedstack.cluster.zone)}", "")):               "chart.values: a per-cluster value must be",
		members(dbChart("a", "releaseName: Upper", "")):                                  "not a valid release name",
		members(dbChart("a", "", ""), dbChart("b", "", "")):                              "member b: member a has the release name db too",
		members(configMap("a") + ", overrides: [{values: {a: 1}}]"):                      "member a: overrides: values apply only to a chart",
		"overrides: [{values: {a: 1}}], " + members(configMap("a")):                      "the stack has none",
		members(dbChart("a", "", "replicas: {total: 3}")):                                "replicas needs a chart that renders its workload without a cluster: no cluster",
	} {
		if _, err := tryCompileCharts(t, spec, dbPackage, ChartOutline{Error: "no cluster"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestWhatMakesARevisionOfAChart(t *testing.T) {
	with := func(change func(*Package)) Package {
		changed := dbPackage
		change(&changed)
		return changed
	}
	fromURL, fromGit := members(dbChart("db", "", "")), members("name: db, chart: {sourceRef: {kind: GitRepository, name: db}}")
	for name, test := range map[string]struct {
		before, after string
		fetched       Package
		isNew         bool
	}{
		"another outline":             {fromURL, fromURL, dbPackage, false},
		"how it is fetched":           {fromURL, members(dbChart("db", "interval: 1m, insecure: true, secretRef: {name: a}", "")), dbPackage, false},
		"the defaults, spelt out":     {fromURL, members(dbChart("db", "releaseName: db, namespace: shop", "")), dbPackage, false},
		"a commit that leaves it":     {fromGit, fromGit, with(func(p *Package) { p.Digest, p.Commit = "sha256:2", "main@2" }), false},
		"a commit that changes it":    {fromGit, fromGit, with(func(p *Package) { p.Archive = []byte("other") }), true},
		"another digest at the URL":   {fromURL, fromURL, with(func(p *Package) { p.Digest = "sha256:2" }), true},
		"the content of a valuesFrom": {fromURL, fromURL, with(func(p *Package) { p.ValuesFrom = []ValuesLayer{{Values: tree.Map{"a": "b"}}} }), true},
	} {
		after, err := tryCompileCharts(t, test.after, test.fetched, ChartOutline{Objects: rawObjects(t, "random")})
		if err != nil {
			t.Fatal(err)
		}
		if isNew := after.Hash != compileCharts(t, test.before, "a").Hash; isNew != test.isNew {
			t.Errorf("%s: makes a revision: %t", name, isNew)
		}
		encoded, _ := after.Encode()
		decoded, err := DecodeRevision(encoded)
		if err != nil || decoded.Hash != after.Hash || HashOfEncoded(encoded) != after.Hash || !decoded.HasObjects("db") {
			t.Fatalf("%s: does not survive storage: %v", name, err)
		}
		wanted := testkit.Stack(t, "app", "{"+test.before+"}").Spec.Members[0]
		if pinned, _, _ := decoded.Pinned(&wanted); pinned.Origin != test.fetched.Origin || string(pinned.Archive) != string(test.fetched.Archive) {
			t.Errorf("%s: pins %+v", name, pinned)
		}
	}
}

func TestValuesAreMergedInOrderForEachCluster(t *testing.T) {
	fetched := dbPackage
	fetched.ValuesFrom = []ValuesLayer{{Values: tree.Map{"big": int64(9007199254740993), "map": tree.Map{"a": "from", "b": "from"}, "list": []any{"from"}}, Secret: true}}
	compiled, err := tryCompileCharts(t, "overrides: [{values: {map: {c: stack, d: stack}}}], "+members(dbChart("db",
		"values: {map: {b: own, c: own}, list: [own], zone: $(fedstack.cluster.labels.zone), text: $$(fedstack.x)}",
		"overrides: [{clusterName: eu, values: {map: {d: eu, a: null}, zone: $(fedstack.cluster.name)}}]")), fetched, ChartOutline{})
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := compiled.Encode()
	stored, _ := DecodeRevision(encoded)
	const common = `{"big":9007199254740993,"list":["own"],"map":{"a":%s,"b":"own","c":"stack","d":%q},"text":"$(fedstack.x)","zone":%q}`
	for _, revision := range []*Revision{compiled, stored} {
		for _, test := range []struct {
			cluster scheduler.Cluster
			want    string
		}{
			{scheduler.Cluster{Name: "eu"}, fmt.Sprintf(common, "null", "eu", "eu")},
			{scheduler.Cluster{Name: "us", Labels: map[string]string{"zone": "west"}}, fmt.Sprintf(common, `"from"`, "stack", "west")},
			{scheduler.Cluster{Name: "ap"}, "values: cluster ap has no label zone"},
		} {
			input, _ := revision.ChartInput("db", test.cluster)
			values, err := input.Values()
			if err != nil {
				values = []byte(err.Error())
			}
			if string(values) != test.want || !input.Sensitive() {
				t.Errorf("%s gets %s, want %s", test.cluster.Name, values, test.want)
			}
		}
		if values, _ := revision.OutlineInputs()[0].Values(); string(values) != fmt.Sprintf(common, `"from"`, "stack", "cluster") {
			t.Errorf("the outline gets %s", values)
		}
	}
}

func TestAPlanHasTheObjectsOfEveryRenderInUse(t *testing.T) {
	revisionWith := func(value, rest string) *Revision {
		return compileCharts(t, members(dbChart("db", "values: {v: "+value+"}", rest)), "both", "outlined")
	}
	first, second, keeping := revisionWith("1", ""), revisionWith("2", ""), revisionWith("3", "onRemoval: Keep")
	without := mustCompile(t, "app", members(configMap("outlined")))
	one, two := renderedIn(t, first, RenderFacts{}, "both", "one"), renderedIn(t, second, RenderFacts{}, "both", "two")
	again := renderedIn(t, first, RenderFacts{Revision: 2}, "both", "again")
	merge := func(revisions ...*Revision) *Revision {
		var parts []AssignedRevision
		for age, revision := range revisions {
			parts = append(parts, AssignedRevision{Assignment: v1alpha1.Assignment{Number: int64(len(revisions) - age)}, Content: revision})
		}
		merged, err := MergeRevisions("eu", parts)
		if err != nil {
			t.Fatal(err)
		}
		return merged
	}
	mergedRender, err := MergeRenders([]*RenderedChart{two, one})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		plan           *Plan
		desired, prune string
	}{
		"never rendered":            {planWithRenders([]*Revision{first}), "both? outlined?", ""},
		"rendered":                  {planWithRenders([]*Revision{first}, one), "both one", ""},
		"awaits its next render":    {planWithRenders([]*Revision{second, first}, one), "both? one? outlined?", ""},
		"upgraded":                  {planWithRenders([]*Revision{second, first}, two, one), "both two", "one"},
		"going back takes a step":   {planWithRenders([]*Revision{first, second}, two, one), "both? one? outlined? two?", ""},
		"rendered again":            {planWithRenders([]*Revision{first}, again, one), "again both", "one"},
		"dropped":                   {planWithRenders([]*Revision{without, first}, one), "outlined", "both one"},
		"leaves with no record":     {planWithRenders([]*Revision{nil, first}), "", "both? outlined?"},
		"leaves while unrendered":   {planWithRenders([]*Revision{nil, second, first}, one), "", "both one outlined?"},
		"kept by an unrendered one": {planWithRenders([]*Revision{nil, keeping, first}, one), "", "both! one! outlined?!"},
		"revisions merged":          {planWithRenders([]*Revision{without, merge(second, first)}, two, one), "outlined", "both one two"},
		"merged with Keep":          {planWithRenders([]*Revision{without, merge(keeping, first)}, one), "outlined", "both! one!"},
		"renders merged":            {planWithRenders([]*Revision{first}, again, mergedRender), "again both", "one two"},
	} {
		if desired, prune := describeNodes(test.plan.Desired), describeNodes(test.plan.Prune); desired != test.desired || prune != test.prune || len(test.plan.RenderErrors) > 0 {
			t.Errorf("%s: desires %q and prunes %q (%v), want %q and %q", name, desired, prune, test.plan.RenderErrors, test.desired, test.prune)
		}
	}
}

func TestTheHubListsASkippedRevisionThatKeepsAChartWithNoOutline(t *testing.T) {
	given := AssignedRevision{Assignment: v1alpha1.Assignment{Number: 1}, Content: compileCharts(t, members(dbChart("db", "", "")))}
	skipped := AssignedRevision{Assignment: v1alpha1.Assignment{Number: 2, Skipped: true}, Content: compileCharts(t, members(dbChart("db", "", "onRemoval: Keep")))}
	if len(SkippedAffectingRemoval([]AssignedRevision{given}, []AssignedRevision{skipped}, given.Content.Objects(nil))) != 1 {
		t.Fatal("the skipped revision is not listed")
	}
	in := RenderInput{Stack: shopApp, Cluster: "eu", Catalog: testkit.Catalog(), Previous: []AssignedRevision{skipped, given}}
	in.Renders.InUse = []*RenderedChart{renderedIn(t, given.Content, RenderFacts{}, "data")}
	if prune := describeNodes(Render(in).Prune); prune != "data!" {
		t.Errorf("prunes %q", prune)
	}
}

func TestPlaceholdersCauseNoError(t *testing.T) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role}}"
	revision := compileCharts(t, members(dbChart("db", "", "overrides: [{clusterOverrides: [{path: /missing, value: 1}]}]"), configMap("taken")), "taken", "free", role)
	in := renderInputOf("app", revision)
	in.Access.Confined = true
	if plan := Render(in); describeNodes(plan.Desired) != "free? taken" || len(plan.RenderErrors) > 0 {
		t.Errorf("desires %q, with the errors %v", describeNodes(plan.Desired), plan.RenderErrors)
	}
}

func TestARenderIsPatchedButNotSearchedForReferences(t *testing.T) {
	const patch = "overrides: [{target: {name: patched}, clusterOverrides: [{op: add, path: /data/added, value: $(fedstack.cluster.name)}]}]"
	const data = "data: {a: $(fedstack.cluster.name), b: $$(fedstack.x)}"
	revision := compileCharts(t, members(dbChart("db", "namespace: data", patch)))
	plan := planWithRenders([]*Revision{revision}, renderedIn(t, revision, RenderFacts{},
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, "+data+"}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: own}, "+data+"}"))
	for name, want := range map[string]string{
		"patched": "data map[a:$(fedstack.cluster.name) added:eu b:$$(fedstack.x)]",
		"plain":   "own map[a:$(fedstack.cluster.name) b:$$(fedstack.x)]",
	} {
		if node := nodeNamed(t, plan, name); fmt.Sprint(node.ID.Namespace, " ", node.Object.Object["data"]) != want {
			t.Errorf("%s is %v in %s, want %s", name, node.Object.Object["data"], node.ID.Namespace, want)
		}
	}
}

func TestTheHashesOfASensitiveRenderAreKeyed(t *testing.T) {
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {}}}"
	revision := compileCharts(t, members(dbChart("db", "", "")))
	input, _ := revision.ChartInput("db", scheduler.Cluster{Name: "eu"})
	hashes := func(key string, secrets ...string) sets.Set[string] {
		render, err := NewRenderedChart(shopApp, input, rawObjects(t, job), nil, RenderFacts{Secrets: secrets}, []byte(key))
		if err != nil {
			t.Fatal(err)
		}
		node := nodeNamed(t, planWithRenders([]*Revision{revision}, render), "job")
		return sets.New(render.Hash(), node.Hash, node.JobRunHash, node.manifestHash)
	}
	if equal := hashes("a", "shop/db").Intersection(hashes("b", "shop/db").Union(hashes("a"))); equal.Len() > 0 {
		t.Errorf("these do not depend on the key: %v", sets.List(equal))
	}
	plain := nodeNamed(t, render(t, "app", members("name: job, template: "+job)), "job")
	if !hashes("a").HasAll(plain.Hash, plain.JobRunHash) {
		t.Error("a Job that moves into a chart with no Secret would run again")
	}
}

func TestRendersShareWhatEqualsTheOutline(t *testing.T) {
	large := "{apiVersion: v1, kind: ConfigMap, metadata: {name: large}, data: {a: " + strings.Repeat("x", minCommonBytes) + "}}"
	revision := compileCharts(t, members(dbChart("db", "", "")), large, "random")
	one, two := renderedIn(t, revision, RenderFacts{}, large, "one"), renderedIn(t, revision, RenderFacts{}, "two", large)
	own, _ := two.EncodePart(two.Hash())
	if one.CommonHash() == "" || one.CommonHash() != two.CommonHash() || len(own) > minCommonBytes {
		t.Fatalf("the common parts are %q and %q, and an own part has %d bytes", one.CommonHash(), two.CommonHash(), len(own))
	}
	if decoded, err := DecodeRenderedChart(shopApp, two.Hash(), two.EncodePart); err != nil || !decoded.Objects().Equal(two.Objects()) || decoded.Objects().Len() != 2 {
		t.Errorf("the render does not survive storage: %v", err)
	}
	if _, err := DecodeRenderedChart(types.NamespacedName{Namespace: "other", Name: "app"}, two.Hash(), two.EncodePart); err == nil {
		t.Error("another stack can open the render by its hash")
	}
}

func TestCheckRender(t *testing.T) {
	const hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}"
	first, bundled := compileCharts(t, members(dbChart("db", "", "")), "outlined"), mustCompile(t, "app", members(configMap("db")))
	next, allowing := compileCharts(t, members(dbChart("db", "values: {v: 2}", ""))), compileCharts(t, members(dbChart("db", "values: {v: 2}, allowEmpty: true", "")))
	old := renderedIn(t, first, RenderFacts{}, "a")
	for name, test := range map[string]struct {
		plan    *Plan
		objects []string
		refused bool
	}{
		"empty from the start":    {planWithRenders([]*Revision{next, first}), nil, false},
		"emptied":                 {planWithRenders([]*Revision{next, first}, old), nil, true},
		"only a hook is left":     {planWithRenders([]*Revision{next, first}, old), []string{hook}, true},
		"a template turned empty": {planWithRenders([]*Revision{next, bundled}), nil, true},
		"allowEmpty":              {planWithRenders([]*Revision{allowing, first}, old), nil, false},
		"other objects":           {planWithRenders([]*Revision{next, first}, old), []string{"b"}, false},
	} {
		if err := test.plan.CheckRender("db", renderedIn(t, next, RenderFacts{}, test.objects...)); (err != nil) != test.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestADividedWorkloadMustBeInTheRender(t *testing.T) {
	workload := func(name string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {replicas: 1}}"
	}
	revision := compileCharts(t, members(dbChart("db", "", "replicas: {total: 5}")), workload("web"))
	planWith := func(name string) *Plan {
		in := renderInputOf("app", revision)
		in.Current.Shares = []v1alpha1.Share{{Workload: revision.Workload("db"), Replicas: new(int32(2))}}
		in.Renders.InUse = []*RenderedChart{renderedIn(t, revision, RenderFacts{}, workload(name))}
		return Render(in)
	}
	if replicas := tree.Int(nodeNamed(t, planWith("web"), "web").Object.Object, "spec", "replicas"); replicas != 2 {
		t.Errorf("got %d replicas", replicas)
	}
	if message := planWith("web-eu").RenderErrors["db"]; !strings.Contains(message, "must have the same name in all") {
		t.Errorf("got the error %q", message)
	}
}

func TestAMemberDigestIgnoresARandomOutline(t *testing.T) {
	digest := func(inChart, rest, outline string) string {
		return compileCharts(t, members(dbChart("db", inChart, rest)), outline).MemberDigest("db", scheduler.Cluster{Name: "eu"})
	}
	plain := digest("", "", "a")
	for name, test := range map[string]struct {
		digest  string
		changes bool
	}{
		"the outline":      {digest("", "", "b"), false},
		"another's values": {digest("", "overrides: [{clusterName: us, values: {a: 1}}]", "a"), false},
		"values":           {digest("values: {a: 1}", "", "a"), true},
		"images":           {digest("", "overrides: [{images: [{from: a, to: b}]}]", "a"), true},
	} {
		if (test.digest != plain) != test.changes {
			t.Errorf("%s: changes the digest: %t", name, !test.changes)
		}
	}
}

func TestOutdatedRenderWarnings(t *testing.T) {
	revision := compileCharts(t, members(dbChart("db", "", "")))
	for _, test := range []struct {
		version string
		apis    map[string]bool
		want    string
	}{
		{"v1.34.1", map[string]bool{"apps/v1": true, "apps/v1/Deployment": true, "apps/v1/Scale": true, "other.example/v1": false}, ""},
		{"v1.33.0", nil, "the cluster's version has changed from v1.33.0 to v1.34.1"},
		{"v1.34.1", map[string]bool{"apps/v1": false, "other.example/v1/Widget": true}, "the cluster has gained or lost apps/v1, other.example/v1/Widget"},
	} {
		plan := planWithRenders([]*Revision{revision}, renderedIn(t, revision, RenderFacts{KubeVersion: test.version, APIs: test.apis}))
		var got string
		for _, warning := range plan.OutdatedRenderWarnings("v1.34.1", testkit.Catalog()) {
			got, _, _ = strings.Cut(warning.Message, " since ")
		}
		if got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestACRDOfTwoChartsStaysWithOneThatAwaitsItsNextRender(t *testing.T) {
	crd := rawObjects(t, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}}")
	revisionWith := func(a, b string) *Revision {
		spec := members(dbChart("a", "releaseName: a, values: {v: "+a+"}", ""), dbChart("b", "releaseName: b, values: {v: "+b+"}", ""))
		revision, err := tryCompileCharts(t, spec, dbPackage, ChartOutline{CRDs: crd})
		if err != nil {
			t.Fatal(err)
		}
		return revision
	}
	first := revisionWith("1", "1")
	renderOf := func(member string, objects, crds []json.RawMessage) *RenderedChart {
		input, _ := first.ChartInput(member, scheduler.Cluster{Name: "eu"})
		render, err := NewRenderedChart(shopApp, input, objects, crds, RenderFacts{}, []byte("key"))
		if err != nil {
			t.Fatal(err)
		}
		return render
	}
	a, b, bAsTemplate := renderOf("a", nil, crd), renderOf("b", nil, crd), renderOf("b", crd, nil)
	for name, test := range map[string]struct {
		plan *Plan
		want string
	}{
		"both are rendered":            {planWithRenders([]*Revision{first}, a, b), "a"},
		"one only has an outline":      {planWithRenders([]*Revision{first}, b), "b"},
		"the first is upgraded":        {planWithRenders([]*Revision{revisionWith("2", "1"), first}, a, b), "a"},
		"a template of it is upgraded": {planWithRenders([]*Revision{revisionWith("1", "2"), first}, a, bAsTemplate), "b"},
	} {
		if got := nodeNamed(t, test.plan, "widgets.example.com").Member; got != test.want || len(test.plan.RenderErrors) > 0 {
			t.Errorf("%s: the CRD is that of %s (%v), want %s", name, got, test.plan.RenderErrors, test.want)
		}
	}
}
