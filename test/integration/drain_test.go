package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("Maintenance", mainSpecs, func() {
	BeforeEach(func() { DeferCleanup(run, "fedstackctl uncordon a") })

	It("gives a cordoned cluster no more replicas, and moves a drained one's once they are replaced", func() {
		web := dividedMember(deployment("web", "v1"), 2, "", "x")
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{web, member(configMap("x", "1"))}})
		awaitReplicaCounts(stack, "1 1 -")
		awaitReady(createStack("undivided", Spec{Placement: on(a), Members: []Member{member(deployment("everywhere", "v1"))}}))

		run("fedstackctl cordon a")
		Expect(run("fedstackctl clusters -n " + ns)).To(MatchRegexp(`a +Cordoned`))
		edit(stack, func(spec *Spec) { spec.Members[0].Replicas.Total = 4 })
		awaitReplicaCounts(stack, "1 3 -")

		resume, err := b.FreezeControllers()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(resume)
		drain := startCtl("drain a")
		Eventually(drain.out).Should(gbytes.Say("stack " + ns + "/app: web: keeps 1 replica until the replacements are ready in b"))
		Eventually(replicaCounts).Should(Equal("1 4 -"))
		restartController()
		awaitSync(stack)
		Expect(replicaCounts()).To(Equal("1 4 -"))
		Expect(resume()).To(Succeed())
		Expect(drain.result()).To(And(HaveField("Code", 0), HaveField("Out", containAll([]string{
			ns + "/undivided: stays, because it has no divided replicas", ns + "/app: has no replicas left", "cluster a drained",
		}))))
		Expect(replicaCounts()).To(Equal("0 4 -"))

		By("keeping all else there, and up to date")
		run("fedstackctl cordon a")
		edit(stack, func(spec *Spec) {
			spec.Members[1], spec.Members[0].Replicas.Rebalance = member(configMap("x", "2")), true
		})
		awaitReplicaCounts(stack, "0 4 -")
		Expect(valuesOfX()).To(Equal("2 2 absent"))
		run("fedstackctl uncordon a")
		awaitReplicaCounts(stack, "2 2 -")
	})

	It("says which replicas cannot move and why, and moves them when they can", func() {
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{dividedMember(deployment("web", "v1"), 4, "a: {}, b: {maxReplicas: 3}")}})
		awaitReplicaCounts(stack, "2 2 -")
		const why = "/app: web: cannot move 1 replica: no other cluster can take them (b: replicas.clusters allows no more)"
		Eventually(func() printed { return startCtl("drain a --timeout 1s").result() }).
			Should(And(HaveField("Code", 1), HaveField("ErrOut", containAll([]string{"cluster a is not drained after 1s", why}))))
		awaitReplicaCounts(stack, "1 3 -")

		drain := startCtl("drain a")
		Eventually(drain.out).Should(gbytes.Say("cannot move"))
		run("fedstackctl uncordon a")
		Expect(drain.result()).To(HaveField("ErrOut", ContainSubstring("has been uncordoned")))
		drain = startCtl("drain a")
		edit(stack, func(spec *Spec) {
			spec.Placement = on(a, b, c)
			spec.Members[0].Replicas.Clusters["c"] = spec.Members[0].Replicas.Clusters["a"]
		})
		Expect(drain.result()).To(HaveField("Code", 0))
		awaitReplicaCounts(stack, "0 3 1")
	})

	It("moves the replicas of a ReplicaSchedulingPreference too", func() {
		federateNamespace()
		createForSpec(hub, preference("totalReplicas: 4, clusters: {a: {weight: 1}, b: {weight: 1}}"))
		awaitPropagated(federate(deployment("web", "v1"), ""))
		Eventually(replicaCounts).Should(Equal("2 2 -"))
		Expect(quietCtl("drain a")).To(ContainSubstring("FederatedDeployment " + ns + "/web: has no replicas left"))
		Eventually(replicaCounts).Should(Equal("0 4 -"))
	})
})
