package binding

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/syncinput"
	"fedstack.io/fedstack/internal/util/timing"
)

// Options configure a Controller.
type Options struct {
	Timers    *timing.Timers
	Client    client.Client
	Informers cache.Informers
	Recorder  events.EventRecorder
	Syncer    *syncer.Syncer
	Hub       *syncinput.Reader
	Revisions *revisionstore.Store
	Renderer  resolve.Renderer
	// EarlyFinalizers is nil if another process may create the bindings.
	EarlyFinalizers *hubclient.EarlyFinalizers
}

// Controller is the syncer.Source of all bindings. It is a manager.Runnable.
type Controller struct {
	options Options

	mu     sync.Mutex
	states map[syncer.Key]*bindingState
	// lastRemaining has the name of a binding that needed the RoleBinding when that was last checked.
	lastRemaining map[tenantKey]string
}

// New returns a Controller that has yet to be started.
func New(options Options) *Controller {
	return &Controller{options: options, states: map[syncer.Key]*bindingState{}, lastRemaining: map[tenantKey]string{}}
}

// Start registers the bindings with the syncer, once that has started, and from then on as they change.
func (c *Controller) Start(ctx context.Context) error {
	select {
	case <-c.options.Syncer.Started():
	case <-ctx.Done():
		return nil
	}
	return errors.Join(
		c.options.Hub.WatchHub(ctx, c.options.Informers, c.options.Syncer.EnqueueCluster),
		hubclient.OnChange(ctx, c.options.Informers, c.bindingChanged),
		hubclient.OnChange(ctx, c.options.Informers, c.stackChanged),
	)
}

func (c *Controller) bindingChanged(before, after *v1alpha1.StackBinding) {
	binding := cmp.Or(after, before)
	if !bindings.HasCanonicalName(binding) {
		return
	}
	switch key := keyOf(binding); {
	case after == nil:
		c.options.Syncer.Unregister(key)
		c.forgetRemaining(binding)
	case before == nil && bindings.StatusIsCurrent(after):
		c.options.Syncer.Resume(key, c)
	case hubclient.SpecChanged(before, after):
		c.options.Syncer.Interrupt(key)
		c.options.Syncer.Register(key, c)
	case statusNeedsSync(before, after):
		c.options.Syncer.Enqueue(key)
	}
}

// statusNeedsSync is false for the status that a sync has just written, unless that lets the plan drop its earlier
// revisions. It is true if someone has cleared the status.
func statusNeedsSync(before, after *v1alpha1.StackBinding) bool {
	cleared := bindings.StatusIsCurrent(before) && !bindings.StatusIsCurrent(after)
	return cleared || len(bindings.Previous(after)) < len(bindings.Previous(before))
}

// stackChanged syncs the clusters that are resumed. A sync honours a suspension that has not reached the binding,
// so the binding need not change when that suspension ends.
func (c *Controller) stackChanged(before, after *v1alpha1.FederatedStack) {
	if before == nil || after == nil {
		return
	}
	for cluster := range bindings.RequestsOf(before).Suspended.Difference(bindings.RequestsOf(after).Suspended) {
		c.options.Syncer.Enqueue(syncer.Key{Cluster: cluster, Owner: plan.StackOwner(client.ObjectKeyFromObject(after))})
	}
}

func keyOf(binding *v1alpha1.StackBinding) syncer.Key {
	return syncer.Key{Cluster: binding.Spec.Cluster, Owner: plan.StackOwner(bindings.StackOf(binding))}
}
