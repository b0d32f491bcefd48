package sandbox

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/cluster/footprint"
)

// NewGatewayLink returns a Link that leads to any running controller that has a gateway, as a Service would.
func (f *Fleet) NewGatewayLink(ctx context.Context) (*Link, error) {
	return NewLink(ctx, func() []string { return f.addressesOf(func(c *Controller) string { return c.Gateway }) })
}

// addressesOf returns one address of each running controller that has it, in random order.
func (f *Fleet) addressesOf(server func(*Controller) string) (addresses []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replicas = slices.DeleteFunc(f.replicas, (*Controller).HasExited)
	for _, i := range rand.Perm(len(f.replicas)) {
		if address := server(f.replicas[i]); address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Agent describes one fedstack-agent. The zero value runs Programs.Agent.
type Agent struct {
	// Server is the address at which it reaches its API server.
	Server string
	// Flags and Env are added to those that it needs.
	Flags, Env []string
}

// StartAgent runs the agent of a cluster that has been joined with --agent, as the ServiceAccount that its Deployment
// would have. It does not wait for the agent to connect. The agent ends with the fleet, if not before.
func (c *Cluster) StartAgent(ctx context.Context, options Agent) (*Process, error) {
	record := &kubefedv1.KubeFedCluster{}
	if err := c.fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.DefaultSystemNamespace, Name: c.Name}, record); err != nil {
		return nil, err
	}
	installed := footprint.Of(record)
	account := installed.ServiceAccount()
	kubeconfig, err := c.kubeconfigOf(ctx, account.Namespace, account.Name, options.Server)
	if err != nil {
		return nil, err
	}
	program := cmp.Or(c.fleet.programs.Agent, c.fleet.program(agent.DefaultName))
	started, err := startProcess(c.AgentLog(), nil, options.Env, program, slices.Concat(installed.AgentArgs(), options.Flags, []string{"--kubeconfig=" + kubeconfig})...)
	if err == nil {
		c.fleet.mu.Lock()
		defer c.fleet.mu.Unlock()
		c.fleet.agents = append(c.fleet.agents, started)
	}
	return started, err
}

// AgentLog is the file that the cluster's agents log to.
func (c *Cluster) AgentLog() string { return c.file("agent.log") }
