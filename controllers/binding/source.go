package binding

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/syncinput"
)

// bindingSync is one sync of one binding, and its syncer.Sink.
type bindingSync struct {
	controller *Controller
	client     client.Client
	state      *bindingState
	request    *syncer.Request
	hub        *syncinput.Sync
	binding    *v1alpha1.StackBinding
	// stack is nil if it was not read, or not found.
	stack *v1alpha1.FederatedStack
	// resolutions has the inputs that were read from the hub.
	resolutions inputs.Resolutions
	// tasks has, by member, what would render each unrendered chart. It is nil if the binding has no charts.
	tasks map[string]renders.Task
}

// WorkItem implements syncer.Source.
func (c *Controller) WorkItem(ctx context.Context, request *syncer.Request) (*syncer.WorkItem, error) {
	binding := &v1alpha1.StackBinding{}
	if err := c.options.Client.Get(ctx, bindings.Key(request.Owner.NamespacedName, request.Cluster), binding); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	s := &bindingSync{
		controller: c, client: c.options.Client, state: c.stateOf(request.Key),
		request: request, hub: c.options.Hub.BeginSync(request), binding: binding,
	}
	s.state.observeSpec(binding, c.options.Timers.Clock.Now())
	item, err := s.workItem(ctx)
	if item != nil {
		item.Sink = s
	}
	return item, err
}

// EndSync implements syncer.Source.
func (c *Controller) EndSync(key syncer.Key) { c.options.Hub.EndSync(key) }

// Forget implements syncer.Source.
func (c *Controller) Forget(key syncer.Key) {
	c.options.Hub.Forget(key)
	c.options.EarlyFinalizers.Forget(bindings.Key(key.Owner.NamespacedName, key.Cluster))
	c.mu.Lock()
	defer c.mu.Unlock()
	if state := c.states[key]; state != nil && state.charts != nil {
		state.charts.jobs.Retain(nil)
	}
	delete(c.states, key)
}

func (s *bindingSync) workItem(ctx context.Context) (*syncer.WorkItem, error) {
	if usable, halted, err := s.hub.ReadCluster(ctx); !usable {
		return halted, err
	}
	key := bindings.StackOf(s.binding)
	stack, err := s.hub.GetStack(ctx, key)
	if stack == nil || isStale(s.binding, stack) {
		// The stack is tracked only while the binding waits for it, or each edit would sync every cluster twice.
		stack, err = s.hub.TrackStack(ctx, key)
	}
	switch {
	case err != nil:
		return nil, err
	case stack == nil:
		// In a restore, a binding may arrive before its stack.
		return syncinput.Halted(v1alpha1.StateWaiting, fmt.Sprintf("waits for stack %s (not found)", key)), nil
	case isStale(s.binding, stack):
		return nil, nil //nolint:nilnil // No work item skips the sync.
	}
	s.stack = stack
	if err := s.cancelAbandon(ctx); err != nil {
		return nil, err
	}
	item, err := s.hub.ForBinding(ctx, s.binding, stack)
	if err == nil {
		item, err = s.prepareInputs(ctx, item)
	}
	if err != nil {
		return nil, err
	}
	return s.prepareCharts(ctx, item)
}

// isStale is true while the stack has an edit that has not reached the binding, as after a restart. A sync could
// then repair or create what the user has just suspended, changed or deleted.
func isStale(binding *v1alpha1.StackBinding, stack *v1alpha1.FederatedStack) bool {
	return stack.Status.ObservedGeneration != stack.Generation && !bindings.ScheduledFor(binding, stack)
}

// cancelAbandon removes the annotation from a binding whose cluster is back, so that it is cleaned up after all.
func (s *bindingSync) cancelAbandon(ctx context.Context) error {
	if s.binding.Spec.Assignment == nil || !bindings.IsAbandoned(s.binding) {
		return nil
	}
	return hubclient.PatchWithLock(ctx, s.client, s.binding, func() { delete(s.binding.Annotations, v1alpha1.AbandonAnnotation) })
}

// patchRecord puts a record of the resolve step on the binding.
func (s *bindingSync) patchRecord(ctx context.Context, store func(*v1alpha1.StackBinding)) error {
	return hubclient.PatchWithLock(ctx, s.client, s.binding, func() {
		store(s.binding)
		// That saves a write, since objects are applied next.
		if s.binding.DeletionTimestamp.IsZero() && s.binding.Spec.Assignment != nil {
			controllerutil.AddFinalizer(s.binding, v1alpha1.TeardownFinalizer)
		}
	})
}
