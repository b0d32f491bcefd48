package integration

import (
	"encoding/base64"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/chartserver"
)

// passwordCopyTemplate keeps a generated password, and copies it into a key and a value of the ConfigMap x.
const passwordCopyTemplate = `
{{- $password := dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "db") }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: {{ $password | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: x}
data:
  value: {{ .Values.value | quote }}
  {{ $password | b64dec | quote }}: "dsn={{ $password | b64dec }}"
{{- with .Values.lookIn }}{{ $_ := lookup "v1" "Secret" . "db" }}{{ end }}
`

var _ = Describe("A chart in a cluster", mainSpecs, func() {
	var repository *chartserver.Repository
	BeforeEach(func() {
		repository = chartserver.NewRepository(chartserver.Options{})
		DeferCleanup(repository.Close)
		patch(hub, namespace(ns), "metadata: {annotations: {fedstack.io/allowed-sources: %q}}", repository.URL())
	})
	push := func(version string, files map[string]string) {
		repository.PushChart("app", version, chartserver.Chart("app", version, files))
	}
	chart := func(version, values string) (m Member) {
		GinkgoHelper()
		Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{name: app, chart: {url: %q, name: app, version: %s, values: %s}}", repository.URL(), version, values), &m)).To(Succeed())
		return m
	}

	It("looks up only what a confined stack may read, and has what it read redacted", func() {
		revokeClusterAccess()
		push("1.0.0", map[string]string{"templates/all.yaml": passwordCopyTemplate})
		password := func() string {
			decoded, err := base64.StdEncoding.DecodeString(tree.String(get(a, secret("db", "")).Object, "data", "password"))
			Expect(err).NotTo(HaveOccurred())
			return string(decoded)
		}

		By("rendering before the tenant has a namespace or a RoleBinding")
		stack := deploy(chart("1.0.0", "{value: first}"))
		awaitReady(stack)
		generated := password()

		By("refusing another namespace, and a ServiceAccount that may not read")
		setMembers(stack, chart("1.0.0", "{value: second, lookIn: kube-system}"))
		awaitState(stack, a, v1alpha1.StateFailed, "cannot look up", "beyond the stack's namespace")
		edit(stack, func(spec *Spec) {
			spec.ServiceAccountName, spec.Members = "nobody", []Member{chart("1.0.0", "{value: third}")}
		})
		awaitState(stack, a, v1alpha1.StateFailed, "cannot look up", ns+":nobody to get secrets")
		Expect(valueOf(a, "x")).To(Equal("first"))

		By("redacting a webhook that quotes the copy")
		disableWebhook := installWebhook(a, func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
			if request.Name == "x" {
				return deny("too weak: " + generated)
			}
			return allow()
		})
		edit(stack, func(spec *Spec) {
			spec.ServiceAccountName, spec.Members = "", []Member{chart("1.0.0", "{value: fourth}")}
		})
		awaitState(stack, a, v1alpha1.StateFailed, "ConfigMap "+ns+"/x", "too weak: [redacted]")
		disableWebhook()
		awaitReady(stack)
		Expect(password()).To(Equal(generated))

		By("redacting the path of a repair")
		patch(a, configMap("x", ""), "data: {%q: drifted}", generated)
		Eventually(repairEvents).Should(ContainElement(ContainSubstring(".data.[redacted] was set by someone")))
		Expect(run("kubectl get federatedstacks,stackbindings,events -o yaml -n "+ns) + controllerLog()).NotTo(ContainSubstring(generated))
	})

	It("uses another stack's CRD as it is, takes it over when that stack goes, and leaves it and the namespace that it made", func() {
		widgets := crd("Widget", "widgets")
		DeferCleanup(remove, a, widgets)
		for version, fields := range map[string]string{"1.0.0": "a: {type: string}", "2.0.0": "a: {type: string}, b: {type: string}"} {
			versions := parse("{kind: List, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}]}", fields)
			push(version, map[string]string{
				"crds/widgets.yaml":     string(raw(with(widgets, versions.Object["versions"], "spec", "versions")).Raw),
				"templates/widget.yaml": fmt.Sprintf("apiVersion: %s/v1\nkind: Widget\nmetadata: {name: {{ .Values.name }}}", specGroup()),
			})
		}
		fields := func() tree.Map {
			return tree.Object(tree.Objects(get(a, widgets).Object, "spec", "versions")[0], "schema", "openAPIV3Schema", "properties")
		}
		first := createStack("first", Spec{Placement: on(a), Members: []Member{chart("1.0.0", "{name: first}")}})
		awaitReady(first)
		uid := get(a, widgets).GetUID()

		elsewhere := chart("2.0.0", "{name: second}")
		elsewhere.Chart.Namespace = ns + "-release"
		second := createStack("second", Spec{Placement: on(a), Members: []Member{elsewhere}})
		awaitReady(second)
		get(a, inNamespace(customResource("Widget", "second"), ns+"-release"))
		Eventually(status(second)).Should(HaveField("Warnings", ConsistOf(And(HaveField("Reason", "CRDNotUpgraded"), HaveField("Message", ContainSubstring("v1 .b"))))))
		Expect(fields()).To(HaveLen(1))

		deleteStack(first)
		awaitGone(first)
		Eventually(fields).Should(HaveLen(2))
		Eventually(status(second)).Should(And(haveCondition(v1alpha1.ConditionReady), HaveField("Warnings", BeEmpty())))

		edit(second, func(spec *Spec) { spec.Members[0].OnRemoval = v1alpha1.RemovalDelete })
		deleteStack(second)
		awaitGone(second)
		Expect(get(a, widgets).GetUID()).To(Equal(uid))
		get(a, namespace(ns+"-release"))
	})
})
