package upgrade

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/sandbox"
)

// releases has the full hash of each released commit. A new release is one more line.
var releases = []string{
	"0b4e0e0c7e30b712cfa7e7965600b714224962eb",
}

// checkout is relative to this package, where its tests run.
const checkout = "../.."

var ctx = context.Background()

func TestUpgrade(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Upgrades")
}

var _ = Describe("Since release", func() {
	for _, commit := range releases {
		Describe(commit[:7], Ordered, ContinueOnFailure, func() {
			var released release
			BeforeAll(func() {
				if err := sandbox.FindCommit(ctx, checkout, commit); err != nil {
					// Ginkgo itself shows the reason only with -ginkgo.v.
					fmt.Println("Skipping:", err)
					Skip(err.Error())
				}
				var err error
				released, err = buildRelease(ctx, checkout, commit)
				Expect(err).NotTo(HaveOccurred())
			})

			It("the public Go API is compatible", func() {
				Expect(goAPIBreaks(ctx, GinkgoT().TempDir(), released.source, checkout, publicPackages...)).To(BeEmpty())
			})

			Describe("the programs", func() {
				BeforeAll(startFleet)

				It("have every verb and flag", func() {
					Expect(removed(commandLineOf(released.bin), commandLineOf(filepath.Join(fleet.Dir, "bin")))).To(BeEmpty())
				})

				It("install CRDs that still accept everything that they did", func() {
					Expect(crdBreaks(crdsOf(released.cli()), crdsOf("fedstackctl"))).To(BeEmpty())
				})

				describeUpgrade(&released)
			})
		})
	}
})

var (
	fleet     *sandbox.Fleet
	hub, a, b *sandbox.Cluster
)

// startFleet gives each release a hub of its own, since init cannot downgrade.
func startFleet() {
	var err error
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"a", "b"}, Audit: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	hub, a, b = fleet.Hub, fleet.Clusters[0], fleet.Clusters[1]
}

// run runs a program against the fleet. It must succeed.
func run(program, arguments string) string {
	GinkgoHelper()
	printed, err := fleet.Run(ctx, "", program, strings.Fields(arguments)...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

// runIn runs a tool in a folder, and returns what it printed.
func runIn(ctx context.Context, dir, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	// GOFLAGS may hold -race, which is meant for the checkout's programs.
	command.Env = append(command.Environ(), "GOFLAGS=-buildvcs=false", "GOWORK=off")
	var stderr strings.Builder
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command.Args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(printed)), err
}
