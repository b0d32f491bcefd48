package integration

import (
	"flag"
	"os"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// Helpers that put clusters behind agents.

var throughAgents = flag.Bool("agents", false, "Put the clusters a and b behind agents. The specs with the label main are run both ways.")

var (
	// mainSpecs marks the specs that must pass with -agents too.
	mainSpecs = Label("main")

	// gatewayLink leads to any controller's gateway.
	gatewayLink *sandbox.Link
	// agents has the running agent of each cluster that has one.
	agents = map[*sandbox.Cluster]*sandbox.Process{}
)

func joinAgentCommand(cluster *sandbox.Cluster) string {
	return "fedstackctl join " + cluster.Name + " --agent --gateway " + gatewayLink.URL()
}

// restartAgent replaces a cluster's agent, if it has one running.
func restartAgent(cluster *sandbox.Cluster, options sandbox.Agent) {
	GinkgoHelper()
	stopAgent(cluster)
	var err error
	agents[cluster], err = cluster.StartAgent(ctx, options)
	Expect(err).NotTo(HaveOccurred())
}

func stopAgent(cluster *sandbox.Cluster) {
	agents[cluster].Stop(syscall.SIGKILL)
	delete(agents, cluster)
}

// joinAsUsual joins a cluster in the way that the suite does.
func joinAsUsual(cluster *sandbox.Cluster) {
	GinkgoHelper()
	stopAgent(cluster)
	if !*throughAgents || cluster == c {
		run("fedstackctl join " + cluster.Name)
		return
	}
	run(joinAgentCommand(cluster))
	restartAgent(cluster, sandbox.Agent{})
}

// useGateway gives the controller a gateway, and unjoins c, until the spec ends.
func useGateway(flags ...string) {
	GinkgoHelper()
	runControllerWith(append(flags, sandbox.GatewayFlag)...)
	rejoinAfterwards(c)
	run("fedstackctl unjoin c")
}

// joinThroughAgent joins c with more flags, and waits until it is ready.
func joinThroughAgent(flags ...string) {
	GinkgoHelper()
	run(joinAgentCommand(c) + " " + strings.Join(flags, " "))
	restartAgent(c, sandbox.Agent{})
	awaitAgent(c)
}

// awaitAgent waits until the hub has no other way to a cluster, and finds it ready.
func awaitAgent(cluster *sandbox.Cluster) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(get(hub, kubeFedCluster(cluster.Name)).GetAnnotations()).To(HaveKey(v1alpha1.AgentVersionAnnotation))
		g.Expect(hubSecretData(cluster)).NotTo(HaveKey("token"))
		g.Expect(clusterStatus(cluster)).To(haveClusterCondition("Ready", "True"))
	}).Should(Succeed())
}

func hubSecretData(cluster *sandbox.Cluster) tree.Map {
	GinkgoHelper()
	return tree.Object(get(hub, inNamespace(secret("fedstack-cluster-"+cluster.Name, ""), systemNamespace)).Object, "data")
}

// agentLog returns a function that reads what a cluster's agents log from now on.
func agentLog(cluster *sandbox.Cluster) func() string {
	read := func() string {
		logged, _ := os.ReadFile(cluster.AgentLog()) // It is missing until an agent has run.
		return string(logged)
	}
	skip := len(read())
	return func() string { return read()[skip:] }
}

// onlyHub returns the flag for a kubeconfig that has no context but the hub's.
func onlyHub() string {
	GinkgoHelper()
	return changedKubeconfig(func(config *clientcmdapi.Config) {
		config.Contexts = map[string]*clientcmdapi.Context{hub.Name: config.Contexts[hub.Name]}
	})
}
