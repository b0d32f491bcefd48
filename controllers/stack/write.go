package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/shard"
)

const parallelWrites = 16

// write gives each cluster's binding the wanted spec, or deletes it for nil. Bindings have no owner
// reference: the garbage collector must never be the one to decide that a cluster is forgotten.
func (p *pass) write(ctx context.Context, wanted map[string]*v1alpha1.StackBindingSpec) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	var mu sync.Mutex
	written := maps.Clone(p.bindings)
	requests := bindings.RequestsOf(p.stack)
	for cluster, spec := range wanted {
		if spec != nil {
			spec.Suspend, spec.Retries = requests.Suspends(p.joined[cluster].Suspended, cluster), requests.RetriesIn(cluster)
		}
		old := p.bindings[cluster]
		if old == nil && spec == nil || old != nil && spec != nil && equality.Semantic.DeepEqual(old.Spec, *spec) && old.Labels[shard.SlotLabel] != "" {
			continue
		}
		if p.stack.Status.ObservedGeneration != p.stack.Generation && p.memo.rewritten.IsZero() {
			p.memo.rewritten = time.Now()
		}
		group.Go(func() error {
			binding, err := p.writeOne(ctx, old.DeepCopy(), spec)
			if err != nil {
				return fmt.Errorf("writing the binding to %s: %w", cluster, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if written[cluster] = binding; spec == nil {
				delete(written, cluster)
			}
			return nil
		})
	}
	err := group.Wait()
	p.bindings = written
	return err
}

func (p *pass) writeOne(ctx context.Context, binding *v1alpha1.StackBinding, spec *v1alpha1.StackBindingSpec) (*v1alpha1.StackBinding, error) {
	switch {
	case spec == nil:
		return binding, hub.Drop(ctx, p.client, binding)
	case binding == nil:
		key := bindings.Key(p.key, spec.Cluster)
		binding = &v1alpha1.StackBinding{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: *spec.DeepCopy()}
		bindings.Stamp(binding, p.stack, true)
		// A cluster that is about to be written to would ask for the finalizer first. This saves that write.
		if p.Lively != nil && p.Lively(spec.Cluster) && !spec.Suspend && !p.memo.compiled.WaitsOutside(spec.Assignment) {
			binding.Finalizers = []string{v1alpha1.TeardownFinalizer}
		}
		return binding, p.client.Create(ctx, binding)
	}
	binding.Spec = *spec.DeepCopy()
	bindings.Stamp(binding, p.stack, p.memo.invalid == nil || !p.stack.DeletionTimestamp.IsZero())
	// This has the server stop tracking who wrote which field, which slows every write. Only the controller does.
	binding.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return binding, p.client.Update(ctx, binding)
}

// replaceDeleted makes anew each binding that someone has deleted, with its inventory and its record
// of Jobs. In a namespace that is being deleted nothing can be made, so there the old ones stay
// until the stack, which is about to be deleted too, has been torn down.
func (p *pass) replaceDeleted(ctx context.Context) error {
	for cluster, old := range p.bindings {
		if old.DeletionTimestamp.IsZero() || !hub.Held(old) {
			continue
		}
		namespace := &corev1.Namespace{}
		if err := p.live.Get(ctx, client.ObjectKey{Name: p.key.Namespace}, namespace); err != nil || !namespace.DeletionTimestamp.IsZero() {
			return err
		}
		// Someone else's finalizer, such as that of a foreground deletion, is about to go or must be waited for.
		if len(old.Finalizers) > 1 {
			continue
		}
		binding := &v1alpha1.StackBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name, Labels: old.Labels, Annotations: old.Annotations, Finalizers: old.Finalizers},
			Spec:       old.Spec,
		}
		binding = binding.DeepCopy()
		// This is the way out for a binding that waits for a revision which is lost for good.
		binding.Spec.Previous = slices.DeleteFunc(binding.Spec.Previous, func(earlier v1alpha1.Assignment) bool {
			_, err := p.Revisions.Open(ctx, p.key, earlier.Revision)
			return err != nil && ctx.Err() == nil
		})
		if err := hub.Release(ctx, p.client, old.DeepCopy()); err != nil {
			return err
		}
		if err := p.client.Create(ctx, binding); err != nil {
			return fmt.Errorf("replacing the binding to %s: %w", cluster, err)
		}
		p.bindings[cluster] = binding
	}
	return nil
}

// releaseOrphans lets go of deleted bindings whose stack is gone. Others stay: in a restore, their
// stack may be yet to come.
func (p *pass) releaseOrphans(ctx context.Context) error {
	orphans, err := bindings.OfStack(ctx, p.client, p.key)
	if err != nil {
		return err
	}
	for _, binding := range orphans {
		if !binding.DeletionTimestamp.IsZero() {
			if err := hub.Release(ctx, p.client, binding.DeepCopy()); err != nil {
				return err
			}
		}
	}
	return nil
}
