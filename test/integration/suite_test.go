package integration

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	systemNamespace = v1alpha1.DefaultSystemNamespace

	pollInterval     = 50 * time.Millisecond
	slowPollInterval = 500 * time.Millisecond

	// runsLong starts a spec before the others, so that no process is still busy with it long after the rest have finished.
	runsLong = SpecPriority(1)
)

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
	RunSpecs(t, "FedStack")
}

var _ = SynchronizedBeforeSuite(buildPrograms, startFleet)

// buildPrograms runs in the first process only. Ginkgo passes its result to startFleet in each process.
func buildPrograms() []byte {
	// The programs stay in the checkout, so that the next run links them again only if they have changed.
	dir, err := filepath.Abs("../../bin/integration")
	Expect(err).NotTo(HaveOccurred())
	if os.Getenv(sandbox.ProgramsEnv) != "" {
		dir = GinkgoT().TempDir()
	}
	programs, err := sandbox.BuildPrograms(ctx, dir, os.Stdout)
	Expect(err).NotTo(HaveOccurred())
	Expect(programs.UseShortTimers(ctx, dir, os.Stdout)).To(Succeed())
	return raw(programs).Raw
}

func startFleet(programs []byte) {
	options := sandbox.Options{Clusters: []string{"a", "b", "c"}, Audit: true, SaveCPU: true, Progress: os.Stdout}
	Expect(json.Unmarshal(programs, &options.Programs)).To(Succeed())
	var err error
	fleet, err = sandbox.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	hub, a, b, c = fleet.Hub, fleet.Clusters[0], fleet.Clusters[1], fleet.Clusters[2]
	gatewayLink, err = fleet.NewGatewayLink(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(gatewayLink.Close)
	if *throughAgents {
		controllerFlags = append(controllerFlags, sandbox.GatewayFlag)
	}
	run("fedstackctl init")
	for _, cluster := range fleet.Clusters {
		joinAsUsual(cluster)
	}
	startController()
	for cluster := range agents {
		awaitAgent(cluster)
	}
}

// pollSlowly makes Eventually poll less often until the spec ends. It is for specs with large or many stacks, which
// would otherwise spend more CPU time on reading them than the controller does on its work.
func pollSlowly() { SetDefaultEventuallyPollingInterval(slowPollInterval) }

// Every spec gets a namespace on the hub, and fails if the controller panics, races or lacks a permission.
var _ = BeforeEach(func() {
	specsRun++
	SetDefaultEventuallyPollingInterval(pollInterval)
	logged := len(controllerLog())
	DeferCleanup(func() {
		specLog := controllerLog()[logged:]
		GinkgoWriter.Println(specLog)
		Expect(specLog).NotTo(MatchRegexp(`(?i)panic|DATA RACE|system:serviceaccount:` + systemNamespace + `:fedstack-controller.* cannot`))
	})
	deleteLeases()
	ns = newNamespace("spec")
	grantClusterAccess(ns)
})
