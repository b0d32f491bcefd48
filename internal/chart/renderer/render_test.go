package renderer_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
	"fedstack.io/fedstack/test/chartserver"
)

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true}, {name: v0, served: false}]
`

func TestRendersAsHelmDoes(t *testing.T) {
	pool := renderertest.Pool(t)
	for _, c := range []struct {
		name, values, want string
		chart              files
	}{
		{name: "the release", want: "web prod Helm true false 1", chart: files{"templates/a.yaml": printing(
			"{{ with .Release }}{{ .Name }} {{ .Namespace }} {{ .Service }} {{ .IsInstall }} {{ .IsUpgrade }} {{ .Revision }}{{ end }}")}},
		{name: "nulls delete defaults", values: `{"a": {"x": null}, "b": null}`, want: `{"a":{"z":2}}`,
			chart: files{"values.yaml": "a: {x: 1, z: 2}\nb: 3", "templates/a.yaml": printing("{{ toJson .Values }}")}},
		{name: "numbers are floats", values: `{"n": 21600000, "m": 3}`, want: "2.16e+07 21600000 3 float64",
			chart: files{"templates/a.yaml": printing("{{ .Values.n }} {{ int .Values.n }} {{ .Values.m }} {{ kindOf .Values.m }}")}},
		{name: "null values", values: "null", want: "1", chart: files{"values.yaml": "a: 1", "templates/a.yaml": printing("{{ .Values.a }}")}},
		{name: "no DNS", want: "[]", chart: files{"templates/a.yaml": printing(`[{{ getHostByName "localhost" }}]`)}},
		{name: "the version", want: "v1.34.2 v1.34.2 v1.34.2 1 34", chart: files{"templates/a.yaml": printing(
			"{{ with .Capabilities }}{{ .KubeVersion }} {{ .KubeVersion.Version }} {{ .KubeVersion.GitVersion }} {{ .KubeVersion.Major }} {{ .KubeVersion.Minor }}{{ end }}")}},
		{name: "the printed capabilities end with Helm's version", want: "true",
			chart: files{"templates/a.yaml": printing(`{{ regexMatch "{v4[^}]*}}$" (toString .Capabilities) }}`)}},
		{name: "notes, partials, empty documents and Lists", want: "a,b,c,d", chart: files{
			"templates/NOTES.txt": "Thank you: {{ .Release.Name }}: [",
			"templates/_x.tpl":    "not: [yaml",
			"templates/a.yaml":    "---\n# Nothing.\n---\n" + configMap("a") + "---" + configMap("b") + "---\n",
			"templates/b.json":    `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "c"}}]}`,
			"templates/c.yaml":    "\ufeff" + strings.ReplaceAll("---\n"+configMap("d")+"---\n", "\n", "\r\n"),
		}},
		{name: "a block at the end of a file", want: "text\n",
			chart: files{"templates/a.yaml": configMap("a") + "data:\n  out: |\n    text"}},
		{name: "a packaged subchart, globals and files", values: `{"global": {"g": "G"}}`, want: "G F", chart: files{
			"charts/db-1.0.0.tgz": string(chartserver.Package(below("db", files{
				"Chart.yaml": metadata("db"), "f.txt": "F", "templates/a.yaml": printing(`{{ .Values.global.g }} {{ .Files.Get "f.txt" }}`),
			}))),
		}},
		{name: "a schema with a URN and a draft", values: `{"a": 1}`, want: "a", chart: files{
			"values.schema.json": `{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "urn:example:a"}}}`,
			"templates/a.yaml":   configMap("a"),
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := mustRender(t, pool, requestFor(chartOf(c.chart), c.values), nil); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestUpgradeAndNoCluster(t *testing.T) {
	archive := chartOf(files{
		"Chart.yaml": metadata("app") + "kubeVersion: <1.10",
		"templates/a.yaml": printing(`{{ with .Release }}{{ .Name }} {{ .IsInstall }} {{ .IsUpgrade }} {{ .Revision }}{{ end }} ` +
			`{{ .Capabilities.APIVersions.Has "apps/v1" }} {{ lookup "v1" "Secret" "a" "b" }}`),
	})
	got := mustRender(t, renderertest.Pool(t), renderer.ChartRequest{Archive: archive, Upgrade: true, Revision: 7}, nil)
	if want := "app false true 7 true map[]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOneRenderLeavesNothingForTheNext(t *testing.T) {
	archive := chartOf(files{
		"Chart.yaml": metadata("app") + `dependencies:
- {name: db, version: 1.x, alias: main, condition: main.enabled, import-values: [{child: ports, parent: imported}]}
- {name: db, version: 1.x, alias: spare, tags: [extras]}
`,
		"values.yaml":                  "tags: {extras: false}\nseen: {list: [{}]}\nimported: {}",
		"templates/a.yaml":             printing(`{{ .Values.imported.sql }} {{ toJson .Values.seen }}{{ $_ := set .Values.seen "a" 1 }}{{ $_ = set (first .Values.seen.list) "b" 1 }}`),
		"charts/db/Chart.yaml":         metadata("db"),
		"charts/db/values.yaml":        "ports: {sql: 5432}\nsize: 1",
		"charts/db/values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
		"charts/db/crds/widget.yaml":   widgetCRD,
		"charts/db/templates/a.yaml":   printing("{{ .Chart.Name }}={{ .Values.size }}"),
	})
	pool := renderertest.Pool(t)
	for range 2 {
		for _, c := range []struct{ values, objects, crds string }{
			{`{"main": {"enabled": false, "size": "not checked"}}`, `{"list":[{}]}`, ""},
			{`{"main": {"size": 3}, "tags": {"extras": true}}`, `main=3,spare=1,5432 {"list":[{}]}`, "widgets.example.com"},
			{`{}`, `main=1,5432 {"list":[{}]}`, "widgets.example.com"},
		} {
			result, err := pool.RenderChart(t.Context(), requestFor(archive, c.values), nil)
			if err != nil {
				t.Fatal(err)
			}
			if objects, crds := summary(t, result.Objects), summary(t, result.CRDs); objects != c.objects || crds != c.crds {
				t.Errorf("with %s: got %q and CRDs %q, want %q and %q", c.values, objects, crds, c.objects, c.crds)
			}
		}
	}
}

func TestRecordsTheAPIsThatAChartAsksAbout(t *testing.T) {
	pool := renderertest.Pool(t)
	for _, c := range []struct {
		actions, values, want string
		asked                 []string
		all                   bool
	}{
		{actions: `{{ .Capabilities.APIVersions.Has "apps/v1" }} {{ (deepCopy $).Capabilities.APIVersions.Has "b/v1" }}`, want: "true false", asked: []string{"apps/v1", "b/v1"}},
		{actions: `{{ range list "v1" "v1/Widget" "v0" }}{{ $.Capabilities.APIVersions.Has (print "example.com/" .) }};{{ end }}`, want: "true;true;false;", asked: []string{"example.com/v0"}},
		{actions: `x{{/* not .Capabilities.APIVersions */}}`, want: "x"},
		{actions: `{{ has "apps/v1" .Capabilities.APIVersions }}`, want: "true", all: true},
		{actions: `{{ range .Capabilities.APIVersions }}.{{ end }}`, want: "......", all: true},
		{actions: `{{ toJson .Capabilities | contains "apps/v1" }}`, want: "true", all: true},
		{actions: `{{ tpl .Values.t . }}`, values: `{"t": "{{ len .Capabilities.APIVersions }}"}`, want: "6", all: true},
	} {
		result, err := pool.RenderChart(t.Context(), requestFor(chartOf(files{"crds/w.yaml": widgetCRD, "templates/a.yaml": printing(c.actions)}), c.values), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(t, result.Objects); got != c.want || !slices.Equal(result.AskedAPIs, c.asked) || result.AsksAllAPIs != c.all {
			t.Errorf("%s: got %q, asked %v, all %v", c.actions, got, result.AskedAPIs, result.AsksAllAPIs)
		}
	}
}

func TestLookups(t *testing.T) {
	pool := renderertest.Pool(t)
	archive := chartOf(files{"crds/w.yaml": widgetCRD, "templates/a.yaml": printing(
		`{{ $s := lookup "v1" "Secret" "prod" "db" }}{{ $s.n }}{{ $_ := set $s "n" 0 }} {{ (lookup "v1" "Secret" "prod" "db").n }} ` +
			`{{ lookup "v1" "Secret" "prod" "none" }} {{ (lookup "example.com/v1" "Widget" "" "").items }}`)})
	var asked []string
	got := mustRender(t, pool, requestFor(archive, ""), func(_ context.Context, r renderer.LookupRequest) (json.RawMessage, error) {
		asked = append(asked, strings.Join([]string{r.APIVersion, r.Kind, r.Namespace, r.Name}, " "))
		return map[string]json.RawMessage{"db": []byte(`{"n": 21600000}`)}[r.Name], nil
	})
	if got != "21600000 21600000 map[] []" || !slices.Equal(asked, []string{"v1 Secret prod db", "v1 Secret prod none"}) {
		t.Errorf("got %q after the lookups %q", got, asked)
	}

	forbidden := errors.New("forbidden")
	_, err := pool.RenderChart(t.Context(), requestFor(archive, ""), func(context.Context, renderer.LookupRequest) (json.RawMessage, error) {
		return nil, forbidden
	})
	if _, blamesChart := errors.AsType[*renderer.Error](err); blamesChart || !errors.Is(err, forbidden) || err.Error() != "app/templates/a.yaml:6: lookup: forbidden" {
		t.Errorf("a failed lookup gave %v", err)
	}
}

func TestErrorsNameTheirPlaceAndCanBeRedacted(t *testing.T) {
	const secret = "hunter2"
	pool := renderertest.Pool(t)
	template := func(text string) files { return files{"templates/a.yaml": "\n" + text} }
	schema := func(text string) files { return files{"values.schema.json": text} }
	for _, c := range []struct {
		name, want, redacted string
		chart                files
		executing            bool
	}{
		{name: "syntax", chart: template("{{ nope }}"), want: `app/templates/a.yaml:2: function "nope" not defined`},
		{name: "the environment", chart: template(`{{ env "HOME" }}`), want: `app/templates/a.yaml:2: function "env" not defined`},
		{name: "required", executing: true, chart: template(`{{ required "set \"size\"" .Values.size }}`), want: `app/templates/a.yaml:2: set "size"`},
		{name: "fail with a value", executing: true, chart: template(`{{ fail (print "bad " .Values.password) }}`),
			want: "app/templates/a.yaml:2: bad hunter2", redacted: "app/templates/a.yaml:2: the message is hidden"},
		{name: "fail with a lookup", executing: true, chart: template(`{{ fail (lookup "v1" "Secret" "a" "b").password }}`),
			want: "app/templates/a.yaml:2: hunter2", redacted: "app/templates/a.yaml:2: the message is hidden"},
		{name: "a nil pointer", executing: true, chart: template("{{ .Values.a.b }}"),
			want: "app/templates/a.yaml:2: at <.Values.a.b>: nil pointer evaluating interface {}.b"},
		{name: "in a helper", executing: true, chart: files{"templates/a.yaml": `{{ include "h" . }}`, "templates/_h.tpl": "{{ define \"h\" }}\n\n{{ .Values.a.b }}{{ end }}"},
			want: "app/templates/_h.tpl:3: called from app/templates/a.yaml:1: at <.Values.a.b>: nil pointer"},
		{name: "in a subchart", executing: true, chart: files{"charts/db/Chart.yaml": metadata("db"), "charts/db/templates/a.yaml": `{{ include "gone" . }}`},
			want: `app/charts/db/templates/a.yaml:1: at <include "gone" .>: no template is named "gone"`},
		{name: "a function that quotes", executing: true, chart: template(`{{ semver .Values.password }}{{ mustToDate "2006" .Values.password }}`),
			want: "app/templates/a.yaml:2: at <semver .Values.password>: error calling semver: ", redacted: "error calling semver (the message is hidden"},
		{name: "tpl", executing: true, chart: template(`{{ tpl (print "{{ .x." .Values.password " }}") . }}`),
			want: "hunter2", redacted: "app/templates/a.yaml:2: at <tpl (print"},
		{name: "a template named by a value", executing: true, chart: template(`{{ include .Values.password . }}`),
			want: "hunter2", redacted: "app/templates/a.yaml:2: at <include .Values.password .>: error calling include"},
		{name: "bad YAML", chart: template(configMap("a") + "---\na: b\nc: d: {{ .Values.password }}"),
			want: "app/templates/a.yaml: its output is not valid YAML at line 7: mapping values are not allowed"},
		{name: "YAML that quotes", chart: template("a: *{{ .Values.password }}"), want: "hunter2", redacted: "app/templates/a.yaml: its output is not valid YAML at line 2"},
		{name: "no kind", chart: template("{{ .Values.password }}"), want: "app/templates/a.yaml: the document at line 2 of its output is not a Kubernetes object"},
		{name: "bad CRDs", chart: files{"crds/a.yaml": "a: b"}, want: "app/crds/a.yaml: document 1: must have both a kind and an apiVersion"},
		{name: "a schema's type", chart: schema(`{"properties": {"password": {"type": "integer"}}, "required": ["size"]}`),
			want: "app/values.schema.json: the values do not match the schema: at /: missing property 'size'; at /password: got string, want integer"},
		{name: "a schema's enum", chart: schema(`{"properties": {"password": {"enum": ["a", "b"]}}}`), want: "at /password: value must be one of 'a', 'b'"},
		{name: "a schema's pattern", chart: schema(`{"properties": {"password": {"pattern": "^x"}}}`), want: "hunter2", redacted: "at /password: violates pattern"},
		{name: "a key in a schema's error", chart: schema(`{"properties": {"keys": {"additionalProperties": {"type": "string"}}}}`), want: "at /keys/hunter2", redacted: "at /keys/*: got number"},
		{name: "a subchart's schema", chart: files{"charts/db/Chart.yaml": metadata("db"), "charts/db/values.schema.json": `{"required": ["size"]}`},
			want: "app/charts/db/values.schema.json: the values do not match"},
		{name: "a subchart's values", chart: files{"charts/password/Chart.yaml": metadata("password")}, want: "type mismatch on password", redacted: "the values of a subchart must be a map"},
		{name: "kubeVersion", chart: files{"Chart.yaml": metadata("app") + "kubeVersion: '>=1.40'"}, want: "requires kubeVersion >=1.40, and the cluster runs v1.34.2"},
		{name: "a library", chart: files{"Chart.yaml": metadata("app") + "type: library"}, want: "a library chart cannot be installed"},
		{name: "a missing dependency", chart: files{"Chart.yaml": metadata("app") + "dependencies: [{name: db, condition: off}]"}, want: "missing from charts/: db"},
		{name: "no version", chart: files{"Chart.yaml": "name: app"}, want: "version is required"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := pool.RenderChart(t.Context(), requestFor(chartOf(c.chart), `{"password": "hunter2", "keys": {"hunter2": 1}}`), answering(`{"password": "hunter2"}`))
			failure := wantFailure(t, err, c.want)
			if c.redacted == "" {
				c.redacted = c.want
			}
			if got := failure.Redacted(); strings.Contains(got, secret) || !strings.Contains(got, c.redacted) {
				t.Errorf("redacted, it is %q, want %q", got, c.redacted)
			}
			if failure.Executing != c.executing {
				t.Errorf("Executing is %v", failure.Executing)
			}
		})
	}
}

func TestSchemasLoadNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	pool := renderertest.Pool(t)
	for _, url := range []string{server.URL + "/schema.json", "file://" + filepath.ToSlash(file)} {
		for _, keyword := range []string{"$ref", "$schema"} {
			_, err := pool.RenderChart(t.Context(), requestFor(chartOf(files{"values.schema.json": `{"` + keyword + `": "` + url + `"}`}), ""), nil)
			_ = wantFailure(t, err, "may not lead out of the schema")
		}
	}
}
