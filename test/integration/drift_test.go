package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("Drift", mainSpecs, func() {
	DescribeTable("is repaired",
		func(tamper string) {
			web := deployment("web", "web:1")
			secret := parse(`{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: value}}`)
			policy := parse(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, policyTypes: [Ingress], ingress: []}}`)
			awaitReady(deploy(member(web), member(secret), member(policy)))
			owned := func() (state []tree.Map) {
				for _, object := range []*Object{web, secret, policy} {
					if live := find(a, object); live != nil {
						state = append(state, tree.Object(live.Object, "spec"), tree.Object(live.Object, "data"), tree.Object(live.Object, "metadata", "labels"))
					}
				}
				return state
			}
			before, log := owned(), recordWrites(a)
			run("kubectl --context a -n " + ns + " " + tamper)
			Eventually(log.attempted).ShouldNot(BeEmpty())
			Eventually(owned).Should(Equal(before))
		},
		Entry("in a field of a list entry", "set image deployment/web main=other"),
		Entry("through the scale subresource", "scale deployment/web --replicas=3"),
		Entry("when a list entry is removed", `patch deployment/web --type=json -p [{"op":"remove","path":"/spec/template/spec/containers/0/ports"}]`),
		Entry("in a Secret written as stringData", `patch secret/token -p {"data":{"key":"b3RoZXI="}}`),
		Entry("in an empty selector", `patch networkpolicy/deny -p {"spec":{"podSelector":{"matchLabels":{"a":"b"}}}}`),
		Entry("in an empty list", `patch networkpolicy/deny -p {"spec":{"ingress":[{}]}}`),
		Entry("when the label is removed", "label secret/token fedstack.io/managed-"),
		Entry("when the claim is removed too", `patch secret/token --type=merge -p {"metadata":{"labels":null,"annotations":null}}`),
		Entry("when the object is deleted", "delete secret/token --wait=false"),
	)

	It("is not seen in defaults, in a webhook's changes or in others' fields, so a converged fleet is quiet", func() {
		installWebhook(a, func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
			response := allow()
			if request.Name == "mutated" && request.Operation != admissionv1.Delete {
				response.PatchType, response.Patch = new(admissionv1.PatchTypeJSONPatch), []byte(`[{"op":"add","path":"/data/value","value":"the webhook's"}]`)
			}
			return response
		})
		members := []Member{
			member(deployment("web", "web")), member(migrationJob("v1")), member(configMap("mutated", "1")), member(configMap("shared", "1")),
			member(parse(`{apiVersion: v1, kind: Service, metadata: {name: dns, creationTimestamp: null, finalizers: []}, spec: {ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]}, status: {loadBalancer: {}}}`)),
			member(parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, annotations: {}}, data: null}`)),
			member(parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`, ns)),
			member(crd("Widget", "widgets")), member(with[any](customResource("Widget", "nullable"), nil, "spec", "unset")),
		}
		log := recordWrites(a)
		stack := deploy(members...)
		awaitReady(stack)
		patch(a, configMap("shared", ""), "{data: {theirs: x}, metadata: {labels: {team: other}}}")
		awaitSync(stack)
		// A Job takes a second write, for its finalizer.
		Expect(log.attempted()).To(ConsistOf("web", "migrate", "migrate", "mutated", "shared", "dns", "empty", "nullable"))
		awaitReady(stack)

		By("restarting")
		fleet.KillController()
		log, hubLog := recordWrites(a), recordWrites(hub)
		startController()
		later := newStack("later", Spec{Placement: on(a), Dependencies: inCluster(configMap("never", "")), Members: members[:1]})
		later.Namespace = newNamespace("later")
		Expect(hub.Client.Create(ctx, later)).To(Succeed())
		awaitState(later, a, v1alpha1.StateWaiting, "never")
		// The last Event of the killed controller may still have been on its way.
		Expect(hubLog.names(func(write sandbox.Write) bool { return write.Resource != "events" })).To(BeEmpty())
		deleteStack(later)
		awaitSync(stack)
		Expect(log.all()).To(BeEmpty())

		By("changing one object")
		members[3] = member(configMap("shared", "2"))
		setMembers(stack, members...)
		awaitReady(stack)
		Eventually(log.all).Should(ConsistOf(HaveField("Name", "shared")))
		Expect(tree.Object(get(a, configMap("shared", "")).Object, "data")).To(Equal(tree.Map{"value": "2", "theirs": "x"}))
	})

	It("backs off from a competing writer, and names it", func() {
		stack := deploy(member(configMap("x", "ours")))
		awaitReady(stack)
		round := 0
		Eventually(func(g Gomega) string {
			round++
			patch(a, configMap("x", ""), "data: {value: %s}", fmt.Sprint("theirs-", round))
			return status(stack)(g).Message
		}).Should(containAll([]string{"keeps being changed at .data.value by someone"}))
		awaitReady(stack)
		Expect(valueOf(a, "x")).To(Equal("ours"))
	})
})

var _ = Describe("A suspended stack", func() {
	It("writes nothing, keeps its status live, and catches up when resumed", func() {
		stack := deploy(gatedMember("x", "1"), member(configMap("y", "1")))
		openGate(a, "x", "1")
		awaitReady(stack)
		edit(stack, func(spec *Spec) { spec.Suspend = true })
		awaitState(stack, a, v1alpha1.StateSuspended)
		awaitReady(stack)

		log := recordWrites(a)
		openGate(a, "x", "closed")
		awaitState(stack, a, v1alpha1.StateSuspended, "readyWhen")
		Eventually(status(stack)).ShouldNot(haveCondition(v1alpha1.ConditionReady))
		openGate(a, "x", "1")
		patch(a, configMap("x", ""), "data: {value: tampered}")
		setMembers(stack, gatedMember("x", "1"), member(configMap("z", "1")))
		awaitState(stack, a, v1alpha1.StateSuspended, "pending repair")
		Expect(log.attempted()).To(BeEmpty())

		edit(stack, func(spec *Spec) { spec.Suspend = false })
		awaitReady(stack)
		Expect([]string{valueOf(a, "x"), valueOf(a, "y"), valueOf(a, "z")}).To(Equal([]string{"1", "absent", "1"}))
	})

	It("writes nothing when it was suspended while the controller was down", func() {
		stack := deploy(member(configMap("x", "1")))
		awaitReady(stack)
		fleet.StopController()
		edit(stack, func(spec *Spec) { spec.Suspend = true })
		patch(a, configMap("x", ""), "data: {value: hotfix}")
		startController()
		awaitState(stack, a, v1alpha1.StateSuspended, "pending repair")
		Expect(valueOf(a, "x")).To(Equal("hotfix"))
	})

	It("is not torn down until it is resumed", func() {
		stack := deploy(member(configMap("x", "1")))
		awaitReady(stack)
		edit(stack, func(spec *Spec) { spec.Suspend = true })
		deleteStack(stack)
		awaitState(stack, a, v1alpha1.StateSuspended, "pending delete")
		Expect(valueOf(a, "x")).To(Equal("1"))
	})
})
