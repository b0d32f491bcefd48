// Command fedstack-controller is the controller with short timers, for the integration tests. It has the name of
// the shipped program, because API servers take a client's default field manager from that name.
package main

import (
	"flag"
	"log"
	"time"

	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"fedstack.io/fedstack/internal/manager"
	"fedstack.io/fedstack/internal/util/timing"
)

func main() {
	options := manager.Options{Timers: shortTimers()}
	options.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.StacktraceLevel(zapcore.PanicLevel)))
	klog.SetLogger(ctrl.Log)
	if err := manager.Run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), options); err != nil {
		log.Fatal(err)
	}
}

// shortTimers shortens only delays that a spec has to wait for. Timeouts and Leases keep their defaults, and
// LostWriteWindow stays long, because a busy machine would overrun shorter ones.
func shortTimers() *timing.Timers {
	timers := timing.Default()
	timers.StatusDebounce = 50 * time.Millisecond
	timers.EditDebounce = 200 * time.Millisecond
	timers.WaitingDebounce = 100 * time.Millisecond
	// This one is longer, so that specs with a few dozen stacks share scans.
	timers.ScanIntervalPerStack = 5 * time.Millisecond
	timers.LostWriteWindow = 8 * time.Second
	timers.RestartWindow = time.Second
	timers.RevisionRetry = 500 * time.Millisecond
	timers.ValuesSettle = time.Second
	timers.MinSourceInterval = 200 * time.Millisecond
	timers.SourceRetryBase = 200 * time.Millisecond
	timers.RenderRestoreWindow = 8 * time.Second
	timers.RenderSweep = 5 * time.Second
	timers.AgentGrace = 5 * time.Second
	timers.GatewayStartGrace = 10 * time.Second
	timers.RedialBase = 50 * time.Millisecond
	timers.RetryPeriod = 250 * time.Millisecond
	return timers
}
