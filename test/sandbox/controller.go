package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/install"
)

const tokenLifetimeSeconds = 30 * 24 * 60 * 60

// Install sets FedStack up as a user would: init, the controller, and a join for each cluster.
func (f *Fleet) Install(ctx context.Context, controllerFlags ...string) error {
	if _, err := f.Run(ctx, "", "fedstackctl", "init"); err != nil {
		return err
	}
	for _, cluster := range f.Clusters {
		if _, err := f.Run(ctx, "", "fedstackctl", "join", cluster.Name); err != nil {
			return err
		}
	}
	return f.StartController(ctx, controllerFlags...)
}

// StartController runs fedstack-controller under its own ServiceAccount, with the RBAC that init
// gave it. It does nothing if the controller is running.
func (f *Fleet) StartController(ctx context.Context, flags ...string) error {
	if f.controller != nil {
		return nil
	}
	var err error
	f.controller, err = f.StartReplica(ctx, Replica{Flags: flags})
	return err
}

// Replica describes one more controller. The zero value runs Programs.Controller with its default flags.
type Replica struct {
	Program, Namespace string
	Flags              []string
	// Hub is the address at which it reaches the hub.
	Hub string
}

// Controller is a running controller.
type Controller struct {
	*Process
	// Metrics is the address of its Prometheus metrics.
	Metrics string
	// Gateway, ClusterProxy and Pprof are a host and a port, or empty.
	Gateway, ClusterProxy, Pprof string
}

// Among a controller's flags, these stand for the same flag with a free port on loopback.
const (
	GatewayFlag      = "--gateway-bind-address"
	ClusterProxyFlag = "--cluster-proxy-bind-address"
	PprofFlag        = "--pprof-bind-address"
)

// StartReplica runs a controller as StartController does. The caller ends it.
func (f *Fleet) StartReplica(ctx context.Context, replica Replica) (*Controller, error) {
	started, readiness, err := f.launchReplica(ctx, replica, func(start func()) { start() })
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	f.replicas = append(f.replicas, started)
	f.mu.Unlock()
	return started, started.awaitReady(ctx, func(ctx context.Context) bool { return respondsOK(ctx, readiness) })
}

// launchReplica has onThread start the process, and returns the URL that says when it is ready.
func (f *Fleet) launchReplica(ctx context.Context, replica Replica, onThread func(func())) (_ *Controller, readiness string, err error) {
	kubeconfig, err := f.Hub.kubeconfigOf(ctx, cmp.Or(replica.Namespace, v1alpha1.DefaultSystemNamespace), install.ControllerName, replica.Hub)
	if err != nil {
		return nil, "", err
	}
	ports, err := reservePorts(ctx, 5)
	if err != nil {
		return nil, "", err
	}
	probes, metrics := ports[0].Address(), ports[1].Address()
	// These come last so that they win: nothing may listen beyond loopback.
	flags := append(slices.Clone(replica.Flags), "--kubeconfig="+kubeconfig, "--health-probe-bind-address="+probes, "--metrics-bind-address="+metrics)
	started := &Controller{Metrics: "http://" + metrics + "/metrics"}
	for i, flag := range flags {
		switch name, _, _ := strings.Cut(flag, "="); name {
		case GatewayFlag:
			started.Gateway = ports[2].Address()
			flags[i] = name + "=" + started.Gateway
		case ClusterProxyFlag:
			started.ClusterProxy = ports[3].Address()
			flags[i] = name + "=" + started.ClusterProxy
		case PprofFlag:
			started.Pprof = ports[4].Address()
			flags[i] = name + "=" + started.Pprof
		}
	}
	onThread(func() {
		started.Process, err = startProcess(f.ControllerLog(), ports, f.options.clientEnv(), cmp.Or(replica.Program, f.programs.Controller), flags...)
	})
	return started, "http://" + probes + "/readyz", err
}

// KubeconfigOf writes a kubeconfig for a ServiceAccount of the hub, and returns its path.
func (f *Fleet) KubeconfigOf(ctx context.Context, namespace, name string) (string, error) {
	return f.Hub.kubeconfigOf(ctx, namespace, name, "")
}

// kubeconfigOf replaces the cluster's address with server, unless that is empty.
func (c *Cluster) kubeconfigOf(ctx context.Context, namespace, name, server string) (string, error) {
	account := &corev1.ServiceAccount{}
	account.Namespace, account.Name = namespace, name
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetimeSeconds))}}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return "", fmt.Errorf("getting a token for %s: %w", name, err)
	}
	path, config := filepath.Join(c.fleet.Dir, name+"-"+rand.Text()+".kubeconfig"), rest.CopyConfig(c.Config)
	config.Host = cmp.Or(server, config.Host)
	return path, writeKubeconfig(path, request.Status.Token, &Cluster{Name: c.Name, Config: config})
}

// Controller returns the controller that StartController has started, or nil.
func (f *Fleet) Controller() *Controller { return f.controller }

func (f *Fleet) signalController(signal syscall.Signal) {
	if f.controller != nil {
		f.controller.Stop(signal)
		f.controller = nil
	}
}

// StopController shuts the controller down.
func (f *Fleet) StopController() { f.signalController(syscall.SIGTERM) }

// KillController ends the controller with no chance to finish anything.
func (f *Fleet) KillController() { f.signalController(syscall.SIGKILL) }

// ControllerLog is the file that the controller logs to.
func (f *Fleet) ControllerLog() string { return filepath.Join(f.Dir, "controller.log") }
