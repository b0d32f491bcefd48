package renderer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
)

// largeIndex has versions of about 1 KiB, as helm repo index writes them.
func largeIndex(charts, versions int) (string, renderer.Index) {
	var text strings.Builder
	index := renderer.Index{}
	text.WriteString("apiVersion: v1\nentries:\n")
	for c := range charts {
		name := fmt.Sprint("chart-", c)
		fmt.Fprintf(&text, "  %s:\n", name)
		for v := range versions {
			entry := renderer.IndexEntry{Version: fmt.Sprint("1.0.", v), Digest: fmt.Sprint("d", v), URLs: []string{fmt.Sprint(name, "-", v, ".tgz")}}
			index[name] = append(index[name], entry)
			fmt.Fprintf(&text, "  - annotations:\n      images: |\n        - name: a\n    keywords:\n%s    digest: %s\n    urls:\n    - %s\n    version: %s\n",
				strings.Repeat("    - a-keyword-or-two\n", 40), entry.Digest, entry.URLs[0], entry.Version)
		}
	}
	text.WriteString("generated: \"2026-01-01T00:00:00Z\"\n")
	return text.String(), index
}

func TestReadIndex(t *testing.T) {
	// Parsed at once, the largest would need more memory than this.
	pool := poolWith(t, renderer.Options{MemoryLimit: 64 << 20})
	one := renderer.Index{"a": {{Version: "1.10", Digest: "d", URLs: []string{"a.tgz"}}}}
	const plain = "apiVersion: v1\nentries:\n  a:\n  - {version: 1.10, digest: d, urls: [a.tgz]}\n"
	large, largeWant := largeIndex(2, 3000)
	medium, mediumWant := largeIndex(2, 200)
	for name, c := range map[string]struct {
		text string
		want renderer.Index
	}{
		"YAML":               {plain, one},
		"BOM and CRLF":       {"\ufeff---\r\n" + strings.ReplaceAll(plain, "\n", "\r\n"), one},
		"JSON":               {`{"entries": {"a": [{"version": "1.10", "digest": "d", "urls": ["a.tgz"]}, null]}}`, one},
		"bad entries":        {plain + "  - null\n  - text\n  - {urls: 1}\n", one},
		"large":              {large, largeWant},
		"indented otherwise": {strings.ReplaceAll(strings.ReplaceAll(medium, "\n    ", "\n      "), "\n  - ", "\n    - "), mediumWant},
		"a distant alias":    {"x: &x y\n" + medium + "z: *x\n", mediumWant},
	} {
		got, err := pool.ReadIndex(t.Context(), renderer.IndexRequest{Index: []byte(c.text)})
		if err != nil || !cmp.Equal(got, c.want) {
			t.Errorf("%s: got %d charts and %v, which are not as wanted", name, len(got), err)
		}
	}
	for text, want := range map[string]string{
		"<html>hunter2</html>": "not the index of a chart repository",
		`{"token": "hunter2"}`: "not the index of a chart repository",
		"":                     "not the index of a chart repository",
		"a: *hunter2":          "not valid YAML",
		"a: b\nc: d: hunter2":  "not valid YAML at line 2",
	} {
		_, err := pool.ReadIndex(t.Context(), renderer.IndexRequest{Index: []byte(text)})
		if failure := wantFailure(t, err, want); strings.Contains(failure.Error(), "hunter2") {
			t.Errorf("the error quotes the file: %v", failure)
		}
	}
}

func BenchmarkReadIndex(b *testing.B) {
	text, _ := largeIndex(100, 400)
	pool, request := renderertest.Pool(b), renderer.IndexRequest{Index: []byte(text)}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := pool.ReadIndex(b.Context(), request); err != nil {
			b.Fatal(err)
		}
	}
}
