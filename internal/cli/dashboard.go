package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/dashboard"
	"fedstack.io/fedstack/internal/view/live"
	"fedstack.io/fedstack/internal/view/mirror"
	"fedstack.io/fedstack/internal/view/query"
)

type dashboardOptions struct {
	*globals
	listen    string
	noBrowser bool
}

func newDashboard(g *globals) *cobra.Command {
	o := &dashboardOptions{globals: g}
	command := &cobra.Command{
		Use:   "dashboard",
		Short: "Show the fleet in a web browser",
		Long: `Serve a web page that shows the fleet, each stack's graph and rollout, and each cluster, and keeps them up
to date. Its URL is the first line of the output. It runs until you stop it.

The page reads and acts with your own credentials, so it listens only on loopback, and its URL has a token.
It shows all namespaces if you may list their stacks, and otherwise, or with -n, only one.`,
		Example: `  # Open the dashboard
  fedstackctl dashboard

  # Serve one namespace on a fixed port, to forward it with ssh -L
  fedstackctl dashboard -n shop --listen 127.0.0.1:8443 --no-browser`,
		Args: exactArgs(0),
		RunE: o.run,
	}
	command.Flags().StringVar(&o.listen, "listen", "127.0.0.1:0", "The loopback address and port to serve on. Port 0 is any free one.")
	command.Flags().BoolVar(&o.noBrowser, "no-browser", false, "Only print the URL, and open no browser.")
	return command
}

func (o *dashboardOptions) run(command *cobra.Command, _ []string) error {
	defer o.renderer.Close()
	address, err := dashboard.ListenAddress(o.listen)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := o.newServer(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another port with --listen", err)
	}
	defer listener.Close()
	if _, err := fmt.Fprintln(command.OutOrStdout(), server.URL(listener)); err != nil {
		return err
	}
	printNote(command.ErrOrStderr(), "whoever has this URL on this machine can act as you. Press Ctrl-C to stop")
	if !o.noBrowser {
		go openBrowser(command.ErrOrStderr(), server.URL(listener))
	}
	return server.Serve(ctx, listener)
}

func (o *dashboardOptions) newServer(ctx context.Context) (*dashboard.Server, error) {
	hub, hubContext, err := o.hub()
	if err != nil {
		return nil, err
	}
	kubeconfig, err := o.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config, err := o.hubConfig()
	if err != nil {
		return nil, err
	}
	hubEvents, err := live.NewCluster(hubContext, config, live.DefaultTimeout)
	if err != nil {
		return nil, fmt.Errorf(hubConnectionError, err)
	}
	scope, err := o.scopeOn(ctx, hub)
	if err != nil {
		return nil, err
	}
	return dashboard.NewServer(dashboard.Options{
		Hub: hub, HubName: hubContext, HubEvents: hubEvents, Scope: scope, Queries: o.queryClient(hub), Clock: clock.RealClock{},
		Connect: func(joined []query.Cluster) *live.Fleet {
			return live.NewFleet(kubeconfig, joined, live.Options{HubContext: hubContext, Proxy: o.findProxy(ctx)})
		},
	}), nil
}

// scopeOn finds out how much of the hub the user may see. If that is nothing, the page says so.
func (o *dashboardOptions) scopeOn(ctx context.Context, hub client.Reader) (mirror.Options, error) {
	scope := mirror.Options{Namespace: *o.kube.Namespace}
	switch err := hub.List(ctx, &v1alpha1.FederatedStackList{}, client.InNamespace(scope.Namespace), client.Limit(1)); {
	case apierrors.IsForbidden(err):
		scope.Namespace = o.namespace()
	case err != nil:
		return scope, mirror.Explain(err, scope.Namespace)
	}
	// For one namespace, only the clusters that it may use are shown.
	if scope.Namespace == "" && hub.List(ctx, &kubefedv1.KubeFedClusterList{}, client.InNamespace(o.systemNamespace), client.Limit(1)) == nil {
		scope.SystemNamespace = o.systemNamespace
	}
	return scope, nil
}

func openBrowser(errOut io.Writer, url string) {
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	if err := browser.OpenURL(url); err != nil {
		printNote(errOut, "no browser could be started, so open the URL yourself: "+err.Error())
	}
}
