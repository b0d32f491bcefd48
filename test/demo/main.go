package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/sandbox"
)

func main() {
	keep := flag.Bool("keep", false, "Set the fleet up, and leave it running until interrupted.")
	flag.Parse()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(keep bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fleet, err := sandbox.Start(ctx, sandbox.Options{Clusters: []string{"eu", "us", "ap"}, Audit: true, PodStartup: time.Second, Progress: os.Stdout})
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, fleet.Stop())
		fmt.Println("\nThe sandbox is shut down.")
	}()

	s := &show{fleet: fleet}
	s.setUp(ctx)
	if !keep {
		s.deploy(ctx)
		s.deployChart(ctx)
		s.remove(ctx)
		return s.err
	}
	if s.err != nil {
		return s.err
	}
	// Pods have logs only on a Node.
	for _, cluster := range fleet.Clusters {
		stopNode, startErr := cluster.StartNode(ctx)
		if startErr != nil {
			return startErr
		}
		defer func() { _ = stopNode() }() // The cluster is about to go too.
	}
	fmt.Printf(`
The fleet is running. In another terminal:

  export KUBECONFIG=%s
  export PATH=%s:$PATH
  kubectl apply -f %s
  kubectl get fedstack -n shop
  fedstackctl status -A

To see it in a browser:

  fedstackctl dashboard

The contexts are hub (the current one), eu, us and ap. The controller logs to %s.
Press Ctrl-C to shut it all down.
`, fleet.Kubeconfig, fleet.Path(), example, fleet.ControllerLog())
	<-ctx.Done()
	return nil
}
