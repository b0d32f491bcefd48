// Package integration runs the real programs against real API servers. The controller has only
// the RBAC that it ships with, and what it did is read from the servers' audit logs.
package integration

import (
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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

const system = v1alpha1.DefaultSystemNamespace

var (
	ctx          = context.Background()
	fleet        *sandbox.Fleet
	hub, a, b, c *sandbox.Cluster
	// ns is the running spec's namespace on the hub.
	ns string

	controllerFlags = []string{"--cluster-probe-period=1s"}
	specsRun        int
)

func TestIntegration(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	RunSpecs(t, "FedStack")
}

var _ = BeforeSuite(func() {
	var err error
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"a", "b", "c"}, Audit: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	hub, a, b, c = fleet.Hub, fleet.Clusters[0], fleet.Clusters[1], fleet.Clusters[2]
	Expect(fleet.Install(ctx, controllerFlags...)).To(Succeed())
})

var _ = BeforeEach(func() {
	specsRun++
	logged := len(controllerLog())
	DeferCleanup(func() {
		news := controllerLog()[logged:]
		GinkgoWriter.Println(news)
		Expect(news).NotTo(MatchRegexp(`(?i)panic|DATA RACE|system:serviceaccount:` + system + `:fedstack-controller.* cannot`))
	})
	ns = newNamespace("spec")
	grantClusterAccess(ns)
})

// newNamespace makes a namespace on the hub. Whatever state a spec leaves its stacks in, they must
// then be able to go.
func newNamespace(prefix string) string {
	GinkgoHelper()
	name := fmt.Sprintf("%s-%d", prefix, specsRun)
	namespace := &corev1.Namespace{}
	namespace.Name = name
	Expect(hub.Client.Create(ctx, namespace)).To(Succeed())
	DeferCleanup(func() {
		startController()
		for _, stack := range stacksIn(name) {
			if stack.Spec.Suspend {
				edit(&stack, func(spec *v1alpha1.FederatedStackSpec) { spec.Suspend = false })
			}
		}
		Expect(hub.Client.DeleteAllOf(ctx, &v1alpha1.FederatedStack{}, client.InNamespace(name))).To(Succeed())
		Eventually(func() (left []string) {
			for _, stack := range stacksIn(name) {
				left = append(left, stack.Name+": "+stack.Status.Message)
			}
			return left
		}).Should(BeEmpty())
	})
	return name
}

func grantClusterAccess(name string) {
	GinkgoHelper()
	patch(hub, namespace(name), "metadata: {labels: {%s: %s}}", v1alpha1.AccessLabel, v1alpha1.AccessCluster)
}

func controllerLog() string {
	GinkgoHelper()
	logged, err := os.ReadFile(fleet.ControllerLog())
	Expect(err).NotTo(HaveOccurred())
	return string(logged)
}

func startController() {
	GinkgoHelper()
	Expect(fleet.StartController(ctx, controllerFlags...)).To(Succeed())
}

// runControllerWith adds flags until the spec ends.
func runControllerWith(flags ...string) {
	GinkgoHelper()
	usual := controllerFlags
	controllerFlags = slices.Concat(usual, flags)
	DeferCleanup(func() {
		controllerFlags = usual
		restartController()
	})
	restartController()
}

func restartController() {
	GinkgoHelper()
	fleet.KillController()
	startController()
}

// stop cuts a cluster off until it is resumed, or the spec ends.
func stop(cluster *sandbox.Cluster) {
	DeferCleanup(resume, cluster)
	cluster.Stop()
}

func resume(cluster *sandbox.Cluster) {
	GinkgoHelper()
	Expect(cluster.Start(ctx)).To(Succeed())
}

// run runs a command line that must succeed, and returns its output.
func run(line string) string {
	GinkgoHelper()
	printed, err := try(line, "")
	Expect(err).NotTo(HaveOccurred())
	return printed
}

func try(line, input string) (string, error) {
	words := strings.Fields(line)
	return fleet.Run(ctx, input, words[0], words[1:]...)
}
