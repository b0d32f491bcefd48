package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/leftovers"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/chartserver"
)

var _ = Describe("Commands on charts", func() {
	const config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {value: {{ quote .Values.value }} }}\n"
	var stack *Stack
	BeforeEach(func() { stack = newStack("app", Spec{}) })

	// compare returns the exit code of a command with the exit codes of diff, and all that it printed.
	compare := func(line string) (int, string) {
		printed, err := tryRun(line, "")
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			return exit.ExitCode(), printed + "\n" + err.Error()
		}
		return 0, printed
	}
	writeChart := func(directory string, files map[string]string) {
		GinkgoHelper()
		Expect(os.MkdirAll(filepath.Join(directory, "templates"), 0o700)).To(Succeed())
		files["Chart.yaml"] = "{apiVersion: v2, name: web, version: 1.0.0}"
		for name, content := range files {
			Expect(os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600)).To(Succeed())
		}
	}
	bundles := func() []corev1.Secret {
		GinkgoHelper()
		var list corev1.SecretList
		Expect(hub.Client.List(ctx, &list, client.InNamespace(ns), client.HasLabels{v1alpha1.BundleLabel})).To(Succeed())
		return list.Items
	}
	leftoversOfSpec := func() []leftovers.Leftover {
		GinkgoHelper()
		var found []leftovers.Leftover
		Expect(json.Unmarshal([]byte(run("fedstackctl leftovers --cluster a -o json")), &found)).To(Succeed())
		return slices.DeleteFunc(found, func(one leftovers.Leftover) bool { return one.Namespace != ns })
	}

	It("take a directory to a fleet in place of its manifests, and keep what is added by hand", func() {
		runWithInput(manifests(configMap("x", "1")), "fedstackctl create app -f - --clusters a,b -n "+ns)
		awaitReady(stack)
		uid := get(a, configMap("x", "")).GetUID()

		directory := GinkgoT().TempDir()
		noise := make([]byte, 1200<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		writeChart(directory, map[string]string{"templates/x.yaml": config, "noise": string(noise), "values.yaml": "extra: {a: 1}", "templates/y.yaml": `
{{ if and (lookup "v1" "ConfigMap" .Release.Namespace "x") (not .Values.extra) }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: only-in-a-cluster}}
{{ end }}`})
		command := fmt.Sprintf("fedstackctl create app -n %s --chart %s --set value=$(fedstack.cluster.name),extra=null", ns, directory)
		Expect(run(command)).To(ContainSubstring("configured: chart web 1.0.0 in 1 member, 9 bundles"))
		awaitReady(stack)
		Expect(valuesOfX()).To(Equal("a b absent"))
		Expect(get(a, configMap("x", "")).GetUID()).To(Equal(uid))
		get(a, configMap("only-in-a-cluster", ""))
		Expect(leftoversOfSpec()).To(BeEmpty())

		By("changing nothing on a rerun")
		edit(stack, func(spec *Spec) {
			spec.Members[0].Overrides = []v1alpha1.Override{{ClusterName: "b", Values: raw(tree.Map{"value": "by-hand"})}}
			spec.Members = append(spec.Members, member(configMap("added", "1")))
		})
		awaitReady(stack)
		Expect(run(command + " --diff")).To(BeEmpty())
		Expect(run(command)).To(ContainSubstring("unchanged"))

		By("rendering every kind of member, with no write")
		storedRenders := func() string {
			return run("kubectl get secrets -o name --field-selector type=fedstack.io/render -n " + systemNamespace)
		}
		writes, stored := recordWrites(b), strings.Fields(storedRenders())
		var list unstructured.UnstructuredList
		Expect(json.Unmarshal([]byte(run("fedstackctl render app --cluster b -o json -n "+ns)), &list)).To(Succeed())
		rendered := map[string]string{}
		for _, object := range list.Items {
			rendered[object.GetNamespace()+"/"+object.GetName()] = tree.String(object.Object, "data", "value")
		}
		Expect(rendered).To(Equal(map[string]string{ns + "/x": "by-hand", ns + "/only-in-a-cluster": "", ns + "/added": "1"}))
		Expect(tryRun("fedstackctl render app --cluster c -n "+ns, "")).Error().To(MatchError(ContainSubstring("not placed in cluster c")))
		Expect(runWithInput(run(command+" --clusters c --dry-run"), "fedstackctl render -f - --cluster c")).To(ContainSubstring("value: c\n"))
		Expect(writes.attempted()).To(BeEmpty())
		Expect(stored).To(ContainElements(strings.Fields(storedRenders())))

		By("upgrading, and deleting the old archive")
		writeChart(directory, map[string]string{".helmignore": "noise", "templates/x.yaml": strings.Replace(config, "quote .Values.value", `print .Values.value "2"`, 1)})
		code, printed := compare(command + " --diff")
		Expect(code).To(Equal(1), printed)
		Expect(printed).To(containAll([]string{"-  value: a\n+  value: a2\n", "+  value: by-hand2\n"}))
		run(command)
		awaitReady(stack)
		Expect(valuesOfX()).To(Equal("a2 by-hand2 absent"))
		Expect(bundles()).To(HaveLen(1))
		Expect(run("fedstackctl rollout history app -n " + ns)).To(MatchRegexp(`(?s)SOURCES\n1 .* -\n.*\n4 .* web: web 1\.0\.0$`))
	})

	It("mask what comes from a Secret, and need no registry for a chart that is unchanged", func() {
		registry := chartserver.NewRegistry(chartserver.Options{Username: "user", Password: "pull-password"})
		DeferCleanup(registry.Close)
		files := map[string]string{"templates/x.yaml": config, "templates/copies.yaml": `
{{ $generated := dig "data" "value" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "generated") }}
{apiVersion: v1, kind: Secret, metadata: {name: generated}, data: {value: {{ $generated }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: copies}, data: {
  given: {{ .Values.password }}, hashed: "{{ sha256sum .Values.password }}", generated: "{{ b64dec $generated }}", public: {{ .Values.value }} }}
{{ if eq .Values.value "one" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: pruned}, data: {value: {{ b64enc .Values.password }} }}
{{ end }}`}
		registry.PushChart("charts/web", "1.2.3", chartserver.Chart("web", "1.2.3", files))
		pull := &corev1.Secret{Data: registry.BasicAuthSecret()}
		pull.Namespace, pull.Name = ns, "pull"
		Expect(hub.Client.Create(ctx, pull)).To(Succeed())
		values := func(password string) *Object {
			return parse("{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: %s}, stringData: {values.yaml: 'password: %s'}}", ns, password)
		}
		create(hub, values("first-hunter2"))
		revokeClusterAccess()

		command := fmt.Sprintf("fedstackctl create app -n %s --clusters a --chart %s --version 1.x --plain-http --pull-secret pull --values-from secret/values --set value=one",
			ns, registry.URL("charts/web"))
		code, printed := compare(command + " --diff")
		Expect(code).To(Equal(2), printed)
		Expect(printed).To(ContainSubstring(v1alpha1.AllowedSourcesAnnotation))
		Expect(registry.Requests("")).To(BeZero())
		patch(hub, namespace(ns), "metadata: {annotations: {%s: '%s'}}", v1alpha1.AllowedSourcesAnnotation, registry.URL("charts"))
		code, beforeInstall := compare(command + " --diff")
		Expect(code).To(Equal(1), beforeInstall)
		run(command)
		awaitReady(stack)
		generated := tree.String(get(a, configMap("copies", "")).Object, "data", "generated")

		registry.Fail(chartserver.Failure{})
		requests := registry.Requests("")
		Expect(run(command + " --diff")).To(BeEmpty())
		rendered := run("fedstackctl render app --cluster a -n " + ns)
		Expect(run("fedstackctl graph app -n " + ns)).To(ContainSubstring("ConfigMap copies"))
		Expect(hub.Client.Get(ctx, client.ObjectKeyFromObject(stack), stack)).To(Succeed())
		stack.Spec.Members[0].Chart.Values = raw(tree.Map{"value": "two"})
		code, changed := diff(stack, values("second-hunter2"))
		Expect(code).To(Equal(1), changed)
		Expect(registry.Requests("")).To(Equal(requests))

		for _, created := range []string{beforeInstall, rendered} {
			Expect(created).To(containAll([]string{"given: '***'", "hashed: '***'", "generated: '***'", "public: one"}))
		}
		Expect(changed).To(containAll([]string{"-  given: '*** (before)'", "+  hashed: '*** (after)'", "-  public: one", "+  public: two", "delete ConfigMap " + ns + "/pruned"}))
		Expect(changed).NotTo(ContainSubstring("Secret " + ns + "/generated"))
		for _, value := range []string{generated, "first-hunter2", "second-hunter2"} {
			for _, form := range []string{value, base64.StdEncoding.EncodeToString([]byte(value)), fmt.Sprintf("%x", sha256.Sum256([]byte(value)))} {
				Expect(beforeInstall + rendered + changed).NotTo(ContainSubstring(form))
			}
		}

		var history []v1alpha1.RevisionStatus
		Expect(json.Unmarshal([]byte(run("fedstackctl rollout history app -o json -n "+ns)), &history)).To(Succeed())
		Expect(history).To(ConsistOf(HaveField("Sources.Members", ConsistOf(HaveField("Version", "1.2.3")))))
	})

	It("retry a render that has failed, and render again on request", func() {
		directory := GinkgoT().TempDir()
		writeChart(directory, map[string]string{"templates/x.yaml": `
{{ $value := dig "data" "value" "" (lookup "v1" "ConfigMap" .Release.Namespace "input") | required "the input is missing" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {value: {{ $value }} }}`})
		run(fmt.Sprintf("fedstackctl create app -n %s --clusters a --chart %s", ns, directory))
		awaitStalled(stack, "the input is missing")
		Expect(run("fedstackctl status app -n " + ns)).To(MatchRegexp(`Root cause: web: .*templates/x.yaml:2: the input is missing`))

		create(a, configMap("input", "first"))
		Expect(run("fedstackctl retry app -n " + ns)).To(Equal("retrying web in a"))
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("first"))
		awaitReady(stack)

		patch(a, configMap("input", ""), "data: {value: second}")
		Expect(run("fedstackctl render app --cluster a -n " + ns)).To(ContainSubstring("value: first"))
		Expect(tryRun("fedstackctl retry app -n "+ns, "")).Error().To(MatchError(ContainSubstring("nothing to retry")))
		Expect(run("fedstackctl retry app --render -n " + ns)).To(Equal("rendering web in a"))
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("second"))
	})
})
