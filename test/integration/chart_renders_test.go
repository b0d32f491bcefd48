package integration

import (
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// storeChart has a password that it looks up, a value that is random in each render, and an optional object.
var storeChart = map[string]string{
	"values.yaml": "value: default\nextra: ''\n",
	"templates/password.yaml": `{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {value: {{ if $old }}{{ $old.data.value }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}}`,
	"templates/config.yaml": `{{- if eq .Values.value "bad" }}
{{ fail "value is bad" }}
{{- end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {value: {{ quote .Values.value }}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {value: {{ randAlphaNum 16 | quote }}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: release}, data: {value: '{{ .Release.IsUpgrade }} {{ .Release.Revision }} $(fedstack.cluster.name)'}}
{{- with .Values.extra }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}}, data: {value: extra}}
{{- end }}`,
}

var _ = Describe("A chart's renders", func() {
	store := func(values string) Member {
		return withChartValues(archivedChart("store", "1.0.0", storeChart), values)
	}
	password := func(cluster *sandbox.Cluster) string { return secretValueOf(cluster, "password", "value") }
	extraIn := func(cluster *sandbox.Cluster, name string) []v1alpha1.Override {
		return []v1alpha1.Override{{ClusterName: cluster.Name, Values: chartValues("{extra: " + name + "}")}}
	}

	It("are made once for each cluster, and last through restarts, upgrades, rollbacks and a lost binding", func() {
		chart := store("{value: $(fedstack.cluster.name)}")
		chart.Overrides, chart.DependsOn = extraIn(b, "only-b"), []string{"gate"}
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{gatedMember("gate", "1"), chart, member(configMap("after", "1"), "store")}})
		awaitState(stack, a, v1alpha1.StateWaiting, "gate")
		Expect(storedRendersOf(stack)).To(BeEmpty())
		log := recordWrites(a)
		openGate(a, "gate", "1")
		openGate(b, "gate", "1")
		awaitReady(stack)
		Expect(log.created()).To(HaveExactElements(Not(Equal("after")), Not(Equal("after")), Not(Equal("after")), Not(Equal("after")), "after"))
		Expect([]string{valueOf(a, "x"), valueOf(b, "x"), valueOf(b, "only-b")}).To(Equal([]string{a.Name, b.Name, "extra"}))
		Expect(find(a, configMap("only-b", ""))).To(BeNil())
		Expect(valueOf(a, "release")).To(Equal("false 1 $(fedstack.cluster.name)"))
		first, random := password(b), valueOf(b, "random")
		Expect(password(a)).NotTo(Equal(first))

		By("restarting, and renaming the member")
		log = recordWrites(b)
		restartController()
		awaitSync(stack)
		edit(stack, func(spec *Spec) { spec.Members[1].Name, spec.Members[2].DependsOn = "renamed", []string{"renamed"} })
		awaitReady(stack)
		Expect(log.attempted()).To(BeEmpty())

		By("upgrading while the password is deleted")
		fleet.StopController()
		remove(b, secret("password", ""))
		edit(stack, func(spec *Spec) { spec.Members[1].Overrides = extraIn(b, "second") })
		log = recordWrites(a)
		startController()
		awaitReady(stack)
		Expect(password(b)).To(Equal(first))
		Expect(valueOf(b, "random")).NotTo(Equal(random))
		Expect(valueOf(b, "release")).To(HavePrefix("true 2"))
		Expect(find(b, configMap("only-b", ""))).To(BeNil())
		Expect(log.attempted()).To(BeEmpty(), "the values of this cluster are the same")
		Eventually(bindingsOf).WithArguments(stack).Should(ContainElement(HaveField("Annotations", HaveKeyWithValue(renders.Annotation, ContainSubstring("retiredAt")))))

		By("rolling back after a restart")
		restartController()
		rolloutCommand("undo", stack)
		Eventually(find).WithArguments(b, configMap("second", "")).Should(BeNil())
		Expect([]string{password(b), valueOf(b, "random"), valueOf(b, "only-b")}).To(Equal([]string{first, random, "extra"}))

		By("losing the bindings, and deleting the stack")
		fleet.StopController()
		for _, binding := range bindingsOf(stack) {
			patch(hub, parse("{apiVersion: fedstack.io/v1alpha1, kind: StackBinding, metadata: {name: %s}}", binding.Name), "metadata: {finalizers: null}")
			Expect(hub.Client.Delete(ctx, &binding)).To(Succeed())
		}
		startController()
		Eventually(bindingsOf).WithArguments(stack).Should(And(HaveLen(2), HaveEach(HaveField("Status.State", v1alpha1.StateReady))))
		Expect(valueOf(b, "random")).To(Equal(random))
		deleteStack(stack)
		awaitGone(stack)
		Expect(find(b, configMap("only-b", ""))).To(BeNil())
		Expect(find(b, secret("password", ""))).To(BeNil())
		Expect(storedRendersOf(stack)).To(BeEmpty())
	})

	It("are those of an install in a cluster that the stack has left, and returns to", func() {
		first := member(configMap("first", "1"))
		chart := store("{value: old}")
		chart.DependsOn = []string{"first"}
		stack := deploy(first, chart)
		awaitReady(stack)
		edit(stack, func(spec *Spec) { spec.Placement = on(b) })
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Spec.Cluster", b.Name)))

		edit(stack, func(spec *Spec) {
			spec.Placement, spec.Members[1].Chart.Values = on(a), chartValues("{value: new}")
		})
		awaitReady(stack)
		Expect(valueOf(a, "release")).To(HavePrefix("false 1"))
	})

	It("keep the old objects when they fail or are empty, and are made again on request or when lost", func() {
		stack := deploy(store("{value: first, extra: old}"), member(configMap("other", "1")))
		awaitReady(stack)
		first, random := password(a), valueOf(a, "random")

		setMembers(stack, store("{value: bad}"), member(configMap("other", "2")))
		awaitState(stack, a, v1alpha1.StateFailed, "store: the chart does not render", "templates/config.yaml:2", "value is bad")
		Expect(valueOf(a, "other")).To(Equal("2"))
		patch(a, configMap("x", ""), "data: {value: drifted}")
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("first"))
		Expect(valueOf(a, "old")).To(Equal("extra"))

		empty := archivedChart("store", "2.0.0", map[string]string{"templates/nothing.yaml": "# nothing"})
		setMembers(stack, empty)
		awaitState(stack, a, v1alpha1.StateFailed, "yields no objects", "allowEmpty")
		setMembers(stack, store("{value: first, extra: old}"))
		awaitReady(stack)
		Expect(valueOf(a, "random")).To(Equal(random))

		run("fedstackctl retry app --render -n " + ns)
		Eventually(valueOf).WithArguments(a, "random").ShouldNot(Equal(random))
		awaitReady(stack)

		By("deleting the stored renders, and changing the values")
		fleet.StopController()
		for _, stored := range storedRendersOf(stack) {
			Expect(hub.Client.Delete(ctx, &stored)).To(Succeed())
		}
		setMembers(stack, store("{value: last}"))
		startController()
		awaitReady(stack)
		Expect([]string{password(a), valueOf(a, "x")}).To(Equal([]string{first, "last"}))
		Expect(find(a, configMap("old", ""))).To(BeNil())

		empty.Chart.AllowEmpty = true
		setMembers(stack, empty)
		awaitReady(stack)
		Expect(find(a, configMap("x", ""))).To(BeNil())
	})

	It("see the cluster's APIs, warn when those change, and take patches, shares and handovers like other objects", func() {
		grantClusterAccess(ns)
		giver := createStack("giver", Spec{Placement: on(a), Members: []Member{member(configMap("x", "given")), member(configMap("stays", "1"))}})
		awaitReady(giver)
		uid := get(a, configMap("x", "")).GetUID()

		files := maps.Clone(storeChart)
		files["templates/web.yaml"] = manifests(deployment("web", "example.org/web"))
		files["templates/apis.yaml"] = `{apiVersion: v1, kind: ConfigMap, metadata: {name: apis}, data: {value: '{{ .Capabilities.APIVersions.Has "` + specGroup() + `/v1/Widget" }}'}}`
		chart := archivedChart("store", "1.0.0", files)
		chart.Replicas, chart.Dependencies = &v1alpha1.Replicas{Total: 3}, inCluster(configMap("go", ""))
		chart.Overrides = []v1alpha1.Override{{Images: []v1alpha1.ImageRewrite{{From: "example.org/", To: "$(fedstack.cluster.name).example/"}}}}
		stack := deploy(chart)
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Status.State", v1alpha1.StateWaiting)))
		setMembers(giver, member(configMap("stays", "1")))
		awaitState(giver, a, v1alpha1.StateRemoving, "may be taken over")
		create(a, configMap("go", "1"))
		awaitReady(stack, giver)
		Expect(get(a, configMap("x", "")).GetUID()).To(Equal(uid))
		web := get(a, deployment("web", ""))
		Expect(tree.Int(web.Object, "spec", "replicas")).To(BeEquivalentTo(3))
		Expect(firstContainer(web)).To(HaveKeyWithValue("image", a.Name+".example/web"))
		Expect([]string{valueOf(a, "apis"), valueOf(a, "release")}).To(HaveExactElements("false", HaveSuffix("$(fedstack.cluster.name)")))

		createForSpec(a, crd("Widget", "widgets"))
		Eventually(status(stack)).Should(haveWarning("RenderOutdated", "Widget"))
		Expect(valueOf(a, "apis")).To(Equal("false"))
		run("fedstackctl retry app --render -n " + ns)
		Eventually(valueOf).WithArguments(a, "apis").Should(Equal("true"))
		Eventually(status(stack)).Should(HaveField("Warnings", BeEmpty()))
	})
})
