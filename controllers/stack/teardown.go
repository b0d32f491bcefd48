package stack

import (
	"context"
	"errors"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// tearDown empties the clusters of a deleted stack. Once no binding is left, it deletes the revisions and removes the
// stack's finalizer.
func (r *reconciler) tearDown(ctx context.Context, s *scope) error {
	if len(s.bindings) > 0 || len(s.lostBindings()) > 0 {
		if err := r.emptyClusters(ctx, s); err != nil {
			return err
		}
	}
	if len(s.bindings) > 0 {
		return nil
	}
	// A binding that the cache has yet to see would be left with no stack to remove it.
	uncached, err := hubclient.ListBindings(ctx, r.apiReader, s.key)
	if err != nil || len(uncached) > 0 {
		return err
	}
	if err := r.options.Revisions.DeleteAll(ctx, s.key); err != nil {
		return err
	}
	s.finalizerRemoved = true
	return s.patchMetadata(func(stack *v1alpha1.FederatedStack) error { return hubclient.RemoveFinalizer(ctx, r.client, stack) })
}

func (r *reconciler) emptyClusters(ctx context.Context, s *scope) error {
	content, err := r.teardownRevision(ctx, s)
	if err != nil {
		return err
	}
	s.teardownContent = content
	if err := r.saveLatestRevision(ctx, s, content, ""); err != nil {
		return err
	}
	input := s.assignInput(r.options.Timers, r.options.Revisions.Opener(ctx, s.key))
	inventories := s.inventories(input.Open)
	return r.commit(ctx, s, input, assign.Teardown(input, inventories), inventories)
}

// teardownRevision returns the revision that says how the objects are removed. If the spec does not compile, that is
// the last revision that did, with the spec's removal settings.
func (r *reconciler) teardownRevision(ctx context.Context, s *scope) (*plan.Revision, error) {
	if s.compiles() {
		return s.cache.compiled.revision, nil
	}
	history, err := r.options.Revisions.History(ctx, s.key)
	if err != nil {
		return nil, err
	}
	if len(history.Revisions) == 0 {
		return nil, errors.New("the spec does not compile, and no earlier revision is stored")
	}
	lastGood, err := r.options.Revisions.Open(ctx, s.key, history.Revisions[0].Hash)
	if err != nil {
		return nil, err
	}
	return lastGood.WithRemovalOf(&s.stack.Spec)
}
