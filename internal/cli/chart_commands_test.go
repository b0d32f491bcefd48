package cli

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
	"fedstack.io/fedstack/test/chartserver"
)

const configTemplate = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config}\n"

// stackWithChart returns a stack and the archive of its member web. fields go after chart's archive, and close the chart.
func stackWithChart(template, fields string) string {
	archive := chartserver.Chart("web", "1.0.0", map[string]string{
		"templates/config.yaml":  configTemplate + template,
		"templates/other.yaml":   `{{ $_ := lookup "v1" "Secret" "a" "b" }}`,
		"templates/_helpers.tpl": `{{ define "old" }}{{ .Capabilities.APIVersions.Has "a/v1" }}{{ end }}{{ define "name" }}web{{ end }}`,
		"values.schema.json":     `{"properties": {"count": {"type": "integer"}, "region": {"enum": ["eu", "us"]}}}`,
	})
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: web}, data: {chart.tgz: %s}}\n---\n", base64.StdEncoding.EncodeToString(archive)) +
		stackHead + "{members: [{name: web, chart: {archive: {kind: Secret, names: [web]}, " + fields + "}]}"
}

func TestValidateRendersCharts(t *testing.T) {
	renderertest.AddToPath(t)
	const needsHost = `data: {a: {{ required "no host" .Values.host }} }`
	const secretValues = "valuesFrom: [{kind: Secret, name: values}]}"
	for name, test := range map[string]struct{ input, wantError, wantNote string }{
		"a good chart":               {stackWithChart("", "values: {count: 1}}"), "", ""},
		"a syntax error":             {stackWithChart("{{ if }}", "}"), "templates/config.yaml:4", ""},
		"a missing value":            {stackWithChart(`{{ include "name" . }}`+needsHost, "}"), "templates/config.yaml:4: no host", ""},
		"an invalid object":          {stackWithChart("---\n{apiVersion: v1, kind: Pod}", "}"), "metadata.name", ""},
		"against the schema":         {stackWithChart("", "values: {count: a}}, overrides: [{clusterName: eu, values: {count: 1}}]"), "count", ""},
		"an override against it":     {stackWithChart("", "}, overrides: [{clusterName: eu, values: {count: 1}}, {clusterName: us, values: {count: a}}]"), "values of overrides[1]", ""},
		"a value from overrides":     {stackWithChart(needsHost, "}, overrides: [{clusterName: eu, values: {host: a}}]"), "", "further values from overrides"},
		"a cluster's label":          {stackWithChart("", "values: {region: $(fedstack.cluster.labels.region)}}"), "", "real cluster's name and labels"},
		"a lookup":                   {stackWithChart(`{{ (lookup "v1" "Secret" "a" "c").data.x }}`, "}"), "", "it may in a cluster"},
		"an API, through a helper":   {stackWithChart(`{{ if eq (include "old" .) "false" }}{{ fail "no API" }}{{ end }}`, "}"), "", "it may in a cluster"},
		"valuesFrom on the hub":      {stackWithChart(needsHost, secretValues), "", "it lacks the values of its valuesFrom"},
		"that and a syntax error":    {stackWithChart("{{ if }}", secretValues), "templates/config.yaml:4", ""},
		"a Secret's value, misused":  {stackWithChart("{{ fail .Values.host }}", secretValues) + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: 'host: hunter2'}}", "templates/config.yaml:4", ""},
		"an archive on the hub":      {stackHead + "{members: [{name: web, chart: {archive: {kind: Secret, names: [web]}}}]}", "", "not checked: Secret web: is not in the input"},
		"a URL":                      {stackHead + "{members: [{name: web, chart: {url: 'oci://example.com/web', secretRef: {name: pull}}}]}", "", "does not fetch from oci://example.com/web"},
		"a mistyped range":           {stackHead + "{members: [{name: web, chart: {url: 'oci://example.com/web', version: '=>> 1'}}]}", "is not a version or a semver range", ""},
		"output that is not YAML":    {stackWithChart("data: {a: b: c}", "}"), "templates/config.yaml: its output is not valid YAML", ""},
		"that, for want of a value":  {stackWithChart("list: [a, {{ quote .Values.host }}, b]", secretValues), "", "it lacks the values of its valuesFrom"},
		"a Flux source":              {stackHead + "{members: [{name: web, artifact: {sourceRef: {kind: Bucket, name: b}}}]}", "", "does not fetch from Bucket b"},
		"a repository with no chart": {stackHead + "{members: [{name: web, chart: {url: 'https://example.com'}}]}", "name is required", ""},
	} {
		got, notes := offlineWithWarnings(t, test.input, "validate", "--strict", "-f", "-")
		isValid := got == "stack app is valid\n"
		if isValid != (test.wantError == "") || !strings.Contains(got, test.wantError) || !strings.Contains(notes, test.wantNote) ||
			test.wantNote == "" && notes != "" || strings.Contains(got+notes, "hunter2") {
			t.Errorf("%s: got %s, with %s", name, got, notes)
		}
	}
}

func TestWithoutTheRendererAChartIsNotChecked(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	got, notes := offlineWithWarnings(t, stackWithChart("", "}"), "validate", "-f", "-")
	if got != "stack app is valid\n" || !strings.Contains(notes, "not checked: charts and artifacts need fedstack-renderer") {
		t.Errorf("got %s, with %s", got, notes)
	}
}

func TestGraphDrawsCharts(t *testing.T) {
	renderertest.AddToPath(t)
	input := stackWithChart("", "}}, {name: db, dependsOn: [web], chart: {url: 'oci://example.com/db'}")
	got, notes := offlineWithWarnings(t, input, "graph", "-f", "-")
	if !strings.Contains(got, "ConfigMap config") || !strings.Contains(got, "objects not known") || !strings.Contains(notes, "member db is drawn without its objects") {
		t.Errorf("got %s, with %s", got, notes)
	}
}

func TestCreateWithAChartDirectory(t *testing.T) {
	renderertest.AddToPath(t)
	directory := filepath.Join(t.TempDir(), "web")
	if err := os.CopyFS(directory, fstest.MapFS{
		"Chart.yaml":            {Data: []byte("{apiVersion: v2, name: web, version: 1.2.3}")},
		"templates/config.yaml": {Data: []byte(configTemplate + `data: {a: {{ required "no host" .Values.host }} }`)},
	}); err != nil {
		t.Fatal(err)
	}
	stack, _ := createDryRun(t, "\ufeffhost: a\r\nport: 1\r\n", "--chart", directory, "--version", "1.x", "--values", "-", "--set", "port=2", "--values-from", "cm/common")
	chart := stack.Spec.Members[0].Chart
	if string(chart.Values.Raw) != `{"host":"a","port":2}` || chart.Archive.Names[0] != "app.web.bundle-0" || chart.ValuesFrom[0].Kind != "ConfigMap" {
		t.Errorf("got %+v", chart)
	}
	for flags, want := range map[string]string{
		"":                                "templates/config.yaml:4: no host",
		"--version 2.x":                   "its version is 1.2.3, which --version 2.x does not allow",
		"--pull-secret pull":              "only for a chart that the hub fetches",
		"--values - -f -":                 "only one of --values, --base and -f can read standard input",
		"--values missing.yaml":           "--values: open missing.yaml",
		"-f " + directory:                 "for a chart, use --chart",
		"-f " + directory + "/Chart.yaml": "for the chart's values, use --values",
		"--values-from db":                `"db" is not secret/NAME or configmap/NAME`,
		"--set host=a -f -":               "the input has no objects",
		"--set host=a --release-name A":   "is not a valid release name",
		"--set host=a --member A":         "--member",
		"--chart= --set a=b":              "--chart needs",
	} {
		args := append([]string{"create", "app", "--dry-run", "--clusters", "eu", "--chart", directory}, strings.Fields(flags)...)
		if got := offline(t, "", args...); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, want) {
			t.Errorf("%s: got %s", flags, got)
		}
	}
	if got := offline(t, "", "create", "app", "-f", "-", "--set", "a=b"); got != "error: --set works only together with --chart" {
		t.Errorf("got %s", got)
	}
}

func TestHistoryShowsSources(t *testing.T) {
	hash := strings.Repeat("0123456789", 4)
	history := []v1alpha1.RevisionStatus{{Number: 2, Sources: &v1alpha1.RevisionSources{Members: []v1alpha1.MemberSource{
		{Member: "app", Commit: "main@sha1:" + hash, Digest: "sha256:" + hash},
		{Member: "config", Version: "latest", Digest: "sha256:" + hash},
		{Member: "db", Name: "postgresql", Version: "16.4.2", Digest: "sha256:" + hash},
	}}}, {Number: 1}}
	var with, without strings.Builder
	if err := errors.Join(printHistory(&with, history, nil), printHistory(&without, history[1:], nil)); err != nil {
		t.Fatal(err)
	}
	if !strings.HasSuffix(with.String(), "app: main@sha1:012345678901, config: latest sha256:012345678901, db: postgresql 16.4.2\n") ||
		!strings.Contains(with.String(), "SOURCES\n") || !strings.Contains(without.String(), "CLUSTERS\n") {
		t.Errorf("got\n%s\nand\n%s", &with, &without)
	}
}
