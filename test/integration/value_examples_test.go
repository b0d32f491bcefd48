package integration

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	databaseExample  = "database.yaml"
	meshExample      = "mesh.yaml"
	authorityExample = "certificate-authority.yaml"
)

// applyExample applies a file to the spec's namespace, after replacing some pairs of text.
func applyExample(file string, replacements ...string) {
	GinkgoHelper()
	content, err := os.ReadFile("../../deploy/examples/" + file)
	Expect(err).NotTo(HaveOccurred())
	runWithInput(strings.NewReplacer(replacements...).Replace(string(content)), "kubectl apply -f - -n "+ns)
}

// setLabel labels a cluster until the spec ends. The value null takes the label away.
func setLabel(cluster *sandbox.Cluster, key, value string) {
	GinkgoHelper()
	patch(hub, kubeFedCluster(cluster.Name), "metadata: {labels: {%s: %s}}", key, value)
	DeferCleanup(func() { patch(hub, kubeFedCluster(cluster.Name), "metadata: {labels: {%s: null}}", key) })
}

func serviceNamed(name string) *Object { return with(service(name), name, "metadata", "name") }

// giveAddress does what a cloud's load balancer controller does, once the Service is there. It takes JSON.
func giveAddress(cluster *sandbox.Cluster, name, ingress string) {
	GinkgoHelper()
	Eventually(find).WithArguments(cluster, serviceNamed(name)).ShouldNot(BeNil())
	run("kubectl patch service " + name + ` --subresource status --type merge -p {"status":{"loadBalancer":{"ingress":[` + ingress + `]}}} --context ` + cluster.Name + " -n " + ns)
}

func configHashOf(cluster *sandbox.Cluster, workload *Object) string {
	GinkgoHelper()
	return tree.String(get(cluster, workload).Object, "spec", "template", "metadata", "annotations", plan.ConfigHashAnnotation)
}

var _ = Describe("The example", Label("values"), func() {
	It(databaseExample+" gives replicas the primary's address and password, and keeps them current", func() {
		setLabel(a, "db", "primary")
		setLabel(b, "db", "replica")
		setLabel(c, "db", "replica")
		password := parse("{apiVersion: v1, kind: Secret, metadata: {name: db-primary}, stringData: {password: first}}")
		replica := parse("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-replica}}")
		create(a, password)
		applyExample(databaseExample)
		stack := newStack("database", Spec{})
		awaitState(stack, b, v1alpha1.StateWaiting, "connection waits for input host from output address of endpoint (not ready in a)")
		Expect(find(b, replica)).To(BeNil())

		giveAddress(a, "db-primary", `{"ip":"192.0.2.1"}`)
		awaitReady(stack)
		connection := func(cluster *sandbox.Cluster) string {
			return secretValueOf(cluster, "db-replica", "password") + "@" + secretValueOf(cluster, "db-replica", "primary")
		}
		Expect([]string{connection(b), connection(c)}).To(HaveEach("first@192.0.2.1:5432"))

		before := configHashOf(b, replica)
		giveAddress(a, "db-primary", `{"hostname":"db.example.com"}`)
		patch(a, password, "stringData: {password: second}")
		Eventually(connection).WithArguments(b).Should(Equal("second@db.example.com:5432"))
		Eventually(configHashOf).WithArguments(b, replica).ShouldNot(Equal(before))

		By("removing the replicas first, and leaving the password")
		removeFinalizer := addFinalizer(b, replica)
		deleteStack(stack)
		awaitState(stack, a, v1alpha1.StateRemoving, "still needed by connection", "cluster b")
		get(a, serviceNamed("db-primary"))
		removeFinalizer()
		awaitGone(stack)
		Expect(secretValueOf(a, "db-primary", "password")).To(Equal("second"))
		Expect(storedValuesOf(stack)).To(BeEmpty())
	})

	It(meshExample+" tells every cluster of every other, as they join and leave", func() {
		setLabel(a, "mesh", "'true'")
		setLabel(b, "mesh", "'true'")
		applyExample(meshExample, "spec:\n  placement:", "spec:\n  removalDelay: 0s\n  placement:")
		stack := newStack("mesh", Spec{})
		peers := func(cluster *sandbox.Cluster) string {
			if live := find(cluster, configMap("peers", "")); live != nil {
				return tree.String(live.Object, "data", "gateways")
			}
			return "absent"
		}
		giveAddress(a, "gateway", `{"ip":"192.0.2.1"}`)
		awaitState(stack, a, v1alpha1.StateWaiting, "peers waits for input gateways from output address of gateway (no value yet in b)")
		giveAddress(b, "gateway", `{"ip":"192.0.2.2"}`)
		awaitReady(stack)
		Expect([]string{peers(a), peers(b)}).To(HaveEach("a 192.0.2.1:15443\nb 192.0.2.2:15443"))

		By("adding a cluster, which holds up no other change while it has no address")
		setLabel(c, "mesh", "'true'")
		Eventually(status(stack)).Should(haveWarning("InputIncomplete", "until it has a value from c"))
		giveAddress(b, "gateway", `{"ip":"192.0.2.22"}`)
		Eventually(peers).WithArguments(a).Should(Equal("a 192.0.2.1:15443\nb 192.0.2.22:15443"))
		awaitState(stack, a, v1alpha1.StateReady)
		giveAddress(c, "gateway", `{"ip":"192.0.2.3"}`)
		for _, cluster := range fleet.Clusters {
			Eventually(peers).WithArguments(cluster).Should(Equal("a 192.0.2.1:15443\nb 192.0.2.22:15443\nc 192.0.2.3:15443"))
		}

		By("removing one, whose entry goes before its gateway does")
		removeFinalizer := addFinalizer(b, serviceNamed("gateway"))
		setLabel(b, "mesh", "null")
		for _, cluster := range []*sandbox.Cluster{a, c} {
			Eventually(peers).WithArguments(cluster).Should(Equal("a 192.0.2.1:15443\nc 192.0.2.3:15443"))
		}
		removeFinalizer()
		Eventually(bindingsOf).WithArguments(stack).Should(HaveLen(2))
		awaitReady(stack)
		Eventually(status(stack)).Should(HaveField("Warnings", BeEmpty()))
	})

	It(authorityExample+" has all clusters trust one's certificate, and follow its rotation", func() {
		setLabel(a, "pki", "root")
		for _, cluster := range fleet.Clusters {
			setLabel(cluster, "env", "prod")
		}
		createForSpec(a, crd("Issuer", "issuers"))
		createForSpec(a, crd("Certificate", "certificates"))
		// The spec plays cert-manager.
		root := parse("{apiVersion: v1, kind: Secret, metadata: {name: root-ca}, stringData: {tls.crt: first, tls.key: private}}")
		create(a, root)
		applyExample(authorityExample, "cert-manager.io", specGroup())
		authority, trust := newStack("authority", Spec{}), newStack("trust", Spec{})
		awaitReady(authority, trust)
		client, before := deployment("client", ""), map[string]string{}
		for _, cluster := range fleet.Clusters {
			Expect(get(cluster, secret("trusted-roots", "")).Object["data"]).To(HaveLen(1))
			Expect(secretValueOf(cluster, "trusted-roots", "ca.crt")).To(Equal("first"))
			before[cluster.Name] = configHashOf(cluster, client)
		}

		patch(a, root, "stringData: {tls.crt: second}")
		for _, cluster := range fleet.Clusters {
			Eventually(configHashOf).WithArguments(cluster, client).ShouldNot(Equal(before[cluster.Name]))
			Expect(secretValueOf(cluster, "trusted-roots", "ca.crt")).To(Equal("second"))
		}

		By("holding the authority's removal for as long as any cluster trusts it")
		deleteStack(authority)
		awaitState(authority, a, v1alpha1.StateRemoving, "still needed by")
		Eventually(status(trust)).Should(haveWarning("InputKeepsLastValue", "is being deleted"))
		Expect(secretValueOf(b, "trusted-roots", "ca.crt")).To(Equal("second"))
		deleteStack(trust)
		awaitGone(authority, trust)
	})
})
