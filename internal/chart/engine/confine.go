package engine

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"fedstack.io/fedstack/internal/chart/protocol"
)

const memoryPollInterval = 10 * time.Millisecond

var errNoNetwork = errors.New("remote files are not fetched: put the file in the source")

// confine limits the process's memory, and takes away what its libraries would use to reach out or to print values.
func confine(memoryLimit uint64) error {
	os.Clearenv()
	http.DefaultTransport = noNetwork{}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// One thread renders, and the other collects garbage and watches.
	runtime.GOMAXPROCS(2)
	debug.SetMaxStack(protocol.MaxStackBytes)
	// A render makes much garbage and keeps little, so collect rarely until memory is short.
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(int64(memoryLimit / 4 * 3))
	return limitInKernel(memoryLimit)
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNoNetwork }

// watchMemory ends the process if it goes over the limit. It works on every system, but only soon after the fact.
func watchMemory(limit uint64) (stop func()) {
	ticker := time.NewTicker(memoryPollInterval)
	stopped := make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				if memoryInUse() > limit {
					os.Exit(protocol.ExitOutOfMemory)
				}
			}
		}
	}()
	return func() { close(stopped) }
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
