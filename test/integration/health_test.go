package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("Health", func() {
	It("lets a claim that binds on first use be pending, and no other", func() {
		for name, mode := range map[string]string{"lazy": "WaitForFirstConsumer", "eager": "Immediate"} {
			createForSpec(a, parse(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: example.com/none, volumeBindingMode: %s}`, name, mode))
		}
		stack := deploy(member(volumeClaim("data", "lazy")), member(deployment("db", "db"), "data"))
		awaitReady(stack)

		edit(stack, func(spec *Spec) { spec.Members = append(spec.Members, member(volumeClaim("logs", "eager"))) })
		awaitState(stack, a, v1alpha1.StateProgressing, "logs", "is not bound")
	})

	It("waits for the Ready condition of a kind that reports one", func() {
		reporting := crd("Database", "databases")
		tree.Objects(reporting.Object, "spec", "versions")[0]["additionalPrinterColumns"] = []any{
			tree.Map{"name": "Ready", "type": "string", "jsonPath": `.status.conditions[?(@.type=="Ready")].status`},
		}
		create(a, reporting)
		database := customResource("Database", "main")
		stack := deploy(member(database))
		awaitState(stack, a, v1alpha1.StateProgressing, "has not yet reported Ready")

		patch(a, database, `status: {conditions: [{type: Ready, status: "False", message: "restoring\n\e[31mbackup"}]}`)
		awaitState(stack, a, v1alpha1.StateProgressing, "is not Ready: restoring [31mbackup")
		patch(a, database, `status: {conditions: [{type: Ready, status: "True"}]}`)
		awaitReady(stack)
	})

	It("says that a load balancer has no address", func() {
		balancer := parse(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
		stack := deploy(member(balancer))
		awaitState(stack, a, v1alpha1.StateProgressing, "has no load balancer address")
		run(`kubectl --context a -n ` + ns + ` patch service web --subresource=status --type=merge -p {"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}`)
		awaitReady(stack)
	})

	It("fails a member by failedWhen, and lets it recover", func() {
		check := gatedMember("check", "1")
		check.FailedWhen = `self.data.opened == "broken"`
		stack := deploy(check)
		awaitState(stack, a, v1alpha1.StateProgressing, "readyWhen")
		openGate(a, "check", "broken")
		awaitStalled(stack, "check", "failedWhen")
		openGate(a, "check", "1")
		awaitReady(stack)
	})
})

var _ = Describe("Jobs", mainSpecs, func() {
	fleeting := func(object *Object) *Object { return with(object, int64(0), "spec", "ttlSecondsAfterFinished") }

	It("holds dependents while one runs, and lets it finish before it runs a changed template", func() {
		log := recordWrites(a)
		stack := deploy(member(withPodState(migrationJob("v1"), sandbox.PodNotReady)), member(configMap("app", "1"), "migrate"))
		awaitState(stack, a, v1alpha1.StateWaiting, "app waits for migrate (Job has not completed)")

		setMembers(stack, member(migrationJob("v2")), member(configMap("app", "1"), "migrate"))
		awaitState(stack, a, v1alpha1.StateWaiting, "migrate waits for the earlier run")
		Expect(log.deleted()).To(BeEmpty())

		letPodsRun(a)
		awaitReady(stack)
		Eventually(log.created).Should(Equal([]string{"migrate", "migrate", "app"}))
		Expect(run("kubectl --context a -n " + ns + " get pods -o jsonpath={.items[*].spec.containers[0].image}")).To(Equal("v2"))
	})

	It("fails the member when one fails, even once its TTL has removed it", func() {
		log := recordWrites(a)
		stack := deploy(member(fleeting(withPodState(migrationJob("v1"), sandbox.PodFail))), member(configMap("app", "1"), "migrate"))
		awaitStalled(stack, "migrate", "has failed")
		Eventually(find).WithArguments(a, migrationJob("")).Should(BeNil())
		awaitSync(stack)
		awaitStalled(stack, "migrate", "has failed")
		Expect(log.created()).To(Equal([]string{"migrate"}))
	})

	It("runs each template once, through its TTL, a restart and the loss of its binding", func() {
		log := recordWrites(a)
		first := fleeting(withPodState(migrationJob("v1"), sandbox.PodNotReady))
		stack := deploy(member(first))
		awaitState(stack, a, v1alpha1.StateProgressing, "has not completed")

		By("letting it finish while the controller is down")
		fleet.KillController()
		letPodsRun(a)
		Eventually(func() *metav1.Time { return find(a, first).GetDeletionTimestamp() }).ShouldNot(BeNil())
		startController()
		awaitReady(stack)
		Eventually(find).WithArguments(a, first).Should(BeNil())

		restartController()
		run("kubectl delete stackbindings app.a -n " + ns)
		Eventually(bindingsOf).WithArguments(stack).Should(HaveLen(1))
		awaitSync(stack)
		Expect(log.created()).To(HaveLen(1))

		By("changing the template, and going back")
		setMembers(stack, member(fleeting(migrationJob("v2"))))
		awaitReady(stack)
		setMembers(stack, member(first))
		awaitReady(stack)
		Expect(log.created()).To(HaveLen(2))
	})

	It("deletes one that is still running, with its pods", func() {
		stack := deploy(member(withPodState(migrationJob("v1"), sandbox.PodNotReady)))
		pods := "kubectl --context a -n " + ns + " get pods -o name"
		Eventually(run).WithArguments(pods).ShouldNot(BeEmpty())
		deleteStack(stack)
		awaitGone(stack)
		Expect(find(a, migrationJob(""))).To(BeNil())
		Expect(run(pods)).To(BeEmpty())
	})
})
