package integration

import (
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// podOf waits for the pod of a Deployment in the spec's namespace.
func podOf(cluster *sandbox.Cluster, app string) *Object {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(func() ([]corev1.Pod, error) {
		err := cluster.Client.List(ctx, &pods, client.InNamespace(ns), client.MatchingLabels{"app": app})
		return pods.Items, err
	}).Should(ConsistOf(HaveField("Status.ContainerStatuses", Not(BeEmpty()))))
	return parse("{apiVersion: v1, kind: Pod, metadata: {name: %s}}", pods.Items[0].Name)
}

func addWarningEvent(cluster *sandbox.Cluster, about *Object, reason, message string) {
	GinkgoHelper()
	create(cluster, parse("{apiVersion: v1, kind: Event, metadata: {name: %s}, type: Warning, reason: %s, message: %q, involvedObject: {apiVersion: %s, kind: %s, namespace: %s, name: %s}}",
		strings.ToLower(reason), reason, message, about.GetAPIVersion(), about.GetKind(), ns, about.GetName()))
}

// haveLines matches a text whose lines match some regular expressions, in order.
func haveLines(patterns ...string) OmegaMatcher {
	return MatchRegexp(`\A` + strings.Join(patterns, `\n`) + `\n\z`)
}

var _ = Describe("Reading member clusters", func() {
	It("shows a stack's objects, logs and Events, wherever it puts them", func() {
		serveLogs(a)
		serveLogs(b)
		elsewhere := ns + "-data"
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{
			member(deployment("web", "web:1")), member(secret("password", "hunter2")),
			withPlacement(member(namespace(elsewhere)), a), withPlacement(member(inNamespace(deployment("db", "db:1"), elsewhere)), a),
		}})
		create(a, deployment("web-api", "theirs"))
		awaitReady(stack)
		pod, theirs := podOf(a, "web"), podOf(a, "web-api")

		By("listing with the server's columns")
		Expect(quietCtl("get deploy")).To(haveLines(`CLUSTER +NAME +READY +UP-TO-DATE +AVAILABLE +AGE`, `a +web +1/1 .*`, `a +web-api .*`, `b +web +1/1 .*`))
		Expect(quietCtl("get po --stack app -o wide")).To(haveLines(
			`CLUSTER +NAMESPACE +NAME +READY +STATUS .* NODE .*`, `a +`+ns+` +`+pod.GetName()+` +1/1 +Running .* sandbox .*`, `a +`+elsewhere+` +db-.*`, `b +`+ns+` +web-.*`,
		))
		Expect(quietCtl("get all --stack app --member db -o name")).To(haveLines(`a pod/db-.*`, `a deployment.apps/db`, `a replicaset.apps/db-.*`))
		Expect(quietCtl("get deploy/web -o jsonpath={.status.readyReplicas}")).To(Equal("a 1\nb 1\n"))
		var list tree.Map
		Expect(json.Unmarshal([]byte(quietCtl("get pods -l app=web --cluster b -o json")), &list)).To(Succeed())
		Expect(list["items"]).To(ConsistOf(And(HaveKeyWithValue("cluster", "b"), HaveKeyWithValue("kind", "Pod"), HaveKey("spec"))))
		Expect(startCtl("get deploy nothing").result()).To(Equal(printed{Code: 1, ErrOut: "error: deploy \"nothing\" was not found in any cluster\n"}))

		By("listing Events")
		addWarningEvent(a, pod, "Unhealthy", "probe said \x1b[2Jno")
		addWarningEvent(a, theirs, "Theirs", "not ours")
		addWarningEvent(b, secret("password", ""), "Weak", "hunter2 is weak")
		Expect(quietCtl("events app --types warning --no-headers")).To(haveLines(`a .* Unhealthy +Pod/web-\S+ +probe said \[2Jno`, `b .* Weak +Secret/password +\[withheld.*`))
		Expect(quietCtl("events app")).To(And(
			MatchRegexp(`\(hub\) .* FederatedStack/app`), MatchRegexp(`a +`+elsewhere+` .* Deployment/db`), MatchRegexp(`b .* ReplicaSet/web-`), Not(ContainSubstring("web-api")),
		))

		By("reading logs")
		Expect(strings.Split(quietCtl("logs app"), "\n")).To(ConsistOf(
			"a "+pod.GetName()+"/main main has started from web:1, run 1", HavePrefix("b web-"), HavePrefix("a "+elsewhere+"/db-"), BeEmpty(),
		))

		By("following all three")
		pods, events, logs := startCtl("get pods --stack app -w"), startCtl("events app --member web -w"), startCtl("logs app --cluster a --member web -f")
		Eventually(pods.out).Should(gbytes.Say(pod.GetName()))
		Eventually(events.out).Should(gbytes.Say("Unhealthy"))
		Eventually(logs.out).Should(gbytes.Say("run 1\n"))
		patch(a, pod, `metadata: {annotations: {%s: "\e[31mred\e[0m\e]0;title\a"}}`, sandbox.LogAnnotation)
		Eventually(logs.out).Should(gbytes.Say(`/main red\\x1b\]0;title\\a\n`))
		edit(stack, func(spec *Spec) { spec.Members[0] = member(withPodState(deployment("web", "web:2"), sandbox.PodCrash)) })
		Eventually(pods.out).Should(gbytes.Say("CrashLoopBackOff"))
		Eventually(events.out).Should(gbytes.Say("BackOff"))
		Eventually(logs.out).Should(gbytes.Say(`(?s)from web:2.*fatal: .*exit code 1\n.*from web:2`))
		Expect(quietCtl("logs app --member web --cluster a --previous --tail 1 --timestamps")).To(haveLines(`a web-\S+ \d{4}-\S+Z fatal: .*exit code 1`))
	})

	It("dials only the contexts of its clusters, and waits for none that hangs", func() {
		awaitReady(createStack("app", Spec{Placement: on(a, b, c), Members: []Member{member(configMap("x", "1"))}}))
		hanging, _ := silentServer()
		forbidden, dialed := silentServer()
		pluginRan := filepath.Join(GinkgoT().TempDir(), "ran")
		kubeconfig := changedKubeconfig(func(config *clientcmdapi.Config) {
			// The right context for a has another name, and the one of that name leads somewhere else.
			config.Contexts["admin@a"] = config.Contexts["a"]
			config.Contexts["a"] = &clientcmdapi.Context{Cluster: "other", AuthInfo: "other"}
			config.Contexts["other"] = config.Contexts["a"]
			config.Clusters["other"] = &clientcmdapi.Cluster{Server: forbidden}
			config.AuthInfos["other"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: "touch", Args: []string{pluginRan}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			}}
			config.Clusters["b"].Server = hanging
			delete(config.Contexts, "c")
			config.AuthInfos[hub.Name].Token = "replaced by the flag"
		}) + " --token " + hub.Config.BearerToken

		patient := startCtl("get configmaps --stack app --request-timeout 1h" + kubeconfig)
		Eventually(patient.out).Should(gbytes.Say(`\na +x +1 `))
		Expect(patient.ended).NotTo(BeClosed())

		commands := []*backgroundCommand{}
		for _, line := range []string{"get configmap x -o json", "logs app", "events app"} {
			commands = append(commands, startCtl(line+" --request-timeout 3s"+kubeconfig))
		}
		for _, command := range commands {
			Expect(command.result()).To(And(HaveField("Code", 2), HaveField("ErrOut", containAll([]string{
				"note: cluster b: using the context of that name", "warning: cluster b: no answer within 3s", "warning: cluster c: your kubeconfig has no context",
			}))))
		}
		var list tree.Map
		Expect(json.Unmarshal(commands[0].out.Contents(), &list)).To(Succeed())
		Expect(list).To(And(HaveKeyWithValue("items", ConsistOf(HaveKeyWithValue("cluster", "a"))), HaveKeyWithValue("failures", HaveLen(2))))
		Expect(dialed.Load()).To(BeZero())
		Expect(pluginRan).NotTo(BeAnExistingFile())
	})

	It("works for a tenant who may only view its own namespace", func() {
		ns = newNamespace("tenant")
		serveLogs(a)
		awaitReady(createStack("app", Spec{Placement: on(a, b), Members: []Member{member(deployment("web", "web:1")), member(deployment("db", "db:1"))}}))
		kubeconfig := changedKubeconfig(func(config *clientcmdapi.Config) {
			config.AuthInfos[hub.Name].Token, config.AuthInfos["a"].Token = viewerToken(hub), viewerToken(a)
			create(b, parse("{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody}}"))
			config.AuthInfos["b"].Token = run("kubectl create token nobody --context b -n " + ns)
			config.Contexts["viewer@a"] = config.Contexts["a"]
			delete(config.Contexts, "a")
		})
		Expect(quietCtl("get deployments --cluster a -o name" + kubeconfig)).To(Equal("a deployment.apps/db\na deployment.apps/web\n"))
		Expect(quietCtl("get pods --stack app --member web --cluster a -o name" + kubeconfig)).To(haveLines(`a pod/web-.*`))
		Expect(quietCtl("logs app --member db --cluster a" + kubeconfig)).To(haveLines(`a db-\S+ main has started from db:1, run 1`))
		Expect(startCtl("events app" + kubeconfig).result()).To(And(
			HaveField("Code", 2), HaveField("Out", And(MatchRegexp(`\(hub\) .* FederatedStack/app`), MatchRegexp(`\na .* ReplicaSet/db-`))),
			HaveField("ErrOut", haveLines(`warning: cluster b: events is forbidden: .*`, `error: the output is incomplete for 1 of 3 clusters`)),
		))
	})
})
