package kubefed

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kubefed"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

var (
	ctx         = context.Background()
	fleet       *sandbox.Fleet
	realKubeFed *sandbox.KubeFed
)

func TestKubeFed(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "KubeFed")
}

var _ = BeforeSuite(func() {
	var err error
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"cluster1", "cluster2"}, Audit: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	realKubeFed, err = fleet.InstallKubeFed(ctx, 1)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(realKubeFed.Kill)
	run(realKubeFed.Ctl + " enable clusterrolebindings.rbac.authorization.k8s.io --kubeconfig " + fleet.Kubeconfig)
	run(`kubectl patch federatedtypeconfig deployments.apps -n kube-federation-system --type merge -p {"spec":{"statusCollection":"Enabled"}}`)
	run("kubectl label kubefedcluster cluster1 region=north -n kube-federation-system")

	By("installing FedStack, which changes only the schemas of KubeFed's kinds")
	const getKubeFedConfig = "kubectl get federatedtypeconfigs,kubefedconfigs -A -o yaml"
	before := run(getKubeFedConfig)
	run("fedstackctl init")
	Expect(run(getKubeFedConfig)).To(Equal(before))
	Expect(run("kubectl get crd federatedclusterrolebindings.types.kubefed.io -o yaml")).To(ContainSubstring("inKubefedCluster"))
})

func run(line string) string {
	GinkgoHelper()
	return runWithInput("", line)
}

func runWithInput(input, line string) string {
	GinkgoHelper()
	words := strings.Fields(line)
	printed, err := fleet.Run(ctx, input, words[0], words[1:]...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

func runKubeFed() {
	GinkgoHelper()
	fleet.StopController()
	Expect(realKubeFed.Start(ctx)).To(Succeed())
}

func runFedStack() {
	GinkgoHelper()
	realKubeFed.Kill()
	fleet.StopController()
	Expect(fleet.StartController(ctx, "--kubefed=serve")).To(Succeed())
}

func list(cluster *sandbox.Cluster, kind schema.GroupVersionKind, options ...client.ListOption) []unstructured.Unstructured {
	GinkgoHelper()
	found := &unstructured.UnstructuredList{}
	found.SetGroupVersionKind(kind)
	Expect(cluster.Client.List(ctx, found, options...)).To(Succeed())
	return found.Items
}

func federatedObjects() []*kubefed.Object {
	GinkgoHelper()
	objects, err := kubefed.Objects(ctx, fleet.Hub.Client, v1alpha1.DefaultSystemNamespace, "")
	Expect(err).NotTo(HaveOccurred())
	return objects
}

// labelledObjects returns the objects that have any of the given labels and no owner reference, by cluster and identity.
func labelledObjects(anyOf ...string) map[string]*unstructured.Unstructured {
	GinkgoHelper()
	configs, err := kubefed.Types(ctx, fleet.Hub.Client, v1alpha1.DefaultSystemNamespace)
	Expect(err).NotTo(HaveOccurred())
	all := map[string]*unstructured.Unstructured{}
	for _, cluster := range fleet.Clusters {
		for _, config := range configs {
			target := config.Spec.TargetType
			for _, object := range list(cluster, schema.GroupVersionKind{Group: target.Group, Version: target.Version, Kind: target.Kind}) {
				labelled := slices.ContainsFunc(anyOf, func(label string) bool { return object.GetLabels()[label] != "" })
				if labelled && len(object.GetOwnerReferences()) == 0 {
					all[cluster.Name+" "+plan.IDOf(&object).String()] = &object
				}
			}
		}
	}
	return all
}

// statuses summarizes each federated object's status, in a form that does not depend on time or order.
func statuses() map[string]string {
	all := map[string]string{}
	for _, o := range federatedObjects() {
		status := tree.Object(o.Object, "status")
		var words []string
		for _, condition := range tree.Objects(status, "conditions") {
			words = append(words, fmt.Sprint(condition["type"], "=", condition["status"], "/", tree.String(condition, "reason")))
		}
		for _, cluster := range tree.Objects(status, "clusters") {
			ready := tree.Int(cluster, "remoteStatus", "readyReplicas")
			words = append(words, fmt.Sprint(cluster["name"], "=", tree.String(cluster, "status"), "/", ready))
		}
		slices.Sort(words)
		if tree.Int(status, "observedGeneration") != o.GetGeneration() {
			words = []string{"stale"}
		}
		all[o.GetKind()+" "+o.GetName()] = strings.Join(append(words, o.GetFinalizers()...), " ")
	}
	return all
}

// lastingFailures has a pattern for the status of each federated object that never propagates everywhere.
var lastingFailures = map[string]string{
	"FederatedConfigMap misfit":     "cluster1=ApplyOverridesFailed/0 cluster2=/0 ",
	"FederatedConfigMap renamer":    "cluster1=ApplyOverridesFailed/0 cluster2=ApplyOverridesFailed/0 ",
	"FederatedConfigMap refuser":    "cluster1=ManagedLabelFalse/0 cluster2=/0 ",
	"FederatedIngress test-ingress": "cluster1=CreationFailed/0 cluster2=CreationFailed/0 ",
}

// finalStatuses waits for KubeFed to finish, and returns the statuses that show it. A later read could differ, because
// KubeFed reports UpdateFailed for a moment whenever it loses a race with a cluster's own controllers.
func finalStatuses(patterns map[string]string) (all map[string]string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		all = statuses()
		for name, status := range all {
			g.Expect(status).To(MatchRegexp(cmp.Or(lastingFailures[name], "^Propagation=True/ ")), name)
		}
		for name, pattern := range patterns {
			g.Expect(all[name]).To(MatchRegexp(pattern), name)
		}
	}).Should(Succeed())
	return all
}
