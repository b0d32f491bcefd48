package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
)

var _ = Describe("Teardown", mainSpecs, func() {
	operator, resource := configMap("operator", "1"), configMap("resource", "1")

	// expectHeld checks that the operator outlasts a resource that a finalizer holds.
	expectHeld := func(log writeLog, removeFinalizer func(), stacks ...*Stack) {
		GinkgoHelper()
		awaitState(stacks[0], a, v1alpha1.StateRemoving, "resource", "example.com/cleanup")
		for _, stack := range stacks {
			awaitSync(stack)
		}
		get(a, operator)
		removeFinalizer()
		awaitGone(stacks...)
		Eventually(log.deleted).Should(Equal([]string{"resource", "operator"}))
	}

	DescribeTable("keeps an operator until its resource is really gone",
		func(trigger func(*Stack)) {
			stack := deploy(member(operator), member(resource, "operator"))
			awaitReady(stack)
			log, removeFinalizer := recordWrites(a), addFinalizer(a, resource)
			trigger(stack)
			expectHeld(log, removeFinalizer, stack)
			Expect(run("kubectl get secrets -o name -n " + systemNamespace)).NotTo(ContainSubstring(ns + ".app"))
		},
		Entry("when the stack is deleted", func(stack *Stack) { deleteStack(stack) }),
		Entry("when it is deleted in the foreground", func(stack *Stack) {
			deleteStack(stack, client.PropagationPolicy(metav1.DeletePropagationForeground))
		}),
		Entry("when its namespace on the hub is deleted", func(*Stack) { remove(hub, namespace(ns)) }),
		Entry("when its spec no longer compiles, and what it waited for is gone", func(stack *Stack) {
			awaited := configMap("awaited", "")
			create(a, awaited)
			edit(stack, func(spec *Spec) { spec.Dependencies = inCluster(awaited) })
			awaitReady(stack)
			setMembers(stack, member(operator, "resource"), member(resource, "operator"))
			awaitStalled(stack, "dependency cycle")
			remove(a, awaited)
			deleteStack(stack)
		}),
	)

	DescribeTable("does so across stacks",
		func(dependencies *v1alpha1.Dependencies) {
			base := createStack("base", Spec{Placement: on(a), Members: []Member{member(operator)}})
			app := createStack("app", Spec{Placement: on(a), Dependencies: dependencies, Members: []Member{member(resource)}})
			awaitReady(base, app)
			log, removeFinalizer := recordWrites(a), addFinalizer(a, resource)
			deleteStack(base)
			awaitState(base, a, v1alpha1.StateRemoving, "is still needed by ConfigMap "+ns+"/resource of stack "+ns+"/app")
			restartController()
			deleteStack(app)
			expectHeld(log, removeFinalizer, app, base)
		},
		Entry("for inKubefedCluster", onStack("base")),
		Entry("for inTargetCluster", inCluster(operator)),
	)

	It("goes on once a dependent in another stack drops its dependency", func() {
		base := createStack("base", Spec{Placement: on(a), Members: []Member{member(operator)}})
		app := createStack("app", Spec{Placement: on(a), Dependencies: onStack("base"), Members: []Member{member(resource)}})
		awaitReady(base, app)
		deleteStack(base)
		awaitState(base, a, v1alpha1.StateRemoving, "is still needed")
		edit(app, func(spec *Spec) { spec.Dependencies = nil })
		awaitGone(base)
	})

	It("removes nothing when only a binding is deleted, and still prunes afterwards", func() {
		stack := deploy(member(operator), member(resource))
		awaitReady(stack)
		log, old := recordWrites(a), bindingsOf(stack)[0]

		By("taking the binding away by force, with its inventory, while the controller is down")
		fleet.StopController()
		run(`kubectl patch stackbindings app.a --type=merge -p {"metadata":{"finalizers":null}} -n ` + ns)
		Expect(hub.Client.Delete(ctx, &old)).To(Succeed())
		startController()
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Status.State", v1alpha1.StateReady)))
		Expect(log.attempted()).To(BeEmpty())

		fleet.StopController()
		run(`kubectl patch stackbindings app.a --type=merge -p {"metadata":{"finalizers":null}} -n ` + ns)
		run("kubectl delete stackbindings app.a -n " + ns)
		setMembers(stack, member(operator))
		startController()
		awaitReady(stack)
		Eventually(log.deleted).Should(Equal([]string{"resource"}))
	})

	It("leaves Namespaces, CRDs and volume claims, with what others put in them", func() {
		extra := ns + "-extra"
		protected := []*Object{namespace(extra), crd("Widget", "widgets"), volumeClaim("data", "none")}
		claim := member(protected[2])
		claim.ReadyWhen = "true"
		stack := createStack("app", Spec{Placement: on(a), OnRemoval: v1alpha1.RemovalDelete, Members: []Member{
			member(protected[0]), member(protected[1]), claim, member(customResource("Widget", "ours")), member(inNamespace(operator, extra)),
		}})
		awaitReady(stack)
		theirs := inNamespace(customResource("Widget", "theirs"), extra)
		create(a, theirs)

		deleteStack(stack)
		awaitGone(stack)
		for _, object := range append(protected, theirs, namespace(ns)) {
			Expect(get(a, object).GetLabels()).NotTo(HaveKey(v1alpha1.ManagedLabel))
		}
		Expect(find(a, customResource("Widget", "ours"))).To(BeNil())
		Expect(find(a, inNamespace(operator, extra))).To(BeNil())
	})

	It("deletes a kind that is kept by default, if its own member says so", func() {
		deleted := member(crd("Widget", "widgets"))
		deleted.OnRemoval = v1alpha1.RemovalDelete
		stack := deploy(deleted, member(customResource("Widget", "ours")))
		awaitReady(stack)
		deleteStack(stack)
		awaitGone(stack)
		Expect(find(a, crd("Widget", "widgets"))).To(BeNil())
	})

	It("keeps objects whole on request, even from a spec that does not compile, and picks them up again", func() {
		web := deployment("web", "web:1")
		stack := deploy(member(web))
		awaitReady(stack)
		before := get(a, web)

		edit(stack, func(spec *Spec) { spec.OnRemoval, spec.Members[0].ReadyWhen = v1alpha1.RemovalKeep, "((" })
		deleteStack(stack)
		awaitGone(stack)
		kept := get(a, web)
		Expect(kept.Object["spec"]).To(Equal(before.Object["spec"]))
		Expect(kept.GetLabels()).To(Equal(map[string]string{v1alpha1.KeptLabel: "true"}))

		other := createStack("stranger", Spec{Placement: on(a), Members: []Member{member(web)}})
		awaitState(other, a, v1alpha1.StateConflict, "was kept by stack "+ns+"/app")
		deleteStack(other)
		awaitGone(other)

		stack = deploy(member(deployment("web", "web:2")))
		awaitReady(stack)
		Expect(get(a, web).GetUID()).To(Equal(before.GetUID()))
		Expect(get(a, web).GetLabels()).To(Equal(map[string]string{v1alpha1.ManagedLabel: "true"}))
		deleteStack(stack)
		awaitGone(stack)
		Expect(find(a, web)).To(BeNil())
	})
})

var _ = Describe("Pruning", mainSpecs, func() {
	It("waits for the new revision to be ready", func() {
		stack := deploy(member(configMap("old", "1")))
		awaitReady(stack)
		setMembers(stack, gatedMember("new", "1"))
		awaitState(stack, a, v1alpha1.StateProgressing, "readyWhen")
		Expect(valueOf(a, "old")).To(Equal("1"))

		openGate(a, "new", "1")
		awaitReady(stack)
		Expect(valueOf(a, "old")).To(Equal("absent"))
		Expect(bindingsOf(stack)).To(ConsistOf(HaveField("Spec.Previous", BeEmpty())))
	})

	It("touches no object when a member is renamed, and keeps the UID when its API version changes", func() {
		scaler := parse(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
		renamed := member(scaler)
		renamed.Name = "renamed"
		stack := deploy(member(scaler))
		awaitReady(stack)
		log, uid := recordWrites(a), get(a, scaler).GetUID()
		setMembers(stack, renamed)
		awaitReady(stack)
		Expect(log.attempted()).To(BeEmpty())

		setMembers(stack, member(with(scaler, "autoscaling/v2", "apiVersion")))
		awaitReady(stack)
		Expect(get(a, scaler).GetUID()).To(Equal(uid))
	})

	It("reports a delete that is refused, and makes it once it is allowed", func() {
		stack := deploy(member(configMap("x", "1")), member(configMap("y", "1")))
		awaitReady(stack)
		disableWebhook := installWebhook(a, func(*admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse { return deny("under legal hold") })
		setMembers(stack, member(configMap("x", "1")))
		awaitState(stack, a, v1alpha1.StateRemoving, "/y", "under legal hold")
		restartController()
		disableWebhook()
		awaitReady(stack)
		Expect(valueOf(a, "y")).To(Equal("absent"))
	})

	It("finds what was created just before the controller was killed", func() {
		_, release := blockRequests(a, "slow")
		stack := deploy(member(configMap("slow", "1")), member(configMap("quick", "1")))
		Eventually(valueOf).WithArguments(a, "quick").Should(Equal("1"))
		fleet.KillController()
		release()
		setMembers(stack, member(configMap("slow", "1")))
		startController()
		awaitReady(stack)
		Expect(valueOf(a, "quick")).To(Equal("absent"))
	})

	It("finds an object that has lost its label, and keeps one that someone has replaced", func() {
		stack := deploy(member(configMap("unlabelled", "1")), member(configMap("replaced", "1")))
		awaitReady(stack)
		fleet.StopController()
		patch(a, configMap("unlabelled", ""), "metadata: {labels: null}")
		remove(a, configMap("replaced", ""))
		create(a, configMap("replaced", "theirs"))
		deleteStack(stack)
		startController()
		awaitGone(stack)
		Expect(valueOf(a, "unlabelled")).To(Equal("absent"))
		Expect(valueOf(a, "replaced")).To(Equal("theirs"))
	})

	It("goes on applying when an earlier revision is lost, and prunes once that is restored", func() {
		stack := deploy(member(configMap("old", "1")))
		awaitReady(stack)
		stored := parse(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: fedstack.%s.app.%s}}`, systemNamespace, ns, bindingsOf(stack)[0].Spec.Assignment.Revision)
		backup := with(get(hub, stored), "", "metadata", "resourceVersion")
		fleet.StopController()
		remove(hub, stored)
		setMembers(stack, member(configMap("new", "1")))
		startController()
		awaitStalled(stack, "revision 1 cannot be read")
		Expect([]string{valueOf(a, "old"), valueOf(a, "new")}).To(Equal([]string{"1", "1"}))

		create(hub, backup)
		awaitReady(stack)
		Expect(valueOf(a, "old")).To(Equal("absent"))

		By("forgetting one that is lost for good, when its binding is deleted")
		fleet.StopController()
		remove(hub, with(stored, "fedstack."+ns+".app."+bindingsOf(stack)[0].Spec.Assignment.Revision, "metadata", "name"))
		setMembers(stack, member(configMap("newer", "1")))
		startController()
		awaitStalled(stack, "delete this cluster's binding")
		run("kubectl delete sbind app.a -n " + ns)
		awaitReady(stack)
	})

	It("keeps only as many revisions as it is told to, and those in use", func() {
		stack := createStack("app", Spec{Placement: on(a), RevisionHistoryLimit: new(int32(1)), Members: []Member{member(configMap("old", "1"))}})
		awaitReady(stack)
		revisions := func() int { return strings.Count(run("kubectl get secrets -o name -n "+systemNamespace), ns+".app.") }
		for _, value := range []string{"2", "3", "4"} {
			setMembers(stack, gatedMember("new", value))
			awaitState(stack, a, v1alpha1.StateProgressing, "readyWhen")
		}
		Eventually(revisions).Should(Equal(3))
		openGate(a, "new", "4")
		awaitReady(stack)
		Eventually(revisions).Should(Equal(2))

		setMembers(stack, gatedMember("new", "3"))
		Eventually(status(stack)).Should(HaveField("Revision", BeEquivalentTo(5)))
	})
})
