package integration

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("Order", mainSpecs, func() {
	It("creates dependencies first, and deletes them last", func() {
		log := recordWrites(a)
		stack := deploy(member(configMap("z", "1"), "y"), member(configMap("x", "1")), member(configMap("y", "1"), "x"))
		awaitReady(stack)
		Eventually(log.attempted).Should(Equal([]string{"x", "y", "z"}))

		deleteStack(stack)
		awaitGone(stack)
		Eventually(log.deleted).Should(Equal([]string{"z", "y", "x"}))
	})

	It("keeps a dependent's old content until the new content of its dependency is ready", func() {
		stack := deploy(gatedMember("db", "1"), member(configMap("proxy", "1"), "db"), member(configMap("app", "1"), "proxy"))
		openGate(a, "db", "1")
		awaitReady(stack)

		// The member between the two does not change, and must not let the edit through.
		setMembers(stack, gatedMember("db", "2"), member(configMap("proxy", "1"), "db"), member(configMap("app", "2"), "proxy"))
		awaitState(stack, a, v1alpha1.StateWaiting, "proxy waits for db")
		Expect(valueOf(a, "db")).To(Equal("2"))
		Expect(valueOf(a, "app")).To(Equal("1"))

		openGate(a, "db", "2")
		awaitReady(stack)
		Expect(valueOf(a, "app")).To(Equal("2"))
	})

	It("writes nothing out of turn after a restart", func() {
		stack := deploy(gatedMember("x", "1"), member(configMap("y", "1"), "x"), member(configMap("z", "1"), "y"))
		awaitState(stack, a, v1alpha1.StateWaiting, "y waits for x")
		log := recordWrites(a)
		restartController()
		awaitSync(stack)
		Expect(log.attempted()).To(BeEmpty())

		openGate(a, "x", "1")
		awaitReady(stack)
		Eventually(log.attempted).Should(Equal([]string{"y", "z"}))
	})

	It("does not take the status of a Deployment's last generation for that of its new one", func() {
		stack := deploy(member(deployment("db", "db:1")), member(configMap("app", "1"), "db"))
		awaitReady(stack)
		thaw, err := a.FreezeControllers()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(thaw)

		setMembers(stack, member(deployment("db", "db:2")), member(configMap("app", "2"), "db"))
		awaitState(stack, a, v1alpha1.StateWaiting, "app waits for db", "generation 2")
		restartController()
		awaitSync(stack)
		Expect(valueOf(a, "app")).To(Equal("1"))

		Expect(thaw()).To(Succeed())
		awaitReady(stack)
		Expect(valueOf(a, "app")).To(Equal("2"))
	})

	It("holds back changes when a dependency fails later, but removes nothing and still repairs drift", func() {
		prerequisite := configMap("prerequisite", "")
		create(a, prerequisite)
		stack := createStack("app", Spec{Placement: on(a), Dependencies: inCluster(prerequisite), Members: []Member{
			member(configMap("changed", "1")), member(configMap("same", "1")),
		}})
		awaitReady(stack)
		remove(a, prerequisite)
		awaitState(stack, a, v1alpha1.StateWaiting, "prerequisite")

		setMembers(stack, member(configMap("changed", "2")), member(configMap("same", "1")))
		awaitState(stack, a, v1alpha1.StateWaiting, "prerequisite")
		patch(a, configMap("same", ""), "data: {value: tampered}")
		Eventually(valueOf).WithArguments(a, "same").Should(Equal("1"))
		Expect(valueOf(a, "changed")).To(Equal("1"))
	})

	It("infers that what a workload names comes before it", func() {
		workload := parse(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: account
      containers: [{name: main, image: web, envFrom: [{configMapRef: {name: settings}}]}]`)
		log := recordWrites(a)
		stack := deploy(
			member(parse(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaler}, spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)),
			member(workload),
			member(parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: grant}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: account}]}`)),
			member(parse(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: account}}`)),
			// An inferred edge waits for applied, not for ready: this never is.
			gatedMember("settings", "1"),
		)
		awaitState(stack, a, v1alpha1.StateProgressing, "settings")
		Eventually(log.created).Should(HaveLen(5))
		order := log.created()
		Expect(order[3:]).To(Equal([]string{"web", "scaler"}))
		Expect(order[0]).To(BeElementOf("account", "settings"))
	})

	It("follows the sync-wave and depends-on annotations, with a health check for a kind", func() {
		annotated := func(name, key, value string) Member {
			return member(with(configMap(name, "1"), value, "metadata", "annotations", key))
		}
		log := recordWrites(a)
		stack := createStack("app", Spec{
			Placement:    on(a),
			HealthChecks: []v1alpha1.HealthCheck{{Kind: "ConfigMap", ReadyWhen: `self.metadata.name != "first" || has(self.data.opened)`}},
			Members: []Member{
				annotated("third", "config.kubernetes.io/depends-on", fmt.Sprintf("/namespaces/%[1]s/ConfigMap/second,apps/namespaces/%[1]s/Deployment/outside", ns)),
				member(configMap("second", "1")),
				annotated("first", "argocd.argoproj.io/sync-wave", "-1"),
			},
		})
		awaitState(stack, a, v1alpha1.StateWaiting, "second waits for sync wave -1 (ConfigMap "+ns+"/first does not meet readyWhen")
		openGate(a, "first", "yes")
		awaitState(stack, a, v1alpha1.StateWaiting, "third waits for Deployment "+ns+"/outside (not found)")
		create(a, deployment("outside", "web"))
		awaitReady(stack)
		deleteStack(stack)
		awaitGone(stack)
		Eventually(log.attempted).Should(Equal([]string{"first", "second", "third", "third", "second", "first"}))
	})

	It("applies a CRD and its resource from one stack", func() {
		stack := deploy(member(customResource("Widget", "first")), member(crd("Widget", "widgets")))
		awaitReady(stack)
		get(a, customResource("Widget", "first"))
	})

	It("waits for a kind that an operator installs later", func() {
		stack := deploy(member(customResource("Gadget", "first")), member(configMap("other", "1")))
		awaitState(stack, a, v1alpha1.StateWaiting, "Gadget", "not served")
		Expect(valueOf(a, "other")).To(Equal("1"))
		create(a, crd("Gadget", "gadgets"))
		awaitReady(stack)
	})

	It("retries with backoff while a webhook fails, shows why, and lets other branches proceed", func() {
		disableWebhook := installWebhook(a, func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
			switch request.Name {
			case "blocked":
				return nil
			case "refused":
				return deny("not on Fridays")
			}
			return allow()
		})
		log := recordWrites(a)
		stack := deploy(member(configMap("blocked", "1")), member(configMap("refused", "1")), member(configMap("x", "1")), member(configMap("y", "1"), "x"))
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Status.Members", ConsistOf(
			And(HaveField("State", v1alpha1.StateProgressing), HaveField("Message", ContainSubstring("failed calling webhook"))),
			And(HaveField("State", v1alpha1.StateFailed), HaveField("Message", ContainSubstring("not on Fridays"))),
			HaveField("State", v1alpha1.StateReady), HaveField("State", v1alpha1.StateReady),
		))))

		var attempts []sandbox.Write
		Eventually(func() int {
			attempts = slices.DeleteFunc(log.all(), func(write sandbox.Write) bool { return write.Name != "blocked" })
			return len(attempts)
		}).Should(BeNumerically(">=", 5))
		Expect(attempts[4].At.Sub(attempts[3].At)).To(BeNumerically(">=", 800*time.Millisecond), "the fourth retry waits eight times as long as the first")
		disableWebhook()
		awaitReady(stack)
	})

	It("carries on with other branches, and with edits, while a request hangs", func() {
		reached, release := blockRequests(a, "slow")
		stack := deploy(member(configMap("slow", "1")), member(configMap("x", "1")), member(configMap("y", "1"), "x"))
		Eventually(reached).Should(BeClosed())
		Eventually(valueOf).WithArguments(a, "y").Should(Equal("1"))

		// The create is still in flight when its member goes. It lands later, and must not leak.
		log := recordWrites(a)
		setMembers(stack, member(configMap("x", "1")), member(configMap("y", "2"), "x"))
		Eventually(valueOf).WithArguments(a, "y").Should(Equal("2"))
		release()
		awaitReady(stack)
		Eventually(log.deleted).Should(Equal([]string{"slow"}))
	})

	It("acts at once on a fix to a stack that is stuck, and on its deletion", func() {
		stuck := Spec{Placement: on(a), Dependencies: inCluster(configMap("never", "")), Members: []Member{member(configMap("x", "1"))}}
		fixed, deleted := createStack("fixed", stuck), createStack("deleted", stuck)
		awaitState(fixed, a, v1alpha1.StateWaiting, "never")
		awaitState(deleted, a, v1alpha1.StateWaiting, "never")

		deleteStack(deleted)
		awaitGone(deleted)
		edit(fixed, func(spec *Spec) { spec.Dependencies = nil })
		awaitReady(fixed)
	})

	It("takes a chain as long as a stack may be", runsLong, func() {
		pollSlowly()
		members := []Member{gatedMember("m0", "1")}
		for i := 1; i < 2000; i++ {
			members = append(members, member(configMap(fmt.Sprint("m", i), "1"), members[i-1].Name))
		}
		stack := deploy(members...)
		awaitState(stack, a, v1alpha1.StateWaiting, "m1 waits for m0")
		Expect(bindingsOf(stack)).To(ConsistOf(HaveField("Status.ReadyMembers", "0/2000")))
	})
})
