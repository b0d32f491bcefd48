package helm

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

// release is a chart in a namespace. The release and the stack are both named app.
type release struct {
	chart, namespace string
	// stackFields are further fields of the stack's spec, in YAML.
	stackFields string
}

// newRelease creates the namespace on the hub, with cluster access, and in both clusters.
func newRelease(chart, namespace string) release {
	GinkgoHelper()
	for _, cluster := range []*sandbox.Cluster{fleet.Hub, byHelm, byFedStack} {
		labels := map[string]string{v1alpha1.AccessLabel: v1alpha1.AccessCluster}
		Expect(cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels}})).To(Succeed())
		Eventually(func() error {
			return cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "default"}, &corev1.ServiceAccount{})
		}).Should(Succeed())
	}
	return release{chart: chart, namespace: namespace}
}

func (r release) helm(cluster *sandbox.Cluster, input, arguments string) error {
	common := []string{"--kube-context", cluster.Name, "--kube-token", helmTokens[cluster], "--namespace", r.namespace}
	_, err := fleet.Run(ctx, input, helmProgram, append(strings.Fields(arguments), common...)...)
	return err
}

// helmDeploy installs or upgrades the release. values is a YAML map in flow style.
func (r release) helmDeploy(cluster *sandbox.Cluster, version, values string, flags ...string) error {
	return r.helm(cluster, values, fmt.Sprintf("upgrade --install app %s --repo %s --version %s --values - --reset-values %s",
		r.chart, repository.URL(), version, strings.Join(flags, " ")))
}

func (r release) manifest(version, values string) string {
	return fmt.Sprintf(`{apiVersion: fedstack.io/v1alpha1, kind: FederatedStack, metadata: {name: app, namespace: %s}, spec: {
  placement: {clusters: [{name: %s}]},
  members: [{name: chart, chart: {url: %q, name: %s, version: %s, releaseName: app, values: %s}}], %s}}`,
		r.namespace, byFedStack.Name, repository.URL(), r.chart, version, values, r.stackFields)
}

// apply creates or replaces the stack. A client-side apply would take a null in the values for a deletion.
func (r release) apply(version, values string) {
	GinkgoHelper()
	run("---\n"+r.manifest(version, values), "kubectl apply --server-side -f -")
}

func (r release) status(g Gomega) v1alpha1.FederatedStackStatus {
	stack := &v1alpha1.FederatedStack{}
	g.Expect(fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: "app"}, stack)).To(Succeed())
	g.Expect(stack.Status.ObservedGeneration).To(Equal(stack.Generation))
	return stack.Status
}

func (r release) deploy(version, values string) {
	GinkgoHelper()
	r.apply(version, values)
	Eventually(func(g Gomega) {
		status := r.status(g)
		g.Expect(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)).To(BeTrue(), status.Message)
	}).Should(Succeed())
}

// undo rolls the stack back to its first revision, and waits until the cluster is ready with it.
func (r release) undo() {
	GinkgoHelper()
	run("", "fedstackctl rollout undo app --to-revision 1 -n "+r.namespace)
	Eventually(func(g Gomega) {
		var bindings v1alpha1.StackBindingList
		g.Expect(fleet.Hub.Client.List(ctx, &bindings, client.InNamespace(r.namespace))).To(Succeed())
		binding := bindings.Items[0]
		g.Expect(binding.Spec.Assignment.Number).To(BeEquivalentTo(1))
		g.Expect(binding.Status).To(And(HaveField("ObservedGeneration", binding.Generation), HaveField("State", v1alpha1.StateReady)))
	}).Should(Succeed())
}

func (r release) remove() {
	GinkgoHelper()
	run("", "kubectl delete federatedstack app --timeout 1m -n "+r.namespace)
}
