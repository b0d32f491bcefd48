package chartinput

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/chart/chartfiles"
	"fedstack.io/fedstack/test/chartserver"
)

const webMetadata = "{apiVersion: v2, name: web, version: 1.0.0}"

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func load(t *testing.T, location string) *Package {
	t.Helper()
	chart, err := Load(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	return chart
}

func TestLoadTakesWhatHelmWould(t *testing.T) {
	root := writeFiles(t, map[string]string{
		"Chart.yaml":                "{apiVersion: v2, name: web, version: 1.10, dependencies: [{name: db}, {name: common, alias: c}]}",
		".helmignore":               "\ufeff*.bak\r\nci/\r\n.#*\r\n",
		"templates/a.yaml":          "a",
		"templates/a.yaml.bak":      "old",
		"templates/.a.yaml.swp":     "old",
		"ci/values.yaml":            "ci",
		".git/HEAD":                 "main",
		"files/data.tgz":            "not a chart",
		"charts/db-2.0.0.tgz":       string(chartserver.Chart("db", "2.0.0", map[string]string{"values.yaml": "b"})),
		"charts/_unused/Chart.yaml": "not loaded",
	})
	for link, target := range map[string]string{"charts/common": writeFiles(t, map[string]string{"Chart.yaml": "{name: common, version: 1.0.0}"}), ".#lock": "missing"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := chartfiles.Unpack(load(t, root).Archive)
	want := []string{
		".helmignore", "Chart.yaml", "charts/_unused/Chart.yaml", "charts/common/Chart.yaml",
		"charts/db-2.0.0.tgz/Chart.yaml", "charts/db-2.0.0.tgz/values.yaml", "files/data.tgz", "templates/a.yaml",
	}
	if got := slices.Sorted(maps.Keys(files)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	subchart := func(folder string) string {
		return string(chartserver.Package(map[string]string{folder + "/Chart.yaml": "{name: db, version: 1.0.0}"}))
	}
	want := load(t, writeFiles(t, map[string]string{"Chart.yaml": webMetadata, "templates/a.yaml": "a", "charts/db.tgz": subchart("db")})).Archive
	packaged := chartserver.Package(map[string]string{
		"./other/Chart.yaml": webMetadata, "./other/templates/a.yaml": "\ufeffa", "./other/templates/._a.yaml": "macOS", "./other/charts/db.tgz": subchart("renamed"),
	})
	server := chartserver.NewRepository(chartserver.Options{})
	defer server.Close()
	for _, location := range []string{filepath.Join(writeFiles(t, map[string]string{"web.tgz": string(packaged)}), "web.tgz"), server.PushFile("/web.tgz", packaged)} {
		if !bytes.Equal(load(t, location).Archive, want) {
			t.Errorf("%s gave another archive", location)
		}
	}
}

func TestLoadRefuses(t *testing.T) {
	archive := string(chartserver.Chart("web", "1.0.0", nil))
	for want, files := range map[string]map[string]string{
		"it has no Chart.yaml":                     {"chart/values.yaml": ""},
		"Chart.yaml must have a version":           {"chart/Chart.yaml": "name: web"},
		"Chart.yaml: error converting YAML":        {"chart/Chart.yaml": "name: [web"},
		"it depends on db, which charts/ does not": {"chart/Chart.yaml": webMetadata, "chart/requirements.yaml": "dependencies: [{name: db}]"},
		"it depends on cache, which":               {"chart/Chart.yaml": "{name: web, version: 1.0.0, dependencies: [{name: cache}]}"},
		"db.tgz: it is not a packaged chart":       {"chart/Chart.yaml": webMetadata, "chart/charts/db.tgz": "version https://git-lfs"},
		"charts/db/Chart.yaml is missing":          {"chart/Chart.yaml": webMetadata, "chart/charts/db/values.yaml": ""},
		"it is not a packaged chart":               {"chart": "name: web"},
		"the packaged chart is damaged":            {"chart": archive[:len(archive)-4]},
		"is outside the chart's folder":            {"chart": string(chartserver.Package(map[string]string{"web/../../a": ""}))},
	} {
		if _, err := Load(t.Context(), filepath.Join(writeFiles(t, files), "chart")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	root := writeFiles(t, map[string]string{"Chart.yaml": webMetadata})
	if err := os.Symlink(root, filepath.Join(root, "loop")); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(t.Context(), root); err == nil || !strings.Contains(err.Error(), "links to a directory that contains it") {
		t.Errorf("a loop gave %v", err)
	}
	if err := chartfiles.NewReader(512).AddArchive("", strings.NewReader(archive)); err == nil || !strings.Contains(err.Error(), "the chart is larger than") {
		t.Errorf("too much content gave %v", err)
	}
}
