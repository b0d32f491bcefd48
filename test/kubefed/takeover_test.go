package kubefed

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// shop has a division that FedStack would round differently: KubeFed gives 5 and 1, and FedStack 4 and 2.
const shop = `
{kind: FederatedNamespace, metadata: {name: NAME}, spec: {EVERYWHERE}}
{kind: FederatedSecret, metadata: {name: key}, spec: {EVERYWHERE, template: {stringData: {a: hunter2}}}}
{kind: FederatedConfigMap, metadata: {name: settings}, spec: {EVERYWHERE, template: {data: {a: $(fedstack.literal), old: x}}, overrides: [{clusterName: cluster1, clusterOverrides: [{path: /data/new, value: c}]}]}}
{kind: FederatedService, metadata: {name: web}, spec: {placement: {clusters: [{name: cluster2}]}, template: {spec: {type: NodePort, ports: [{port: 80}]}}}}
{kind: FederatedJob, metadata: {name: once}, spec: {EVERYWHERE, template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: v1}]}}}}}}
{kind: FederatedDeployment, metadata: {name: web}, spec: {EVERYWHERE, WORKLOAD}}
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web}, spec: {targetKind: FederatedDeployment, totalReplicas: 6, rebalance: true, intersectWithClusterSelector: false, clusters: {cluster1: {weight: 5}, cluster2: {weight: 2}}}}
`

// propagateWithKubeFed leaves KubeFed running, with a namespace fully propagated, and returns the statuses.
func propagateWithKubeFed(name, rebalance string) map[string]string {
	GinkgoHelper()
	runKubeFed()
	run("kubectl create namespace " + name)
	DeferCleanup(func() {
		runFedStack()
		run("kubectl delete namespace " + name)
		for _, cluster := range fleet.Clusters {
			run("kubectl delete namespace --ignore-not-found " + name + " --context " + cluster.Name)
		}
	})
	namespace, contents, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(shop, "NAME", name)), "\n")
	for _, lines := range []string{namespace, contents} {
		runWithInput(manifests(lines), "kubectl apply -f - -n "+name)
		Eventually(statuses).Should(HaveEach(HavePrefix("Propagation=True")))
	}
	propagated := finalStatuses(map[string]string{"FederatedDeployment web": "cluster1=/5 cluster2=/1"})
	// Without rebalance, KubeFed's first division depends on which pods happen to be ready first.
	run("kubectl patch replicaschedulingpreference web -n " + name + ` --type merge -p {"spec":{"rebalance":` + rebalance + "}}")
	return propagated
}

// identities returns what a takeover must not change: the UIDs of a namespace's objects and pods, and their ports.
func identities(namespace string) (all []string) {
	for _, cluster := range fleet.Clusters {
		const kinds = "deployments,replicasets,pods,jobs,services,secrets,configmaps"
		all = append(all, run("kubectl get "+kinds+" -o jsonpath={..uid}{..nodePort}{..clusterIP} --context "+cluster.Name+" -n "+namespace))
	}
	return all
}

func settingsIn(namespace string) string {
	return run("kubectl --context cluster1 get configmap settings -o jsonpath={.data} -n " + namespace)
}

var _ = Describe("Taking over from KubeFed", func() {
	It("recreates no object, restarts no pod, moves no replica, and later removes a field that a template drops", func() {
		status := propagateWithKubeFed("taken", "true")
		before := identities("taken")

		By("refusing to serve while KubeFed runs")
		Expect(fleet.StartController(ctx, "--kubefed=serve")).To(MatchError(ContainSubstring("KubeFed is running")))

		runFedStack()
		Eventually(labelledObjects).WithArguments(v1alpha1.ManagedLabel).Should(HaveLen(len(labelledObjects(plan.KubeFedLabel))))
		run(`kubectl patch fcm settings -n taken --type json -p [{"op":"remove","path":"/spec/template/data/old"}]`)
		Eventually(settingsIn).WithArguments("taken").Should(Equal(`{"a":"$(fedstack.literal)","new":"c"}`))
		Eventually(statuses).Should(Equal(status))
		Expect(identities("taken")).To(Equal(before))

		run(`kubectl patch fdeploy web -n taken --type json -p [{"op":"remove","path":"/spec/template/spec/template/spec/containers/0/env"}]`)
		Eventually(run).WithArguments("kubectl --context cluster2 get deployment web -n taken -o jsonpath={.spec.replicas}{..env}").Should(Equal("1"))
	})

	It("can start while KubeFed runs: stacks wait for its objects and write to none, and a namespace can be migrated", func() {
		propagateWithKubeFed("beside", "false")
		before, start := identities("beside"), time.Now()
		Expect(fleet.StartController(ctx)).To(Succeed())
		runWithInput(`{apiVersion: fedstack.io/v1alpha1, kind: FederatedStack, metadata: {name: neighbour}, spec: {placement: {clusterSelector: {}}, members: [
{name: after, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: after}}, dependencies: {inKubefedCluster: [{kind: FederatedService, name: web}]}},
{name: grab, ownership: Adopt, placement: {clusters: [{name: cluster1}]}, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}]}}`, "kubectl create -n beside -f -")
		Eventually(run).WithArguments("kubectl get sbind -n beside -o jsonpath={..members}").Should(And(
			ContainSubstring("not placed in this cluster"), ContainSubstring("belongs to KubeFed"),
			ContainSubstring(`[{"applied":true,"name":"after","state":"Ready"}]`),
		))
		run("kubectl delete fstack neighbour -n beside")
		writes, err := fleet.Hub.Writes()
		Expect(err).NotTo(HaveOccurred())
		Expect(writes).NotTo(ContainElement(And(
			HaveField("At", BeTemporally(">", start)), HaveField("User", HaveSuffix("fedstack-controller")), HaveField("Group", HaveSuffix("kubefed.io")),
		)))

		By("dividing replicas while KubeFed still has them, as a slow migration would")
		suspended := strings.Replace(run("fedstackctl migrate early -n beside --dry-run"), "\nspec:\n", "\nspec:\n  suspend: true\n", 1)
		runWithInput(suspended, "kubectl create -n beside -f -")
		Eventually(run).WithArguments("kubectl get sbind -n beside -o jsonpath={..assignment.shares[*].replicas}").Should(Equal("5 1"))
		run(`kubectl patch fstack early -n beside --type merge -p {"spec":{"suspend":false}}`)
		run("kubectl delete fstack early -n beside")

		run("fedstackctl migrate shop -n beside")
		run("fedstackctl wait shop -n beside")
		Expect(statuses()).To(BeEmpty())
		Expect(identities("beside")).To(Equal(before))
		Expect(settingsIn("beside")).To(Equal(`{"a":"$(fedstack.literal)","new":"c","old":"x"}`))
		run("kubectl delete fstack shop -n beside")
		Expect(labelledObjects(v1alpha1.ManagedLabel, v1alpha1.KeptLabel, plan.KubeFedLabel)).To(BeEmpty())
		Expect(run("kubectl --context cluster2 get deployments,services,jobs,secrets -o name -n beside")).To(BeEmpty())
	})
})
