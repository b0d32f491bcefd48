package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

func policiesIn(cluster *sandbox.Cluster) string {
	return run("kubectl get validatingadmissionpolicies,validatingadmissionpolicybindings -o name -l fedstack.io/protection --context " + cluster.Name)
}

var _ = Describe("Protection", mainSpecs, func() {
	attempt := func(command string) error {
		_, err := tryRun("kubectl --context a -n "+ns+" "+command, "")
		return err
	}
	beRefused := func() OmegaMatcher {
		return MatchError(containAll([]string{"protected by FederatedStack " + ns + "/app", "spec.protection"}))
	}
	protected := func(protection v1alpha1.Protection, members ...Member) *Stack {
		GinkgoHelper()
		stack := createStack("app", Spec{Placement: on(a), Protection: &protection, Members: members})
		awaitReady(stack)
		return stack
	}

	It("refuses deletes, and ways around them, from the moment that the stack is ready until it is lifted", func() {
		stack := protected(v1alpha1.Protection{Mode: v1alpha1.DenyDelete}, member(configMap("x", "1")))
		Expect(attempt("delete configmap/x")).To(beRefused())
		Expect(a.Client.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(ns), client.HasLabels{v1alpha1.ManagedLabel})).To(beRefused())
		Expect(attempt("annotate configmap/x claim.fedstack.io/" + ns + ".app-")).To(beRefused())
		Expect(attempt(`patch configmap/x -p {"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"gone","uid":"1"}]}}`)).To(beRefused())
		Expect(attempt("delete namespace/" + ns)).To(beRefused())
		get(a, namespace(ns))
		Expect(bindingsOf(stack)).To(ConsistOf(HaveField("Status.ReadyMembers", "1/1")))

		Expect(attempt("label configmap/x team=other")).To(Succeed())
		create(a, configMap("theirs", ""))
		Expect(attempt("delete configmap/theirs")).To(Succeed())

		edit(stack, func(spec *Spec) { spec.Protection = nil })
		awaitReady(stack)
		Expect(policiesIn(a)).To(BeEmpty())
		Eventually(attempt).WithArguments("delete configmap/x --dry-run=server").Should(Succeed())
	})

	It("refuses all writes but the stack's, the exempt users' and those that controllers need", func() {
		const quoted = `o'brien"]||true||["`
		pinned := with(configMap("pinned", "1"), []any{"example.com/cleanup"}, "metadata", "finalizers")
		autoscaled := member(deployment("autoscaled", "web"))
		autoscaled.IgnoreFields = []v1alpha1.IgnoredField{{Path: "/spec/replicas"}}
		members := []Member{
			member(deployment("web", "v1")), member(pinned), autoscaled, member(with(migrationJob("v1"), int64(0), "spec", "ttlSecondsAfterFinished")),
			member(parse(`{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)),
		}
		stack := protected(v1alpha1.Protection{Mode: v1alpha1.DenyWriteAndDelete, ExemptUsers: []string{quoted}, ExemptGroups: []string{"oncall"}}, members...)
		for _, command := range []string{"set image deployment/web main=other", "scale deployment/web --replicas=3", "label deployment/web fedstack.io/managed-", "delete service/front"} {
			Expect(attempt(command)).To(beRefused(), command)
		}
		const admin = " --as-group=system:masters"
		Expect(attempt("label service/front one=1 --as=" + quoted + admin)).To(Succeed())
		Expect(attempt("label service/front two=2 --as=someone --as-group=oncall" + admin)).To(Succeed())
		Expect(attempt("scale deployment/autoscaled --replicas=2")).To(Succeed())

		By("leaving children and Kubernetes' own controllers alone")
		Eventually(find).WithArguments(a, migrationJob("")).Should(BeNil())
		Eventually(attempt).WithArguments("delete endpoints/front").Should(Succeed())
		Expect(attempt("delete replicasets -l app=web")).To(Succeed())
		members[0] = member(deployment("web", "v2"))
		setMembers(stack, members...)
		awaitReady(stack)

		By("staying in force through teardown")
		deleteStack(stack)
		awaitState(stack, a, v1alpha1.StateRemoving, "example.com/cleanup")
		Expect(attempt(`patch configmap/pinned --type=merge -p {"metadata":{"finalizers":null},"data":{"value":"2"}}`)).To(beRefused())
		Expect(attempt(`patch configmap/pinned --type=merge -p {"metadata":{"finalizers":null}}`)).To(Succeed())
		awaitGone(stack)
		Expect(policiesIn(a)).To(BeEmpty())
	})

	It("is put back when someone deletes it, and is lifted by unjoin", func() {
		rejoinAfterwards(a)
		protected(v1alpha1.Protection{Mode: v1alpha1.DenyDelete}, member(configMap("x", "1")))
		policies := policiesIn(a)
		run("kubectl --context a delete validatingadmissionpolicybindings --wait=false -l fedstack.io/protection")
		Eventually(policiesIn).WithArguments(a).Should(Equal(policies))

		run("fedstackctl unjoin a")
		Expect(policiesIn(a)).To(BeEmpty())
		Expect(valueOf(a, "x")).To(Equal("1"))
	})
})
