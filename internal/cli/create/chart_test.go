package create

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/chartinput"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/test/chartserver"
)

func chartAt(t *testing.T, url, version string, set ...string) *Chart {
	t.Helper()
	reference, err := chartinput.ParseReference(url, "", version)
	if err != nil {
		t.Fatal(err)
	}
	return &Chart{Reference: reference, Values: chartinput.Values{Set: set}}
}

func localChart(t *testing.T, name string, files map[string]string) *Chart {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chart.tgz")
	if err := os.WriteFile(path, chartserver.Chart(name, "1.0.0", files), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := chartinput.Load(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return &Chart{Package: loaded}
}

func (h *history) expectMembers(written string) {
	h.t.Helper()
	var want []v1alpha1.Member
	if err := yaml.UnmarshalStrict([]byte(written), &want); err != nil {
		h.t.Fatal(err)
	}
	if !reflect.DeepEqual(h.Stack.Spec.Members, want) {
		got, _ := yaml.Marshal(h.Stack.Spec.Members)
		h.t.Errorf("got\n%s\nwant %s", got, written)
	}
}

func (h *history) expectWarning(part string) {
	h.t.Helper()
	if !strings.Contains(strings.Join(h.Warnings, "\n"), part) {
		h.t.Errorf("no warning has %q: %q", part, h.Warnings)
	}
}

func TestARerunKeepsWhatItIsNotGiven(t *testing.T) {
	const url = "oci://example.com/db"
	h, first := newHistory(t), chartAt(t, url, "1.x", "a=1,b=1")
	first.PullSecret, first.PlainHTTP, first.Adopt, first.ReleaseName = new("pull"), new(true), new(true), "main"
	h.wrap(Options{Chart: first, TargetNamespace: "data"})
	h.edit("db", "name: renamed, onRemoval: Keep, chart: {interval: 1h}")
	const settings = "name: renamed, onRemoval: Keep, ownership: Adopt, chart: {interval: 1h, releaseName: main, namespace: data, "
	const location = "url: '" + url + "', version: 1.x, secretRef: {name: pull}, insecure: true"

	h.wrap(Options{Chart: chartAt(t, url, "")})
	h.expectMembers("[{" + settings + location + ", values: {a: 1, b: 1}}}]")

	h.wrap(Options{Chart: chartAt(t, url, "", "a=2")})
	h.expectMembers("[{" + settings + location + ", values: {a: 2}}}]")
	h.expectWarning("no longer has the values b")

	reuse := chartAt(t, url, "", "password=x")
	reuse.Values.Reuse = true
	h.wrap(Options{Chart: reuse})
	h.expectMembers("[{" + settings + location + ", values: {a: 2, password: x}}}]")
	h.expectWarning("can read the values password")
	if got := h.ChangedSettings(); !reflect.DeepEqual(got, []string{"renamed.chart.values"}) {
		t.Errorf("the changed settings are %q", got)
	}

	moved := chartAt(t, "https://example.org/db", "")
	moved.Values.Reset = true
	h.wrap(Options{Chart: moved})
	h.expectMembers("[{" + settings + "url: 'https://example.org', name: db, version: 1.x}}]")
	h.expectWarning("no longer uses the pull secret pull")
}

func TestAnotherChartNeedsAMember(t *testing.T) {
	h := newHistory(t)
	h.wrap(Options{Chart: chartAt(t, "oci://example.com/db", "1.x")})
	other := chartAt(t, "oci://example.com/web", "")
	if _, err := h.tryWrap(Options{Chart: other}); err == nil || !strings.Contains(err.Error(), "pass --member db to replace it, or --member web to add") {
		t.Errorf("got %v", err)
	}
	other.Member = "db"
	h.wrap(Options{Chart: other})
	h.expectMembers("[{name: db, chart: {url: 'oci://example.com/web'}}]")
	h.expectWarning("every new version")
}

func TestTheFirstChartReplacesWrappedManifests(t *testing.T) {
	const config, secret = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "{apiVersion: v1, kind: Secret, metadata: {name: a}}"
	h := newHistory(t, config, secret, "{apiVersion: v1, kind: Service, metadata: {name: a}}")
	h.edit("service-a", "name: by-hand")
	names := func() string { return strings.Join(sets.List(namesOf(h.Stack.Spec.Members)), " ") }
	chart := Options{Chart: chartAt(t, "oci://example.com/db", "1.x")}
	if h.wrap(chart); names() != "by-hand db" || len(h.Bundles) > 0 {
		t.Errorf("the first chart left %s", names())
	}
	if h.wrap(Options{}, config); names() != "configmap-a db" {
		t.Errorf("manifests left %s", names())
	}
	if h.wrap(chart); names() != "configmap-a db" {
		t.Errorf("a rerun with the chart left %s", names())
	}
}

func TestAChartTakesTheSettingsOfABase(t *testing.T) {
	base, err := ReadBase(documentsOf(t, []string{`{apiVersion: fedstack.io/v1alpha1, kind: FederatedStack, spec: {members: [
		{name: app, dependsOn: [db], chart: {values: {a: 1, b: 1}}}, {name: db, chart: {url: "oci://example.com/db"}}]}}`})[0], "app")
	if err != nil {
		t.Fatal(err)
	}
	h := newHistory(t)
	for _, version := range []string{"2.x", ""} {
		h.wrap(Options{Base: base, Chart: chartAt(t, "oci://example.com/web", version, "b=2")})
		h.expectMembers(`[{name: app, dependsOn: [db], chart: {url: "oci://example.com/web", version: 2.x, values: {a: 1, b: 2}}},
			{name: db, chart: {url: "oci://example.com/db"}}]`)
	}
}

func TestAnArchiveIsStoredInPieces(t *testing.T) {
	noise := make([]byte, 3*targetBundleBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	h, large := newHistory(t), localChart(t, "web", map[string]string{"files/noise": string(noise)})
	h.wrap(Options{Chart: large})
	first := *h.Chart().Archive
	h.existingBundles = indexBundles(h.Bundles)
	if len(first.Names) != 4 || first.Digest != source.Digest(h.Bundles) || !bytes.Equal(h.storedArchive(&first), large.Package.Archive) {
		t.Errorf("got %+v", first)
	}

	recompressed := *large.Package
	var buffer bytes.Buffer
	reader, _ := gzip.NewReader(bytes.NewReader(recompressed.Archive))
	writer, _ := gzip.NewWriterLevel(&buffer, gzip.NoCompression)
	if _, err := io.Copy(writer, reader); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	recompressed.Archive = buffer.Bytes()
	if h.wrap(Options{Chart: &Chart{Package: &recompressed}}); !reflect.DeepEqual(*h.Chart().Archive, first) {
		t.Errorf("the same files, compressed differently, gave %+v", h.Chart().Archive)
	}

	if h.wrap(Options{Chart: localChart(t, "web", nil)}); len(h.Bundles) != 1 || h.Bundles[0].GetName() == first.Names[0] {
		t.Errorf("other files gave %+v", h.Chart().Archive)
	}
	if h.wrap(Options{Chart: large}); !reflect.DeepEqual(*h.Chart().Archive, first) {
		t.Errorf("the first files again gave %+v", h.Chart().Archive)
	}
}
