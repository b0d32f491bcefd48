package syncinput

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
)

// WatchHub has changes on the hub queue the owners that track them. Every owner reads its own KubeFedCluster, so a
// change to that calls enqueueCluster instead.
func (r *Reader) WatchHub(ctx context.Context, informers cache.Informers, enqueueCluster func(cluster string)) error {
	return errors.Join(
		hubclient.OnChange(ctx, informers, r.bindingChanged),
		hubclient.OnChange(ctx, informers, r.stackChanged),
		hubclient.OnChange(ctx, informers, r.secretChanged),
		hubclient.OnChange(ctx, informers, func(before, after *corev1.Namespace) {
			r.tracker.changed(namespaceReference(cmp.Or(after, before).Name))
			if before != nil && (after == nil || !maps.Equal(before.Labels, after.Labels)) {
				r.tracker.changed(reference{part: allNamespaces})
			}
		}),
		hubclient.OnChange(ctx, informers, func(before, after *kubefedv1.KubeFedCluster) {
			if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations) {
				enqueueCluster(cmp.Or(after, before).Name)
				r.tracker.changed(reference{part: allClusters})
			}
		}),
	)
}

func (r *Reader) bindingChanged(before, after *v1alpha1.StackBinding) {
	binding := cmp.Or(after, before)
	if !bindings.HasCanonicalName(binding) {
		return
	}
	cluster, stack := binding.Spec.Cluster, bindings.StackOf(binding)
	specChanged := hubclient.SpecChanged(before, after)
	emptied := bindings.IsEmptied(binding)
	if emptied {
		if state := r.stateOf(syncer.Key{Cluster: cluster, Owner: plan.StackOwner(stack)}); state != nil {
			state.plans.markEmptied(binding)
		}
	}
	switch {
	case after == nil && emptied:
		r.tracker.changed(reference{part: bindingExists, stack: stack, name: cluster})
	case specChanged, before.Annotations[renders.Annotation] != after.Annotations[renders.Annotation]:
		r.tracker.changedDebounced(reference{part: clusterPlans, name: cluster}, r.options.Timers)
	}
	if specChanged || !bindings.DiffersOnlyInDetails(before.Status, after.Status) {
		r.tracker.changed(reference{part: oneBinding, stack: stack, name: cluster})
		r.tracker.changed(reference{part: allBindings, stack: stack})
	}
	if dependency.TraceChanged(before, after) {
		r.tracker.changed(reference{part: bindingFaults, stack: stack, name: cluster})
		r.tracker.changed(reference{part: bindingFaults, stack: stack})
	}
}

func (r *Reader) stackChanged(before, after *v1alpha1.FederatedStack) {
	stack := client.ObjectKeyFromObject(cmp.Or(after, before))
	r.tracker.changed(reference{part: wholeStack, stack: stack})
	if hubclient.SpecChanged(before, after) || rolloutChanged(before, after) {
		r.tracker.changed(reference{part: stackSpec, stack: stack})
	}
	if before != nil && after != nil && !slices.Equal(dependency.BusyClusters(before), dependency.BusyClusters(after)) {
		r.tracker.changed(reference{part: busyClusters, stack: stack})
	}
	if after == nil || !dependency.RolloutInProgress(after) {
		r.upcoming.Delete(stack)
	}
}

func rolloutChanged(before, after *v1alpha1.FederatedStack) bool {
	return bindings.WhyUnscheduled(before) != bindings.WhyUnscheduled(after) ||
		before.Status.ObservedGeneration != after.Status.ObservedGeneration ||
		before.Status.Revision != after.Status.Revision ||
		before.Annotations[v1alpha1.RolloutAnnotation] != after.Annotations[v1alpha1.RolloutAnnotation]
}

func (r *Reader) secretChanged(before, after *corev1.Secret) {
	if stack, hash, isValue := revisionstore.ValueOf(cmp.Or(after, before)); isValue {
		r.tracker.changed(reference{part: storedValue, stack: stack, name: hash})
		return
	}
	for _, stackOf := range []func(client.Object) (types.NamespacedName, bool){revisionstore.StackOf, revisionstore.RenderStackOf} {
		if stack, found := stackOf(cmp.Or(after, before)); found {
			r.tracker.changed(reference{part: stackRevisions, stack: stack})
		}
	}
}
