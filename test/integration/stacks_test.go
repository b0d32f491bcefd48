package integration

import (
	"encoding/json"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

// Helpers that make, change and inspect stacks.

type (
	Stack  = v1alpha1.FederatedStack
	Spec   = v1alpha1.FederatedStackSpec
	Member = v1alpha1.Member
)

func raw[T any](value T) *runtime.RawExtension {
	GinkgoHelper()
	encoded, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return &runtime.RawExtension{Raw: encoded}
}

// member is named after its object.
func member(object *unstructured.Unstructured, dependsOn ...string) Member {
	return Member{Name: object.GetName(), Template: raw(object), DependsOn: dependsOn}
}

// gated is a ConfigMap that is ready only once it has been opened at its current value.
func gated(name, value string) Member {
	gate := member(configMap(name, value))
	gate.ReadyWhen = "self.data.opened == self.data.value"
	return gate
}

func open(cluster *sandbox.Cluster, name, value string) {
	GinkgoHelper()
	patch(cluster, configMap(name, ""), "data: {opened: %q}", value)
}

func on(clusters ...*sandbox.Cluster) *v1alpha1.Placement {
	placement := &v1alpha1.Placement{Clusters: []v1alpha1.ClusterReference{}}
	for _, cluster := range clusters {
		placement.Clusters = append(placement.Clusters, v1alpha1.ClusterReference{Name: cluster.Name})
	}
	return placement
}

// selecting picks the clusters that mark has labelled in this spec.
func selecting() *v1alpha1.Placement {
	return &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{ns: "yes"}}}
}

func mark(clusters ...*sandbox.Cluster) {
	GinkgoHelper()
	for _, cluster := range clusters {
		patch(hub, record(cluster.Name), "metadata: {labels: {%s: 'yes'}}", ns)
	}
}

func unmark(cluster *sandbox.Cluster) {
	GinkgoHelper()
	patch(hub, record(cluster.Name), "metadata: {labels: {%s: null}}", ns)
}

func reference(object *unstructured.Unstructured) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func inCluster(object *unstructured.Unstructured) *v1alpha1.Dependencies {
	return &v1alpha1.Dependencies{InTargetCluster: []v1alpha1.ClusterDependency{{ObjectReference: reference(object)}}}
}

func onStack(name string) *v1alpha1.Dependencies {
	return &v1alpha1.Dependencies{InKubefedCluster: []v1alpha1.HubDependency{{ObjectReference: v1alpha1.ObjectReference{Kind: v1alpha1.StackKind, Name: name}}}}
}

func newStack(name string, spec Spec) *Stack {
	return &Stack{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}, Spec: spec}
}

func createStack(name string, spec Spec) *Stack {
	GinkgoHelper()
	stack := newStack(name, spec)
	Expect(hub.Client.Create(ctx, stack)).To(Succeed())
	return stack
}

// deploy creates a stack in cluster a.
func deploy(members ...Member) *Stack {
	GinkgoHelper()
	return createStack("app", Spec{Placement: on(a), Members: members})
}

func edit(stack *Stack, change func(*Spec)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := hub.Client.Get(ctx, client.ObjectKeyFromObject(stack), stack); err != nil {
			return err
		}
		change(&stack.Spec)
		return hub.Client.Update(ctx, stack)
	})).To(Succeed())
}

func setMembers(stack *Stack, members ...Member) {
	GinkgoHelper()
	edit(stack, func(spec *Spec) { spec.Members = members })
}

func deleteStack(stack *Stack, options ...client.DeleteOption) {
	GinkgoHelper()
	Expect(hub.Client.Delete(ctx, stack, options...)).To(Succeed())
}

func stacksIn(namespace string) []Stack {
	GinkgoHelper()
	var list v1alpha1.FederatedStackList
	Expect(hub.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	return list.Items
}

func bindingsOf(stack *Stack) []v1alpha1.StackBinding {
	GinkgoHelper()
	var list v1alpha1.StackBindingList
	Expect(hub.Client.List(ctx, &list, client.InNamespace(stack.Namespace), client.MatchingFields{"spec.stack": stack.Name})).To(Succeed())
	return list.Items
}

// status waits for one that describes the stack's latest spec.
func status(stack *Stack) func(Gomega) v1alpha1.FederatedStackStatus {
	return func(g Gomega) v1alpha1.FederatedStackStatus {
		live := &Stack{}
		g.Expect(hub.Client.Get(ctx, client.ObjectKeyFromObject(stack), live)).To(Succeed())
		g.Expect(live.Status.ObservedGeneration).To(Equal(live.Generation))
		return live.Status
	}
}

func haveCondition(conditionType string) types.GomegaMatcher {
	return HaveField("Conditions", Satisfy(func(conditions []metav1.Condition) bool { return meta.IsStatusConditionTrue(conditions, conditionType) }))
}

func containing(parts []string) types.GomegaMatcher {
	matchers := make([]types.GomegaMatcher, len(parts))
	for i, part := range parts {
		matchers[i] = ContainSubstring(part)
	}
	return And(matchers...)
}

func awaitReady(stacks ...*Stack) {
	GinkgoHelper()
	for _, stack := range stacks {
		Eventually(status(stack)).Should(haveCondition(v1alpha1.ConditionReady))
	}
}

func awaitStalled(stack *Stack, message ...string) {
	GinkgoHelper()
	Eventually(status(stack)).Should(And(haveCondition(v1alpha1.ConditionStalled), Not(haveCondition(v1alpha1.ConditionReady)), HaveField("Message", containing(message))))
}

// awaitState waits until the stack's status shows a cluster in a state, with a message that has all the parts.
func awaitState(stack *Stack, cluster *sandbox.Cluster, state v1alpha1.State, message ...string) {
	GinkgoHelper()
	Eventually(status(stack)).Should(HaveField("Clusters", ContainElement(And(
		HaveField("Name", cluster.Name), HaveField("State", state), HaveField("Message", containing(message)),
	))))
}

func awaitGone(stacks ...*Stack) {
	GinkgoHelper()
	for _, stack := range stacks {
		Eventually(stacksIn).WithArguments(stack.Namespace).ShouldNot(ContainElement(HaveField("Name", stack.Name)))
		Expect(bindingsOf(stack)).To(BeEmpty())
	}
}

// awaitPass returns once the controller has looked at a stack afresh in each cluster, and has done
// all that it would. That is what makes "nothing was written" a finding.
func awaitPass(stack *Stack) {
	GinkgoHelper()
	for _, binding := range bindingsOf(stack) {
		Expect(hub.Client.Status().Patch(ctx, &binding, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"observedGeneration":null}}`)))).To(Succeed())
	}
	Eventually(bindingsOf).WithArguments(stack).Should(HaveEach(Satisfy(func(binding v1alpha1.StackBinding) bool {
		return binding.Status.ObservedGeneration == binding.Generation
	})))
}

// journal is a cluster's audit log, from the moment that it was opened.
type journal struct {
	cluster *sandbox.Cluster
	skip    int
}

func journalOf(cluster *sandbox.Cluster) journal {
	GinkgoHelper()
	j := journal{cluster: cluster}
	j.skip = len(j.all())
	return j
}

func (j journal) all() []sandbox.Write {
	GinkgoHelper()
	writes, err := j.cluster.Writes()
	Expect(err).NotTo(HaveOccurred())
	writes = writes[j.skip:]
	slices.SortStableFunc(writes, func(x, y sandbox.Write) int { return x.At.Compare(y.At) })
	return writes
}

// names lists what was written in the spec's namespace, in order.
func (j journal) names(matches func(sandbox.Write) bool) []string {
	GinkgoHelper()
	names := []string{}
	for _, write := range j.all() {
		if write.Namespace == ns && write.Resource != "namespaces" && !write.DryRun && matches(write) {
			names = append(names, write.Name)
		}
	}
	return names
}

func (j journal) attempted() []string { return j.names(func(sandbox.Write) bool { return true }) }

func (j journal) created() []string {
	return j.names(func(write sandbox.Write) bool { return write.Code == 201 && write.Verb == "patch" })
}

func (j journal) deleted() []string {
	return j.names(func(write sandbox.Write) bool { return write.Code < 300 && write.Verb == "delete" })
}
