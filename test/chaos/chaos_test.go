// Package chaos makes the model's random edits on real API servers, while it kills the controller and spoils its
// requests. The model's oracle judges by the clusters' audit logs.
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
	only      = flag.Int("round", 0, "Play only this round of the seed, again and again until all kills are done.")
	program   = flag.String("controller", "", "The absolute path of another controller to run, with the CRDs and the CLI of the checkout.")
	keepGoing = flag.Bool("keep-going", false, "Go on after a broken promise, and list every kind that was found.")

	ctx = context.Background()
)

// killsPerRound bounds how long a fault can hide: each round ends with everything converged and removed.
const killsPerRound = 25

func TestChaos(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Chaos")
}

var fleet *sabotaged

var _ = BeforeSuite(func() { fleet = startFleet() })

// report prints the shortest story of each kind of fault in a round, and keeps the rest in files.
func report(r *round, violations []model.Violation, logged []byte) []model.Fault {
	shortest := map[model.Fault]string{}
	var whole []byte
	for _, violation := range violations {
		story := r.history.Story(violation)
		if other, found := shortest[violation.Fault]; !found || len(story) < len(other) {
			shortest[violation.Fault] = story
		}
		whole = fmt.Appendf(whole, "%s\n", violation)
	}
	for _, edit := range r.history.Edits {
		whole = fmt.Appendln(whole, edit.At.Format(time.StampMilli), edit)
	}
	for _, write := range r.history.Writes {
		whole = fmt.Appendln(whole, write.At.Format(time.StampMilli), write)
	}
	dir, err := os.MkdirTemp("", fmt.Sprintf("fedstack-chaos-%d-%d-", *seed, r.number))
	Expect(err).NotTo(HaveOccurred())
	for name, content := range map[string][]byte{"controller.log": logged, "history.txt": whole, "hub.yaml": []byte(r.stuck)} {
		Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
	}
	faults := slices.Sorted(maps.Keys(shortest))
	for _, fault := range faults {
		fmt.Printf("\n%s\n", shortest[fault])
	}
	fmt.Printf("\nReplay this with -seed=%d -round=%d. The controller's log and the whole history are in %s\n\n", *seed, r.number, dir)
	return faults
}

var _ = It("Under random edits, kills and faults, every promise is kept, all converges, and nothing leaks", func() {
	DeferCleanup(fleet.killAll)
	broken := map[model.Fault][]int{}
	for played, done := 1, 0; done < *kills && (len(broken) == 0 || *keepGoing); played++ {
		began, count := time.Now(), min(killsPerRound, *kills-done)
		r := newRound(played)
		r.storm(count)
		stormed := time.Now()
		violations := r.end()
		logged := fleet.takeLog()
		if crash := crashPattern.Find(logged); crash != nil {
			violations = append(violations, model.Violation{Fault: crashed, Why: string(crash)})
		}
		done += count
		fmt.Printf("seed %d, round %d: %d kills and %d spoilt requests so far; %d edits, %d writes checked; %s and %s to end\n",
			*seed, r.number, done, fleet.spoilt(), len(r.history.Edits), len(r.history.Writes), stormed.Sub(began).Round(time.Second), time.Since(stormed).Round(time.Second))
		if len(violations) > 0 {
			for _, fault := range report(r, violations, logged) {
				broken[fault] = append(broken[fault], r.number)
			}
		}
		r.sweep()
	}
	var summary string
	for _, fault := range slices.Sorted(maps.Keys(broken)) {
		summary += fmt.Sprintf("\n%s: seed %d, rounds %v", fault, *seed, broken[fault])
	}
	if summary != "" {
		Fail("Promises were broken:" + summary)
	}
})
