// Command fedstack-agent is the agent with short timers, for the integration tests and the chaos run.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"time"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/util/timing"
)

func main() {
	options := agent.Options{Timers: timing.Default(), Logger: slog.Default()}
	// Controllers are restarted all the time, and each would otherwise wait seconds for its agents.
	options.Timers.RedialBase, options.Timers.RedialMax = 20*time.Millisecond, 100*time.Millisecond
	options.Timers.AgentSettingsPoll = 500 * time.Millisecond
	options.BindFlags(flag.CommandLine)
	flag.DurationVar(&options.Timers.TunnelSilence, "tunnel-silence", options.Timers.TunnelSilence, "How long a link may be silent.")
	flag.Parse()
	options.Timers.TunnelPing = options.Timers.TunnelSilence / 3
	log.Fatal(agent.Run(context.Background(), options))
}
