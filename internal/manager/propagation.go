package manager

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/controllers/binding"
	"fedstack.io/fedstack/controllers/cluster"
	"fedstack.io/fedstack/controllers/federated"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/shard"
	"fedstack.io/fedstack/internal/hub/syncinput"
)

// addPropagation adds everything that talks to the clusters of some slots: their connections, the syncer, and the
// controllers that feed it.
func (p *process) addPropagation(ctx context.Context, manager ctrl.Manager, revisions *revisionstore.Store, clusters *connection.Registry, slots shard.Slots) error {
	hub, err := p.newSyncInput(ctx, manager, revisions)
	if err != nil {
		return err
	}
	options := syncer.Options{Timers: p.Timers, Clusters: clusters, Logger: manager.GetLogger()}
	if p.LeaderElect && !p.Sharded {
		options.WaitUntilSoleWriter = p.replica.WaitForShardsToStop
	}
	clusterSyncer := syncer.New(options)
	if p.mode == modeServe {
		if err := p.serveKubeFed(ctx, manager, clusterSyncer, hub); err != nil {
			return err
		}
	}
	// KubeFed reports on its clusters for as long as it may be running.
	observeOnly := p.KubeFed == modeObserve || p.mode == modeObserve && p.kubeFedSettings.Present
	return errors.Join(
		manager.Add(clusters),
		manager.Add(clusterSyncer),
		manager.Add(binding.New(binding.Options{
			Timers: p.Timers, Client: manager.GetClient(), Informers: manager.GetCache(), Recorder: manager.GetEventRecorder("fedstack"),
			Syncer: clusterSyncer, Hub: hub, Revisions: revisions, Renderer: p.renderer, EarlyFinalizers: p.earlyFinalizers,
		})),
		cluster.Setup(ctx, manager, cluster.Options{
			Timers: p.Timers, Namespace: p.Namespace, Registry: clusters, ObserveOnly: observeOnly, Namespaced: p.kubeFedSettings.Namespaced,
			Slots: slots, Gateway: p.gateway,
		}),
	)
}

func (p *process) newSyncInput(ctx context.Context, manager ctrl.Manager, revisions *revisionstore.Store) (*syncinput.Reader, error) {
	listRollouts, err := syncinput.IndexRollouts(ctx, manager.GetFieldIndexer(), manager.GetClient())
	if err != nil {
		return nil, err
	}
	options := syncinput.Options{
		Timers:       p.Timers,
		Namespace:    p.Namespace,
		Client:       manager.GetClient(),
		Cache:        manager.GetCache(),
		Fresh:        manager.GetClient(),
		Revisions:    revisions,
		ListRollouts: listRollouts,
		Watches:      p.hubWatches,
		Observing:    p.mode == modeObserve || p.kubeFedSettings.NoPropagation,
		Sharded:      p.Sharded,
	}
	if p.Sharded {
		// Another process writes the bindings, so this one's cache may lag behind their stacks.
		options.Fresh = manager.GetAPIReader()
	}
	return syncinput.NewReader(options), nil
}

// serveKubeFed adds the controller for KubeFed's federated objects, once KubeFed itself has stopped.
func (p *process) serveKubeFed(ctx context.Context, manager ctrl.Manager, clusterSyncer *syncer.Syncer, hub *syncinput.Reader) error {
	// KubeFed may keep its lock in an Endpoints object, so the warning that this kind is deprecated is of no use.
	config := rest.CopyConfig(p.config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	lockReader, err := client.New(config, client.Options{HTTPClient: manager.GetHTTPClient(), Mapper: manager.GetRESTMapper()})
	if err != nil {
		return err
	}
	guard := &kubeFedGuard{reader: lockReader, namespace: p.Namespace}
	if err := guard.waitUntilStopped(ctx); err != nil {
		return err
	}
	if p.kubeFedSettings.NoPropagation {
		ctrl.Log.Info("Federated objects are not propagated, because the KubeFedConfig disables PushReconciler")
		return manager.Add(guard)
	}
	return errors.Join(manager.Add(guard), federated.Setup(manager, federated.Options{
		Timers: p.Timers, Namespace: p.Namespace, Settings: p.kubeFedSettings, Syncer: clusterSyncer, Hub: hub, HubWatches: p.hubWatches, Uncached: p.direct,
	}))
}
