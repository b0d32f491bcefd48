package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/cli/install"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	// memoryBaseline is the last commit before charts. It stays fixed so that small steps add up: move it only in a commit
	// that says why every hub should pay more.
	memoryBaseline  = "3cf56e587c4fbde7f139c0ab0707b56429e541c7"
	maxMemoryGrowth = 1.05
)

var (
	baselineCommit = flag.String("baseline", memoryBaseline, "The full hash of the commit that BenchmarkMemory compares with.")
	memoryRounds   = flag.Int("memory-rounds", 8, "How often BenchmarkMemory runs each controller.")
)

// BenchmarkMemory shows what features cost a hub that does not use them. The checkout's controller and the baseline's take
// turns on one fleet of plain stacks: each starts, and then updates every stack.
func BenchmarkMemory(b *testing.B) {
	h := newHarness(b)
	if err := sandbox.FindCommit(b.Context(), h.Root, *baselineCommit); err != nil {
		b.Skip(err)
	}
	bin, err := sandbox.BuildCommit(b.Context(), h.Root, *baselineCommit, os.Stderr)
	h.must(err)
	baseline, checkout := filepath.Join(bin, install.ControllerName), filepath.Join(h.Dir, "bin", install.ControllerName)
	namespace := h.namespace()
	h.untilReady(namespace, stacks, func() {
		h.each(stacks, func(i int) error {
			return h.Hub.Client.Create(h.Context(), stackOf(namespace, fmt.Sprint("stack-", i), objectsPerStack, "first"))
		})
	})
	h.StopController()

	started, peak := map[string][]int64{}, map[string][]int64{}
	for turn := range 2 * *memoryRounds {
		// The history grows with each turn, so neither always goes first.
		program := []string{baseline, checkout, checkout, baseline}[turn%4]
		controller, err := h.StartReplica(b.Context(), sandbox.Replica{Program: program})
		h.must(err)
		b.Cleanup(func() { controller.Stop(syscall.SIGKILL) })
		h.settle(controller.Process, 2*time.Second)
		started[program] = append(started[program], h.usage(controller.Process).PeakMemory)
		h.updateAll(namespace, fmt.Sprint(turn))
		h.settle(controller.Process, 2*time.Second)
		peak[program] = append(peak[program], h.usage(controller.Process).PeakMemory)
		controller.Stop(syscall.SIGTERM)
	}
	for name, samples := range map[string]map[string][]int64{"start": started, "peak": peak} {
		now, before := mean(samples[checkout]), mean(samples[baseline])
		b.Logf("%s, in bytes: the checkout %v, the baseline %v", name, samples[checkout], samples[baseline])
		h.report(mebibytes(now), name+"-MiB")
		h.report(ratio(now, before), name+"/baseline")
		if ratio(now, before) > maxMemoryGrowth {
			b.Errorf("%s memory is %.1f MiB, which is more than %v times the baseline's %.1f MiB", name, mebibytes(now), maxMemoryGrowth, mebibytes(before))
		}
	}
}

// mean evens out where in a cycle of the garbage collector each peak falls.
func mean(samples []int64) int64 {
	var sum int64
	for _, sample := range samples {
		sum += sample
	}
	return sum / int64(len(samples))
}

// updateAll changes one object of each stack, and waits until every cluster has them all.
func (h *harness) updateAll(namespace, version string) {
	patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":"/spec/members/0/template/data/version","value":%q}]`, version))
	h.untilApplied(h.Clusters, namespace, stacks, version, func() {
		h.each(stacks, func(i int) error {
			return h.Hub.Client.Patch(h.Context(), stackOf(namespace, fmt.Sprint("stack-", i), 0, ""), patch)
		})
	})
}
