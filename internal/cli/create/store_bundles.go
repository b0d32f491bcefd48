package create

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

const (
	parallelWrites = 8
	// writeAttempts is how many other runs may get to a bundle first.
	writeAttempts = 20

	// writtenForAnnotation on a bundle has the latest generation of the stack at which a run came to rely on it, and then
	// random text. So each such run changes the bundle, and no run that has seen it unused can then delete it.
	writtenForAnnotation = "fedstack.io/written-for"
)

var errNameTaken = errors.New("another run has a bundle of that name")

// ListBundles returns the bundles that earlier runs wrote for a stack. Call it after reading the stack.
func ListBundles(ctx context.Context, hub client.Reader, stack *v1alpha1.FederatedStack) (bundles []*unstructured.Unstructured, err error) {
	for _, kind := range []string{"ConfigMap", plan.SecretKind.Kind} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
		err := hub.List(ctx, list, client.InNamespace(stack.Namespace), client.MatchingLabels(bundleLabels(stack.Name)))
		// The user needs permissions only on the kinds that the stack's bundles use.
		used := slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool {
			bundle := generatedBundleOf(stack.Name, &member)
			return bundle != nil && bundle.Kind == kind
		})
		if apierrors.IsForbidden(err) && !used {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("listing the bundles of stack %s: %w", stack.Name, err)
		}
		for i := range list.Items {
			bundles = append(bundles, &list.Items[i])
		}
	}
	return bundles, nil
}

// bundleWriter writes the bundles of one run.
type bundleWriter struct {
	hub    client.Client
	result Result
	wrote  atomic.Bool

	mu sync.Mutex
	// seen has each bundle as this run last read or wrote it, and created those that it has created.
	seen, created bundlesByID
}

func newBundleWriter(hub client.Client, result Result) *bundleWriter {
	return &bundleWriter{hub: hub, result: result, seen: maps.Clone(result.existingBundles), created: bundlesByID{}}
}

func (w *bundleWriter) writeAll(ctx context.Context) error {
	return inParallel(w.result.byMember, func(member *memberBundles) error {
		err := w.writeMember(ctx, member)
		if errors.Is(err, errNameTaken) {
			member.useDigestNames()
			err = w.writeMember(ctx, member)
		}
		return err
	})
}

func (w *bundleWriter) writeMember(ctx context.Context, member *memberBundles) error {
	return inParallel(member.objects, func(bundle *unstructured.Unstructured) error {
		if err := w.write(ctx, member, bundle); err != nil {
			return fmt.Errorf("writing the bundle %s: %w", plan.IDOf(bundle), err)
		}
		return nil
	})
}

func (w *bundleWriter) write(ctx context.Context, member *memberBundles, bundle *unstructured.Unstructured) (err error) {
	current := w.result.existingBundles[plan.IDOf(bundle)]
	if current != nil && member.inUse && sameContent(current, bundle) {
		return nil
	}
	for range writeAttempts {
		if current != nil && !member.ownsNames() && !sameContent(current, bundle) {
			return errNameTaken
		}
		err = w.createOrReuse(ctx, bundle.DeepCopy(), current)
		lostRace := apierrors.IsAlreadyExists(err) || current != nil && (apierrors.IsConflict(err) || apierrors.IsNotFound(err))
		if !lostRace {
			return err
		}
		current = &unstructured.Unstructured{}
		current.SetGroupVersionKind(bundle.GroupVersionKind())
		switch getErr := w.hub.Get(ctx, client.ObjectKeyFromObject(bundle), current); {
		case apierrors.IsNotFound(getErr):
			current = nil
		case getErr != nil:
			return errors.Join(err, getErr)
		case current.GetLabels()[v1alpha1.BundleLabel] != bundle.GetLabels()[v1alpha1.BundleLabel]:
			return errors.New("an object of that name already exists, and is not a bundle of this stack: rename it, or choose another name for the stack")
		}
	}
	return err
}

// createOrReuse takes the bundle as the hub has it, or nil.
func (w *bundleWriter) createOrReuse(ctx context.Context, bundle, current *unstructured.Unstructured) (err error) {
	if current != nil {
		firstDigest := firstDigestOf(bundle)
		bundle.Object["metadata"] = current.DeepCopy().Object["metadata"]
		hubclient.SetAnnotation(bundle, firstDigestAnnotation, firstDigest)
	}
	hubclient.SetAnnotation(bundle, writtenForAnnotation, fmt.Sprint(max(writtenFor(bundle), w.result.existing.Generation), " ", rand.Text()))
	bundle.SetOwnerReferences(w.owners())
	if current == nil {
		err = w.hub.Create(ctx, bundle)
	} else {
		err = w.hub.Update(ctx, bundle)
	}
	if err != nil {
		return err
	}
	w.wrote.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen[plan.IDOf(bundle)] = bundle
	if current == nil {
		w.created[plan.IDOf(bundle)] = bundle
	}
	return nil
}

// writtenFor returns the generation in a bundle's annotation, or 0.
func writtenFor(bundle *unstructured.Unstructured) (generation int64) {
	_, _ = fmt.Sscan(bundle.GetAnnotations()[writtenForAnnotation], &generation)
	return generation
}

// owners lets the garbage collector delete the bundles with the stack. That is safe at any time, because a stack is
// torn down from its stored revisions and not from its bundles. It is nil until the stack exists.
func (w *bundleWriter) owners() []metav1.OwnerReference {
	stack := w.result.Stack
	if stack.UID == "" {
		return nil
	}
	return []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.StackKind, Name: stack.Name, UID: stack.UID}}
}

func (w *bundleWriter) setOwners(ctx context.Context) error {
	return inParallel(w.result.Bundles, func(bundle *unstructured.Unstructured) error {
		current := w.seen[plan.IDOf(bundle)]
		if reflect.DeepEqual(current.GetOwnerReferences(), w.owners()) {
			return nil
		}
		owned := current.DeepCopy()
		owned.SetOwnerReferences(w.owners())
		// A later run may have deleted the bundle already.
		if err := w.hub.Patch(ctx, owned, client.MergeFrom(current)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("making the stack the owner of the bundle %s: %w", plan.IDOf(bundle), err)
		}
		return nil
	})
}

// deleteUnused may be called only once the stack has been written.
func (w *bundleWriter) deleteUnused(ctx context.Context) error {
	// A new generation makes every other run fail. Without one, a run that has read this generation may still succeed.
	if generation := w.result.Stack.Generation; generation == w.result.existing.Generation {
		maps.DeleteFunc(w.seen, func(_ plan.ID, bundle *unstructured.Unstructured) bool { return writtenFor(bundle) >= generation })
	}
	return w.deleteExceptThoseOf(ctx, w.seen, w.result.Stack)
}

// deleteCreated cleans up after a run that has not written the stack.
func (w *bundleWriter) deleteCreated(ctx context.Context) error {
	return w.deleteExceptThoseOf(ctx, w.created, w.result.existing)
}

func (w *bundleWriter) deleteExceptThoseOf(ctx context.Context, bundles bundlesByID, stack *v1alpha1.FederatedStack) error {
	used := sets.New[plan.ID]()
	for _, member := range stack.Spec.Members {
		used.Insert(plan.NamedSources(&member, stack.Namespace)...)
	}
	return inParallel(slices.Collect(maps.Values(bundles)), func(bundle *unstructured.Unstructured) error {
		if used.Has(plan.IDOf(bundle)) {
			return nil
		}
		err := w.hub.Delete(ctx, bundle, client.Preconditions{ResourceVersion: new(bundle.GetResourceVersion())})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting the unused bundle %s: %w", plan.IDOf(bundle), err)
		}
		return nil
	})
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
