package manager

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"

	"fedstack.io/fedstack/controllers/clusterprofile"
	"fedstack.io/fedstack/controllers/query"
	"fedstack.io/fedstack/controllers/stack"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/metrics"
)

// addScheduling adds the half that writes only to the hub.
func (p *process) addScheduling(ctx context.Context, manager ctrl.Manager, revisions *revisionstore.Store) error {
	fetcher := fetch.New(fetch.Options{Renderer: p.renderer, Clock: p.Timers.Clock})
	return errors.Join(
		stack.Setup(ctx, manager, stack.Options{
			Timers:          p.Timers,
			Namespace:       p.Namespace,
			Revisions:       revisions,
			HubWatches:      p.hubWatches,
			Packages:        &source.Loader{Renderer: p.renderer, Fetcher: fetcher},
			AllowedSources:  p.AllowedSources,
			EarlyFinalizers: p.earlyFinalizers,
		}),
		query.Setup(manager, query.Options{
			Timers: p.Timers, Namespace: p.Namespace, AllowedSources: p.AllowedSources, Config: p.queryConfig, HubWatches: p.hubWatches, Tunnels: p.gateway,
		}),
		clusterprofile.Setup(manager, p.direct, p.hubWatches, p.Timers),
		manager.Add(&revisionstore.RenderSweeper{Store: revisions, Timers: p.Timers}),
		manager.Add(&metrics.StateCollector{Cache: manager.GetCache()}),
	)
}
