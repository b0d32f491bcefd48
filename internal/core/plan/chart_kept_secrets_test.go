package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

// inputWithRender returns the input for a stack whose one chart has rendered some objects, and has looked up shop/db.
func inputWithRender(t *testing.T, memberFields string, objects, crds []string) RenderInput {
	t.Helper()
	stack := testkit.Stack(t, "app", fmt.Sprintf("{members: [{name: db, chart: {url: 'oci://example.com/db'}, %s}]}", memberFields))
	revision, err := CompileWith(stack, Sources{Packages: map[string]Package{"db": {Origin: Origin{Name: "db"}, Archive: []byte("archive")}}})
	if err != nil {
		t.Fatal(err)
	}
	encode := func(manifests []string) (encoded []json.RawMessage) {
		for _, manifest := range manifests {
			encoded = append(encoded, encodeValues(testkit.Object(t, manifest).Object))
		}
		return encoded
	}
	input, _ := revision.ChartInput("db", scheduler.Cluster{})
	render, err := NewRenderedChart(revision.Stack(), input, encode(objects), encode(crds), RenderFacts{Secrets: []string{"shop/db"}}, []byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	return RenderInput{
		Stack: revision.Stack(), Catalog: testkit.Catalog(), Current: &AssignedRevision{Content: revision}, Renders: ChartRenders{InUse: []*RenderedChart{render}},
	}
}

func TestLookedUpSecretsStayWithVolumeClaims(t *testing.T) {
	const (
		claim     = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"
		set       = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {%s}}"
		templates = "volumeClaimTemplates: [{metadata: {name: data}}]"
		deletes   = templates + ", persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	)
	for name, test := range map[string]struct {
		member  string
		objects []string
		kept    bool
	}{
		"no claim":                          {objects: []string{fmt.Sprintf(set, "")}},
		"a claim":                           {objects: []string{claim}, kept: true},
		"a claim, with Delete":              {member: "onRemoval: Delete", objects: []string{claim}},
		"a StatefulSet's":                   {objects: []string{fmt.Sprintf(set, templates)}, kept: true},
		"a StatefulSet's, with Delete":      {member: "onRemoval: Delete", objects: []string{fmt.Sprintf(set, templates)}, kept: true},
		"a StatefulSet that deletes them":   {objects: []string{fmt.Sprintf(set, deletes)}},
		"one that may have been adopted":    {member: "ownership: Adopt", objects: []string{fmt.Sprintf(set, deletes)}, kept: true},
		"in a Namespace that is deleted":    {member: "onRemoval: Delete", objects: []string{fmt.Sprintf(set, templates), namespace}},
		"in a Namespace that is kept still": {objects: []string{fmt.Sprintf(set, templates), namespace}, kept: true},
	} {
		secrets := []string{"{apiVersion: v1, kind: Secret, metadata: {name: db}}", "{apiVersion: v1, kind: Secret, metadata: {name: other}}"}
		in := inputWithRender(t, test.member, append(secrets, test.objects...), nil)
		in.Current, in.Previous = nil, []AssignedRevision{*in.Current}
		p := Render(in)
		for secret, want := range map[string]bool{"db": test.kept, "other": false} {
			if got := p.Node(ID{GroupKind: SecretKind, Namespace: "shop", Name: secret}).Policy.Removal <= KeepUnlessShared; got != want {
				t.Errorf("%s: Secret %s is kept: %t", name, secret, got)
			}
		}
	}
}

func TestASecretThatIsLookedUpAndNoLongerRenderedStays(t *testing.T) {
	secrets := []string{"{apiVersion: v1, kind: Secret, metadata: {name: db}}", "{apiVersion: v1, kind: Secret, metadata: {name: other}}"}
	in := inputWithRender(t, "", []string{"{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}"}, nil)
	in.Renders.InUse = append(in.Renders.InUse, inputWithRender(t, "", secrets, nil).Renders.InUse...)
	removals := map[string]Removal{}
	for _, node := range Render(in).Prune {
		removals[node.ID.Name] = node.Policy.Removal
	}
	if want := map[string]Removal{"db": KeepUnlessShared, "other": DeleteIfCreated}; !maps.Equal(removals, want) {
		t.Errorf("got %v, want %v", removals, want)
	}
}

func TestAConfinedStackUsesTheCRDsThatTheClusterHas(t *testing.T) {
	for kind, want := range map[string]string{"Widget": "", "Gadget": "label the hub's namespace shop with fedstack.io/access=cluster"} {
		crd := fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: x}, spec: {group: example.com, names: {kind: %s}}}", kind)
		in := inputWithRender(t, "", []string{"{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}"}, []string{crd})
		in.Access.Confined = true
		p := Render(in)
		if got := p.RenderErrors["db"]; !strings.HasSuffix(got, want) || want == "" && (got != "" || len(p.Desired) != 1) {
			t.Errorf("%s: got %d objects and %q, want %q", kind, len(p.Desired), got, want)
		}
	}
}

func TestThePlanOfASensitiveChartQuotesNoValue(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: db, env: [{name: hunter2, value: a}, {name: hunter2, value: b}]}]}}"
	p := Render(inputWithRender(t, "", []string{pod}, nil))
	if warnings := fmt.Sprint(p.Warnings); strings.Contains(warnings, "hunter2") || !strings.Contains(warnings, "variable [redacted] of container db") {
		t.Errorf("the warnings are %s", warnings)
	}
}
