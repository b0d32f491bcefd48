package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("inTargetCluster", mainSpecs, func() {
	It("is evaluated cluster by cluster, by kind alone", func() {
		certManager := inNamespace(deployment("cert-manager", "cert-manager"), "kube-system")
		createForSpec(a, certManager)
		stack, err := applyYAML(`
  placement: {clusters: [{name: a}, {name: b}]}
  dependencies:
    inTargetCluster:
    - {kind: Deployment, namespace: kube-system, name: cert-manager}
    - {kind: ClusterRole, name: admin}
  members:
  - {name: x, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {value: "1"}}}`)
		Expect(err).NotTo(HaveOccurred())
		awaitState(stack, a, v1alpha1.StateReady)
		awaitState(stack, b, v1alpha1.StateWaiting, "Deployment kube-system/cert-manager", "not found")
		Expect(find(b, namespace(ns))).To(BeNil())

		// Nothing polls, so only a watch event can get this going.
		createForSpec(b, withPodState(certManager, sandbox.PodNotReady))
		awaitReady(stack)
	})

	It("can wait for readiness, or for an expression", func() {
		create(a, withPodState(deployment("db", "db"), sandbox.PodNotReady))
		create(a, configMap("flags", "off"))
		stack := createStack("app", Spec{Placement: on(a), Members: []Member{member(configMap("x", "1"))}, Dependencies: &v1alpha1.Dependencies{
			InTargetCluster: []v1alpha1.ClusterDependency{
				{ObjectReference: reference(deployment("db", "")), Until: v1alpha1.LevelReady},
				{ObjectReference: reference(configMap("flags", "")), ReadyWhen: `self.data.value == "on"`},
			},
		}})
		awaitState(stack, a, v1alpha1.StateWaiting, "db (0/1 ready)")
		letPodsRun(a)
		awaitState(stack, a, v1alpha1.StateWaiting, "flags", "readyWhen")
		patch(a, configMap("flags", ""), "data: {value: 'on'}")
		awaitReady(stack)
	})

	It("is not met by an object that is being deleted", func() {
		leaving := configMap("leaving", "")
		create(a, leaving)
		addFinalizer(a, leaving)
		remove(a, leaving)
		stack := createStack("app", Spec{Placement: on(a), Dependencies: inCluster(leaving), Members: []Member{member(configMap("x", "1"))}})
		awaitState(stack, a, v1alpha1.StateWaiting, "is being deleted")
	})

	It("lists the groups of an ambiguous kind", func() {
		stack := createStack("app", Spec{Placement: on(a), Dependencies: inCluster(deployment("db", "")), Members: []Member{member(configMap("x", "1"))}})
		awaitState(stack, a, v1alpha1.StateWaiting, "not found")
		createForSpec(a, crd("Deployment", "deployments"))
		awaitStalled(stack, "ambiguous", "apps/v1", specGroup())

		create(a, deployment("db", "db"))
		edit(stack, func(spec *Spec) { spec.Dependencies.InTargetCluster[0].APIVersion = "apps/v1" })
		awaitReady(stack)
	})
})

var _ = Describe("inKubefedCluster on a stack", mainSpecs, func() {
	dependent := func(placement *v1alpha1.Placement, change func(*v1alpha1.HubDependency)) *Stack {
		dependencies := onStack("base")
		change(&dependencies.InKubefedCluster[0])
		return createStack("app", Spec{Placement: placement, Dependencies: dependencies, Members: []Member{member(configMap("app", "1"))}})
	}
	asIs := func(*v1alpha1.HubDependency) {}

	It("waits in each cluster for the stack's latest spec to be ready there", func() {
		app := dependent(on(a, b), asIs)
		awaitState(app, a, v1alpha1.StateWaiting, "stack "+ns+"/base", "not found")
		base := createStack("base", Spec{Placement: on(a, b), Members: []Member{gatedMember("db", "1")}})
		openGate(a, "db", "1")
		awaitState(app, a, v1alpha1.StateReady)
		awaitState(app, b, v1alpha1.StateWaiting, "not ready")
		openGate(b, "db", "1")
		awaitReady(app)

		// Both edits are waiting when the controller starts, and the old status says Ready.
		fleet.StopController()
		setMembers(base, gatedMember("db", "2"))
		setMembers(app, member(configMap("app", "2")))
		startController()
		awaitState(base, a, v1alpha1.StateProgressing, "readyWhen")
		awaitState(app, a, v1alpha1.StateWaiting, "not ready")
		Expect(valueOf(a, "app")).To(Equal("1"))
		openGate(a, "db", "2")
		Eventually(valueOf).WithArguments(a, "app").Should(Equal("2"))
	})

	DescribeTable("can ask for less than the whole stack",
		func(change func(*v1alpha1.HubDependency)) {
			createStack("base", Spec{Placement: on(a), Members: []Member{gatedMember("db", "1"), member(configMap("cache", "1"))}})
			awaitReady(dependent(on(a), change))
		},
		Entry("one member", func(d *v1alpha1.HubDependency) { d.Member = "cache" }),
		Entry("applied", func(d *v1alpha1.HubDependency) { d.Until = v1alpha1.LevelApplied }),
	)

	It("says when the stack is not placed in the cluster, unless it is optional", func() {
		createStack("base", Spec{Placement: on(a), Members: []Member{gatedMember("db", "1")}})
		app := dependent(on(a, b), asIs)
		awaitState(app, b, v1alpha1.StateWaiting, "not placed in this cluster")
		edit(app, func(spec *Spec) { spec.Dependencies.InKubefedCluster[0].Optional = true })
		awaitState(app, b, v1alpha1.StateReady)
		awaitState(app, a, v1alpha1.StateWaiting, "not ready")
	})

	It("can wait for the stack wherever it is placed", func() {
		createStack("base", Spec{Placement: on(a, b), Members: []Member{gatedMember("db", "1")}})
		app := dependent(on(c), func(d *v1alpha1.HubDependency) { d.Scope = v1alpha1.ScopeAllClusters })
		openGate(a, "db", "1")
		awaitState(app, c, v1alpha1.StateWaiting, "not ready in b")
		openGate(b, "db", "1")
		awaitReady(app)
	})

	It("has dependsOn wait for a member that is placed elsewhere", func() {
		once := gatedMember("migrate", "1")
		once.Placement = on(a)
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{once, member(configMap("web", "1"), "migrate")}})
		awaitState(stack, b, v1alpha1.StateWaiting, "web waits for migrate", "not ready in a")
		openGate(a, "migrate", "1")
		awaitReady(stack)
		Expect(valueOf(b, "migrate")).To(Equal("absent"))
	})

	It("reports a cycle across stacks with its path, and affects no other stack", func() {
		first := createStack("first", Spec{Placement: on(a), Members: []Member{member(configMap("x", "1"))}})
		second := createStack("second", Spec{Placement: on(a), Dependencies: onStack("first"), Members: []Member{member(configMap("y", "1"))}})
		awaitReady(first, second)
		log := recordWrites(a)

		// The cycle closes through the other kind of dependency.
		edit(first, func(spec *Spec) { spec.Dependencies = inCluster(configMap("y", "")) })
		awaitStalled(first, fmt.Sprintf("dependency cycle: x of %[1]s/first -> y of %[1]s/second -> x of %[1]s/first", ns))
		awaitStalled(second, "dependency cycle")
		awaitReady(createStack("bystander", Spec{Placement: on(a), Members: []Member{member(configMap("z", "1"))}}))
		Expect(log.deleted()).To(BeEmpty())

		edit(first, func(spec *Spec) { spec.Dependencies = nil })
		awaitReady(first, second)

		// The spec's cleanup shows that a cycle does not deadlock teardown.
		edit(first, func(spec *Spec) { spec.Dependencies = onStack("second") })
		awaitStalled(second, "dependency cycle")
	})
})

var _ = Describe("inKubefedCluster on a KubeFed object", func() {
	BeforeEach(func() { runControllerWith("--kubefed=observe") })

	// federate stands in for KubeFed, so that the spec decides what the status says.
	federate := func(kind, namespace, name string) (object *Object, report func(status string)) {
		object = parse(`{apiVersion: types.kubefed.io/v1beta1, kind: %s, metadata: {namespace: %q, name: %s}, spec: {template: {}}}`, kind, namespace, name)
		createForSpec(hub, object)
		return object, func(status string) {
			GinkgoHelper()
			live := get(hub, object)
			live.Object["status"] = parse("{kind: Status, status: %s}", status).Object["status"]
			Expect(hub.Client.Status().Update(ctx, live)).To(Succeed())
		}
	}

	It("waits in each cluster for the current generation to be propagated there", func() {
		stack, err := applyYAML(`
  placement: {clusters: [{name: a}, {name: b}, {name: c}]}
  dependencies:
    inKubefedCluster:
    - {kind: FederatedDeployment, namespace: kube-system, name: cert-manager}
  members:
  - {name: x, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {value: "1"}}}`)
		Expect(err).NotTo(HaveOccurred())
		awaitState(stack, a, v1alpha1.StateWaiting, "FederatedDeployment kube-system/cert-manager")

		federated, report := federate("FederatedDeployment", "kube-system", "cert-manager")
		awaitState(stack, a, v1alpha1.StateWaiting, "generation 1 is not yet propagated")
		report(`{observedGeneration: 1, conditions: [{type: Propagation, status: "False", reason: CheckClusters}], clusters: [{name: a}, {name: b, status: CreationFailed}]}`)
		awaitState(stack, a, v1alpha1.StateReady)
		awaitState(stack, b, v1alpha1.StateWaiting, "CreationFailed")
		awaitState(stack, c, v1alpha1.StateWaiting, "not placed in this cluster")

		patch(hub, federated, "spec: {template: {spec: {replicas: 2}}}")
		awaitState(stack, a, v1alpha1.StateWaiting, "generation 2")
		report(`{observedGeneration: 2, conditions: [{type: Propagation, status: "True"}], clusters: [{name: a}, {name: b}, {name: c}]}`)
		awaitReady(stack)

		edit(stack, func(spec *Spec) { spec.Dependencies.InKubefedCluster[0].Until = v1alpha1.LevelReady })
		createForSpec(a, inNamespace(deployment("cert-manager", "cert-manager"), "kube-system"))
		awaitState(stack, a, v1alpha1.StateReady)
		awaitState(stack, b, v1alpha1.StateWaiting, "not found")
	})

	It("takes a cluster-scoped kind with no namespace", func() {
		federated, report := federate("FederatedClusterRole", "", "reader")
		report(`{observedGeneration: 1, conditions: [{type: Propagation, status: "True"}], clusters: [{name: a}]}`)
		awaitReady(createStack("app", Spec{Placement: on(a), Members: []Member{member(configMap("x", "1"))}, Dependencies: &v1alpha1.Dependencies{
			InKubefedCluster: []v1alpha1.HubDependency{{ObjectReference: reference(federated)}},
		}}))
	})
})
