package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// federatedOf wraps an object as KubeFed's users do, for clusters a and b. The string holds further YAML fields of the spec.
func federatedOf(object *Object, more string) *Object {
	GinkgoHelper()
	wrapped := parse(`{apiVersion: types.kubefed.io/v1beta1, kind: Federated%s, metadata: {name: %q}, spec: {%s}}`, object.GetKind(), object.GetName(), more)
	if tree.Object(wrapped.Object, "spec", "placement") == nil {
		wrapped = with(wrapped, []any{tree.Map{"name": "a"}, tree.Map{"name": "b"}}, "spec", "placement", "clusters")
	}
	return with(wrapped, object.Object, "spec", "template")
}

// federate creates a federated object. When the spec ends, it deletes the object and waits until it is gone.
func federate(object *Object, more string) *Object {
	GinkgoHelper()
	wrapped := federatedOf(object, more)
	create(hub, wrapped)
	DeferCleanup(func() {
		startController()
		remove(hub, wrapped)
		Eventually(find).WithArguments(hub, wrapped).Should(BeNil())
	})
	return wrapped
}

// federateNamespace leaves the namespace behind in the end, since deleting one is slow.
func federateNamespace() *Object {
	GinkgoHelper()
	wrapped := federate(namespace(ns), "placement: {clusterSelector: {}}")
	patch(hub, wrapped, "metadata: {annotations: {kubefed.io/orphan: 'true'}}")
	return wrapped
}

// propagationStatus gives a federated object's reason, and each cluster's code.
func propagationStatus(wrapped *Object) func(Gomega) string {
	return func(g Gomega) string {
		live := find(hub, wrapped)
		g.Expect(live).NotTo(BeNil())
		status := tree.Object(live.Object, "status")
		g.Expect(tree.Int(status, "observedGeneration")).To(Equal(live.GetGeneration()))
		words := []string{tree.String(tree.Objects(status, "conditions")[0], "reason")}
		for _, cluster := range tree.Objects(status, "clusters") {
			words = append(words, tree.String(cluster, "name")+"="+tree.String(cluster, "status"))
		}
		return strings.TrimSpace(strings.ReplaceAll(strings.Join(words, " "), ns+"/", ""))
	}
}

func awaitPropagated(objects ...*Object) {
	GinkgoHelper()
	for _, wrapped := range objects {
		Eventually(propagationStatus(wrapped)).Should(MatchRegexp(`^(\w+= ?)+$`))
	}
}

func preference(spec string) *Object {
	return parse(`{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web},
spec: {targetKind: FederatedDeployment, intersectWithClusterSelector: false, %s}}`, spec)
}

var _ = Describe("A federated object", mainSpecs, func() {
	It("waits for objects, stacks and other federated objects, says so, and is removed after its dependents", func() {
		federateNamespace()
		stack := createStack("platform", Spec{Placement: on(a, b), Members: []Member{gatedMember("base", "1")}})
		first := federate(configMap("first", "1"), "dependencies: {inTargetCluster: [{kind: ConfigMap, name: licence}], inKubefedCluster: [{kind: FederatedStack, name: platform}]}")
		second := federate(configMap("second", "1"), "dependencies: {inKubefedCluster: [{kind: FederatedConfigMap, name: first}]}")
		last := createStack("last", Spec{Placement: on(a), Members: []Member{member(configMap("last", "1"))}, Dependencies: &v1alpha1.Dependencies{
			InKubefedCluster: []v1alpha1.HubDependency{{ObjectReference: reference(second)}},
		}})
		create(a, configMap("licence", "1"))
		Eventually(propagationStatus(first)).Should(Equal(
			"CheckClusters a=WaitingForDependency: waits for stack platform (not ready) b=WaitingForDependency: waits for ConfigMap licence (not found)"))
		awaitState(last, a, v1alpha1.StateWaiting, "FederatedConfigMap "+ns+"/second (WaitingForDependency)")
		log := recordWrites(a)
		openGate(a, "base", "1")
		awaitReady(last)
		Expect(log.created()).To(Equal([]string{"first", "second", "last"}))

		By("deleting them first to last, and restarting")
		deleteStack(stack)
		remove(hub, first)
		remove(hub, second)
		restartController()
		Eventually(propagationStatus(second)).Should(ContainSubstring("is still needed by ConfigMap last of stack last"))
		Expect(log.deleted()).To(BeEmpty())
		deleteStack(last)
		awaitGone(stack)
		Expect(log.deleted()).To(Equal([]string{"last", "second", "first", "base"}))
	})

	It("goes only where its namespace does, loses nothing while that is not federated, and is quiet at rest", func() {
		x := federate(configMap("x", "1"), "")
		Eventually(propagationStatus(x)).Should(Equal("NamespaceNotFederated"))
		federatedNamespace := federate(namespace(ns), "placement: {clusters: [{name: a}, {name: c}]}")
		patch(hub, federatedNamespace, "metadata: {annotations: {kubefed.io/orphan: 'true'}}")
		Eventually(propagationStatus(x)).Should(Equal("a="))
		awaitPropagated(federatedNamespace)

		log, hubLog := recordWrites(a), recordWrites(hub)
		restartController()
		sentinel := federate(configMap("sentinel", "1"), "")
		awaitPropagated(sentinel)
		Expect(slices.Concat(log.attempted(), hubLog.attempted())).To(HaveEach("sentinel"))
		patch(a, configMap("x", ""), "data: {value: drifted}")
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("1"))

		remove(hub, federatedNamespace)
		Eventually(propagationStatus(x)).Should(HavePrefix("NamespaceNotFederated"))
		Expect(log.deleted()).To(BeEmpty())
	})

	It("outlasts an unreachable cluster, and deletes as its annotation says", func() {
		federateNamespace()
		web := federate(deployment("web", "v1"), "")
		awaitPropagated(web)
		reconnect := disconnect(b)
		Eventually(propagationStatus(web)).Should(Equal("CheckClusters a= b=ClusterNotReady"))
		patch(hub, web, `metadata: {annotations: {kubefed.io/deleteoption: '{"propagationPolicy": "Orphan"}'}}`)
		remove(hub, web)
		Eventually(propagationStatus(web)).Should(Equal("CheckClusters b=WaitingForRemoval"))
		reconnect()
		Eventually(find).WithArguments(hub, web).Should(BeNil())
		Expect(run("kubectl --context b get deployments,replicasets -o name -n " + ns)).To(MatchRegexp(`^replicaset\S+$`))
	})

	It("gives a tenant no more than a stack would", func() {
		revokeClusterAccess()
		federatedNamespace := federateNamespace()
		outsider := federate(configMap("x", "1"), "dependencies: {inTargetCluster: [{kind: Secret, namespace: kube-system, name: key}]}")
		Eventually(propagationStatus(outsider)).Should(ContainSubstring(v1alpha1.AccessLabel))
		log := recordWrites(a)
		awaitPropagated(federate(inNamespace(configMap("y", "1"), "kube-system"), ""))
		Expect(log.all()).To(ContainElement(And(HaveField("Name", "y"), HaveField("Namespace", ns), HaveField("ImpersonatedUser", "fedstack:tenant:"+ns))))
		patch(hub, federatedNamespace, "spec: {template: {metadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}}}")
		Eventually(propagationStatus(federatedNamespace)).Should(ContainSubstring("a=NotPermitted: to set pod-security.kubernetes.io/enforce"))
		patch(hub, federatedNamespace, "spec: {template: {metadata: {labels: {pod-security.kubernetes.io/enforce: null, team: shop}}}}")
		awaitPropagated(federatedNamespace)
		Expect(get(a, namespace(ns)).GetLabels()).To(HaveKeyWithValue("team", "shop"))
	})

	It("has its replicas divided by a ReplicaSchedulingPreference", func() {
		federateNamespace()
		createForSpec(hub, preference("totalReplicas: 6, clusters: {a: {weight: 1}, b: {weight: 2}}"))
		web := federate(deployment("web", "v1"), "overrides: [{clusterName: a, clusterOverrides: [{path: /spec/paused, value: false}]}]")
		Eventually(replicaCounts).Should(Equal("2 4 -"))
		patch(hub, preference(""), "spec: {clusters: {'*': {weight: 1}, a: null, b: null}}")
		Eventually(replicaCounts).Should(Equal("2 4 0"))
		patch(hub, preference(""), "spec: {rebalance: true}")
		Eventually(replicaCounts).Should(Equal("2 2 2"))
		awaitPropagated(web)
		Expect(fmt.Sprint(get(hub, web).Object)).To(ContainSubstring("/spec/paused"))
	})

	It("keeps a share for a cluster whose federated namespace comes late", func() {
		permit := inNamespace(configMap(ns, "1"), "default")
		createForSpec(a, permit.DeepCopy())
		federatedNamespace := federate(namespace(ns), "dependencies: {inTargetCluster: [{kind: ConfigMap, namespace: default, name: "+ns+"}]}")
		patch(hub, federatedNamespace, "metadata: {annotations: {kubefed.io/orphan: 'true'}}")
		Eventually(find).WithArguments(a, namespace(ns)).ShouldNot(BeNil())
		createForSpec(hub, preference("totalReplicas: 6, clusters: {a: {weight: 1}, b: {weight: 2}}"))
		federate(deployment("web", "v1"), "")
		Eventually(replicaCounts).Should(Equal("2 - -"))
		createForSpec(b, permit)
		Eventually(replicaCounts).Should(Equal("2 4 -"))
	})

	It("is served, and no longer, as its type is enabled and disabled", func() {
		for _, cluster := range []*sandbox.Cluster{hub, a, b, c} {
			createForSpec(cluster, crd("Gadget", "gadgets"))
		}
		for _, object := range []*Object{customResource("Gadget", "g"), configMap("x", "1"), deployment("web", "v1"), secret("skipped", "1")} {
			create(hub, object)
		}
		Expect(tryRun("fedstackctl federate ns "+ns+" -c", "")).Error().To(MatchError(ContainSubstring("gadgets." + specGroup() + " is not federated")))
		run("fedstackctl federate ns " + ns + " --contents --enable-type -s secrets")
		DeferCleanup(run, "kubectl delete fns,fcm,fdeploy --all -n "+ns)
		gadget := federatedOf(customResource("Gadget", "g"), "")
		Eventually(propagationStatus(gadget)).Should(Equal("a= b= c="))
		Expect(run("kubectl get fcm,fdeploy,frs,fsa,federatedsecrets -o jsonpath={.items[*].metadata.name} -n " + ns)).To(Equal("x web"))
		Expect(run("fedstackctl orphaning-deletion enable fns " + ns + " -n " + ns)).To(Equal("Enabled"))

		run("fedstackctl disable gadget --delete-crd")
		run("fedstackctl init")
		Expect(run("kubectl get crds,federatedtypeconfigs -o name -n " + systemNamespace)).NotTo(MatchRegexp("federatedgadgets|kubefed.io/gadgets"))
		get(a, customResource("Gadget", "g"))
	})

	It("is migrated into a stack with its objects, however often that is interrupted", func() {
		revokeClusterAccess()
		objects := []*Object{
			federate(namespace(ns), "placement: {clusters: [{name: a}, {name: b}]}"), federate(secret("key", "hunter2"), "placement: {clusterSelector: {}}"),
			federate(configMap("x", "1"), "placement: {clusters: [{name: b}, {name: c}]}, overrides: [{clusterName: b, clusterOverrides: [{path: /data/value, value: two}]}]"),
			federate(deployment("web", "v1"), "retainReplicas: true, dependencies: {inKubefedCluster: [{kind: FederatedSecret, name: key}]}"),
		}
		awaitPropagated(objects...)
		run("kubectl --context a scale deployment web --replicas 3 -n " + ns)
		Expect(run("fedstackctl migrate app --dry-run -o yaml -n " + ns)).To(containAll([]string{"dependsOn:\n    - secret-key", "path: /spec/replicas", "kind: Secret"}))
		logA, logB := recordWrites(a), recordWrites(b)

		var writesLeft atomic.Int32
		kubeconfig := interruptingKubeconfig(&writesLeft)
		allowed := int32(0)
		Eventually(func() error {
			allowed++
			writesLeft.Store(allowed)
			_, err := tryRun("fedstackctl migrate app -n "+ns+" --kubeconfig "+kubeconfig, "")
			return err
		}).Should(Succeed())
		Expect(allowed).To(BeNumerically(">", 3))
		stack := newStack("app", Spec{})
		awaitReady(stack)
		Expect(run("kubectl get fns,fcm,fdeploy,federatedsecrets -o name -n " + ns)).To(BeEmpty())
		Expect(slices.Concat(logA.created(), logA.deleted(), logB.created(), logB.deleted())).To(BeEmpty())
		Expect(replicaCounts() + " " + valuesOfX()).To(Equal("3 1 - absent two absent"))
		Expect(get(b, configMap("x", "")).GetLabels()).To(Equal(map[string]string{v1alpha1.ManagedLabel: "true"}))
		deleteStack(stack)
		awaitGone(stack)
		Expect(logB.deleted()).To(ContainElements("web", "key", "x"))
	})
})
