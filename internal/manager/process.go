package manager

import (
	"context"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/controllers/cluster"
	"fedstack.io/fedstack/controllers/gateway"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/shard"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/kubefed"
)

// process is what all controllers of one process share.
type process struct {
	Options
	config *rest.Config
	// queryConfig and proxyConfig have limits on requests of their own, so that users take none from syncs.
	queryConfig, proxyConfig *rest.Config
	restores                 *restoreDetector
	// renderer starts no child process until a chart or an artifact needs one.
	renderer *renderer.Pool

	// direct is a client for the hub that has no cache.
	direct          client.Client
	hubWatches      *watch.Pool
	replica         *shard.Replica
	kubeFedSettings kubefed.Settings
	// mode is Options.KubeFed, or the default for the hub.
	mode Mode
	// earlyFinalizers is nil with --sharded.
	earlyFinalizers *hubclient.EarlyFinalizers
	// gateway is nil without --gateway-bind-address.
	gateway cluster.Gateway
}

// newManager returns the process's main manager, which serves its ports, with everything added to it.
func (p *process) newManager(ctx context.Context) (ctrl.Manager, error) {
	options := p.managerOptions(nil)
	options.Metrics.BindAddress = p.MetricsAddress
	options.HealthProbeBindAddress = p.ProbeAddress
	options.PprofBindAddress = p.PprofAddress
	options.LeaderElection = p.LeaderElect && !p.Sharded
	if p.Sharded {
		// Here only the gateway and the cluster proxy read the cache, and they need no revisions.
		options.Cache.ByObject = map[client.Object]cache.ByObject{
			&corev1.Secret{}:            {Namespaces: p.systemNamespaceOnly(), Field: revisionstore.OtherSecrets()},
			&kubefedv1.KubeFedCluster{}: {Namespaces: p.systemNamespaceOnly()},
		}
	}
	options.Cache.ByObject[&coordinationv1.Lease{}] = cache.ByObject{
		Namespaces: p.systemNamespaceOnly(), Label: labels.SelectorFromSet(labels.Set{gateway.ReplicaLabel: "true"}),
	}
	manager, err := ctrl.NewManager(p.config, options)
	if err != nil {
		return nil, err
	}
	if err := p.connectToHub(ctx, manager); err != nil {
		return nil, err
	}
	if err := errors.Join(manager.AddHealthzCheck("ping", healthz.Ping), manager.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return nil, err
	}
	if err := p.addServers(ctx, manager); err != nil {
		return nil, err
	}
	if p.Sharded {
		return manager, p.addSharded(manager)
	}
	return manager, p.addUnsharded(ctx, manager)
}

// connectToHub sets the fields of the process that need the hub.
func (p *process) connectToHub(ctx context.Context, manager ctrl.Manager) error {
	var err error
	p.direct, err = client.New(p.config, client.Options{Scheme: manager.GetScheme(), HTTPClient: manager.GetHTTPClient(), Mapper: manager.GetRESTMapper()})
	if err != nil {
		return err
	}
	p.replica = shard.NewReplica(p.direct, p.Namespace, p.Timers)
	p.hubWatches, err = watch.NewPool(ctx, p.config, manager.GetHTTPClient(), watch.Options{Timers: p.Timers})
	if err != nil {
		return err
	}
	p.kubeFedSettings, err = kubefed.SettingsOf(ctx, p.direct, p.Namespace)
	if err != nil {
		return err
	}
	p.mode = p.kubeFedMode(p.kubeFedSettings.Present)
	ctrl.Log.Info("KubeFed's objects", "mode", p.mode)
	return nil
}

// addUnsharded adds both halves to one manager.
func (p *process) addUnsharded(ctx context.Context, manager ctrl.Manager) error {
	revisions, err := p.setUpCache(ctx, manager)
	if err != nil {
		return err
	}
	clusters := connection.NewRegistry(p.Timers, p.ProbePeriod, nil)
	p.earlyFinalizers = &hubclient.EarlyFinalizers{IsConnected: clusters.IsConnected}
	return errors.Join(p.addScheduling(ctx, manager, revisions), p.addPropagation(ctx, manager, revisions, clusters, nil))
}

// managerOptions returns the options for a manager that serves no port, and caches only the bindings in some slots.
func (p *process) managerOptions(slots shard.Slots) ctrl.Options {
	writes := newOwnWrites(p.Timers.Clock, p.restores.newInformer)
	return ctrl.Options{
		Scheme: hubclient.NewScheme(),
		Cache: cache.Options{
			ByObject: map[client.Object]cache.ByObject{
				// Secrets in other namespaces are watched through the pool, and only if a member refers to them.
				&corev1.Secret{}:            {Namespaces: p.systemNamespaceOnly(), Transform: revisionstore.TrimForCache},
				&kubefedv1.KubeFedCluster{}: {Namespaces: p.systemNamespaceOnly()},
				&v1alpha1.StackBinding{}:    {Label: slots.Selector(), Transform: hubclient.NewBindingInterner()},
			},
			NewInformer:      writes.newInformer,
			DefaultTransform: cache.TransformStripManagedFields(),
		},
		// Correctness depends on this. For example, a Job must not run again because the cache lacks the record of its run.
		Client:    client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		NewClient: writes.newClient,
		// The same controllers are created again after a restore, and when a shard's slots change.
		Controller: config.Controller{ReconciliationTimeout: queue.ReconcileTimeout, SkipNameValidation: new(true)},
		Metrics:    metricsserver.Options{BindAddress: "0"},

		LeaderElectionID:              shard.LeaderLease,
		LeaderElectionNamespace:       p.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(p.Timers.LeaseDuration),
		RenewDeadline:                 new(p.Timers.RenewDeadline),
		RetryPeriod:                   new(p.Timers.RetryPeriod),
	}
}

func (p *process) systemNamespaceOnly() map[string]cache.Config {
	return map[string]cache.Config{p.Namespace: {}}
}

// setUpCache adds the indexes that both halves use to a manager's cache, and returns the revision store on that cache.
func (p *process) setUpCache(ctx context.Context, manager ctrl.Manager) (*revisionstore.Store, error) {
	if err := errors.Join(hubclient.IndexBindings(ctx, manager.GetFieldIndexer()), hubclient.IndexClusters(ctx, manager.GetFieldIndexer())); err != nil {
		return nil, err
	}
	return revisionstore.NewStore(ctx, manager.GetClient(), p.direct, manager.GetFieldIndexer(), p.Namespace)
}
