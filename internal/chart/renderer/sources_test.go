package renderer_test

import (
	"archive/tar"
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
	"fedstack.io/fedstack/test/chartserver"
)

func TestLoadChart(t *testing.T) {
	pool := renderertest.Pool(t)
	load := func(archive []byte, path string) (renderer.Chart, error) {
		return pool.LoadChart(t.Context(), renderer.SourceRequest{Archive: archive, Path: path})
	}
	chart := files{
		"Chart.yaml": metadata("app"), ".helmignore": "*.md\r\nci/\r\n", "README.md": "x", "ci/deep/a.txt": "x", "ci.txt": "x",
		"templates/a.yaml": printing(`{{ range $name, $_ := .Files }}{{ $name }};{{ end }}`), "templates/.a.yaml.swp": "{{",
	}
	packaged := chartPrinting("a")
	repository := below("charts/app", chart)
	repository["charts/application/Chart.yaml"], repository["dist/app.tgz"] = "other", string(packaged)
	source := chartserver.Package(repository)

	for path, archive := range map[string][]byte{"": packaged, "./": packaged, "dist/app.tgz": source} {
		if got, err := load(archive, path); err != nil || got.Name != "app" || got.Version != "1.0.0" || !bytes.Equal(got.Archive, packaged) {
			t.Errorf("at %q: got %s %s and %v, or another archive", path, got.Name, got.Version, err)
		}
	}
	for path, archive := range map[string][]byte{"charts/app": source, "/charts/app/": source, ".": chartserver.Package(below(".", chart))} {
		got, err := load(archive, path)
		if err != nil {
			t.Fatal(err)
		}
		// If this changes, as it may with Go's compressor, an upgrade gives each chart from a Flux source a new digest.
		if digest := chartserver.Digest(got.Archive); digest != "sha256:71ec15f580766860d1e419bc7f00db8a7cb7be8a2a7ed1f8259ccb63056e532e" {
			t.Errorf("at %q, the archive's digest is %s", path, digest)
		}
		if names := mustRender(t, pool, requestFor(got.Archive, ""), nil); names != ".helmignore;ci.txt;" {
			t.Errorf("at %q, the chart has the files %s", path, names)
		}
	}
	for _, c := range []struct {
		archive    []byte
		path, want string
	}{
		{source, "charts", "charts: the directory has no Chart.yaml"},
		{source, "nowhere", `the path "nowhere" does not exist`},
		{source, "charts/../../x", "leads out of the source"},
		{chartserver.Package(files{"a/b.yaml": ""}), "", "Chart.yaml file is missing"},
		{[]byte("<html>"), "", "not a complete gzipped tar file"},
		{packaged[:len(packaged)/2], "", "not a complete gzipped tar file"},
		{chartserver.Package(files{"../a": ""}), "", "has an entry outside its root"},
		{chartOf(files{"Chart.yaml": metadata("app") + "type: library"}), "", "library chart"},
	} {
		_, err := load(c.archive, c.path)
		_ = wantFailure(t, err, c.want)
	}
}

func TestBuildManifests(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	pool := renderertest.Pool(t)
	kustomizing := func(text string) files {
		return files{"app/kustomization.yaml": text, "base/kustomization.yaml": "resources: [a b.yaml]", "base/a b.yaml": configMap("a")}
	}
	with := func(all files, name, content string) files {
		all[name] = content
		return all
	}
	for _, c := range []struct {
		name, path, want, failure string
		files                     files
	}{
		{name: "plain files", path: ".", want: "a,b,c,d", files: files{
			"a.yaml": "\ufeff" + strings.ReplaceAll(configMap("a")+"---\n---\n"+configMap("b"), "\n", "\r\n"), "README.md": "#", ".sops.yaml": "a: b", ".github/x/ci.yml": "a: b",
			"c/deep/c.JSON": `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "c"}}]}`, "d.yml": configMap("d"),
		}},
		{name: "only below the path", path: "app", want: "a", files: files{"app/a.yaml": configMap("a"), "app2/b.yaml": configMap("b")}},
		{name: "one file", path: "a.yaml", want: "a", files: files{"a.yaml": configMap("a"), "b.yaml": configMap("b")}},
		{name: "nothing", path: "", files: files{"README.md": "#"}},
		{name: "an overlay", path: "app", want: "prod-a,prod-b,generated", files: with(with(kustomizing(
			"namePrefix: prod-\nresources: [../base, ../b.yaml]\ngeneratorOptions: {disableNameSuffixHash: true}\nconfigMapGenerator: [{name: g, files: [out]}]"),
			"b.yaml", configMap("b")), "app/out", "generated")},
		{name: "a kustomization below", path: "", want: "x-a,b", files: files{
			"a/Kustomization": "namePrefix: x-\nresources: [a.yaml]", "a/a.yaml": configMap("a"), "b.yaml": configMap("b"),
		}},
		{name: "bad YAML", path: "", failure: "a.yaml: document 1: yaml: line 2", files: files{"a.yaml": "a: b\nc: d: e"}},
		{name: "a missing file", path: "app", failure: "app/gone.yaml: file does not exist", files: kustomizing("resources: [gone.yaml]")},
		{name: "a path out of the source", path: "app", failure: "leads out of the source", files: kustomizing("resources: [../../base]")},
		{name: "an absolute path", path: "app", failure: "leads out of the source", files: kustomizing("configMapGenerator: [{name: g, files: [/base/kustomization.yaml]}]")},
		{name: "a remote base", path: "app", failure: "app/kustomization.yaml: remote bases are not supported",
			files: kustomizing("bases: ['" + strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/a/b.git']")},
		{name: "a remote patch", path: "app", failure: "remote files are not fetched", files: kustomizing("resources: [../base]\npatches: [{path: '" + server.URL + "/p.yaml'}]")},
		{name: "helmCharts", path: "app", failure: "helmCharts is not supported", files: kustomizing("helmCharts: [{name: a}]")},
		{name: "Helm as a generator", path: "app", failure: "must specify --enable-helm",
			files: with(kustomizing("generators: [g.yaml]"), "app/g.yaml", "apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: g}\nname: a")},
		{name: "a plugin", path: "app", failure: "external plugins disabled", files: with(kustomizing("generators: [g.yaml]"), "app/g.yaml",
			"apiVersion: example.com/v1\nkind: G\nmetadata:\n  name: g\n  annotations: {config.kubernetes.io/function: 'exec: {path: ./g}'}")},
		{name: "a broken Secret", path: "app", failure: "missing metadata.name",
			files: with(kustomizing("resources: [s.yaml]"), "app/s.yaml", "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}")},
		{name: "a broken secretGenerator", path: "app", failure: "may quote a Secret", files: kustomizing("secretGenerator: [{name: s, literals: [hunter2]}]")},
	} {
		t.Run(c.name, func(t *testing.T) {
			objects, err := pool.BuildManifests(t.Context(), renderer.SourceRequest{Archive: chartserver.Package(c.files), Path: c.path})
			if c.failure != "" {
				if failure := wantFailure(t, err, c.failure); strings.Contains(failure.Error(), "hunter2") {
					t.Errorf("the error has a secret: %v", failure)
				}
			} else if got := summary(t, objects); err != nil || got != c.want {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
	t.Run("a link", func(t *testing.T) {
		archive := tarballOf(t, tar.Header{Name: "a.yaml", Typeflag: tar.TypeSymlink, Linkname: "b.txt"})
		_, err := pool.BuildManifests(t.Context(), renderer.SourceRequest{Archive: archive})
		_ = wantFailure(t, err, "a.yaml: is not a regular file")
	})
}
