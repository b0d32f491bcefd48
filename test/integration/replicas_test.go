package integration

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("Replicas", mainSpecs, func() {
	It("are divided by weight and limits, survive a restart, and move only with rebalance", func() {
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{dividedMember(deployment("web", "v1"), 6, "'*': {weight: 1}, b: {weight: 2}")}})
		awaitReplicaCounts(stack, "2 4 -")
		logA, logB := recordWrites(a), recordWrites(b)
		restartController()
		edit(stack, func(spec *Spec) { spec.Placement, spec.Members[0].Name = on(a, b, c), "renamed" })
		awaitReplicaCounts(stack, "2 4 -")
		Expect(slices.Concat(logA.attempted(), logB.attempted())).To(BeEmpty())

		edit(stack, func(spec *Spec) { spec.Members[0].Replicas.Total = 7 })
		awaitReplicaCounts(stack, "2 4 1")
		moved := dividedMember(deployment("web", "v1"), 7, "a: {minReplicas: 4}, b: {weight: 9, maxReplicas: 1}, c: {}")
		moved.Replicas.Rebalance = true
		setMembers(stack, moved)
		awaitReplicaCounts(stack, "4 1 2")
		setMembers(stack, dividedMember(deployment("web", "v1"), 7, "'*': {maxReplicas: 2}"))
		awaitReplicaCounts(stack, "2 2 2")
		Expect(status(stack)(Default).Message).To(ContainSubstring("no place for 1 of its 7 replicas"))
	})

	It("that run already stay where they are when they are first divided", func() {
		create(a, with(deployment("web", "v1"), int64(3), "spec", "replicas"))
		web := dividedMember(deployment("web", "v1"), 4, "")
		web.Ownership = v1alpha1.OwnershipAdopt
		awaitReplicaCounts(createStack("app", Spec{Placement: on(a, b), Members: []Member{web}}), "3 1 -")
	})

	It("take with them what is connected only to their workload, and leave only once they are replaced", func() {
		web := dividedMember(withPullSecret(deployment("web", "v1"), "key"), 2, "a: {}", "common")
		web.Overrides = overridePodState(b, sandbox.PodNotReady)
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{
			web, member(secret("key", "1")), member(service("web")), member(configMap("common", "1")), member(deployment("agent", "v1"), "common"),
		}})
		logA, logB := recordWrites(a), recordWrites(b)
		awaitReplicaCounts(stack, "2 - -")
		Expect(logB.created()).To(Equal([]string{"common", "agent"}))

		edit(stack, func(spec *Spec) { spec.Members[0].Replicas = dividedMember(deployment("web", ""), 2, "b: {}").Replicas })
		awaitState(stack, b, v1alpha1.StateProgressing, "0/2 ready")
		restartController()
		awaitSync(stack)
		Expect(replicaCounts()).To(Equal("2 2 -"))
		letPodsRun(b)
		awaitReplicaCounts(stack, "- 2 -")
		Expect(logA.deleted()).To(ConsistOf("web", "key", "web-front"))
	})

	It("keep a cluster that is dropped from the placement until they are replaced", func() {
		web := dividedMember(deployment("web", "v1"), 2, "")
		web.Overrides = overridePodState(b, sandbox.PodNotReady)
		stack := deploy(web)
		awaitReplicaCounts(stack, "2 - -")
		edit(stack, func(spec *Spec) { spec.Placement = on(b) })
		awaitState(stack, b, v1alpha1.StateProgressing, "0/2 ready")
		awaitState(stack, a, v1alpha1.StateRemoving, "until their replacements are ready")
		Expect(replicaCounts()).To(Equal("2 2 -"))
		letPodsRun(b)
		awaitReplicaCounts(stack, "- 2 -")
		Expect(bindingsOf(stack)).To(HaveLen(1))
	})

	It("avoid a cluster whose dependencies are not met, and stay in one whose dependencies fail", func() {
		create(b, configMap("licence", "1"))
		web := dividedMember(deployment("web", "v1"), 4, "", "settings")
		web.Replicas.Rebalance = true
		settings := member(configMap("settings", "1"))
		settings.Dependencies = inCluster(configMap("licence", ""))
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{web, settings}})
		awaitReplicaCounts(stack, "- 4 -")
		create(a, configMap("licence", "1"))
		awaitReplicaCounts(stack, "2 2 -")
		remove(a, configMap("licence", ""))
		awaitState(stack, a, v1alpha1.StateWaiting, "licence")
		awaitSync(stack)
		Expect(replicaCounts()).To(Equal("2 2 -"))
	})

	It("that stay unschedulable move to a cluster with room, and stay there", func() {
		web := dividedMember(deployment("web", "v1"), 4, "")
		web.Overrides, web.Replicas.Rebalance = overridePodState(a, sandbox.PodUnschedulable), true
		log := recordWrites(a)
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{web}})
		awaitReplicaCounts(stack, "- 4 -")
		restartController()
		awaitSync(stack)
		Expect(replicaCounts()).To(Equal("- 4 -"))
		Expect(log.created()).To(HaveLen(1))
	})

	It("of a custom resource go where its scale subresource says, and one without it fails", func() {
		scalable := crd("Pool", "pools")
		tree.Objects(scalable.Object, "spec", "versions")[0]["subresources"] = tree.Map{"scale": tree.Map{"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{member(scalable), member(crd("Widget", "widgets")), dividedMember(customResource("Pool", "p"), 10, "a: {weight: 4}, b: {}")}})
		awaitReady(stack)
		Expect([]tree.Map{tree.Object(get(a, customResource("Pool", "p")).Object, "spec"), tree.Object(get(b, customResource("Pool", "p")).Object, "spec")}).
			To(Equal([]tree.Map{{"size": int64(8)}, {"size": int64(2)}}))
		edit(stack, func(spec *Spec) {
			spec.Members = append(spec.Members, dividedMember(customResource("Widget", "w"), 2, ""))
		})
		awaitStalled(stack, "has no scale subresource")
		setMembers(stack, dividedMember(configMap("x", "1"), 2, ""))
		awaitStalled(stack, "a ConfigMap has no replicas")
	})

	It("fail over, dependencies first, but not when all clusters are lost, and the cluster is pruned when it returns", func() {
		stack := createStack("app", Spec{
			Placement: on(a, b), Failover: &v1alpha1.Failover{After: &metav1.Duration{Duration: 3 * time.Second}}, MaxUnreachable: new(intstr.FromInt32(1)),
			Members: []Member{dividedMember(withPullSecret(deployment("web", "v1"), "key"), 2, "b: {weight: 9}, a: {}"), member(secret("key", "1"))},
		})
		awaitReplicaCounts(stack, "- 2 -")
		log := recordWrites(a)
		reconnectA, reconnectB := disconnect(a), disconnect(b)
		Eventually(status(stack)).Should(HaveField("Summary.Unreachable", int32(2)))
		Consistently(bindingsOf, 4*time.Second).WithArguments(stack).Should(ContainElement(HaveField("Spec.Assignment.Omit", HaveLen(2))))

		reconnectA()
		Eventually(log.created).Should(Equal([]string{"key", "web"}))
		Eventually(status(stack)).Should(And(haveCondition(v1alpha1.ConditionReady), HaveField("ReadyClusters", "1/2"), HaveField("Message", HavePrefix("b: "))))
		reconnectB()
		awaitReplicaCounts(stack, "2 - -")
		Expect(find(b, secret("key", ""))).To(BeNil())
	})
})
