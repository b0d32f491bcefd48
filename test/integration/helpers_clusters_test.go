package integration

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/test/sandbox"
)

// Helpers that label, stop and disconnect clusters. Whatever they change is undone when the spec ends, or is unique to it.

func labelClusters(clusters ...*sandbox.Cluster) {
	GinkgoHelper()
	for _, cluster := range clusters {
		patch(hub, kubeFedCluster(cluster.Name), "metadata: {labels: {%s: 'yes'}}", ns)
	}
}

func unlabelCluster(cluster *sandbox.Cluster) {
	GinkgoHelper()
	patch(hub, kubeFedCluster(cluster.Name), "metadata: {labels: {%s: null}}", ns)
}

func clusterStatus(cluster *sandbox.Cluster) kubefedv1.KubeFedClusterStatus {
	GinkgoHelper()
	live := &kubefedv1.KubeFedCluster{}
	Expect(hub.Client.Get(ctx, client.ObjectKey{Namespace: systemNamespace, Name: cluster.Name}, live)).To(Succeed())
	return live.Status
}

func haveClusterCondition(conditionType, value string, message ...string) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo(conditionType)), HaveField("Status", BeEquivalentTo(value)), HaveField("Message", HaveValue(containAll(message))),
	)))
}

// rejoinAfterwards unjoins a cluster and joins it again when the spec ends, which resets its KubeFedCluster.
func rejoinAfterwards(cluster *sandbox.Cluster) {
	DeferCleanup(func() {
		run("fedstackctl unjoin " + cluster.Name)
		joinAsUsual(cluster)
		Eventually(clusterStatus).WithArguments(cluster).Should(haveClusterCondition("Ready", "True"))
	})
}

// stopCluster stops a control plane until startCluster is called or the spec ends.
func stopCluster(cluster *sandbox.Cluster) {
	DeferCleanup(startCluster, cluster)
	cluster.Stop()
}

func startCluster(cluster *sandbox.Cluster) {
	GinkgoHelper()
	Expect(cluster.Start(ctx)).To(Succeed())
}

// unusedAddress returns a URL at which nothing listens until the spec ends.
func unusedAddress() string {
	GinkgoHelper()
	port, err := sandbox.ReservePort(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(port.Release)
	return "https://" + port.Address()
}

// startProxy serves a handler in front of a cluster until the spec ends, and returns its URL.
func startProxy(cluster *sandbox.Cluster, handle func(http.ResponseWriter, *http.Request, http.Handler)) string {
	GinkgoHelper()
	server, err := cluster.StartProxy(handle)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// reroute has the hub, or the agent, look for a cluster at another address, until reconnect is called or the spec ends.
func reroute(cluster *sandbox.Cluster, address string) (reconnect func()) {
	GinkgoHelper()
	use := func(address string) { patch(hub, kubeFedCluster(cluster.Name), "spec: {apiEndpoint: %q}", address) }
	if agents[cluster] != nil {
		use = func(address string) { restartAgent(cluster, sandbox.Agent{Server: address}) }
	}
	reconnect = func() {
		use(cluster.Config.Host)
		Eventually(clusterStatus).WithArguments(cluster).Should(haveClusterCondition("Ready", "True"))
	}
	DeferCleanup(reconnect)
	use(address)
	return reconnect
}

// disconnect makes a cluster unreachable from the hub. The cluster keeps running.
func disconnect(cluster *sandbox.Cluster) (reconnect func()) {
	GinkgoHelper()
	reconnect = reroute(cluster, unusedAddress())
	Eventually(clusterStatus).WithArguments(cluster).Should(haveClusterCondition("Ready", "False"))
	return reconnect
}

// interruptingKubeconfig leads to the hub and to c through proxies that let writesLeft writes through, and
// then fail everything. The last write takes effect, but its response is lost.
func interruptingKubeconfig(writesLeft *atomic.Int32) string {
	GinkgoHelper()
	kubeconfig, err := clientcmd.LoadFromFile(fleet.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	for _, cluster := range []*sandbox.Cluster{hub, c} {
		kubeconfig.Clusters[cluster.Name].Server = startProxy(cluster, func(w http.ResponseWriter, r *http.Request, proxy http.Handler) {
			write := r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "selfsubject")
			if write && writesLeft.Add(-1) == 0 {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
			}
			if writesLeft.Load() <= 0 {
				http.Error(w, "cut off", http.StatusBadGateway)
				return
			}
			proxy.ServeHTTP(w, r)
		})
	}
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*kubeconfig, path)).To(Succeed())
	return path
}
