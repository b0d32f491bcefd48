package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fedstack.io/fedstack/internal/gateway"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/timing"
)

// Options configure the gateway.
type Options struct {
	Timers *timing.Timers
	// Namespace is the hub's system namespace.
	Namespace string
	// Uncached is a client for the hub that still works while the manager stops.
	Uncached client.Client
	// Listener is closed when the manager stops.
	Listener net.Listener
	// Address is where the other replicas reach the listener.
	Address string
}

// Setup adds a gateway to a manager, whose cache must have hubclient.IndexClusters.
func Setup(manager ctrl.Manager, options Options) (*gateway.Gateway, error) {
	registrations := directory{client: manager.GetClient(), namespace: options.Namespace}
	shared := gateway.New(gateway.Options{Timers: options.Timers, Directory: registrations, Logger: manager.GetLogger().WithName("gateway")})
	agents := &agentReconciler{gateway: shared}
	replicas := &replicaReconciler{Options: options, client: manager.GetClient(), gateway: shared}
	err := errors.Join(agents.setup(manager), replicas.setup(manager), manager.Add(server{gateway: shared, replicas: replicas, listener: options.Listener}))
	if err != nil {
		return nil, fmt.Errorf("setting up the gateway: %w", err)
	}
	return shared, nil
}

func inEveryReplica() controller.Options {
	return controller.Options{NeedLeaderElection: new(false), RateLimiter: queue.NewRateLimiter[reconcile.Request]()}
}

// server is a manager.Runnable.
type server struct {
	gateway  *gateway.Gateway
	replicas *replicaReconciler
	listener net.Listener
}

func (server) NeedLeaderElection() bool { return false }

func (s server) Start(ctx context.Context) error {
	defer s.replicas.withdraw(context.WithoutCancel(ctx))
	return s.gateway.Serve(ctx, s.listener)
}
