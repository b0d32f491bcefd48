package mask

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/testkit"
)

const (
	password  = "hunter2-hunter2"
	configMap = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: config}\ndata:\n  greeting: {{ .Values.greeting }}\n"
)

// version is one revision of a stack with a chart.
type version struct {
	template string
	// values and secretValues are YAML, and member has further fields.
	values, secretValues, member string
}

// cluster renders charts as the controller would, for a cluster that has some objects.
type cluster struct {
	t    *testing.T
	pool Renderer
	// objects is by name. A lookup of a list gives them all.
	objects map[string]string
}

func (c cluster) lookup(_ context.Context, request renderer.LookupRequest) (json.RawMessage, error) {
	if request.Name == "" {
		return yaml.YAMLToJSON([]byte("{items: [" + strings.Join(slices.Collect(maps.Values(c.objects)), ",") + "]}"))
	}
	if c.objects[request.Name] == "" {
		return nil, nil
	}
	return yaml.YAMLToJSON([]byte(c.objects[request.Name]))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plan takes the current version first.
func (c cluster) plan(versions ...version) *plan.Plan {
	c.t.Helper()
	input := plan.RenderInput{Cluster: "eu", Catalog: apicatalog.NewOffline([]schema.GroupVersionKind{{Version: "v1", Kind: "ConfigMap"}, {Version: "v1", Kind: "Secret"}}, nil)}
	for _, v := range versions {
		stack := testkit.Stack(c.t, "app", fmt.Sprintf("{members: [{name: web, chart: {url: 'oci://example.com/web', values: {%s}}, %s}]}", v.values, v.member))
		fetched := plan.Package{Origin: plan.Origin{Name: "web"}, Archive: chartserver.Chart("web", "1.0.0", map[string]string{"templates/all.yaml": v.template})}
		if v.secretValues != "" {
			fetched.ValuesFrom = []plan.ValuesLayer{{Values: must(manifest.ReadValues(manifest.File{}, strings.NewReader(v.secretValues))), Secret: true}}
		}
		revision := must(plan.CompileWith(stack, plan.Sources{Packages: map[string]plan.Package{"web": fetched}}))
		chart, _ := revision.ChartInput("web", scheduler.Cluster{Name: "eu"})
		request := renderer.ChartRequest{Archive: chart.Archive, ReleaseName: "web", Namespace: chart.Namespace, Values: must(chart.Values())}
		result := must(c.pool.RenderChart(c.t.Context(), request, c.lookup))
		facts := plan.RenderFacts{Revision: 1}
		if strings.Contains(v.template, `lookup "v1" "Secret"`) {
			facts.Secrets = []string{"shop/db"}
		}
		input.Stack = revision.Stack()
		input.Renders.InUse = append(input.Renders.InUse, must(plan.NewRenderedChart(input.Stack, chart, result.Objects, result.CRDs, facts, nil)))
		assigned := plan.AssignedRevision{Content: revision}
		assigned.Revision = revision.Hash
		if input.Current == nil {
			input.Current = &assigned
		} else {
			input.Previous = append(input.Previous, assigned)
		}
	}
	return plan.Render(input)
}

// show masks the change from each object's oldest version to its current one, and returns both sides and the warnings.
func (c cluster) show(versions ...version) (before, after, warnings string) {
	c.t.Helper()
	current := c.plan(versions...)
	var objects []Object
	for _, node := range slices.Concat(current.Desired, current.Prune) {
		object := Object{ID: node.ID}
		if current.IsDesired(node.ID) {
			object.After = node.Object.DeepCopy().Object
		} else {
			object.Before = node.Object.DeepCopy().Object
		}
		for _, previous := range node.PreviousVersions {
			object.Before = previous.Object.DeepCopy().Object
		}
		objects = append(objects, object)
	}
	return c.mask(current, objects...)
}

func (c cluster) mask(of *plan.Plan, objects ...Object) (before, after, warnings string) {
	masked, all := Objects(c.t.Context(), c.pool, Cluster{APIVersions: func() ([]string, error) { return nil, nil }, Lookup: c.lookup}, of, objects)
	for _, object := range masked {
		before += string(must(yaml.Marshal(object.Before)))
		after += fmt.Sprintf("# %s %s\n%s", object.ID, object.Message, must(yaml.Marshal(object.After)))
	}
	return before, after, strings.Join(all, "\n")
}

func expectText(t *testing.T, printed string, shown []string, hidden ...string) {
	t.Helper()
	for _, part := range shown {
		if !strings.Contains(printed, part) {
			t.Errorf("%q is not shown in\n%s", part, printed)
		}
	}
	for _, part := range hidden {
		if strings.Contains(printed, part) {
			t.Errorf("%q is shown in\n%s", part, printed)
		}
	}
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

func TestWhateverComesFromSecretValuesIsMasked(t *testing.T) {
	c := cluster{t: t, pool: renderertest.Pool(t)}
	_, got, warnings := c.show(version{
		values:       "greeting: hello",
		secretValues: "{password: " + password + ", pin: 987654, admin: false, users: {mallory: x}}",
		member:       "overrides: [{clusterOverrides: [{op: add, path: /metadata/labels, value: {team: blue}}]}]",
		template: configMap + `  plain: {{ .Values.password }}
  encoded: {{ .Values.password | b64enc | b32enc }}
  hashed: {{ .Values.password | sha256sum | quote }}
  first: {{ .Values.password | trunc 1 }}
  length: "{{ len .Values.password }}"
  pin: "{{ div .Values.pin 1000 }}"
  admin: "{{ .Values.admin }}"
  file: |
    host=db
    url=db://{{ .Values.password | upper }}@db
  {{ .Values.password }}: as a key
  {{ range $name, $_ := .Values.users }}user-{{ $name }}: key of the values{{ end }}
---
{apiVersion: v1, kind: Secret, metadata: {name: web-{{ .Values.password | sha256sum | trunc 8 }} }, stringData: {token: a, {{ .Values.password }}: b}}
`})
	shown := []string{"greeting: hello", "team: blue", "name: config", "host=db\n    ***\n", "'***': '***'", "# Secret shop/***", "token: '***'"}
	for _, key := range []string{"plain", "encoded", "hashed", "first", "length", "pin", "admin"} {
		shown = append(shown, key+": '***'")
	}
	expectText(t, got+warnings, shown, "hunter", "HUNTER", "mallory", fmt.Sprintf("%x", sha256.Sum256([]byte(password)))[:8], "all values")
}

func TestWhateverComesFromALookupIsMasked(t *testing.T) {
	c := cluster{t: t, pool: renderertest.Pool(t), objects: map[string]string{
		"db":     "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop, annotations: {note: " + password + "}}, data: {password: " + encoded(password) + "}}",
		"config": "{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: shop}, data: {copy: " + password + "}}",
		"region": "{apiVersion: v1, kind: ConfigMap, metadata: {name: region, namespace: shop}, data: {name: west}}",
	}}
	_, got, _ := c.show(version{values: "greeting: hello", template: configMap + `{{ $db := lookup "v1" "Secret" "shop" "db" }}
  one: {{ $db.data.password | b64dec }} {{ $db.metadata.annotations.note }}
  listed: {{ range (lookup "v1" "Secret" "shop" "").items }}{{ .data.password }}{{ end }}
  copy: {{ dig "data" "copy" "none" (lookup "v1" "ConfigMap" "shop" "config") }}
  region: {{ (lookup "v1" "ConfigMap" "shop" "region").data.name }}
`})
	expectText(t, got, []string{"greeting: hello", "region: west", "one: '***'", "listed: '***'", "copy: '***'"}, "hunter", encoded(password))
}

func TestAGeneratedPasswordIsMaskedOutsideItsSecret(t *testing.T) {
	c := cluster{t: t, pool: renderertest.Pool(t)}
	const random = "{{ $random := print \"generated\" (randAlphaNum 16) }}\n" + configMap + "  copy: {{ $random }}\n"
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}"
	_, got, _ := c.show(version{values: "greeting: hello", template: random + fmt.Sprintf(secret, "{{ $random }} ")})
	expectText(t, got, []string{"greeting: hello", "copy: '***'"}, "generated")

	_, got, _ = c.show(version{values: "greeting: hello", template: random + fmt.Sprintf(secret, "constant")})
	expectText(t, got, []string{"copy: generated", "password: '***'"}, "constant")
}

func TestEarlierVersionsAndPrunedObjectsAreMasked(t *testing.T) {
	c := cluster{t: t, pool: renderertest.Pool(t)}
	const template = configMap + "  copy: {{ .Values.password }}\n  same: {{ .Values.same }}\n"
	const pruned = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {a: {{ .Values.password }}, b: visible}}"
	older := version{template: template + pruned, values: "greeting: hello", secretValues: "{password: old-" + password + ", same: " + password + "}"}
	newer := version{template: template, values: "greeting: goodbye", secretValues: "{password: new-" + password + ", same: " + password + "}"}
	before, after, _ := c.show(newer, older)
	expectText(t, before, []string{"greeting: hello", "copy: '*** (before)'", "same: '***'\n", "name: old", "b: visible"}, "hunter")
	expectText(t, after, []string{"greeting: goodbye", "copy: '*** (after)'", "same: '***'\n"}, "hunter")

	public := version{template: template, values: "greeting: goodbye, password: public, same: " + password}
	before, after, _ = c.show(public, older)
	expectText(t, before+after, []string{"copy: '***'", "copy: public"}, "hunter")
}

func TestEverythingIsMaskedIfTheDecoysAreRefused(t *testing.T) {
	c := cluster{t: t, pool: renderertest.Pool(t)}
	strict := version{values: "greeting: hello", secretValues: "password: " + password,
		template: `{{ if not (hasPrefix "hun" .Values.password) }}{{ fail "bad" }}{{ end }}` + "\n" + configMap + "  {{ .Values.password }}: a\n"}
	_, got, warnings := c.show(strict)
	expectText(t, got+warnings, []string{"name: config", "greeting: '***'", "all values of member web are masked"}, "hunter", "hello")

	strict.template = `{{ if and .Values.password (not (hasPrefix "hun" .Values.password)) }}{{ fail "bad" }}{{ end }}` + "\n" + configMap
	_, got, warnings = c.show(strict)
	expectText(t, got+warnings, []string{"greeting: hello"}, "all values")
}

func TestWhatOthersWroteIsMaskedWhenAPasswordChanges(t *testing.T) {
	c := cluster{t: t, pool: renderertest.Pool(t)}
	current := c.plan(version{values: "greeting: hello, password: new-" + password, template: configMap + "  copy: {{ .Values.password }}\n" +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ b64enc .Values.password }} }}"})
	var objects []Object
	for _, node := range current.Desired {
		live := node.Object.DeepCopy().Object
		live["data"] = tree.Map{"greeting": "hello", "copy": "checksum-of-hunter"}
		if node.ID.GroupKind == plan.SecretKind {
			live["data"] = tree.Map{"password": encoded(password)}
		}
		objects = append(objects, Object{ID: node.ID, Before: live, After: node.Object.DeepCopy().Object})
		if node.ID.GroupKind != plan.SecretKind {
			objects[len(objects)-1].Message = "is refused for new-" + password
		}
	}
	before, after, _ := c.mask(current, objects...)
	expectText(t, before+after, []string{"greeting: hello", "copy: '*** (before)'", "password: '*** (after)'", "is refused for ***"}, "hunter")
}
