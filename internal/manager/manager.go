// Package manager assembles the controller.
package manager

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/controllers/binding"
	"fedstack.io/fedstack/controllers/cluster"
	"fedstack.io/fedstack/controllers/stack"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/connection"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/revision"
)

// Options are the controller's flags.
type Options struct {
	Namespace      string
	LeaderElect    bool
	MetricsAddress string
	ProbeAddress   string
	ProbePeriod    time.Duration
}

// BindFlags declares the options, with their defaults.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Namespace, "kubefed-namespace", v1alpha1.DefaultSystemNamespace, "The hub's system namespace, which holds clusters, their credentials and revisions.")
	flags.BoolVar(&o.LeaderElect, "leader-elect", false, "Hold a lease, so that of several replicas only one acts.")
	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", "0", "Where to serve Prometheus metrics, such as :8080. 0 serves none.")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", "0", "Where to serve /healthz and /readyz, such as :8081. 0 serves neither.")
	flags.DurationVar(&o.ProbePeriod, "cluster-probe-period", 10*time.Second, "How often each cluster's health is checked.")
}

// Run runs the controller until ctx ends.
func Run(ctx context.Context, hubConfig *rest.Config, options Options) error {
	if options.ProbePeriod <= 0 {
		return errors.New("--cluster-probe-period must be positive")
	}
	manager, err := newManager(hubConfig, options)
	if err == nil {
		err = addControllers(ctx, manager, options)
	}
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("FedStack is not installed on %s: run fedstackctl init (%w)", hubConfig.Host, err)
	}
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

func newManager(hubConfig *rest.Config, options Options) (ctrl.Manager, error) {
	hubConfig = rest.CopyConfig(hubConfig)
	// The number of workers bounds the load, and the server has its own fairness.
	hubConfig.QPS = -1
	// A cache of the whole hub would take the right to read every Secret on it.
	systemOnly := func() cache.ByObject {
		return cache.ByObject{Namespaces: map[string]cache.Config{options.Namespace: {}}}
	}
	return ctrl.NewManager(hubConfig, ctrl.Options{
		Scheme: hub.NewScheme(),
		Cache: cache.Options{
			ByObject:         map[client.Object]cache.ByObject{&corev1.Secret{}: systemOnly(), &kubefedv1.KubeFedCluster{}: systemOnly()},
			DefaultTransform: cache.TransformStripManagedFields(),
		},
		// Order rests on this: a Job must not be run again because the cache lacks its record.
		Client:                        client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		Controller:                    config.Controller{ReconciliationTimeout: hub.ReconcileTimeout},
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.ProbeAddress,
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              "fedstack-controller",
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
	})
}

func addControllers(ctx context.Context, manager ctrl.Manager, options Options) error {
	if err := bindings.Index(ctx, manager.GetFieldIndexer()); err != nil {
		return err
	}
	revisions, err := revision.NewStore(ctx, manager.GetClient(), manager.GetFieldIndexer(), options.Namespace)
	if err != nil {
		return err
	}
	clusters := connection.NewRegistry(options.ProbePeriod)
	return errors.Join(
		manager.Add(clusters),
		cluster.Setup(ctx, manager, options.Namespace, clusters),
		stack.Setup(manager, options.Namespace, revisions),
		binding.Setup(ctx, manager, options.Namespace, clusters, revisions),
		manager.AddHealthzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("ping", healthz.Ping),
	)
}
