package renders

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

// The files in testdata are as hubs store them, and the hashes below are in the claims of objects. If one changes, an
// upgrade makes a new revision of every stack with a chart, renders it again, or rewrites its objects.

// everyChartField is a spec that sets every field of a chart and of an artifact.
const everyChartField = `
members:
- name: db
  chart:
    url: https://charts.example.com
    name: db
    version: 1.x
    interval: 1h
    secretRef: {name: pull}
    releaseName: main
    namespace: data
    values: {timeout: 21600000, cluster: $(fedstack.cluster.name), unset: null}
    valuesFrom: [{kind: Secret, name: db, key: values.yaml}]
    allowEmpty: true
  overrides: [{clusterName: eu, values: {size: large}}]
- name: app
  dependsOn: [db]
  artifact: {sourceRef: {kind: GitRepository, name: shop}, path: deploy}
`

var storedCluster = scheduler.Cluster{Name: "eu"}

func storedFile(name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	return []byte(strings.TrimSuffix(string(content), "\n")), err
}

// makeStoredForms compiles everyChartField, and renders its chart into an own part and a common one.
func makeStoredForms(t *testing.T) (*plan.Revision, *plan.RenderedChart) {
	t.Helper()
	g, stack := NewWithT(t), testkit.Stack(t, "app", everyChartField)
	secret := func(password string) json.RawMessage {
		return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"main"},"stringData":{"password":%q}}`, password)
	}
	large := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"main"},"data":{"padding":%q}}`, strings.Repeat("-", 4<<10))
	hook := json.RawMessage(`{"apiVersion":"batch/v1","kind":"Job","metadata":{"generateName":"migrate-","annotations":{"argocd.argoproj.io/hook":"PreSync"}}}`)
	crds := []json.RawMessage{json.RawMessage(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"backups.example.com"}}`)}

	artifact := plan.SourceObjects{"app": {testkit.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}").Object}}
	revision, err := plan.CompileWith(stack, plan.Sources{Objects: artifact, Packages: map[string]plan.Package{
		"db": {
			Origin: plan.Origin{Name: "db", Version: "1.2.3", Digest: "sha256:01"}, Archive: []byte("archive"),
			ValuesFrom: []plan.ValuesLayer{{Values: tree.Map{"user": "admin"}, Secret: true}},
		},
		"app": {Origin: plan.Origin{Commit: "main@sha1:02", SourceDigest: "sha256:03"}},
	}})
	g.Expect(err).NotTo(HaveOccurred())
	revision, err = revision.WithOutlines(stack, map[string]plan.ChartOutline{"db": {Objects: []json.RawMessage{secret("outline"), large, hook}, CRDs: crds}})
	g.Expect(err).NotTo(HaveOccurred())
	input, _ := revision.ChartInput("db", storedCluster)
	facts := plan.RenderFacts{Upgrade: true, Revision: 2, KubeVersion: "v1.34.0", APIs: map[string]bool{"example.com/v1": false}, Secrets: []string{"data/main"}}
	render, err := plan.NewRenderedChart(revision.Stack(), input, []json.RawMessage{secret("generated"), large, hook}, crds, facts, []byte("key"))
	g.Expect(err).NotTo(HaveOccurred())
	return revision, render
}

func TestTheSameContentIsStoredAsItAlwaysWas(t *testing.T) {
	g := NewWithT(t)
	revision, render := makeStoredForms(t)
	expectStored := func(name string, encoded []byte, err error) {
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(storedFile(name)).To(WithTransform(func(stored []byte) string { return string(stored) }, Equal(string(encoded))), name)
	}
	encoded, err := revision.Encode()
	expectStored("revision", encoded, err)
	g.Expect(render.PartHashes()).To(HaveLen(2))
	for _, hash := range render.PartHashes() {
		encoded, err = render.EncodePart(hash)
		expectStored("render-"+hash, encoded, err)
	}
	binding := &v1alpha1.StackBinding{}
	Record{
		{Group: render.HookGroup(), Hash: render.Hash(), Common: render.CommonHash(), Revision: 2, Request: 7, Ready: true, Installed: true},
		{Group: render.HookGroup(), Hash: "0123456789abcdef0123", Revision: 1, RetiredAt: 2},
	}.Store(binding)
	expectStored("record", []byte(binding.Annotations["fedstack.io/renders"]), nil)
}

func TestWhatIsStoredNeedsNoRenderAndKeepsItsHashes(t *testing.T) {
	g := NewWithT(t)
	encoded, err := storedFile("revision")
	g.Expect(err).NotTo(HaveOccurred())
	revision, err := plan.DecodeRevision(encoded)
	g.Expect(err).NotTo(HaveOccurred())
	record, err := storedFile("record")
	g.Expect(err).NotTo(HaveOccurred())
	binding := &v1alpha1.StackBinding{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"fedstack.io/renders": string(record)}}}
	current := &plan.AssignedRevision{Content: revision, Assignment: v1alpha1.Assignment{Revision: revision.Hash, Number: 2}}
	opened, err := Open(binding, current, func(hash string) (*plan.RenderedChart, error) {
		return plan.DecodeRenderedChart(revision.Stack(), hash, func(hash string) ([]byte, error) { return storedFile("render-" + hash) })
	})
	g.Expect(err).NotTo(HaveOccurred())

	rendered := plan.Render(plan.RenderInput{Stack: revision.Stack(), Cluster: storedCluster.Name, Catalog: testkit.Catalog(), Current: current, Renders: opened.ChartRenders})
	g.Expect(rendered.RenderErrors).To(BeEmpty())
	g.Expect(rendered.Members).To(HaveEach(HaveField("Unrendered", false)))
	lines := []string{"revision " + revision.Hash}
	for _, node := range rendered.Desired {
		lines = append(lines, node.HookGroup+" "+node.ID.Key()+" "+node.Hash)
	}
	g.Expect(lines).To(Equal(strings.Split(`revision f2491b9277b1e15abb53
chart/data/main apiextensions.k8s.io/CustomResourceDefinition//backups.example.com b2b3a35b9b437e6d2fb2
chart/data/main /ConfigMap/data/main 95c3939b522b3f0e6195
chart/data/main batch/Job/data/migrate-b9150 9ab324a80bdb3d099acd
chart/data/main /Secret/data/main dae55e82f99f0152e0f1
artifact/app /ConfigMap/shop/app a43101801056565094d3`, "\n")))
}
