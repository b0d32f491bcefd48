package helm

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/sandbox"
)

var (
	ctx   = context.Background()
	fleet *sandbox.Fleet
	// byHelm gets only Helm's releases. byFedStack gets the stacks, and the releases that they adopt.
	byHelm, byFedStack *sandbox.Cluster
	repository         *chartserver.Repository

	helmProgram string
	// helmTokens has a ServiceAccount's token for each cluster, because the audit log leaves out the administrator.
	helmTokens = map[*sandbox.Cluster]string{}
)

func TestHelm(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Helm")
}

var _ = BeforeSuite(func() {
	// The programs stay in the checkout, so that the next run links them again only if they have changed.
	dir, err := filepath.Abs("../../bin/integration")
	Expect(err).NotTo(HaveOccurred())
	if os.Getenv(sandbox.ProgramsEnv) != "" {
		dir = GinkgoT().TempDir()
	}
	programs, err := sandbox.BuildPrograms(ctx, dir, os.Stdout)
	Expect(err).NotTo(HaveOccurred())
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"a", "b"}, Programs: programs, Audit: true, SaveCPU: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	byHelm, byFedStack = fleet.Clusters[0], fleet.Clusters[1]
	Expect(fleet.Install(ctx)).To(Succeed())
	helmProgram, err = fleet.Tool(ctx, "helm", "helm")
	Expect(err).NotTo(HaveOccurred())

	for _, cluster := range fleet.Clusters {
		kubectl(cluster, "create serviceaccount helm")
		kubectl(cluster, "create clusterrolebinding helm --clusterrole=cluster-admin --serviceaccount=default:helm")
		helmTokens[cluster] = strings.TrimSpace(kubectl(cluster, "create token helm"))
	}

	repository = chartserver.NewRepository(chartserver.Options{})
	DeferCleanup(repository.Close)
	for _, chart := range []string{"features", "hooks", "database"} {
		for _, version := range []string{"1.0.0", "2.0.0"} {
			Expect(fleet.Run(ctx, "", helmProgram, "package", filepath.Join("testdata", chart), "--version", version, "--destination", fleet.Dir)).Error().NotTo(HaveOccurred())
			archive, err := os.ReadFile(filepath.Join(fleet.Dir, chart+"-"+version+".tgz"))
			Expect(err).NotTo(HaveOccurred())
			repository.PushChart(chart, version, archive)
		}
	}
})

// A spec that fails shows its part of the controller's log.
var _ = BeforeEach(func() {
	controllerLog := func() string {
		logged, err := os.ReadFile(fleet.ControllerLog())
		Expect(err).NotTo(HaveOccurred())
		return string(logged)
	}
	before := len(controllerLog())
	DeferCleanup(func() { GinkgoWriter.Println(controllerLog()[before:]) })
})

func try(input, line string) (string, error) {
	words := strings.Fields(line)
	return fleet.Run(ctx, input, words[0], words[1:]...)
}

func run(input, line string) string {
	GinkgoHelper()
	printed, err := try(input, line)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

func kubectl(cluster *sandbox.Cluster, arguments string) string {
	GinkgoHelper()
	return run("", "kubectl --context "+cluster.Name+" "+arguments)
}
