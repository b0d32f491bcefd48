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

func rollout(verb string) string {
	GinkgoHelper()
	return run("fedstackctl rollout " + verb + " app -n " + ns)
}

// createThenAddRollout gives a stack a completed first revision, and only then its rollout.
func createThenAddRollout(spec Spec) *Stack {
	GinkgoHelper()
	first := spec
	first.Rollout = nil
	stack := createStack("app", first)
	awaitReady(stack)
	edit(stack, func(edited *Spec) { edited.Rollout = spec.Rollout })
	return stack
}

var _ = Describe("A rollout", mainSpecs, func() {
	It("goes stage by stage on the exact revision, across a restart and an edit", func() {
		stack := createStack("app", stagedSpec("", "maxConcurrent: 1", "", gatedMember("x", "1")))
		awaitPhase(stack, v1alpha1.RolloutProgressing, "stage canary (1/2): a: x: ConfigMap")
		awaitState(stack, b, v1alpha1.StatePending, "its turn")
		Expect(valuesOfX()).To(Equal("1 absent absent"))
		Expect(run("kubectl get fstack -n " + ns)).To(ContainSubstring("stage canary (1/2)"))
		openGate(a, "x", "1")
		awaitPhase(stack, v1alpha1.RolloutProgressing, "stage prod (2/2): b: x")
		Expect(valuesOfX()).To(Equal("1 1 absent"))

		By("editing in the middle, with the controller down")
		fleet.KillController()
		openGate(b, "x", "1")
		setMembers(stack, gatedMember("x", "2"))
		startController()
		awaitPhase(stack, v1alpha1.RolloutProgressing, "stage canary (1/2): a: x")
		Expect(valuesOfX()).To(Equal("2 1 absent"))
		awaitState(stack, b, v1alpha1.StatePending, "at revision 1")
		for _, cluster := range fleet.Clusters {
			openGate(cluster, "x", "2")
		}
		Expect(rollout("status")).To(HaveSuffix("ready in 3/3 clusters at revision 2"))
		Expect(status(stack)(Default).Rollout).To(Equal(&v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete, Updated: 3}))
	})

	It("stops a bad revision at the canary, rolls it back in order, reruns no Job, and does not try it again", func() {
		version := func(value, pods string) []Member {
			return []Member{member(migrationJob(value)), member(configMap("x", value), "migrate"), member(withPodState(deployment("web", value), pods), "x")}
		}
		stack := createThenAddRollout(stagedSpec("", "", "onFailure: Rollback, progressDeadline: 5s", version("1", "")...))
		logA, logB := recordWrites(a), recordWrites(b)
		setMembers(stack, append(version("2", sandbox.PodNotReady), member(configMap("extra", "1")))...)
		awaitStalled(stack, "revision 2 is rolled back to 1: a in stage canary was not ready within 5s: web: Deployment")
		Eventually(status(stack)).Should(HaveField("Summary.Ready", int32(3)))
		Expect(valuesOfX()).To(Equal("1 1 1"))
		Expect(valueOf(a, "extra")).To(Equal("absent"))
		written := logA.attempted()
		Expect(written[len(written)-3:]).To(Equal([]string{"x", "web", "extra"}))
		Expect(logA.created()).To(ConsistOf("migrate", "extra"))

		By("restarting, and applying the same spec as a GitOps tool would")
		logA = recordWrites(a)
		restartController()
		file := newStack("app", stack.Spec)
		file.APIVersion, file.Kind, file.Spec.RevisionHistoryLimit = v1alpha1.GroupVersion.String(), v1alpha1.StackKind, new(int32)
		runWithInput(string(raw(file).Raw), "kubectl apply --server-side --force-conflicts -f -")
		awaitPhase(stack, v1alpha1.RolloutRolledBack)
		Expect(slices.Concat(logA.attempted(), logB.attempted())).To(BeEmpty())
		Expect(rollout("history")).To(MatchRegexp(`\n1 .* Complete +a, b, c\n2 .* RolledBack +-$`))
		Expect(tryRun("fedstackctl rollout promote app -n "+ns, "")).Error().To(MatchError(ContainSubstring("was rolled back")))

		setMembers(stack, version("3", "")...)
		awaitReady(stack)
		Expect(valuesOfX()).To(Equal("3 3 3"))
		Eventually(status(stack)).Should(HaveField("History", HaveLen(1)))
	})

	It("pauses when there is nothing to go back to, until it is resumed", func() {
		x := member(configMap("x", "1"))
		x.FailedWhen = "!has(self.data.opened)"
		stack := createStack("app", stagedSpec("", "", "onFailure: Rollback", x))
		awaitStalled(stack, "paused: a in stage canary failed: x: ConfigMap")
		openGate(a, "x", "1")
		awaitState(stack, a, v1alpha1.StateReady)
		awaitPhase(stack, v1alpha1.RolloutFailed)
		Expect(valuesOfX()).To(Equal("1 absent absent"))
		edit(stack, func(spec *Spec) { spec.Rollout.MaxFailures = new(intstr.FromInt32(2)) })
		rollout("resume")
		Eventually(status(stack)).Should(HaveField("Rollout.Phase", v1alpha1.RolloutComplete))
		Expect(valuesOfX()).To(Equal("1 1 1"))
	})

	It("fails a stage whose cluster turns unhealthy during its soak", func() {
		x := func(value string) Member {
			m := member(configMap("x", value))
			m.ReadyWhen = "!has(self.data.opened)"
			return m
		}
		stack := createThenAddRollout(stagedSpec("soak: 1h", "", "", x("1")))
		setMembers(stack, x("2"))
		awaitPhase(stack, v1alpha1.RolloutSoaking, "stage canary (1/2): soaks until")
		openGate(a, "x", "sick")
		awaitStalled(stack, "a in stage canary turned unhealthy during its soak")
		Expect(valuesOfX()).To(Equal("2 1 1"))
		rollout("promote")
		Eventually(valuesOfX).Should(Equal("2 2 2"))
	})

	It("waits for each revision's approval, takes a changed ref like any edit, and lets replicas skip the stages", func() {
		create(hub, configMap("x", "1"))
		spec := stagedSpec("soak: 1s", "approval: true", "", refMember(configMap("x", "")), dividedMember(deployment("web", "v1"), 2, ""))
		spec.Placement = on(a, b)
		stack := createThenAddRollout(spec)
		patch(hub, configMap("x", ""), "data: {value: '2'}")
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval, "stage prod (2/2): waits for approval")

		By("adding a cluster, and replicas, meanwhile")
		edit(stack, func(spec *Spec) { spec.Placement, spec.Members[1].Replicas.Total = on(a, b, c), 6 })
		Eventually(replicaCounts).Should(Equal("2 2 2"))
		Expect(valuesOfX()).To(Equal("2 1 1"))
		Expect(tryRun("fedstackctl rollout approve app --revision 1 -n "+ns, "")).Error().To(MatchError(ContainSubstring("the latest revision is 2")))
		Expect(rollout("approve")).To(HaveSuffix("revision 2 is approved for stage prod"))
		awaitReady(stack)
		patch(hub, configMap("x", ""), "data: {value: '3'}")
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
		Expect(valuesOfX()).To(Equal("3 2 2"))
	})

	It("is held by an unreachable cluster, unless maxUnreachable covers it", func() {
		stack := createThenAddRollout(stagedSpec("", "", "", member(configMap("x", "1"))))
		reconnect := disconnect(a)
		awaitState(stack, a, v1alpha1.StateUnreachable)
		setMembers(stack, member(configMap("x", "2")))
		awaitPhase(stack, v1alpha1.RolloutProgressing, "stage canary (1/2): a: unreachable")
		Expect(valuesOfX()).To(Equal("1 1 1"))
		edit(stack, func(spec *Spec) { spec.MaxUnreachable = new(intstr.FromString("34%")) })
		awaitReady(stack)
		Expect(valuesOfX()).To(Equal("1 2 2"))
		reconnect()
		Eventually(valuesOfX).Should(Equal("2 2 2"))
	})

	It("follows a dependency across clusters, and reports one that goes against the stages", func() {
		version := func(value string, where *sandbox.Cluster) []Member {
			schema := gatedMember("schema", value)
			schema.Placement = on(where)
			return []Member{schema, member(configMap("x", value), "schema")}
		}
		stack := createStack("app", stagedSpec("", "maxConcurrent: 1", "", version("1", c)...))
		awaitStalled(stack, "a in stage canary waits for member schema in c of stage prod, which comes later")
		Expect(bindingsOf(stack)).To(BeEmpty())
		edit(stack, func(spec *Spec) { spec.Placement = on(b, c) })
		openGate(c, "schema", "1")
		awaitReady(stack)
		setMembers(stack, version("2", c)...)
		awaitPhase(stack, v1alpha1.RolloutProgressing, "c: ")
		Expect(valuesOfX()).To(Equal("absent 1 1"))
		openGate(c, "schema", "2")
		awaitReady(stack)
	})

	It("can be paused and undone with no stages at all", func() {
		stack := createStack("app", Spec{Placement: on(a, b, c), Members: []Member{member(configMap("x", "1"))}})
		awaitReady(stack)
		rollout("pause")
		setMembers(stack, member(configMap("x", "2")))
		awaitPhase(stack, v1alpha1.RolloutPaused)
		Expect(valuesOfX()).To(Equal("1 1 1"))
		rollout("resume")
		awaitReady(stack)
		Expect(rollout("undo")).To(ContainSubstring("rolled back to revision 1"))
		awaitPhase(stack, v1alpha1.RolloutRolledBack, "undone by a user")
		Expect(valuesOfX()).To(Equal("1 1 1"))
		rollout("undo --to-revision 2")
		awaitReady(stack)
		Expect(valuesOfX()).To(Equal("2 2 2"))
		Expect(stacksIn(ns)[0].Annotations).To(BeEmpty())
	})

	It("moves partitioned StatefulSets and DaemonSets", func() {
		version := func(image string) []Member {
			set := with(with(deployment("db", image), "StatefulSet", "kind"), int64(2), "spec", "replicas")
			agent := with(deployment("agent", image), "DaemonSet", "kind")
			delete(tree.Object(agent.Object, "spec"), "replicas")
			return []Member{member(with(set, int64(1), "spec", "updateStrategy", "rollingUpdate", "partition")), member(agent)}
		}
		stack := createThenAddRollout(stagedSpec("", "", "", version("v1")...))
		setMembers(stack, version("v2")...)
		awaitReady(stack)
		Expect(run("kubectl --context c get pods -o jsonpath={..spec..image} -l app=db -n " + ns)).To(Equal("v1 v2"))
	})

	It("is held by a paused Argo Rollout past the deadline, and failed by a degraded one", func() {
		kind := with(with(crd("Rollout", "rollouts"), "rollouts.argoproj.io", "metadata", "name"), "argoproj.io", "spec", "group")
		tree.Objects(kind.Object, "spec", "versions")[0]["subresources"] = tree.Map{"status": tree.Map{}}
		createForSpec(a, kind)
		canary := with(customResource("Rollout", "web"), "argoproj.io/v1", "apiVersion")
		report := func(phase string) {
			Eventually(tryRun).WithArguments(`kubectl --context a patch rollouts.argoproj.io web --subresource status --type merge -n `+ns+
				` -p {"status":{"observedGeneration":"1","phase":"`+phase+`"}}`, "").ShouldNot(BeEmpty())
		}
		stack := createStack("app", stagedSpec("", "", "", member(canary)))
		report("Paused")
		awaitPhase(stack, v1alpha1.RolloutProgressing, "is Paused")
		edit(stack, func(spec *Spec) { spec.Rollout.ProgressDeadline = &metav1.Duration{Duration: time.Millisecond} })
		awaitPhase(stack, v1alpha1.RolloutProgressing, "is Paused")
		report("Degraded")
		awaitStalled(stack, "a in stage canary failed: web: Rollout", "is Degraded")
		Expect(bindingsOf(stack)).To(HaveLen(1))
	})
})
