package integration

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("An agent", func() {
	// footprintIn lists what a join has put in c.
	footprintIn := func() (names []string) {
		GinkgoHelper()
		kinds := "serviceaccounts,secrets,deployments,roles,rolebindings,clusterroles,clusterrolebindings"
		for name := range strings.FieldsSeq(run("kubectl --context c get -A -o name " + kinds)) {
			if strings.HasSuffix(name, "c-hub") || strings.HasSuffix(name, "/fedstack-agent") {
				names = append(names, name)
			}
		}
		return names
	}
	hubToken := func() string {
		GinkgoHelper()
		token, err := base64.StdEncoding.DecodeString(tree.String(hubSecretData(c), "token"))
		Expect(token, err).NotTo(BeEmpty())
		return string(token)
	}
	tryToken := func(token string) error {
		_, err := tryRun("kubectl --context c get namespaces --token "+token, "")
		return err
	}
	protectedStack := func(members ...Member) *Stack {
		GinkgoHelper()
		stack := createStack("app", Spec{Placement: on(c), Protection: &v1alpha1.Protection{Mode: v1alpha1.DenyWriteAndDelete}, Members: members})
		awaitReady(stack)
		return stack
	}

	It("serves a hub that has no route to any cluster, from the join to the unjoin", runsLong, func() {
		fleet.StopController()
		DeferCleanup(startController)
		gateway, stop, err := fleet.StartIsolatedController(ctx, controllerFlags...)
		if errors.Is(err, errors.ErrUnsupported) {
			Skip(err.Error())
		}
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() {
			stop()
			startController()
			Eventually(clusterStatus).WithArguments(a).Should(haveClusterCondition("Ready", "True"))
			Eventually(clusterStatus).WithArguments(b).Should(haveClusterCondition("Ready", "True"))
		})
		DeferCleanup(joinAsUsual, c)
		Eventually(clusterStatus).WithArguments(c).Should(haveClusterCondition("Ready", "False", "connection refused"))
		run("fedstackctl unjoin c")

		By("joining with manifests, as an administrator who cannot reach the cluster either")
		remote := onlyHub()
		join := "fedstackctl join c --agent --image example.com/fedstack --gateway " + gateway.URL() + remote
		Expect(tryRun(join, "")).Error().To(MatchError(ContainSubstring("add --print")))
		printed := run(join + " --print")
		Eventually(run).WithArguments("fedstackctl clusters -A").Should(MatchRegexp(`c +Unreachable +- +<pending> .*agent has not connected yet`))
		run("kubectl --context c label namespace " + systemNamespace + " pod-security.kubernetes.io/warn=restricted --overwrite")
		runWithInput(printed, "kubectl --context c apply --warnings-as-errors -f -")
		restartAgent(c, sandbox.Agent{})
		awaitAgent(c)
		Expect(run("fedstackctl clusters -A")).To(MatchRegexp(`c +Ready +v1\S+ +[(v]\S+ `))
		Expect(hubSecretData(c)).To(And(HaveLen(2), HaveKey("agent-public-key"), HaveKey("gateway-key")))
		runWithInput(printed, "kubectl --context c apply -f -")

		By("running a protected stack, with diff and leftovers")
		running := member(withPodState(migrationJob("v1"), sandbox.PodNotReady))
		running.ReadyWhen = "true"
		stack := protectedStack(member(configMap("x", "1")), running)
		Expect(tryRun("kubectl --context c delete configmap x -n "+ns, "")).Error().To(MatchError(ContainSubstring("protected by")))
		proposed := newStack("app", *stack.Spec.DeepCopy())
		proposed.Spec.Members[0] = member(configMap("x", "2"))
		code, differences := diff(proposed)
		Expect(differences).To(containAll([]string{`-  value: "1"`, `+  value: "2"`}))
		Expect(code).To(Equal(1))
		Expect(run("fedstackctl render app --cluster c -n " + ns + remote)).To(ContainSubstring("kind: Job"))

		orphaned := createStack("orphaned", Spec{Placement: on(c), Members: []Member{member(configMap("left", "1"))}})
		awaitReady(orphaned)
		gateway.SetDown(true)
		awaitState(orphaned, c, v1alpha1.StateUnreachable, "its agent is not connected")
		deleteStack(orphaned)
		Eventually(tryRun).WithArguments("fedstackctl abandon orphaned --cluster c -n "+ns, "").Should(ContainSubstring("abandoned"))
		awaitGone(orphaned)
		Expect(tryRun("fedstackctl unjoin c"+remote, "")).Error().To(MatchError(containAll([]string{"neither you nor the hub", "--force"})))
		gateway.SetDown(false)
		awaitReady(stack)
		Expect(run("fedstackctl leftovers --cluster c --delete --yes" + remote)).To(ContainSubstring("c: ConfigMap " + ns + "/left deleted"))
		Expect(find(c, configMap("left", ""))).To(BeNil())

		By("unjoining through the hub")
		logged := agentLog(c)
		run("fedstackctl unjoin c" + remote)
		Eventually(logged).Should(ContainSubstring("the cluster has been unjoined"))
		Eventually(footprintIn).Should(BeEmpty())
		Expect(policiesIn(c)).To(BeEmpty())
		Expect(get(c, migrationJob("")).GetFinalizers()).To(BeEmpty())
		Expect(valueOf(c, "x")).To(Equal("1"))
		edit(stack, func(spec *Spec) { spec.Protection = nil })
	})

	DescribeTable("takes over from the hub's token, and hands back, with no write to a stack's objects", func(firstJoin string) {
		useGateway()
		run("fedstackctl join c " + firstJoin)
		stack := protectedStack(member(configMap("x", "1")), member(migrationJob("v1")))
		direct, token, log := footprintIn(), hubToken(), recordWrites(c)

		Expect(run(joinAgentCommand(c) + " --image example.com/fedstack")).To(ContainSubstring("switches over once its agent has connected"))
		meanwhile := hubToken()
		Expect(tryToken(meanwhile)).To(Succeed())
		restartAgent(c, sandbox.Agent{})
		awaitAgent(c)
		awaitSync(stack)
		for _, revoked := range []string{token, meanwhile} {
			Eventually(tryToken).WithArguments(revoked).Should(MatchError(ContainSubstring("Unauthorized")))
		}

		logged := agentLog(c)
		run("fedstackctl join c")
		Eventually(logged).Should(ContainSubstring("Disconnected"))
		stopAgent(c)
		awaitSync(stack)
		Expect(hubSecretData(c)).To(And(HaveLen(1), HaveKey("token")))
		Expect(footprintIn()).To(And(ContainElements(direct), Not(ContainElement(HaveSuffix("fedstack-agent")))))
		// Those are the agent's key, and the revocation.
		Expect(log.all()).To(HaveEach(And(HaveField("Resource", "secrets"), HaveField("Namespace", systemNamespace))))
		Expect(bindingsOf(stack)).To(HaveEach(HaveField("Status.ReturnedAt", BeNil())), "the cluster has been unreachable")
		deleteStack(stack)
		awaitGone(stack)
	},
		Entry("for a token that lasts", runsLong, ""),
		Entry("for one that expires", runsLong, "--token-ttl 1h"),
	)

	It("in the wrong cluster gets nothing, and the hub keeps its token", func() {
		useGateway()
		run("fedstackctl join c")
		manifests := strings.ReplaceAll(run(joinAgentCommand(c)+" --print --agent-name misplaced"), "c-hub", "misplaced")
		runWithInput(manifests, "kubectl --context b apply -f -")
		DeferCleanup(run, "kubectl --context b delete -n "+systemNamespace+" secret/misplaced serviceaccount/misplaced "+
			"clusterrole/kubefed-controller-manager:misplaced clusterrolebinding/kubefed-controller-manager:misplaced")
		kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(kubeconfig, []byte(run("kubectl config view --raw --minify --context b")), 0o600)).To(Succeed())
		misplaced := fleet.Command(ctx, "fedstack-agent", "--name", "misplaced", "--kubeconfig", kubeconfig)
		Expect(misplaced.Start()).To(Succeed())
		DeferCleanup(func() {
			Expect(misplaced.Process.Signal(syscall.SIGTERM)).To(Succeed())
			Expect(misplaced.Wait()).To(Succeed())
		})

		Eventually(controllerLog).Should(ContainSubstring("switching over to the agent: the endpoint now leads to another cluster"))
		awaitReady(createStack("app", Spec{Placement: on(c), Members: []Member{member(configMap("x", "1"))}}))
		Expect(tryToken(hubToken())).To(Succeed())
		Expect(find(b, configMap("x", ""))).To(BeNil())
	})

	It("is refused with a join token that has expired or has been used", func() {
		useGateway()
		logged := agentLog(c)
		run(joinAgentCommand(c) + " --join-token-ttl 1ns")
		restartAgent(c, sandbox.Agent{})
		Eventually(logged).Should(ContainSubstring("the join token has expired"))
		run(joinAgentCommand(c))
		awaitAgent(c)

		stopAgent(c)
		patch(c, inNamespace(secret("fedstack-agent", ""), systemNamespace), "data: {keys: null}")
		restartAgent(c, sandbox.Agent{})
		Eventually(logged).Should(ContainSubstring("its join token has been used"))
		Expect(scrape(fleet.Controller().Metrics)).To(And(
			MatchRegexp(`fedstack_gateway_handshakes_total{result="refused"} [1-9]`), MatchRegexp(`fedstack_gateway_handshakes_total{result="ok"} [1-9]`)))
		Expect(tryRun(joinAgentCommand(c)+" --agent-name other", "")).Error().To(MatchError(ContainSubstring("leave out --agent-name")))
	})

	It("needs no more than --namespaces grants, dials through a proxy, and is removed by unjoin --cleanup", func() {
		useGateway()
		second := ns + "-second"
		createClusterNamespace(c, ns)
		createClusterNamespace(c, second)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			gateway, _ := url.Parse(gatewayLink.URL())
			sandbox.Connect(w, r, gateway.Host)
		}))
		DeferCleanup(proxy.Close)
		run("fedstackctl join c --agent --image example.com/fedstack --gateway http://gateway.invalid --namespaces " + ns + "," + second)
		restartAgent(c, sandbox.Agent{Env: []string{"HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}})
		awaitAgent(c)
		stack := createStack("app", Spec{Placement: on(c), Members: []Member{member(configMap("x", "1")), member(inNamespace(configMap("y", "1"), second))}})
		awaitReady(stack)
		expectUpdateAndRepair(stack, c, "2")
		Expect(run("kubectl --context c get rolebindings -A -o name")).To(ContainSubstring("fedstack-agent"))
		Expect(footprintIn()).NotTo(ContainElement(HavePrefix("clusterrole")))

		run("fedstackctl unjoin c --cleanup" + onlyHub())
		Expect(find(c, configMap("x", ""))).To(BeNil())
		Eventually(footprintIn).Should(BeEmpty())
	})

	It("is run twice, and loses its gateway, with no write and no failover", func() {
		useGateway()
		joinThroughAgent()
		stack := createStack("app", Spec{
			Placement: on(a, c), Failover: &v1alpha1.Failover{After: &metav1.Duration{}},
			Members: []Member{member(configMap("x", "1")), dividedMember(deployment("web", "v1"), 4, "")},
		})
		awaitReplicaCounts(stack, "2 - 2")
		awaitSync(stack)
		hubLog, logA, logC, logged := recordWrites(hub), recordWrites(a), recordWrites(c), agentLog(c)
		connections := func() int { return strings.Count(logged(), "Connected to the gateway") }

		old := agents[c]
		delete(agents, c)
		restartAgent(c, sandbox.Agent{})
		Eventually(connections).Should(Equal(1))
		old.Stop(syscall.SIGTERM)
		gatewayLink.Cut()
		Eventually(connections).Should(Equal(2))
		restartController()
		Eventually(connections).Should(Equal(3))
		// A repair shows that the new controller has synced the stack through the agent.
		patch(c, configMap("x", ""), "data: {value: drifted}")
		Eventually(valueOf).WithArguments(c, "x").Should(Equal("1"))
		Expect(logC.attempted()).To(Equal([]string{"x"}))
		Expect(logA.all()).To(BeEmpty())
		Expect(hubLog.all()).NotTo(ContainElement(HaveField("Resource", BeElementOf("kubefedclusters", "secrets"))))
		Expect(bindingsOf(stack)).To(HaveEach(HaveField("Status.ReturnedAt", BeNil())))

		By("failing over once it stays away")
		stopAgent(c)
		Eventually(replicaCounts).Should(Equal("4 - 2"))
		restartAgent(c, sandbox.Agent{})
		awaitReplicaCounts(stack, "4 - -")
	})

	DescribeTable("is reached by the replica that has its cluster, whichever it has dialed", func(flag string) {
		useGateway()
		DeferCleanup(startController)
		first := startReplica(flag)
		Eventually(scrape).WithArguments(first.Metrics).Should(ContainSubstring("fedstack_clusters"))
		replicas := []*sandbox.Controller{first, startReplica(flag)}
		if flag == "--sharded" {
			awaitShards(2)
		}
		stack := createStack("app", Spec{Placement: on(c)})
		for i, replica := range replicas {
			joinThroughAgent("--gateway http://" + replica.Gateway)
			Eventually(scrape).WithArguments(replica.Metrics).Should(ContainSubstring("fedstack_gateway_peers 1"))
			expectUpdateAndRepair(stack, c, strings.Repeat("1", i+1))
			Expect(run("fedstackctl render app --cluster c -n " + ns)).To(ContainSubstring("kind: ConfigMap"))
		}
		logged := agentLog(c)
		run("kubectl delete kubefedcluster c -n " + systemNamespace)
		Eventually(logged).Should(ContainSubstring("the cluster has been unjoined"))
	},
		Entry("with a leader", "--leader-elect"),
		Entry("with shards", "--sharded"),
	)

	DescribeTable("is not joined with", func(flags, message string) {
		Expect(tryRun("fedstackctl join edge "+flags, "")).Error().To(MatchError(ContainSubstring(message)))
		Expect(find(hub, kubeFedCluster("edge"))).To(BeNil())
	},
		Entry("no gateway", "--agent --print", "--agent needs --gateway"),
		Entry("a gateway that is not a URL", "--agent --print --gateway gateway.example.com:443", "not an http or https URL"),
		Entry("a flag of a direct join", "--agent --print --gateway http://gateway.invalid --token-ttl 1h", "--token-ttl is for a cluster that the hub dials"),
		Entry("its flags alone", "--print", "--print needs --agent"),
		Entry("manifests that would not work", "--agent --print --gateway http://gateway.invalid --dry-run", "--dry-run cannot be used with --print"),
		Entry("a cluster that is joined under another name", "--agent --gateway http://gateway.invalid --cluster-context c", "already joined as c"),
	)
})
