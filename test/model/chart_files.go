package model

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/chartserver"
)

// ChartName is the name of the model's only chart.
const ChartName = "app"

// PackagedChart is one version of the chart.
type PackagedChart struct {
	Version string
	Archive []byte
	// Templates has the archive's templates by path. Each renders one JSON object or nothing, and calls only Go's own
	// functions, b64enc, fail, lookup and randAlphaNum. So a driver can render them without Helm.
	Templates map[string]string
}

// The member's object has a token that is random in each render.
const objectTemplate = `
{{- if .Values.fail }}{{ fail "these values are refused" }}{{ end -}}
{"apiVersion": "v1", "kind": "ConfigMap",
 "metadata": {"name": "{{ .Values.name }}", "namespace": "{{ .Release.Namespace }}"{{ if .Values.finalizer }}, "finalizers": ["` + Finalizer + `"]{{ end }}},
 "data": {"version": "{{ .Values.version }}", "token": "{{ randAlphaNum 12 }}"}}`

const passwordTemplate = `
{{- if .Values.password }}{{ $name := printf "%s-password" .Release.Name }}{{ $live := lookup "v1" "Secret" .Release.Namespace $name -}}
{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "{{ $name }}"},
 "data": {"version": "{{ b64enc .Values.version }}", "password": "{{ if $live }}{{ $live.data.password }}{{ else }}{{ b64enc (randAlphaNum 12) }}{{ end }}"}}
{{- end }}`

func configMapTemplate(suffix string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ .Release.Name }}-` + suffix + `"}, "data": {"version": "{{ .Values.version }}"}}`
}

// Charts returns every version of the chart. A driver serves them from its registry.
var Charts = sync.OnceValue(func() (charts []PackagedChart) {
	for version, parts := range chartParts {
		templates := map[string]string{
			"templates/object.yaml":   objectTemplate,
			"templates/password.yaml": passwordTemplate,
			"templates/extra.yaml":    "{{ if .Values.extra }}" + configMapTemplate("in-{{ .Values.cluster }}") + "{{ end }}",
		}
		for _, part := range parts {
			templates["templates/"+part+".yaml"] = configMapTemplate(part)
		}
		for _, hook := range hookEvents {
			job := hook.manifest("", "{{ .Release.Name }}", "{{ .Values.version }}")
			templates["templates/"+hook.prefix+"job.yaml"] = "{{ if .Values.hooks }}" + string(encode(job)) + "{{ end }}"
		}
		semver := fmt.Sprintf("1.%d.0", version)
		charts = append(charts, PackagedChart{Version: semver, Archive: chartserver.Chart(ChartName, semver, templates), Templates: templates})
	}
	return charts
})

// archiveSource returns the ConfigMap that stores a version of the chart on the hub.
func (m Member) archiveSource(stackNamespace string) (Object, *unstructured.Unstructured) {
	id := Object{Kind: ConfigMap, Namespace: stackNamespace, Name: fmt.Sprint(ChartName, "-archive-", m.Chart.Version)}
	source := Member{Object: id}.Manifest()
	delete(source.Object, "data")
	source.Object["binaryData"] = fields{"chart.tgz": base64.StdEncoding.EncodeToString(Charts()[m.Chart.Version].Archive)}
	return id, source
}

// setChart writes the member's chart, and the values that differ between clusters.
func (m Member) setChart(member *v1alpha1.Member, registryURL string) {
	chart, packaged := m.Chart, Charts()[m.Chart.Version]
	member.Chart = &v1alpha1.Chart{ReleaseName: chart.Release, Namespace: m.Namespace, Values: rawValues(fields{
		"name": m.Name, "version": strconv.Itoa(m.Version), "finalizer": m.Finalizer, "cluster": "$(fedstack.cluster.name)",
		"password": chart.Password, "hooks": chart.Hooks, "extra": false, "fail": chart.NeedsCluster,
	})}
	if chart.InRegistry {
		member.Chart.URL, member.Chart.Version, member.Chart.Insecure = registryURL, packaged.Version, true
	} else {
		source, _ := m.archiveSource("")
		member.Chart.Archive = &v1alpha1.Bundle{Kind: string(ConfigMap), Names: []string{source.Name}, Digest: chartserver.Digest(packaged.Archive)}
	}
	for _, cluster := range Clusters() {
		if chart.NeedsCluster || chart.ExtraIn == cluster || chart.FailsIn == cluster {
			values := rawValues(fields{"extra": chart.ExtraIn == cluster, "fail": chart.FailsIn == cluster})
			member.Overrides = append(member.Overrides, v1alpha1.Override{ClusterName: cluster, Values: values})
		}
	}
	if chart.Hooks {
		member.DeleteHooks = v1alpha1.DeleteHooksRun
	}
}

func rawValues(values fields) *runtime.RawExtension {
	return &runtime.RawExtension{Raw: encode(&unstructured.Unstructured{Object: values})}
}
