package integration

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/stackstatus"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("fedstackctl", func() {
	It("status groups clusters in the same state, and follows a wait across stacks", func() {
		platform := createStack("platform", Spec{Placement: on(a, b, c), Members: []Member{gatedMember("issuer", "1"), member(configMap("ingress", "1"), "issuer")}})
		db := member(configMap("db", "1"))
		db.Dependencies = onStack("platform")
		db.Dependencies.InKubefedCluster[0].Member = "ingress"
		stack := createStack("app", Spec{Placement: on(a, b, c), Members: []Member{db, member(configMap("web", "1"), "db"), member(configMap("docs", "1"))}})
		openGate(b, "issuer", "1")
		awaitState(stack, b, v1alpha1.StateReady)
		Eventually(run).WithArguments("fedstackctl status app --all -n " + ns).Should(Equal(strings.ReplaceAll(`Stack NS/app is not ready (Waiting): revision 1, 1/3 clusters
a, c: db waits for ingress of stack NS/platform (not ready)

b  Ready  revision 1
├─ web    Ready
│  └─ db  Ready
└─ docs   Ready

a, c  Waiting  revision 1
├─ web    Waiting      waits for db (waits for ingress of stack NS/platform)
│  └─ db  Waiting      waits for ingress of stack NS/platform (not ready)
└─ docs   Ready
Root cause: stack NS/platform → issuer: ConfigMap NS/issuer does not meet readyWhen: self.data.opened == self.data.value`, "NS", ns)))
		Expect(quietCtl("status app")).To(And(ContainSubstring("revision 1\n3 members Ready\n"), ContainSubstring("\n1 more member Ready\n"), Not(ContainSubstring("docs"))))
		var report stackstatus.Report
		Expect(json.Unmarshal([]byte(run("fedstackctl status app --cluster c -o json -n "+ns)), &report)).To(Succeed())
		Expect(report.Groups).To(HaveExactElements(HaveField("Causes", HaveExactElements(HaveField("Path", ContainElement("issuer"))))))

		By("waiting, which fails with that cause, and then succeeds")
		_, err := tryRun("fedstackctl wait app --timeout 0 -n "+ns, "")
		Expect(err).To(MatchError(containAll([]string{"exit status 1", "root cause in a, c", "→ issuer"})))
		waiting, err := gexec.Start(fleet.Command(ctx, "fedstackctl", "wait", "app", "-n", ns), GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { waiting.Kill() })
		Eventually(waiting).Should(gbytes.Say("Waiting 1/3 a, c: db waits"))
		openGate(a, "issuer", "1")
		Eventually(waiting).Should(gbytes.Say("Waiting 2/3 c: db waits"))
		openGate(c, "issuer", "1")
		Eventually(waiting).Should(gexec.Exit(0))
		awaitReady(platform)
	})

	It("diff shows what would be created, changed and deleted, hides Secrets, and writes nothing", func() {
		create(hub, secret("key", "hunter2"))
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{member(deployment("web", "v1")), member(configMap("old", "1")), refMember(secret("key", ""))}})
		awaitReady(stack)
		Expect(fmt.Sprint(diff(stack))).To(Equal("0"))

		create(c, configMap("new", "theirs"))
		logs := []writeLog{recordWrites(hub), recordWrites(a), recordWrites(b), recordWrites(c)}
		stack.Spec = Spec{Placement: on(a, c), Members: []Member{member(deployment("web", "v2")), member(configMap("new", "1")), refMember(secret("key", ""))}}
		code, printed := diff(stack, secret("key", "swordfish"))
		Expect(code).To(Equal(1))
		Expect(strings.ReplaceAll(printed, ns+"/", "")).To(containAll([]string{
			"a: update Deployment web", "-      - image: v1\n+      - image: v2\n", "a: create ConfigMap new", "a, b: delete ConfigMap old", "b: delete Deployment web",
			"c: leave ConfigMap new, which already exists", "-  value: '*** (before)'\n+  value: '*** (after)'",
		}))
		Expect(printed).NotTo(MatchRegexp("hunter2|aHVudGVy|swordfish|c3dvcmRm|fedstack.io"))
		for _, log := range logs {
			Expect(log.attempted()).To(BeEmpty())
		}

		stack.Spec.Members[0].DependsOn = []string{"nothing"}
		Expect(fmt.Sprint(diff(stack))).To(HavePrefix("2"))
	})

	DescribeTable("suspend stops writes, and resume lets them go on, for", func(target, inB string) {
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{member(configMap("x", "1"))}})
		awaitReady(stack)
		DeferCleanup(run, "fedstackctl resume "+target+" -n "+ns)
		fleet.StopController()
		run("fedstackctl suspend " + target + " -n " + ns)
		patch(a, configMap("x", ""), "data: {value: drifted}")
		startController()
		awaitState(stack, a, v1alpha1.StateSuspended, "pending repair")
		setMembers(stack, member(configMap("x", "2")))
		awaitState(stack, a, v1alpha1.StateSuspended, "pending update")
		Eventually(valueOf).WithArguments(b, "x").Should(Equal(inB))
		Expect(valueOf(a, "x")).To(Equal("drifted"))
		run("fedstackctl resume " + target + " -n " + ns)
		awaitReady(stack)
		Expect(valueOf(a, "x")).To(Equal("2"))
	}, Entry("a stack", "app", "1"), Entry("a cluster", "--cluster a", "2"), Entry("a stack in a cluster", "app --cluster a", "2"))

	It("retry runs a failed Job once more, only where asked", func() {
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{member(withPodState(migrationJob("v1"), sandbox.PodNotReady)), member(configMap("x", "1"), "migrate")}})
		fail := func(cluster *sandbox.Cluster) {
			awaitState(stack, cluster, v1alpha1.StateWaiting, "has not completed")
			Eventually(run).WithArguments("kubectl get pods --field-selector status.phase=Running -o name -n " + ns + " --context " + cluster.Name).ShouldNot(BeEmpty())
			run("kubectl annotate pods --all --overwrite " + sandbox.PodAnnotation + "=fail -n " + ns + " --context " + cluster.Name)
			awaitState(stack, cluster, v1alpha1.StateFailed, "has failed")
		}
		Expect(tryRun("fedstackctl retry app -n "+ns, "")).Error().To(MatchError(ContainSubstring("nothing to retry")))
		fail(a)
		fail(b)
		logA, logB := recordWrites(a), recordWrites(b)
		Expect(run("fedstackctl retry app --member migrate --cluster a -n " + ns)).To(Equal("retrying migrate in a"))
		Eventually(logA.created).Should(HaveLen(1))
		fail(a)
		restartController()
		awaitSync(stack)
		Expect(logA.created()).To(HaveLen(1))

		run("fedstackctl retry app --cluster a -n " + ns)
		Eventually(logA.created).Should(HaveLen(2))
		letPodsRun(a)
		awaitState(stack, a, v1alpha1.StateReady)
		Expect(logB.attempted()).To(BeEmpty())
	})

	It("completes the names of stacks and clusters", func() {
		deploy()
		Expect(run("fedstackctl __complete status -n " + ns + " a")).To(Equal("app\n:4"))
		Expect(run("fedstackctl __complete create x --clusters a,b")).To(Equal("a,b\n:4"))
	})
})

var _ = Describe("A joined cluster", func() {
	It("is published as a ClusterProfile once the hub has that kind", func() {
		module, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-inventory-api").Output()
		Expect(err).NotTo(HaveOccurred())
		file := strings.TrimSpace(string(module)) + "/config/crd/bases/multicluster.x-k8s.io_clusterprofiles.yaml"
		run("kubectl create -f " + file)
		DeferCleanup(run, "kubectl delete -f "+file)
		labelClusters(c)
		show := `kubectl get clusterprofiles -n ` + systemNamespace + ` -l ` + ns + ` -o jsonpath={..displayName},{..clusterManager.name},{..conditions[0].status},{..kubernetes}`
		Eventually(tryRun).WithArguments(show, "").Should(HavePrefix("c,fedstack,True,v1."))
		access := "kubectl get clusterprofile c -o jsonpath={..accessProviders[0].name},{..server},{..clusterName} -n " + systemNamespace
		Expect(run(access)).To(Equal("fedstack," + c.Config.Host + ",c"))
		unlabelCluster(c)
		Eventually(tryRun).WithArguments(show, "").Should(Equal(",,,"))
	})
})
