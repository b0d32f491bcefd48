//go:build !race

package engine

import (
	"fmt"
	"os"
	"syscall"
)

// mappedOverhead is what RLIMIT_DATA counts beyond the memory in use: the program's data, threads' stacks and freed pages.
const mappedOverhead = 192 << 20

// limitInKernel stops the process sooner than watchMemory can, which matters for one huge allocation.
func limitInKernel(memoryLimit uint64) error {
	// If the machine runs out of memory, this process should go before its parent. Not every sandbox has the file.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)

	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return fmt.Errorf("reading the memory limit: %w", err)
	}
	bytes := min(limit.Cur, memoryLimit+mappedOverhead)
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: bytes, Max: bytes}); err != nil {
		return fmt.Errorf("setting the memory limit: %w", err)
	}
	return nil
}
