package revisionstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/timing"
)

// RenderSweeper deletes the renders and values that no binding lists. Each is stored before it is recorded, perhaps by
// another process, so it is deleted only if two sweeps in a row find it unused. It is a manager.Runnable, for a store whose
// cache has all bindings.
type RenderSweeper struct {
	Store  *Store
	Timers *timing.Timers

	// unused has the Secrets that the last sweep found unused.
	unused sets.Set[types.UID]
}

// Start sweeps until ctx ends.
func (w *RenderSweeper) Start(ctx context.Context) error {
	ticker := w.Timers.Clock.NewTicker(w.Timers.RenderSweep)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C():
			if err := w.Sweep(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot delete unused renders")
			}
		}
	}
}

// Sweep looks at all stacks once.
func (w *RenderSweeper) Sweep(ctx context.Context) error {
	var list corev1.SecretList
	if err := w.Store.client.List(ctx, &list, client.InNamespace(w.Store.namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	byStack := map[types.NamespacedName][]corev1.Secret{}
	for _, secret := range list.Items {
		if stack, isRender := RenderStackOf(&secret); isRender {
			byStack[stack] = append(byStack[stack], secret)
		}
	}
	var errs []error
	before := w.unused
	w.unused = sets.New[types.UID]()
	for stack, secrets := range byStack {
		unused, err := w.Store.unusedRenders(ctx, stack, secrets)
		for _, secret := range unused {
			w.unused.Insert(secret.UID)
		}
		errs = append(errs, err, w.Store.deleteSecrets(ctx, slices.DeleteFunc(unused, func(secret corev1.Secret) bool { return !before.Has(secret.UID) })))
	}
	return errors.Join(errs...)
}

// unusedRenders returns those of a stack's Secrets of renders and values that none of its bindings needs.
func (s *Store) unusedRenders(ctx context.Context, stack types.NamespacedName, secrets []corev1.Secret) ([]corev1.Secret, error) {
	// In a restore, a stack may arrive long after its renders. Those of a deleted stack go with its revisions.
	if err := s.client.Get(ctx, stack, &v1alpha1.FederatedStack{}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	byCluster, err := hubclient.ListBindings(ctx, s.client, stack)
	if err != nil {
		return nil, err
	}
	needed, unrecorded := sets.New[string](), sets.New[string]()
	for cluster, binding := range byCluster {
		record, rendersErr := renders.RecordOf(binding)
		values, valuesErr := inputs.StoredHashes(binding)
		if err := cmp.Or(rendersErr, valuesErr); err != nil {
			return nil, fmt.Errorf("binding %s: %w", client.ObjectKeyFromObject(binding), err)
		}
		maps.Copy(needed, record.Hashes())
		maps.Copy(needed, values)
		if !renders.IsRecorded(binding) {
			unrecorded.Insert(cluster)
		}
	}
	// A binding that was made anew finds its renders by the cluster's name.
	for _, secret := range secrets {
		if annotations := secret.Annotations; unrecorded.Has(annotations[renderClusterAnnotation]) {
			needed.Insert(annotations[renderHashAnnotation], annotations[renderCommonAnnotation])
		}
	}
	return slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { return needed.Has(secret.Annotations[renderHashAnnotation]) }), nil
}

// DeleteAll deletes all that is stored for a stack.
func (s *Store) DeleteAll(ctx context.Context, stack types.NamespacedName) error {
	secrets, err := s.listCached(ctx, byRenderStack, stack.String())
	if err != nil {
		return err
	}
	if err := s.deleteSecrets(ctx, secrets); err != nil {
		return err
	}
	return s.GarbageCollect(ctx, stack, func(string) bool { return false })
}

// deleteSecrets deletes the first chunk of anything first, so that what is partly gone never counts as stored.
func (s *Store) deleteSecrets(ctx context.Context, secrets []corev1.Secret) error {
	slices.SortFunc(secrets, func(a, b corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	for _, secret := range secrets {
		if err := s.client.Delete(ctx, secret.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting an old revision or render: %w", redactError(err))
		}
	}
	return nil
}
