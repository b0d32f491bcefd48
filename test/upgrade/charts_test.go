package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/sandbox"
	"fedstack.io/fedstack/test/testkit"
)

// webChart has a looked-up password and three hooks. With the value "token", each render differs from the last.
const webChart = "testdata/charts/web"

// fromRegistry is a stack with that chart. Its arguments are the chart's URL and a value.
const fromRegistry = `
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: web}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: web
    chart: {url: %q, insecure: true, version: 1.x, values: {token: true, value: %q}}
`

// inClusters returns a field of the object "web" in a and in b.
func inClusters(kind, field string) (found [2]string) {
	GinkgoHelper()
	for i, cluster := range fleet.Clusters {
		found[i] = run("kubectl", fmt.Sprintf("get %s web -n %s --context %s -o jsonpath={%s}", kind, steered, cluster.Name, field))
		Expect(found[i]).NotTo(BeEmpty())
	}
	return found
}

func tokens() [2]string    { return inClusters("configmap", ".data.token") }
func passwords() [2]string { return inClusters("secret", ".data.password") }

// exportObjects returns objects of the hub as a restore brings them back: with no UID and no status.
func exportObjects(selection string) []unstructured.Unstructured {
	GinkgoHelper()
	var list unstructured.UnstructuredList
	Expect(list.UnmarshalJSON([]byte(run("kubectl", "get -o json "+selection)))).To(Succeed())
	Expect(list.Items).NotTo(BeEmpty(), selection)
	for i := range list.Items {
		delete(list.Items[i].Object, "status")
		list.Items[i].SetUID("")
		list.Items[i].SetResourceVersion("")
	}
	return list.Items
}

// shardsInUse returns how many replicas hold slots.
func shardsInUse(g Gomega) int {
	var lease coordinationv1.Lease
	g.Expect(hub.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.DefaultSystemNamespace, Name: "fedstack-shards"}, &lease)).To(Succeed())
	var holders map[string]string
	g.Expect(json.Unmarshal([]byte(lease.Annotations["fedstack.io/slots"]), &holders)).To(Succeed())
	return len(slices.Compact(slices.Sorted(maps.Values(holders))))
}

var _ = Describe("A stack with a chart, whose registry is down,", Ordered, func() {
	const inSystem = " -n " + v1alpha1.DefaultSystemNamespace
	var (
		registry                    *chartserver.Registry
		firstTokens, firstPasswords [2]string
		atRest                      auditLog
	)
	setValue := func(value string) {
		GinkgoHelper()
		Expect(fleet.Run(ctx, fmt.Sprintf(fromRegistry, registry.URL("web"), value), "kubectl", "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		Eventually(values).WithArguments("web").Should(HaveExactElements(value, value))
		awaitReady("steered/web")
	}
	// A render would change the token, and so would show as a write.
	expectNoRenderAndNoWrite := func() {
		GinkgoHelper()
		awaitReady("steered/web")
		awaitReconcile()
		awaitReady("steered/web")
		Expect(atRest.writes()).To(BeEmpty())
	}

	BeforeAll(func() {
		startFleet()
		registry = chartserver.NewRegistry(chartserver.Options{})
		DeferCleanup(registry.Close)
		files, err := testkit.ReadFolder(webChart)
		Expect(err).NotTo(HaveOccurred())
		registry.PushChart("web", "1.0.0", chartserver.Chart("web", "1.0.0", files))
		Expect(fleet.Install(ctx, controllerFlags...)).To(Succeed())
		run("kubectl", "create namespace "+steered)
		run("kubectl", "label namespace "+steered+" "+v1alpha1.AccessLabel+"="+v1alpha1.AccessCluster)
		setValue("1")
		firstTokens, firstPasswords = tokens(), passwords()
		Expect(firstPasswords[0]).NotTo(Equal(firstPasswords[1]))
		setValue("2")
		Expect(tokens()).NotTo(ContainElement(BeElementOf(firstTokens[:])))
		awaitReconcile()
		registry.Fail(chartserver.Failure{Status: http.StatusServiceUnavailable})
	})
	BeforeEach(func() { atRest = auditFromNow() })
	JustAfterEach(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(run("kubectl", "get fstack,sbind,secrets --all-namespaces"), atRest.writes(), controllerLog())
		}
	})

	It("is left alone by a restart", func() {
		fleet.KillController()
		Expect(fleet.StartController(ctx, controllerFlags...)).To(Succeed())
		expectNoRenderAndNoWrite()
	})

	It("is left alone when the hub's etcd is restored", func() {
		backup, err := hub.Backup()
		Expect(err).NotTo(HaveOccurred())
		// This takes the resource versions past those of the backup.
		awaitReconcile()
		Expect(backup.Restore(ctx)).To(Succeed())
		expectNoRenderAndNoWrite()
	})

	DescribeTable("is left alone when the hub's objects are restored under a running controller", func(order ...string) {
		backup := map[string][]unstructured.Unstructured{
			"stack": exportObjects("fstack -n " + steered), "bindings": exportObjects("sbind -n " + steered),
			"revisions": exportObjects("secrets --field-selector type=fedstack.io/revision" + inSystem),
			"renders":   exportObjects("secrets --field-selector type=fedstack.io/render" + inSystem),
			"key":       exportObjects("secrets --field-selector metadata.name=fedstack-hash-key" + inSystem),
		}
		Expect(order).To(ConsistOf(slices.Collect(maps.Keys(backup))))
		fleet.StopController()
		for _, objects := range backup {
			for _, object := range objects {
				Expect(hub.Client.Patch(ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))).To(Succeed())
				Expect(hub.Client.Delete(ctx, &object)).To(Succeed())
			}
		}
		Expect(fleet.StartController(ctx, controllerFlags...)).To(Succeed())
		for _, part := range order {
			By("restoring the " + part)
			for _, object := range backup[part] {
				// A restore leaves alone what the controller has made in the meantime.
				Expect(client.IgnoreAlreadyExists(hub.Client.Create(ctx, &object))).To(Succeed())
			}
			Eventually(reasons).ShouldNot(ContainElement("not observed"))
			if len(stacks()) > 0 {
				Eventually(bindings).ShouldNot(ContainElement(HaveField("Status.ObservedGeneration", BeZero())))
			}
		}
		expectNoRenderAndNoWrite()
	},
		Entry("with the stack last", "key", "renders", "revisions", "bindings", "stack"),
		Entry("with the revisions last", "renders", "bindings", "key", "stack", "revisions"),
		Entry("with the renders last", "key", "revisions", "bindings", "stack", "renders"),
		Entry("with the key last", "bindings", "renders", "revisions", "stack", "key"),
		Entry("with the stack first", "stack", "bindings", "key", "renders", "revisions"),
	)

	It("is taken over by shards, which roll it back to its stored render, upgrade it and tear it down", func() {
		fleet.StopController()
		var shards []*sandbox.Controller
		for range 2 {
			shard, err := fleet.StartReplica(ctx, sandbox.Replica{Flags: append([]string{"--sharded"}, controllerFlags...)})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(shard.Stop, syscall.SIGKILL)
			shards = append(shards, shard)
		}
		Eventually(shardsInUse).Should(Equal(len(shards)))
		expectNoRenderAndNoWrite()

		By("rolling back")
		run("fedstackctl", "rollout undo web --to-revision 1 -n "+steered)
		Eventually(tokens).Should(Equal(firstTokens))

		By("rendering the stored chart with new values")
		setValue("3")
		Expect(passwords()).To(Equal(firstPasswords))
		Expect(strings.Join(atRest.writes(), "\n")).To(And(ContainSubstring("web-pre-upgrade"), Not(ContainSubstring("-install"))))

		By("losing a shard")
		awaitReconcile()
		atRest = auditFromNow()
		shards[0].Stop(syscall.SIGTERM)
		Eventually(shardsInUse).Should(Equal(1))
		expectNoRenderAndNoWrite()

		By("tearing down")
		run("kubectl", "delete fstack web --timeout=1m -n "+steered)
		Expect(instances("v1", "Secret", client.InNamespace(steered))).To(BeEmpty())
		Expect(values("web")).To(HaveExactElements("absent", "absent"))
		Eventually(run).WithArguments("kubectl", "get secrets -o jsonpath={.items[*].type}"+inSystem).
			ShouldNot(MatchRegexp("fedstack.io/(revision|render)"))
	})
})
