package integration

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

func withHelmHook(object *Object, events, weight string) *Object {
	return with(object, tree.Map{"helm.sh/hook": events, "helm.sh/hook-weight": weight}, "metadata", "annotations")
}

func bundleNames() []string {
	return strings.Fields(run("kubectl get configmaps,secrets -o name -l " + v1alpha1.BundleLabel + " -n " + ns))
}

var _ = Describe("fedstackctl create", func() {
	It("installs in the order of Helm's hooks, keeps Secrets out of the stack, upgrades, and uninstalls", func() {
		create := "fedstackctl create app -f - -n " + ns
		chart := []*Object{withHelmHook(configMap("after", "1"), "post-install", "0"), configMap("main", "1"), secret("key", "hunter2"),
			withHelmHook(migrationJob("v1"), "pre-install,pre-upgrade", "5"), withHelmHook(configMap("before", "1"), "pre-install", "-5"), withHelmHook(configMap("test", "1"), "test", "0")}
		Expect(tryRun(create, manifests(chart...))).Error().To(MatchError(ContainSubstring("needs a placement")))
		log := recordWrites(a)
		Expect(runWithInput(manifests(chart...), create+" --clusters a")).To(HaveSuffix("created: 6 objects in 6 members, 1 bundle"))
		Expect(run("fedstackctl wait app -n " + ns)).To(HaveSuffix("stack app is ready in 1/1 clusters at revision 1"))
		Expect(log.created()).To(HaveExactElements("before", "migrate", BeElementOf("main", "key"), BeElementOf("main", "key"), "after"))
		Expect(run("kubectl get fstack -o yaml -n " + ns)).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring("aHVudGVyMg")))
		Expect(runWithInput(manifests(chart...), create)).To(ContainSubstring("unchanged"))

		By("updating, which keeps what was set by hand")
		stack := newStack("app", Spec{})
		edit(stack, func(spec *Spec) {
			spec.Members[slices.IndexFunc(spec.Members, func(m Member) bool { return m.Name == "configmap-main" })].OnRemoval = v1alpha1.RemovalKeep
		})
		runWithInput(manifests(configMap("main", "2"), secret("other", "1")), create)
		awaitReady(stack)
		Expect(log.deleted()).To(ConsistOf("key", "migrate"), "a hook other than a Job stays until the stack is removed")
		Expect(bundleNames()).To(Equal([]string{"secret/app.secret-other.bundle-0"}))

		run("kubectl delete fstack app -n " + ns)
		Eventually(bundleNames).Should(BeEmpty())
		Expect(valueOf(a, "main")).To(Equal("2"))
	})

	It("prints, for more than one object can hold, what kubectl apply takes", func() {
		pollSlowly()
		var objects []*Object
		random := rand.NewChaCha8([32]byte{})
		for i := range 250 {
			noise := make([]byte, 5000)
			Expect(random.Read(noise)).Error().NotTo(HaveOccurred())
			objects = append(objects, configMap(fmt.Sprint("x", i), base64.StdEncoding.EncodeToString(noise)))
		}
		runWithInput(runWithInput(manifests(objects...), "fedstackctl create app -f - --clusters a --dry-run -o yaml --kubeconfig /nonexistent -n "+ns), "kubectl apply -f -")
		awaitReady(newStack("app", Spec{}))
		Expect(len(bundleNames())).To(BeNumerically(">", 5))
		Expect(valueOf(a, "x249")).To(Equal(tree.String(objects[249].Object, "data", "value")))
	})

	It("takes what kubectl exports from another cluster", func() {
		create(b, deployment("web", "v1"))
		create(b, migrationJob("v1"))
		run("kubectl --context b expose deployment web -n " + ns)
		runWithInput(run("kubectl --context b get deployment,job,service -o json -n "+ns), "fedstackctl create app -f - --clusters a -n "+ns)
		awaitReady(newStack("app", Spec{}))
		Expect(run("kubectl get fstack -o jsonpath={..template} -n " + ns)).NotTo(MatchRegexp("clusterIP|controller-uid|resourceVersion|status|kubernetes.io/revision"))
	})

	It("merges a base, keeps settings with a generated Secret, previews, and guards the placement", func() {
		target, dir := newNamespace("target"), GinkgoT().TempDir()
		create(a, namespace(target))
		create(b, namespace(target))
		write := func(name, format string, args ...any) {
			Expect(os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, args...), 0o600)).To(Succeed())
		}
		generate := func(password string) {
			write("kustomization.yaml", "secretGenerator: [{name: db, literals: [password=%s]}]\nconfigMapGenerator: [{name: x, literals: [value=plain], options: {disableNameSuffixHash: true}}]", password)
		}
		secretsIn := func(cluster *sandbox.Cluster) string {
			return run("kubectl get secrets -o jsonpath={..data.password} --context " + cluster.Name + " -n " + target)
		}
		generate("one")
		write("base.yaml", "{apiVersion: fedstack.io/v1alpha1, kind: FederatedStack, spec: {members: [{name: secret-db, placement: {clusters: [{name: a}]}}]}}")
		command, stack := "fedstackctl create app -n "+ns+" -k "+dir, newStack("app", Spec{})
		run(command + " --clusters a,b")
		run(command + " --base " + filepath.Join(dir, "base.yaml") + " --target-namespace " + target)
		edit(stack, func(spec *Spec) {
			spec.Overrides = []v1alpha1.Override{{Target: &v1alpha1.Target{Name: "x"}, ClusterOverrides: []v1alpha1.Patch{{Path: "/data/value", Value: raw("by hand")}}}}
		})
		awaitReady(stack)
		Expect(run(command + " --diff")).To(BeEmpty())

		generate("two")
		printed, err := tryRun(command+" --diff", "")
		Expect(err).To(MatchError(ContainSubstring("exit status 1")))
		Expect(printed).To(And(MatchRegexp("(?im)^a: create Secret "+target+"/db-"), Not(MatchRegexp("ConfigMap|dHdv|(?m)^(a, )?b:"))))
		Expect(secretsIn(a)).To(Equal("b25l"))
		run(command)
		awaitReady(stack)
		Expect([]string{secretsIn(a), secretsIn(b)}).To(Equal([]string{"dHdv", ""}))

		for _, flag := range []string{"--clusters=", "--clusters=typo", "--cluster-selector="} {
			Expect(tryRun(command+" "+flag, "")).Error().To(MatchError(ContainSubstring("add --yes")))
		}
		Expect(run(command)).To(ContainSubstring("unchanged"))
		run(command + " --clusters= --yes")
		Eventually(secretsIn).WithArguments(a).Should(BeEmpty())
	})

	It("lets one of several runs win whole", func() {
		for round := range 2 {
			errs := make([]error, 3)
			var runs sync.WaitGroup
			for i := range errs {
				value := fmt.Sprint(round, i)
				runs.Go(func() {
					_, errs[i] = tryRun("fedstackctl create app -f - --clusters a -n "+ns, manifests(secret("one", value), secret("two", value)))
				})
			}
			runs.Wait()
			Expect(errs).To(And(ContainElement(Succeed()), HaveEach(Or(Succeed(), MatchError(ContainSubstring("someone else changed stack app"))))))
			awaitReady(newStack("app", Spec{}))
			Expect(get(a, secret("one", "")).Object["data"]).To(Equal(get(a, secret("two", "")).Object["data"]))
		}
	})

	It("touches no object of the same name as a bundle", func() {
		create(hub, secret("app.secret-key.bundle-0", "theirs"))
		Expect(tryRun("fedstackctl create app -f - --clusters a -n "+ns, manifests(secret("key", "1")))).Error().To(MatchError(ContainSubstring("already exists")))
		Expect(stacksIn(ns)).To(BeEmpty())
	})
})

var _ = Describe("The example", func() {
	files, _ := filepath.Glob("../../deploy/examples/*.yaml")
	for _, file := range files {
		// These have specs of their own.
		if slices.Contains([]string{databaseExample, meshExample, authorityExample, accessExample}, filepath.Base(file)) {
			continue
		}
		It(filepath.Base(file)+" becomes ready", func() {
			rejoinAfterwards(a)
			rejoinAfterwards(b)
			run("fedstackctl join a --labels env=prod,ring=canary")
			run("fedstackctl join b --labels env=prod")
			for _, cluster := range []*sandbox.Cluster{a, b} {
				createForSpec(cluster, inNamespace(deployment("cert-manager", "v1"), "kube-system"))
			}
			content, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			runWithInput(strings.NewReplacer("  namespace: shop\n", "", "soak: 10m", "soak: 1s").Replace(string(content)), "kubectl apply -f - -n "+ns)
			Expect(stacksIn(ns)).NotTo(BeEmpty())
			for _, stack := range stacksIn(ns) {
				if stack.Spec.Rollout != nil {
					run("fedstackctl rollout approve " + stack.Name + " -n " + ns)
				}
				awaitReady(&stack)
			}
			run("kubectl delete fstack --all -n " + ns)
		})
	}
})
