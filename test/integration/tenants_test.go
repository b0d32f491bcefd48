package integration

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

// objectsIn lists what a namespace has, of the kinds that these specs and FedStack make.
func objectsIn(cluster *sandbox.Cluster, namespace string) string {
	return run("kubectl get configmaps,secrets,services,serviceaccounts,rolebindings,deployments,replicasets,pods -o name --context " + cluster.Name + " -n " + namespace)
}

// createClusterNamespace makes a namespace in a cluster, with all that Kubernetes puts in a new one.
func createClusterNamespace(cluster *sandbox.Cluster, name string) {
	GinkgoHelper()
	create(cluster, inNamespace(configMap("theirs", ""), name))
	Eventually(objectsIn).WithArguments(cluster, name).Should(containAll([]string{"kube-root-ca.crt", "serviceaccount/default"}))
}

var _ = Describe("A tenant", mainSpecs, func() {
	const hint = "fedstack.io/access=cluster"
	outside := inNamespace(configMap("target", "theirs"), "default")

	BeforeEach(func() {
		// The suite gives the usual namespace cluster access.
		ns = newNamespace("tenant")
	})

	It("acts as its namespace's admin, and leaves the namespace as it found it", func() {
		createClusterNamespace(a, ns)
		before, log := objectsIn(a, ns), recordWrites(a)
		first := deploy(member(namespace(ns)), member(deployment("web", "web"), ns))
		second := createStack("second", Spec{Placement: on(a), Members: []Member{member(configMap("x", "1"))}})
		awaitReady(first, second)
		Expect(log.all()).To(ContainElement(And(HaveField("Name", "web"), HaveField("ImpersonatedUser", "fedstack:tenant:"+ns))))

		By("making its role binding again when someone deletes it")
		run("kubectl --context a delete rolebinding fedstack:tenant -n " + ns)
		setMembers(second, member(configMap("x", "2")))
		awaitReady(second)

		deleteStack(first)
		deleteStack(second)
		awaitGone(first, second)
		Expect(objectsIn(a, ns)).To(Equal(before))
	})

	It("gets its namespace back when someone deletes it in the cluster", func() {
		stack := deploy(member(configMap("x", "1")), member(withPodState(migrationJob("v1"), sandbox.PodNotReady)))
		awaitState(stack, a, v1alpha1.StateProgressing, "has not completed")
		uid := get(a, namespace(ns)).GetUID()
		remove(a, namespace(ns))
		Eventually(find).WithArguments(a, namespace(ns)).Should(And(Not(BeNil()), Not(HaveField("GetUID()", uid))))
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("1"))
	})

	DescribeTable("cannot reach beyond its namespace",
		func(change func(*Spec), message string) {
			createForSpec(a, outside)
			log := recordWrites(a)
			spec := Spec{Placement: on(a), Members: []Member{member(configMap("x", "1"))}}
			change(&spec)
			stack := createStack("app", spec)
			awaitStalled(stack, message)
			deleteStack(stack)
			awaitGone(stack)
			Expect(log.all()).NotTo(ContainElement(And(HaveField("Code", BeNumerically("<", 300)), Not(HaveField("Name", BeElementOf(ns, "fedstack:tenant"))))))
			Expect(get(a, outside).GetAnnotations()).To(BeEmpty())
		},
		Entry("by a template", func(spec *Spec) { spec.Members[0] = member(outside) }, hint),
		Entry("by adopting", func(spec *Spec) { spec.Members[0] = adoptingMember(outside) }, hint),
		Entry("by sharing", func(spec *Spec) { spec.Members[0] = sharedMember(outside) }, hint),
		Entry("by a cluster-scoped kind that names its namespace", func(spec *Spec) {
			spec.Members[0] = member(defaultNamespace(parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: mine}}`)))
		}, hint),
		Entry("by labelling its Namespace", func(spec *Spec) {
			spec.Members[0] = sharedMember(with(namespace(ns), "privileged", "metadata", "labels", "pod-security.kubernetes.io/enforce"))
		}, hint),
		Entry("by an override", func(spec *Spec) {
			spec.Members[0].Overrides = []v1alpha1.Override{{ClusterOverrides: []v1alpha1.Patch{{Path: "/metadata", Value: raw(outside.Object["metadata"])}}}}
		}, "an override cannot change"),
		Entry("by CEL", func(spec *Spec) {
			spec.Dependencies = inCluster(outside)
			spec.Dependencies.InTargetCluster[0].ReadyWhen = "self.data.value.startsWith('t')"
		}, hint),
		Entry("by waiting for a Secret", func(spec *Spec) { spec.Dependencies = inCluster(with(outside, "Secret", "kind")) }, hint),
		Entry("by an annotation that waits for one", func(spec *Spec) {
			spec.Members[0] = member(with(configMap("x", "1"), "/namespaces/default/Secret/target", "metadata", "annotations", "config.kubernetes.io/depends-on"))
		}, hint),
		Entry("by protection", func(spec *Spec) { spec.Protection = &v1alpha1.Protection{Mode: v1alpha1.DenyDelete} }, hint),
		Entry("by a RoleBinding to cluster-admin", func(spec *Spec) {
			spec.Members[0] = member(roleBinding("root", "cluster-admin", "{kind: ServiceAccount, name: default}"))
		}, "attempting to grant RBAC permissions not currently held"),
	)

	It("may wait for an object elsewhere, and learns no more than whether it is ready", func() {
		held := inNamespace(withPodState(deployment(ns, "db"), sandbox.PodNotReady), "default")
		createForSpec(a, held)
		dependencies := inCluster(held)
		dependencies.InTargetCluster[0].Until = v1alpha1.LevelReady
		stack := createStack("app", Spec{Placement: on(a), Dependencies: dependencies, Members: []Member{member(configMap("x", "1"))}})
		awaitState(stack, a, v1alpha1.StateWaiting, "(not ready)")
		edit(stack, func(spec *Spec) { spec.Dependencies = inCluster(held) })
		awaitReady(stack)
	})

	It("does not hold back the removal of another namespace's stack", func() {
		platform := newStack("platform", Spec{Placement: on(a), Members: []Member{member(configMap("base", "1"))}})
		platform.Namespace = newNamespace("platform")
		Expect(hub.Client.Create(ctx, platform)).To(Succeed())
		dependencies := onStack("platform")
		dependencies.InKubefedCluster[0].Namespace = platform.Namespace
		awaitReady(createStack("app", Spec{Placement: on(a), Dependencies: dependencies, Members: []Member{member(configMap("x", "1"))}}))
		deleteStack(platform)
		awaitGone(platform)
	})

	It("may edit stacks on the hub but not bindings, and gains nothing from one made by hand", func() {
		create(hub, roleBinding("editors", "edit", "{kind: User, name: editor}"))
		create(hub, roleBinding("viewers", "view", "{kind: User, name: viewer}"))
		can := func(what string) string {
			answer, _ := tryRun("kubectl auth can-i -n "+ns+" "+what, "")
			return answer
		}
		Eventually(can).WithArguments("create fstack --as editor").Should(Equal("yes"))
		Eventually(can).WithArguments("list sbind --as viewer").Should(Equal("yes"))
		for _, what := range []string{"create sbind --as editor", "patch sbind --as editor", "delete sbind --as editor", "patch fstack --subresource status --as editor", "create fstack --as viewer"} {
			Expect(can(what)).To(Equal("no"), what)
		}

		platform := newStack("app", Spec{Placement: on(b), Members: []Member{member(inNamespace(configMap(ns, "1"), "default"))}})
		platform.Namespace = newNamespace("platform")
		grantClusterAccess(platform.Namespace)
		Expect(hub.Client.Create(ctx, platform)).To(Succeed())
		awaitReady(platform)
		// While a spec does not compile, the stack controller leaves its bindings as they are.
		stack := createStack("app", Spec{Members: []Member{{Name: "x", ReadyWhen: "(", Template: raw(configMap("x", ""))}}})
		awaitStalled(stack)
		create(hub, parse(`{apiVersion: fedstack.io/v1alpha1, kind: StackBinding, metadata: {name: app.a}, spec: {stack: app, cluster: a, assignment: {number: 1, revision: %q}}}`,
			bindingsOf(platform)[0].Spec.Assignment.Revision))
		awaitState(stack, a, v1alpha1.StateFailed, "reading revision 1")
		Expect(find(a, inNamespace(configMap(ns, ""), "default"))).To(BeNil())
		run("kubectl delete sbind app.a -n " + ns)
	})

	It("uses only the clusters that its namespace may, and loses nothing when that changes", func() {
		labelClusters(a, b)
		patch(hub, namespace(ns), "metadata: {annotations: {%s: %s=yes}}", v1alpha1.ClusterSelectorAnnotation, ns)
		stack := createStack("app", Spec{Placement: on(a, b, c), Members: []Member{member(configMap("x", "1"))}})
		awaitState(stack, c, v1alpha1.StateFailed, "only clusters labelled "+ns+"=yes")
		awaitState(stack, b, v1alpha1.StateReady)
		Expect(valueOf(c, "x")).To(Equal("absent"))

		unlabelCluster(b)
		awaitState(stack, b, v1alpha1.StateFailed, "only clusters labelled")
		setMembers(stack, member(configMap("x", "2")))
		awaitState(stack, a, v1alpha1.StateReady)
		Expect(valueOf(b, "x")).To(Equal("1"))
	})

	It("deletes nothing outside its namespace once it has lost cluster access", func() {
		grantClusterAccess(ns)
		far := inNamespace(configMap(ns, "1"), "default")
		stack := deploy(member(far))
		awaitReady(stack)
		revokeClusterAccess()
		awaitStalled(stack, hint)
		deleteStack(stack)
		awaitState(stack, a, v1alpha1.StateRemoving, hint)
		get(a, far)
		grantClusterAccess(ns)
		awaitGone(stack)
		Expect(find(a, far)).To(BeNil())
	})
})

var _ = Describe("serviceAccountName", mainSpecs, func() {
	It("has exactly that account's rights, even with cluster access", func() {
		log := recordWrites(a)
		stack := createStack("app", Spec{Placement: on(a), ServiceAccountName: "deployer", Members: []Member{member(configMap("x", "1"))}})
		awaitStalled(stack, "system:serviceaccount:"+ns+":deployer", "forbidden")
		Expect(valueOf(a, "x")).To(Equal("absent"))

		create(a, roleBinding("deployer", "edit", "{kind: ServiceAccount, name: deployer, namespace: "+ns+"}"))
		awaitReady(stack)
		deleteStack(stack)
		awaitGone(stack)
		Expect(log.all()).To(HaveEach(Or(HaveField("Resource", "namespaces"), HaveField("ImpersonatedUser", "system:serviceaccount:"+ns+":deployer"))))
	})
})

var _ = Describe("A cluster joined with --namespaces", func() {
	It("needs rights in those alone, and is left as it was found", func() {
		second := ns + "-second"
		for _, name := range []string{ns, second} {
			createClusterNamespace(c, name)
			create(c, inNamespace(roleBinding("owner", "admin", "{kind: User, name: owner}"), name))
		}
		untouched := objectsIn(c, ns)
		kubeconfig, err := clientcmd.LoadFromFile(fleet.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		kubeconfig.AuthInfos["c"].Impersonate = "owner"
		narrow := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(clientcmd.WriteToFile(*kubeconfig, narrow)).To(Succeed())

		rejoinAfterwards(c)
		run("fedstackctl unjoin c")
		log := recordWrites(c)
		run("fedstackctl join c --kubeconfig " + narrow + " --namespaces " + ns + "," + second)
		joined := objectsIn(c, ns)

		balancer := parse(`{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
		members := []Member{member(namespace(ns)), member(deployment("web", "web")), member(balancer), member(inNamespace(configMap("x", "1"), second))}
		members[2].ReadyWhen = "true"
		stack := createStack("app", Spec{Placement: on(c), Members: members})
		awaitReady(stack)
		Expect(run("fedstackctl leftovers --cluster c")).NotTo(ContainSubstring(ns))

		setMembers(stack, append(members, member(inNamespace(configMap("y", "1"), "default")))...)
		awaitStalled(stack, "outside the namespaces that this cluster was joined for")

		removeFinalizer := addFinalizer(c, balancer)
		deleteStack(stack)
		awaitState(stack, c, v1alpha1.StateRemoving, "Service", "example.com/cleanup")
		removeFinalizer()
		awaitGone(stack)
		Expect(objectsIn(c, ns)).To(Equal(joined))
		Expect(log.all()).To(HaveEach(And(HaveField("Namespace", BeElementOf(ns, second)), HaveField("Resource", Not(Equal("namespaces"))))))

		run("fedstackctl unjoin c --kubeconfig " + narrow)
		Expect(objectsIn(c, ns)).To(Equal(untouched))
	})
})
