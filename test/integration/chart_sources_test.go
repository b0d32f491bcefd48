package integration

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/test/chartserver"
)

// versionedChartFiles make the ConfigMap x, whose value is the chart's version followed by .Values.suffix.
func versionedChartFiles(folder, version string) map[string]string {
	return map[string]string{
		folder + "/Chart.yaml":       "{apiVersion: v2, name: web, version: " + version + "}",
		folder + "/templates/x.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndata:\n  value: '{{ .Chart.Version }}{{ .Values.suffix }}'",
	}
}

func versionedChart(version string) []byte {
	return chartserver.Package(versionedChartFiles("web", version))
}

func memberFromYAML(format string, args ...any) (parsed Member) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &parsed)).To(Succeed())
	return parsed
}

func createPullSecret(namespace string, data map[string][]byte) {
	GinkgoHelper()
	Expect(hub.Client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pull"}, Data: data})).To(Succeed())
}

func beReadyWithSourceWarning(reason string, message ...string) types.GomegaMatcher {
	return And(haveCondition(v1alpha1.ConditionReady), HaveField("Warnings", ContainElement(And(
		HaveField("Reason", reason), HaveField("Message", And(containAll(message), Not(ContainSubstring(chartserver.FailureBody)))),
	))))
}

var _ = Describe("A chart's source", func() {
	It("takes a range through the stages, and is needed for no restart, edit, rollback or teardown", func() {
		registry := chartserver.NewRegistry(chartserver.Options{Username: "user", Password: "hunter2", TLS: true})
		DeferCleanup(registry.Close)
		registry.PushChart("web", "1.0.0", versionedChart("1.0.0"))
		registry.PushChart("web", "2.0.0", versionedChart("2.0.0"))
		createPullSecret(ns, registry.DockerConfigSecret())
		web := func(version, suffix string) Member {
			return memberFromYAML("{name: web, chart: {url: %q, version: %s, interval: 500ms, secretRef: {name: pull}, values: {suffix: %q}}}", registry.URL("web"), version, suffix)
		}
		stack := createStack("app", stagedSpec("", "approval: true", "", web("1.x", "")))
		promote := func(canary string) {
			GinkgoHelper()
			Eventually(valueOf).WithArguments(a, "x").Should(Equal(canary))
			awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
			Expect(valueOf(b, "x")).NotTo(Equal(canary))
			rolloutCommand("approve", stack)
			Eventually(valuesOfX).Should(Equal(strings.Join([]string{canary, canary, canary}, " ")))
			awaitReady(stack)
		}
		promote("1.0.0")
		registry.PushChart("web", "1.1.0", versionedChart("1.1.0"))
		promote("1.1.0")

		By("withdrawing the newest version")
		registry.Remove("web", "1.1.0")
		Eventually(status(stack)).Should(beReadyWithSourceWarning(source.ReasonVersionWithdrawn, "stays on web 1.1.0", "1.0.0"))

		By("restarting during an outage")
		registry.Fail(chartserver.Failure{Status: 503})
		Eventually(status(stack)).Should(beReadyWithSourceWarning(source.ReasonSourceUnavailable, "503"))
		Eventually(run).WithArguments("kubectl get events -n " + ns).Should(ContainSubstring(source.ReasonSourceUnavailable))
		fleet.KillController()
		log, hubLog, asked := recordWrites(a), recordWrites(hub), registry.Requests("")
		startController()
		Eventually(registry.Requests).WithArguments("").Should(BeNumerically(">", asked))
		awaitReady(createStack("sentinel", Spec{Placement: on(b), Members: []Member{member(configMap("sentinel", "1"))}}))
		Expect(log.attempted()).To(BeEmpty())
		Expect(hubLog.attempted()).NotTo(ContainElement(ContainSubstring("app")))

		By("editing and rolling back")
		setMembers(stack, web("1.x", "-edited"))
		Eventually(valuesOfX).Should(Equal("1.1.0-edited 1.1.0 1.1.0"))
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
		rolloutCommand("undo", stack)
		Eventually(valuesOfX).Should(Equal("1.1.0 1.1.0 1.1.0"))
		setMembers(stack, web("2.x", ""))
		Eventually(status(stack)).Should(haveReason(v1alpha1.ReasonWaitingForSource, "web waits for "+registry.URL("web"), "503"))

		deleteStack(stack)
		awaitGone(stack)
		Expect(valuesOfX()).To(Equal("absent absent absent"))
	})

	It("must be allowed for a tenant, which gets nothing by another's credentials", func() {
		repository := chartserver.NewRepository(chartserver.Options{Username: "user", Password: "hunter2"})
		DeferCleanup(repository.Close)
		repository.PushChart("web", "1.0.0", versionedChart("1.0.0"))
		web := func(fields string) Member {
			return memberFromYAML("{name: web, chart: {url: %q, name: web, %s}}", repository.URL(), fields)
		}
		tenant := newStack("app", Spec{Placement: on(a), Members: []Member{web("")}})
		tenant.Namespace = newNamespace("tenant")
		Expect(hub.Client.Create(ctx, tenant)).To(Succeed())
		awaitStalled(tenant, "member web", v1alpha1.AllowedSourcesAnnotation)
		Expect(repository.Requests("")).To(BeZero())

		createPullSecret(ns, repository.BasicAuthSecret())
		awaitReady(deploy(web("secretRef: {name: pull}")))
		patch(hub, namespace(tenant.Namespace), "metadata: {annotations: {%s: %q}}", v1alpha1.AllowedSourcesAnnotation, repository.URL())
		Eventually(status(tenant)).Should(haveReason(v1alpha1.ReasonWaitingForSource, "401"))
		Expect(status(tenant)(Default).Message).NotTo(ContainSubstring(chartserver.FailureBody))
		setMembers(tenant, web("secretRef: {name: pull}"))
		Eventually(status(tenant)).Should(haveReason(v1alpha1.ReasonWaitingForSource, "Secret pull on the hub (not found)"))
		createPullSecret(tenant.Namespace, repository.BasicAuthSecret())
		awaitReady(tenant)

		By("moving the entry to the controller's flag")
		patch(hub, namespace(tenant.Namespace), "metadata: {annotations: null}")
		awaitStalled(tenant, v1alpha1.AllowedSourcesAnnotation)
		Expect(find(a, inNamespace(configMap("x", ""), tenant.Namespace))).NotTo(BeNil())
		runControllerWith("--allowed-sources=oci://example.com," + repository.URL())
		awaitReady(tenant)
		Expect(status(tenant)(Default).Revision).To(Equal(int64(1)))
	})

	It("changes together with valuesFrom, in either order", func() {
		repository := chartserver.NewRepository(chartserver.Options{})
		DeferCleanup(repository.Close)
		for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
			repository.PushChart("web", version, versionedChart(version))
		}
		web := func(version string) Member {
			return memberFromYAML("{name: web, chart: {url: %q, name: web, version: %s, valuesFrom: [{kind: ConfigMap, name: values, key: value}]}}", repository.URL(), version)
		}
		setValues := func(suffix string) {
			GinkgoHelper()
			values := client.RawPatch("application/merge-patch+json", raw(map[string]any{"data": map[string]string{"value": "\ufeffsuffix: " + suffix + "\r\n"}}).Raw)
			Expect(hub.Client.Patch(ctx, inNamespace(configMap("values", ""), ns), values)).To(Succeed())
		}
		expectRevision := func(stack *Stack, number int64, value string) {
			GinkgoHelper()
			Eventually(valueOf).WithArguments(a, "x").Should(Equal(value))
			awaitReady(stack)
			Expect(status(stack)(Default).Revision).To(Equal(number))
		}
		create(hub, configMap("values", "suffix: a"))
		stack := deploy(web("1.0.0"))
		expectRevision(stack, 1, "1.0.0a")

		repository.Fail(chartserver.Failure{Status: 503, Times: 1, RetryAfter: "2"})
		setValues("b")
		setMembers(stack, web("2.0.0"))
		expectRevision(stack, 2, "2.0.0b")
		setMembers(stack, web("3.0.0"))
		setValues("c")
		expectRevision(stack, 3, "3.0.0c")
	})

	It("can be a Flux source, whose artifacts are checked and outlived", func() {
		server := chartserver.NewRepository(chartserver.Options{})
		DeferCleanup(server.Close)
		revokeClusterAccess()
		stack := deploy(
			memberFromYAML("{name: web, chart: {sourceRef: {kind: GitRepository, name: git}, path: charts/web}}"),
			memberFromYAML("{name: app, artifact: {sourceRef: {kind: GitRepository, name: git}, path: ./deploy}}"),
		)
		Eventually(status(stack)).Should(haveReason(v1alpha1.ReasonWaitingForSource, "GitRepository", "is not served"))

		createForSpec(hub, parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gitrepositories.source.toolkit.fluxcd.io},
  spec: {group: source.toolkit.fluxcd.io, scope: Namespaced, names: {kind: GitRepository, plural: gitrepositories},
    versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`))
		Eventually(status(stack)).Should(haveReason(v1alpha1.ReasonWaitingForSource, "GitRepository git on the hub (not found)"))
		git := parse("{apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: GitRepository, metadata: {name: git}}")
		create(hub, git)
		commit := func(name, version, file, content string) {
			GinkgoHelper()
			files := versionedChartFiles("charts/web", version)
			files["README.md"], files["deploy/"+file] = name, content
			archive := chartserver.Package(files)
			url := server.PushFile(fmt.Sprintf("gitrepository/%s/git/%s.tar.gz", ns, name), archive)
			patch(hub, git, "status: {artifact: {url: %q, digest: %q, revision: main@%s}}", url, chartserver.Digest(archive), name)
		}
		values := func() string { return valueOf(a, "x") + " " + valueOf(a, "y") }
		commit("first", "1.0.0", "y.yaml", manifests(configMap("y", "1")))
		Eventually(values).Should(Equal("1.0.0 1"))
		commit("unrelated", "1.0.0", "y.yaml", manifests(configMap("y", "1")))
		Eventually(server.Requests).WithArguments("unrelated").ShouldNot(BeZero())

		commit("broken", "1.0.0", "kustomization.yaml", "resources: [missing.yaml]")
		awaitStalled(stack, "member app", "missing.yaml")
		commit("emptied", "1.0.0", "y.yaml", "# moved")
		awaitState(stack, a, v1alpha1.StateFailed, "app: the artifact yields no objects", "allowEmpty")
		awaitStalled(stack, "app: the artifact yields no objects", "allowEmpty")
		Expect(values()).To(Equal("1.0.0 1"))
		commit("second", "1.1.0", "y.yaml", manifests(configMap("y", "2")))
		Eventually(values).Should(Equal("1.1.0 2"))
		awaitReady(stack)
		Expect(status(stack)(Default).Revision).To(Equal(int64(3)))

		By("naming what is not the artifact")
		private := []byte(chartserver.FailureBody)
		patch(hub, git, "status: {artifact: {url: %q, digest: %q}}", server.PushFile("private", private), chartserver.Digest(nil))
		Eventually(status(stack)).Should(beReadyWithSourceWarning(source.ReasonSourceUnavailable, "digest"))
		Expect(fmt.Sprint(status(stack)(Default))).NotTo(ContainSubstring(chartserver.Digest(private)))

		remove(hub, git)
		Eventually(status(stack)).Should(beReadyWithSourceWarning(source.ReasonSourceUnavailable, "stays on main@second", "GitRepository git: not found"))
		deleteStack(stack)
		awaitGone(stack)
		Expect(values()).To(Equal("absent absent"))
	})
})
