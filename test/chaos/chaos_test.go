package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/model"
)

var (
	kills     = flag.Int("kills", 3*killsPerRound, "How often to kill the controller.")
	seed      = flag.Uint64("seed", 1, "Seeds the edits and the faults. Timing still varies from run to run.")
	onlyRound = flag.Int("round", 0, "Run only this round of the seed, repeatedly until all kills are done.")
	program   = flag.String("controller", "", "The absolute path of another controller to run, with the CRDs and the CLI of the checkout.")
	keepGoing = flag.Bool("keep-going", false, "Go on after a broken promise, and list every kind that was found.")

	ctx = context.Background()
)

// killsPerRound bounds how long a bug can stay hidden: each round ends with everything converged and removed.
const killsPerRound = 25

func TestChaos(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Chaos")
}

var fleet *faultyFleet

var _ = BeforeSuite(func() { fleet = startFleet() })

// report prints the shortest explanation of each type of violation in a round, and writes the rest to files.
func report(r *round, violations []model.Violation, logged []byte) []model.ViolationType {
	shortest := map[model.ViolationType]string{}
	var history []byte
	for _, violation := range violations {
		explanation := r.history.Story(violation)
		if other, found := shortest[violation.Type]; !found || len(explanation) < len(other) {
			shortest[violation.Type] = explanation
		}
		history = fmt.Appendf(history, "%s\n", violation)
	}
	for _, edit := range r.history.Edits {
		history = fmt.Appendln(history, edit.At.Format(time.StampMilli), edit)
	}
	for _, write := range r.history.Writes {
		history = fmt.Appendln(history, write.At.Format(time.StampMilli), write)
	}
	dir, err := os.MkdirTemp("", fmt.Sprintf("fedstack-chaos-%d-%d-", *seed, r.number))
	Expect(err).NotTo(HaveOccurred())
	for name, content := range map[string][]byte{"controller.log": logged, "history.txt": history, "hub.yaml": []byte(r.hubDump)} {
		Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
	}
	types := slices.Sorted(maps.Keys(shortest))
	for _, violationType := range types {
		fmt.Printf("\n%s\n", shortest[violationType])
	}
	fmt.Printf("\nReplay this with -seed=%d -round=%d. The controller's log and the whole history are in %s\n\n", *seed, r.number, dir)
	return types
}

var _ = It("Under random edits, kills and faults, every promise is kept, every stack converges, and nothing leaks", func() {
	DeferCleanup(fleet.killAll)
	broken := map[model.ViolationType][]int{}
	for attempt, done := 1, 0; done < *kills && (len(broken) == 0 || *keepGoing); attempt++ {
		began, count := time.Now(), min(killsPerRound, *kills-done)
		r := newRound(attempt)
		r.runWithFaults(count)
		faultsEnded := time.Now()
		violations := r.finish()
		logged := fleet.takeLog()
		if crash := crashPattern.Find(logged); crash != nil {
			violations = append(violations, model.Violation{Type: crashed, Detail: string(crash)})
		}
		done += count
		generated, withInput := r.resolvedWrites()
		fmt.Printf("seed %d, round %d: %d kills, %d injected faults and %d of the link so far; %d edits, %d writes checked, %d with a chart's random values and %d with an input; %s of faults, %s to finish\n",
			*seed, r.number, done, fleet.faultCount(), fleet.linkFaults, len(r.history.Edits), len(r.history.Writes), generated, withInput,
			faultsEnded.Sub(began).Round(time.Second), time.Since(faultsEnded).Round(time.Second))
		if len(violations) > 0 {
			for _, violationType := range report(r, violations, logged) {
				broken[violationType] = append(broken[violationType], r.number)
			}
		}
		r.cleanUp()
	}
	var summary string
	for _, violationType := range slices.Sorted(maps.Keys(broken)) {
		summary += fmt.Sprintf("\n%s: seed %d, rounds %v", violationType, *seed, broken[violationType])
	}
	if summary != "" {
		Fail("Promises were broken:" + summary)
	}
})
