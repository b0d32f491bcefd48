package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
	"fedstack.io/fedstack/test/chartserver"
)

const (
	chartObjects = 50
	// maxChartCost is how many times as long as a bundle a chart may take.
	maxChartCost = 2
	rendersTotal = "fedstack_chart_renders_total"
)

var chartClusters = flag.Int("chart-clusters", 500, "The number of simulated clusters in BenchmarkChart.")

// shopChart has a template for each object, shared helpers, and a password that it generates once and then looks up.
func shopChart() []byte {
	files := map[string]string{
		"values.yaml": "settings:\n  version: '1'\n  payload: " + strings.Repeat("x", 1024) + "\n",
		"templates/_helpers.tpl": `{{ define "name" }}{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 50 | trimSuffix "-" }}{{ end }}
{{ define "labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.Version | quote }}
{{- end }}`,
		"templates/password.yaml": `apiVersion: v1
kind: Secret
metadata:
  name: password
  labels: {{- include "labels" . | nindent 4 }}
data:
  password: {{ lookup "v1" "Secret" .Release.Namespace "password" | dig "data" "password" (randAlphaNum 24 | b64enc) }}
`,
	}
	for i := range chartObjects - 1 {
		files[fmt.Sprintf("templates/settings-%d.yaml", i)] = fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name" . }}-%d
  labels: {{- include "labels" . | nindent 4 }}
data: {{- toYaml .Values.settings | nindent 2 }}
`, i)
	}
	return chartserver.Chart("shop", "1.0.0", files)
}

func renderShop(b *testing.B, pool *renderer.Pool, archive []byte) []json.RawMessage {
	b.Helper()
	result, err := pool.RenderChart(b.Context(), renderer.ChartRequest{Archive: archive}, nil)
	if err != nil || len(result.Objects) != chartObjects {
		b.Fatalf("the chart gave %d objects and %v", len(result.Objects), err)
	}
	return result.Objects
}

// BenchmarkChart sends one chart to a simulated fleet, and compares that with the same objects as a bundle. Each has a hub of
// its own.
func BenchmarkChart(b *testing.B) {
	archive := shopChart()
	b.Run("RenderOnly", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		pool, start := renderertest.Pool(b), time.Now()
		for range *chartClusters {
			renderShop(b, pool, archive)
		}
		b.ReportMetric(time.Since(start).Seconds()*1000/float64(*chartClusters), "ms/render")
	})
	var asBundle time.Duration
	b.Run("Bundle", func(b *testing.B) {
		pool := renderertest.Pool(b)
		var manifests bytes.Buffer
		for _, object := range renderShop(b, pool, archive) {
			manifests.Write(object)
		}
		pool.Close()
		h, namespace, clusters := newSimulatedFleet(b, *chartClusters)
		asBundle = h.sendStored(namespace, "shop.json", manifests.Bytes(), func(stored *v1alpha1.Bundle) v1alpha1.Member {
			return v1alpha1.Member{Name: "shop", Bundle: stored}
		})
		h.expectOneWriteEach(clusters)
	})
	b.Run("Chart", func(b *testing.B) {
		h, namespace, clusters := newSimulatedFleet(b, *chartClusters)
		asChart := h.sendStored(namespace, "shop.tgz", archive, func(stored *v1alpha1.Bundle) v1alpha1.Member {
			return v1alpha1.Member{Name: "shop", Chart: &v1alpha1.Chart{Archive: stored}}
		})
		h.expectOneWriteEach(clusters)
		renders := h.metric(rendersTotal)
		h.report(renders, "renders")
		if renders < float64(len(clusters)) {
			b.Errorf("%d clusters took only %v renders", len(clusters), renders)
		}
		if distinct := h.passwords(clusters).Len(); distinct != len(clusters) {
			b.Errorf("%d clusters have %d different passwords", len(clusters), distinct)
		}
		if asBundle > 0 {
			h.report(ratio(asChart, asBundle), "chart/bundle")
			if asChart > maxChartCost*asBundle {
				b.Errorf("the chart took %s, which is more than %d times the bundle's %s", asChart, maxChartCost, asBundle)
			}
		}
		h.restartRendersNothing(clusters)
	})
}

// sendStored stores a file in a Secret, and times a stack whose one member names it.
func (h *harness) sendStored(namespace, file string, content []byte, member func(*v1alpha1.Bundle) v1alpha1.Member) time.Duration {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shop"}, Data: map[string][]byte{file: content}}
	h.must(h.Hub.Client.Create(h.Context(), secret))
	stack := stackOf(namespace, "shop", 0, "")
	stack.Spec.Members = []v1alpha1.Member{member(&v1alpha1.Bundle{Kind: "Secret", Names: []string{secret.Name}})}

	controller, hub := h.Controller().Process, h.Hub.APIServer()
	controllerBefore, hubBefore, start := h.usage(controller).CPU, h.usage(hub).CPU, time.Now()
	elapsed := h.untilReady(namespace, 1, func() { h.create(stack) })
	h.report(elapsed.Seconds(), "ready-s")
	h.report((h.usage(controller).CPU - controllerBefore).Seconds(), "cpu-s")
	h.report((h.usage(hub).CPU - hubBefore).Seconds(), "hub-cpu-s")
	h.report(float64(h.writesSince(start, h.Hub))/float64(*chartClusters), "hub-writes/cluster")
	h.report(mebibytes(h.usage(controller).PeakMemory), "peak-MiB")
	return elapsed
}

func (h *harness) passwords(clusters simulatedFleet) sets.Set[string] {
	passwords := sets.New[string]()
	for _, cluster := range clusters {
		var secret corev1.Secret
		h.must(json.Unmarshal(cluster.object("secrets", "password"), &secret))
		passwords.Insert(string(secret.Data["password"]))
	}
	return passwords
}

// expectOneWriteEach makes sure that neither side of the comparison has done extra work.
func (h *harness) expectOneWriteEach(clusters simulatedFleet) {
	if writes, objects := clusters.writeCount(), chartObjects*len(clusters); writes != objects {
		h.Errorf("%d objects took %d writes", objects, writes)
	}
}

func (h *harness) restartRendersNothing(clusters simulatedFleet) {
	h.StopController()
	before, start := clusters.writeCount(), time.Now()
	// An election would write an Event.
	h.must(h.StartController(h.Context()))
	// A controller that has not begun yet would be quiet too.
	h.must(wait.PollUntilContextTimeout(h.Context(), time.Second, deadline, true, func(context.Context) (bool, error) {
		return h.metric(bindingSyncs) >= float64(len(clusters)) && h.metric("workqueue_depth{") == 0, nil
	}))
	<-time.After(restWindow)
	renders, toClusters, toHub := h.metric(rendersTotal), clusters.writeCount()-before, h.writesSince(start, h.Hub)
	h.report(renders, "restart-renders")
	h.report(float64(toClusters+toHub), "restart-writes")
	if renders > 0 || toClusters+toHub > 0 {
		h.Errorf("a restart made %v renders, %d writes to clusters and %d to the hub", renders, toClusters, toHub)
	}
}
