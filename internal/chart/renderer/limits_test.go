package renderer_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
)

// loop runs for days, and needs almost no memory.
const loop = `{{ $n := until 10000 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}`

func tarballOf(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	for _, header := range headers {
		if err := writer.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	if err := zipper.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestAChartOverALimitFailsAlone(t *testing.T) {
	small := poolWith(t, renderer.Options{MemoryLimit: 128 << 20})
	impatient, normal := poolWith(t, renderer.Options{Timeout: 2 * time.Second}), renderertest.Pool(t)
	subchart := string(chartOf(files{"zeros": strings.Repeat("0", 35<<20)}))
	for _, c := range []struct {
		name    string
		pool    *renderer.Pool
		archive []byte
		want    string
	}{
		{"a loop", impatient, chartPrinting(loop), "rendering the chart took longer than the limit of 2 seconds"},
		{"one allocation", small, chartPrinting(`{{ repeat 2000000000 "x" }}`), "rendering the chart needed more than the limit of 128 MiB of memory"},
		{"growth", small, chartPrinting(`{{ $l := list }}{{ range until 2000 }}{{ $l = append $l (repeat 1000000 "x") }}{{ end }}`), "limit of 128 MiB of memory"},
		{"include", normal, chartPrinting(`{{ define "r" }}{{ include "r" . }}{{ end }}{{ include "r" . }}`), "more deeply than the limit of 1000"},
		{"tpl", small, chartPrinting(`{{ $d := dict "t" "{{ tpl .t . }}" }}{{ tpl $d.t $d }}`), "limit of 128 MiB of memory"},
		{"a cycle", normal, chartPrinting(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ print $d }}`), "recursed too deeply: the limit is 64 MiB of stack"},
		{"much output", normal, chartPrinting(`{{ repeat 34000000 "x" }}`), "the output is larger than the limit of 32 MiB"},
		{"many objects", normal, chartOf(files{"templates/a.yaml": "{{ range until 20001 }}\n---\n" + configMap("a") + "{{ end }}"}), "more than the limit of 20000 objects"},
		{"many lookups", normal, chartPrinting(`{{ range until 5000 }}{{ lookup "v1" "Secret" "a" (print .) }}{{ end }}`), "more than the limit of 1000 lookups"},
		{"large lookups", normal, chartPrinting(`{{ range until 50 }}{{ $_ := lookup "v1" "Large" "a" (print .) }}{{ end }}`), "returned more than the limit of 32 MiB"},
		{"a large file", normal, tarballOf(t, tar.Header{Name: "app/values.yaml", Size: 8 << 30}), "unpacks to more than the limit of 100 MiB"},
		{"large subcharts", normal, chartOf(files{"charts/a.tgz": subchart, "charts/b.tgz": subchart, "charts/c.tgz": subchart}), "unpacks to more than the limit of 100 MiB"},
		{"a large archive", normal, make([]byte, 65<<20), "the archive is larger than the limit of 64 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := c.pool.RenderChart(t.Context(), requestFor(c.archive, ""), func(_ context.Context, r renderer.LookupRequest) (json.RawMessage, error) {
				size := map[string]int{"Large": 8 << 20}[r.Kind]
				return fmt.Appendf(nil, `{"a": "%s"}`, bytes.Repeat([]byte("x"), size)), nil
			})
			if failure := wantFailure(t, err, c.want); !strings.Contains(failure.Redacted(), c.want) {
				t.Errorf("redacted, it loses the limit: %s", failure.Redacted())
			}
			if got := mustRender(t, c.pool, requestFor(chartPrinting("next"), ""), nil); got != "next" {
				t.Errorf("the next chart gave %q", got)
			}
		})
	}
}

func TestARequestCanHaveItsOwnTimeLimit(t *testing.T) {
	request := requestFor(chartPrinting(loop), "")
	request.Timeout = 200 * time.Millisecond
	_, err := renderertest.Pool(t).RenderChart(t.Context(), request, nil)
	_ = wantFailure(t, err, "the limit of 0.2 seconds")
}
