package integration

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

const accessExample = "team-access.yaml"

var _ = Describe("The cluster proxy", func() {
	// Ann is in the example's group, and has no context but the hub's.
	const asAnn = " --as ann --as-group shop-team"

	// kubectlFor returns the start of a command that goes through the proxy.
	kubectlFor := func(cluster *sandbox.Cluster, user string) string {
		GinkgoHelper()
		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(path, []byte(run("fedstackctl kubeconfig "+cluster.Name+" -n "+ns+user)), 0o600)).To(Succeed())
		return "kubectl --kubeconfig " + path + " "
	}
	start := func(line string, env ...string) *gbytes.Buffer {
		GinkgoHelper()
		words, output := strings.Fields(line), gbytes.NewBuffer()
		command := fleet.Command(ctx, words[0], words[1:]...)
		command.Stdout, command.Stderr, command.Env = output, output, append(command.Env, env...)
		Expect(command.Start()).To(Succeed())
		DeferCleanup(func() {
			_ = command.Process.Kill() // It may have ended.
			_ = command.Wait()
		})
		return output
	}
	refusal := func(line string) string {
		_, err := tryRun(line, "")
		return fmt.Sprint(err)
	}

	BeforeEach(func() {
		Expect(refusal("fedstackctl kubeconfig a")).To(ContainSubstring("the hub has no cluster proxy"))
		useGateway(sandbox.ClusterProxyFlag)
		joinThroughAgent()
		run("fedstackctl init --cluster-proxy")
		DeferCleanup(run, "fedstackctl init --cluster-proxy=false")
		stop, err := fleet.RouteClusterProxy(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(stop)
		// An init that does not mention the proxy keeps it.
		run("fedstackctl init")
		Eventually(refusal).WithArguments("fedstackctl kubeconfig a").Should(Equal("<nil>"))
	})

	It("runs a request as its caller under a prefix, with the rights that the example grants", runsLong, func() {
		labelClusters(a, c)
		serveLogs(c)
		example, err := os.ReadFile("../../deploy/examples/" + accessExample)
		Expect(err).NotTo(HaveOccurred())
		runWithInput(strings.NewReplacer("namespace: shop", "namespace: "+ns, "env: prod", ns+": 'yes'").Replace(string(example)), "kubectl apply -f -")
		DeferCleanup(run, "kubectl delete clusterrole/read-through-proxy clusterrolebinding/shop-team-read-through-proxy")
		create(hub, roleBinding("team", "view", "{kind: Group, name: shop-team}"))
		awaitReady(newStack("shop-team-access", Spec{}), createStack("app", Spec{Placement: on(a, c), Members: []Member{member(deployment("web", "v1")), member(secret("key", "1"))}}))

		for _, cluster := range []*sandbox.Cluster{a, c} {
			create(cluster, roleBinding("namesake", "admin", "{kind: User, name: ann}"))
			kubectl := kubectlFor(cluster, asAnn)
			Eventually(refusal).WithArguments(kubectl + "get deployment web").Should(Equal("<nil>"))
			Expect(refusal(kubectl + "get secret key")).To(ContainSubstring(`User "fedstack:hub:ann" cannot get resource "secrets"`))
			Expect(refusal(kubectl + "delete deployment web")).To(ContainSubstring(`cannot delete resource "clusters/proxy"`))
			Expect(refusal(kubectlFor(cluster, " --as stranger") + "get --raw " + hubclient.ProxyPath(cluster.Name) + "/version")).To(ContainSubstring("Forbidden"))
			// The hub's administrator is in system:masters there, but in no cluster.
			Expect(refusal(kubectlFor(cluster, "") + "get deployment web")).To(ContainSubstring(`User "fedstack:hub:admin" cannot get`))
		}

		By("being used by get, logs and events where the user has no context")
		ann := asAnn + onlyHub()
		Expect(quietCtl("get deployments --stack app" + ann)).To(MatchRegexp(`(?s)a +web .*c +web `))
		Expect(quietCtl("logs app --cluster c" + ann)).To(ContainSubstring("has started from"))
		Eventually(quietCtl).WithArguments("events app --cluster c" + ann).Should(ContainSubstring("ScalingReplicaSet"))

		By("refusing what does not come from the hub, or asks for another user")
		direct := func(headers ...string) int {
			GinkgoHelper()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+fleet.Controller().ClusterProxy+hubclient.ProxyPath("c")+"/version", nil)
			Expect(err).NotTo(HaveOccurred())
			for i := 0; i < len(headers); i += 2 {
				request.Header.Set(headers[i], headers[i+1])
			}
			response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
			Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			return response.StatusCode
		}
		Expect(direct("X-Remote-User", "ann", "X-Remote-Group", "shop-team")).To(Equal(http.StatusUnauthorized))
		Expect(direct("Authorization", "Bearer "+viewerToken(hub))).To(Equal(http.StatusForbidden))
		Expect(direct("Authorization", "Bearer "+hub.Config.BearerToken)).To(Equal(http.StatusOK))
		Expect(direct("Authorization", "Bearer "+hub.Config.BearerToken, "Impersonate-User", "ann")).To(Equal(http.StatusForbidden))

		By("refusing a cluster that is not joined, or only in part")
		raw := "kubectl get --raw " + hubclient.ProxyPath("c") + "/version"
		run("fedstackctl unjoin c --cleanup")
		Eventually(refusal).WithArguments(raw).Should(ContainSubstring(`"c" not found`))
		Expect(refusal("fedstackctl kubeconfig c")).To(ContainSubstring("cluster c is not joined"))
		run("fedstackctl join c --namespaces " + ns)
		Eventually(refusal).WithArguments(raw).Should(ContainSubstring("joined with --namespaces"))
		Expect(startCtl("kubeconfig c").result()).To(And(HaveField("Code", 0), HaveField("ErrOut", ContainSubstring("joined with --namespaces"))))
	})

	It("streams watches, logs, exec and port-forward, with and without an agent", runsLong, func() {
		pod := parse("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: web}]}}")
		for _, cluster := range []*sandbox.Cluster{a, c} {
			serveLogs(cluster)
			awaitReady(createStack(cluster.Name, Spec{Placement: on(cluster), Members: []Member{
				member(roleBinding("operator", "edit", "{kind: User, name: 'fedstack:hub:admin'}")), member(pod),
			}}))
			Eventually(func() string { return tree.String(get(cluster, pod).Object, "spec", "nodeName") }).ShouldNot(BeEmpty())
			kubectl := kubectlFor(cluster, "")
			Eventually(refusal).WithArguments(kubectl + "get pod web").Should(Equal("<nil>"))

			watch, logs := start(kubectl+"get configmaps --watch"), start(kubectl+"logs web --follow")
			Eventually(watch).Should(gbytes.Say("kube-root-ca.crt"))
			Eventually(logs).Should(gbytes.Say("has started"))
			create(cluster, configMap("later", "1"))
			patch(cluster, pod.DeepCopy(), "metadata: {annotations: {%s: one more line}}", sandbox.LogAnnotation)
			Eventually(watch).Should(gbytes.Say("later"))
			Eventually(logs).Should(gbytes.Say("one more line"))

			Expect(runWithInput("some input", kubectl+"exec web --stdin -- cat")).To(Equal("cat\nsome input"))
			for _, websockets := range []string{"true", "false"} {
				Eventually(start(kubectl+"exec web -- echo hello", "KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websockets)).Should(gbytes.Say("^echo hello"))
				forward := start(kubectl+"port-forward web --address 127.0.0.1 :80", "KUBECTL_PORT_FORWARD_WEBSOCKETS="+websockets)
				Eventually(forward).Should(gbytes.Say(" -> 80"))
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", regexp.MustCompile(`127\S+`).FindString(string(forward.Contents())))
				Expect(err).NotTo(HaveOccurred())
				Expect(io.WriteString(conn, "ping\n")).Error().NotTo(HaveOccurred())
				Expect(bufio.NewReader(conn).ReadString('\n')).To(Equal("ping\n"))
				Expect(conn.Close()).To(Succeed())
			}
		}
	})
})
