package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/poll"
	"fedstack.io/fedstack/internal/util/timing"
)

// gcPercent trades a little CPU for 30% of the memory. Most of the heap is caches, which no collection frees.
const gcPercent = 40

// Run runs the controller until ctx ends.
func Run(ctx context.Context, hubConfig *rest.Config, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if options.Timers == nil {
		options.Timers = timing.Default()
	}
	if err := hubclient.CheckVersion(ctx, hubConfig); err != nil {
		return err
	}
	for {
		err := runUntilRestore(ctx, hubConfig, options)
		if !errors.Is(err, errRestored) {
			return err
		}
		ctrl.Log.Info("The hub has been restored from a backup. Starting again with empty caches")
		if err := waitForHub(ctx, hubConfig, options.Timers.Clock); err != nil || ctx.Err() != nil {
			return err
		}
	}
}

// runUntilRestore builds everything that caches any state of the hub, and runs it. It returns errRestored if those
// caches have turned out to be ahead of the hub.
func runUntilRestore(ctx context.Context, hubConfig *rest.Config, options Options) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	restores := &restoreDetector{clock: options.Timers.Clock, lifetime: ctx, stop: stop}
	go restores.run()

	config := rest.CopyConfig(hubConfig)
	// Limiting concurrency and not the rate lets a fast hub work at its own speed.
	config.QPS = -1
	// Otherwise a deprecated kind that is read again and again would fill the log.
	config.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{Deduplicate: true})
	queryConfig := rest.CopyConfig(config)
	queryConfig.Wrap(hubclient.LimitInFlight(hubclient.MaxInFlight / 4))
	proxyConfig := rest.CopyConfig(config)
	proxyConfig.Wrap(hubclient.LimitInFlight(hubclient.MaxInFlight / 4))
	config.Wrap(hubclient.LogWrites(ctrl.Log))
	config.Wrap(hubclient.LimitInFlight(hubclient.MaxInFlight))
	config.Wrap(restores.guardWrites)

	p := &process{Options: options, config: config, queryConfig: queryConfig, proxyConfig: proxyConfig, restores: restores, renderer: renderer.NewPool(renderer.Options{})}
	defer p.renderer.Close()
	manager, err := p.newManager(ctx)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("FedStack is not installed on %s: run fedstackctl init (%w)", hubConfig.Host, err)
	}
	if err == nil {
		err = manager.Start(ctx)
	}
	if restores.hasDetectedRestore() {
		return errRestored
	}
	return err
}

// waitForHub returns once the hub is ready, and so serves all its kinds again, or ctx ends.
func waitForHub(ctx context.Context, config *rest.Config, clk clock.Clock) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	// The only error is the end of ctx, which the caller checks.
	_ = poll.Until(ctx, clk, restoreCheckPeriod, func(ctx context.Context) bool {
		return client.RESTClient().Get().AbsPath("/readyz").Timeout(restoreCheckTimeout).Do(ctx).Error() == nil
	})
	return nil
}
