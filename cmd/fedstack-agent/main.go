// Command fedstack-agent gives a hub access to a cluster that the hub cannot reach, through a tunnel that it dials.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/util/version"
)

func main() {
	options := agent.Options{Timers: timing.Default(), Logger: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	options.BindFlags(flag.CommandLine)
	flag.Parse()
	klog.SetSlogLogger(options.Logger)
	if err := run(options); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(options agent.Options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("the argument %q is not expected: see --help", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options.Logger.Info("Starting", "version", version.String())
	return agent.Run(ctx, options)
}
