package integration

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// tracesOf returns the forms in which a secret could show: itself, encoded once or twice at any offset, or hashed.
func tracesOf(secret string) []string {
	traces := []string{secret, secret[2:], url.QueryEscape(secret), strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]")}
	for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret))} {
		traces = append(traces, hex.EncodeToString([]byte(form)))
		for offset := range 3 {
			encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("-", offset) + form))
			traces = append(traces, encoded[4:len(encoded)-4])
		}
		for _, hashed := range []string{form, `"` + form + `"`} {
			traces = append(traces, fmt.Sprintf("%.6x", sha256.Sum256([]byte(hashed))), fmt.Sprintf("%.6x", sha1.Sum([]byte(hashed))), fmt.Sprintf("%.6x", md5.Sum([]byte(hashed))))
		}
	}
	return traces
}

var _ = Describe("A sensitive value", Label("values"), func() {
	source := func(fields string) Member {
		return withYAML(sharedMember(parse("{apiVersion: v1, kind: Secret, metadata: {name: source}}")), "outputs: [{name: out, value: self.data.value, %s}]", fields)
	}
	copyOf := func(fields string) Member {
		return withYAML(member(parse("{apiVersion: v1, kind: Secret, metadata: {name: copy}, data: {value: $(fedstack.inputs.in)}}")),
			"inputs: [{name: in, member: source, output: out, %s}]", fields)
	}

	It("is in no status, Event, log or command's output, in any encoding", runsLong, func() {
		const first, second, third = "Qx7vTk29-first/pw", "Zr4mWb81-second/pw", "Hn6cYd53-third/pw"
		create(a, secret("source", first))
		chart := withYAML(withChartValues(archivedChart("web", "1.0.0", map[string]string{
			"templates/all.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {value: {{ .Values.password | quote }}, coded: {{ .Values.password | b64enc | quote }}, plain: shown}}`,
		}), "{password: $(fedstack.inputs.in)}"), `inputs: [{name: in, member: source, output: out, value: "base64.decode(self)"}],
			outputs: [{name: echo, value: self.data.value}, {name: name, value: self.metadata.name},
				{name: typo, value: self.data.value, target: {name: other}}]`)
		base := createStack("base", Spec{Placement: on(a, b), Members: []Member{withPlacement(source(""), a), copyOf(""), chart}})
		awaitReady(base)
		Expect([]string{secretValueOf(a, "copy", "value"), secretValueOf(b, "copy", "value"), valueOf(b, "x")}).To(HaveEach(first))
		Eventually(status(base)).Should(haveWarning("OutputMatchesNoObject", "output typo"))
		Expect(run("fedstackctl status base --cluster a -n " + ns)).To(containAll([]string{"web: output echo = (sensitive)", `web: output name = "x"`, "web: output typo has no value yet"}))

		By("giving it to consumers that fail over it")
		broken := createStack("broken", Spec{Placement: on(c), Members: []Member{
			withYAML(member(configMap("leak", "$(fedstack.inputs.in)")), "inputs: [{name: in, stack: base, member: web, output: echo}]"),
			copyOf(`stack: base, value: "{'a': 1}[self]"`),
			withYAML(member(secret("number", "$(fedstack.inputs.in)")), `inputs: [{name: in, stack: base, member: source, output: out, value: "timestamp(self)"}]`),
			withYAML(member(secret("refused", "$(fedstack.inputs.in)")), "inputs: [{name: in, stack: base, member: source, output: out}]"),
		}})
		installWebhook(c, func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
			return deny(fmt.Sprintf("too weak: %s", request.Object.Raw))
		})
		patch(a, secret("source", ""), "stringData: {value: %q}", second)
		Eventually(func() (messages []string) {
			for _, member := range bindingIn(broken, c).Status.Members {
				messages = append(messages, member.Message)
			}
			return messages
		}).Should(ConsistOf(ContainSubstring("input in is sensitive"), ContainSubstring("a field is missing"), ContainSubstring("evaluation failed"), ContainSubstring("too weak")))
		Eventually(valueOf).WithArguments(b, "x").Should(Equal(second))
		patch(b, secret("copy", ""), "stringData: {value: drifted}")
		Eventually(secretValueOf).WithArguments(b, "copy", "value").Should(Equal(second))

		By("leaving a change pending, for diff to show")
		edit(base, func(spec *Spec) { spec.Suspend = true })
		awaitState(base, b, v1alpha1.StateSuspended)
		patch(a, secret("source", ""), "stringData: {value: %q}", third)
		awaitState(base, b, v1alpha1.StateSuspended, "copy has a pending update")
		_, printed := diff(base)
		Expect(printed).To(containAll([]string{"update Secret", "update ConfigMap", "# input in = (sensitive), from output out of source in a", "plain: shown"}))
		_, failing := diff(broken)
		Expect(failing).To(ContainSubstring("member leak will fail"))
		printed += failing + controllerLog() + run("kubectl get events,fstack,stackbindings -o yaml -n "+ns)
		for _, command := range []string{
			"status base", "status base -o json --cluster a", "status broken", "graph base", "rollout history base",
			"render base --cluster a", "render base --cluster b -o json", "render broken --cluster c",
		} {
			printed += run("fedstackctl " + command + " -n " + ns)
		}
		for _, stored := range append(storedValuesOf(base), storedValuesOf(broken)...) {
			printed += fmt.Sprint(stored.ObjectMeta)
		}
		printed += fmt.Sprint(get(b, secret("copy", "")).GetAnnotations(), get(b, configMap("x", "")).GetAnnotations())
		for _, value := range []string{first, second, third} {
			for _, trace := range tracesOf(value) {
				Expect(strings.Contains(printed, trace)).To(BeFalse(), "found %s of %s", trace, value)
			}
		}
	})

	It("is stored once, put back when it is deleted, and deleted when no cluster has it", func() {
		create(a, secret("source", "first"))
		stack := createStack("app", Spec{Placement: on(a, b, c), Members: []Member{withPlacement(source(""), a), withPlacement(copyOf(""), b, c)}})
		awaitReady(stack)
		// One is the output, and the other the input, which also says where it is from.
		stored := storedValuesOf(stack)
		Expect(stored).To(HaveLen(2))
		log := recordWrites(b)
		fleet.StopController()
		for _, lost := range stored {
			Expect(hub.Client.Delete(ctx, &lost)).To(Succeed())
		}
		startController()
		Eventually(storedValuesOf).WithArguments(stack).Should(HaveLen(2))
		awaitSync(stack)
		awaitReady(stack)
		Expect(log.attempted()).To(BeEmpty())

		patch(a, secret("source", ""), "stringData: {value: second}")
		Eventually(secretValueOf).WithArguments(c, "copy", "value").Should(Equal("second"))
		Eventually(storedValuesOf).WithArguments(stack).Should(And(HaveLen(2), Not(ContainElement(HaveField("Name", BeElementOf(stored[0].Name, stored[1].Name))))))
	})

	It("goes only to the namespaces that it is exported to, for as long as it is", func() {
		platform, tenant := ns, newNamespace("tenant")
		create(a, secret("source", "first"))
		base := createStack("base", Spec{Placement: on(a), Members: []Member{source("")}})
		awaitReady(base)
		ns = tenant
		app := createStack("app", Spec{Placement: on(b), Members: []Member{copyOf("stack: base, namespace: " + platform)}})
		awaitState(app, b, v1alpha1.StateWaiting, "not exported to namespace "+tenant)
		setMembers(base, source("exportTo: ["+tenant+"]"))
		awaitReady(app)
		Expect(secretValueOf(b, "copy", "value")).To(Equal("first"))

		// The producer's cluster does not even get the revision that takes the export back.
		edit(base, func(spec *Spec) { spec.Members, spec.Suspend = []Member{source("")}, true })
		Eventually(status(app)).Should(haveWarning("InputKeepsLastValue", "not exported"))
		before := bindingIn(base, a).Status.SensitiveOutputs
		patch(a, inNamespace(secret("source", ""), platform), "stringData: {value: second}")
		Eventually(func() []v1alpha1.OutputStatus { return bindingIn(base, a).Status.SensitiveOutputs }).ShouldNot(ContainElement(HaveField("StoredAs", before[0].StoredAs)))
		awaitSync(app)
		Expect(secretValueOf(b, "copy", "value")).To(Equal("first"))

		By("not letting a confined consumer hold the removal")
		edit(base, func(spec *Spec) { spec.Suspend = false })
		deleteStack(base)
		awaitGone(base)
		Expect(secretValueOf(b, "copy", "value")).To(Equal("first"))
	})

	It("is not read, as no output is, for a stack whose ServiceAccount may not read its object", func() {
		create(a, configMap("source", "first"))
		role := parse("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: writer}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [create, patch, delete]}]}")
		create(a, role)
		create(a, parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: writer},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: writer}, subjects: [{kind: ServiceAccount, name: writer, namespace: %s}]}`, ns))
		shared := withYAML(sharedMember(parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: source}}")), "outputs: [{name: out, value: self.data.value}]")
		stack := createStack("app", Spec{Placement: on(a), ServiceAccountName: "writer", Members: []Member{shared, consumer("")}})
		awaitState(stack, a, v1alpha1.StateFailed, "writer may not get ConfigMap "+ns+"/source")
		Expect(valueOf(a, "x")).To(Equal("absent"))
		Expect(bindingIn(stack, a).Status.Outputs).To(ConsistOf(HaveField("Value", BeNil())))
		patch(a, role, "rules: [{apiGroups: [''], resources: [configmaps], verbs: ['*']}]")
		awaitReady(stack)
		Expect(valueOf(a, "x")).To(Equal("first"))
	})
})
