package stack

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/status"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

const parallelWrites = 16

// writeBindings gives each cluster's binding its desired spec, and deletes the binding if that is nil.
func (r *reconciler) writeBindings(ctx context.Context, s *scope, desired map[string]*v1alpha1.StackBindingSpec) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	var mu sync.Mutex
	written := maps.Clone(s.bindings)
	for cluster, spec := range desired {
		old := s.bindings[cluster]
		if old != nil && spec != nil {
			spec.UnchangedSince = bindings.UnchangedSince(old, spec)
		}
		if !s.needsWrite(old, spec) {
			continue
		}
		if s.hasUnobservedEdit() {
			s.cache.debounce.editReachedBinding(r.options.Timers.Clock.Now())
		}
		group.Go(func() error {
			binding, err := r.writeBinding(ctx, s, old, spec)
			if err != nil {
				return fmt.Errorf("writing the binding to %s: %w", cluster, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if spec == nil {
				delete(written, cluster)
			} else {
				written[cluster] = binding
			}
			return nil
		})
	}
	err := group.Wait()
	s.bindings = written
	return err
}

// needsWrite reports whether a binding differs from its desired spec, or lacks metadata. Either may be nil.
func (s *scope) needsWrite(old *v1alpha1.StackBinding, spec *v1alpha1.StackBindingSpec) bool {
	if old == nil || spec == nil {
		return old != nil || spec != nil
	}
	lacksFinalizer := !hubclient.HasFinalizer(old) && s.hasRestoredRevisions()
	return lacksFinalizer || old.Labels[bindings.SlotLabel] == "" || !bindings.EqualSpecs(&old.Spec, spec)
}

func (r *reconciler) writeBinding(ctx context.Context, s *scope, old *v1alpha1.StackBinding, spec *v1alpha1.StackBindingSpec) (*v1alpha1.StackBinding, error) {
	switch {
	case spec == nil:
		return old, hubclient.RemoveFinalizerAndDelete(ctx, r.client, old.DeepCopy())
	case old == nil:
		return r.createBinding(ctx, s, spec)
	}
	return r.updateBinding(ctx, s, old, spec)
}

// createBinding sets no owner reference. The garbage collector must never decide that a cluster's objects are forgotten.
func (r *reconciler) createBinding(ctx context.Context, s *scope, spec *v1alpha1.StackBindingSpec) (*v1alpha1.StackBinding, error) {
	binding := bindings.New(s.key, spec)
	bindings.SetSchedulingMetadata(binding, s.stack, s.reflectsLatestSpec(spec))
	switch {
	case r.mayHaveObjects(ctx, s, spec):
		binding.Finalizers = []string{v1alpha1.TeardownFinalizer}
	case !spec.Suspend && !s.latest.MayWaitBeforeFirstWrite(spec.Assignment):
		return binding, r.options.EarlyFinalizers.Create(ctx, r.client, binding)
	}
	// A binding with no finalizer gets it before the first write to its cluster. Until then, a cluster that is down does
	// not delay a teardown.
	return binding, r.client.Create(ctx, binding)
}

func (r *reconciler) updateBinding(ctx context.Context, s *scope, old *v1alpha1.StackBinding, spec *v1alpha1.StackBindingSpec) (*v1alpha1.StackBinding, error) {
	binding := old.DeepCopy()
	binding.Spec = *spec.DeepCopy()
	bindings.SetSchedulingMetadata(binding, s.stack, s.reflectsLatestSpec(spec))
	if s.hasRestoredRevisions() && binding.DeletionTimestamp.IsZero() {
		controllerutil.AddFinalizer(binding, v1alpha1.TeardownFinalizer)
	}
	// One empty entry turns off the tracking of field managers, which slows every write. Only FedStack writes bindings.
	binding.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return binding, r.client.Update(ctx, binding)
}

// reflectsLatestSpec reports whether the stack's latest spec has fully arrived in a binding's spec.
func (s *scope) reflectsLatestSpec(spec *v1alpha1.StackBindingSpec) bool {
	if s.isDeleting() {
		return true
	}
	return s.compiles() && (spec.Assignment == nil || spec.Assignment.Revision == s.latest.Hash)
}

// mayHaveObjects reports whether a cluster that is about to get a binding may have had one before. The cluster itself
// is not asked, since it may be down.
func (r *reconciler) mayHaveObjects(ctx context.Context, s *scope, spec *v1alpha1.StackBindingSpec) bool {
	switch {
	case spec.Assignment == nil, s.cache.restored, s.hasRestoredRevisions():
		return true
	case s.stack.Status.ObservedGeneration == 0:
		return false
	case status.MayBeBound(s.stack, spec.Cluster):
		return true
	}
	// A cluster that was joined after the stack was created may have been joined, and unjoined, before.
	cluster, err := r.getCluster(ctx, spec.Cluster)
	return err != nil || s.stack.CreationTimestamp.Before(&cluster.CreationTimestamp)
}
