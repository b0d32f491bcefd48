package stack

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/kube/queue"
)

func (r *reconciler) addWatches(b *builder.Builder) *builder.Builder {
	return b.For(&v1alpha1.FederatedStack{}).
		Watches(&v1alpha1.FederatedStack{}, onChange(r.stackChanged)).
		Watches(&v1alpha1.FederatedStack{}, onChange(r.specChanged), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.StackBinding{}, onChange(r.bindingChanged)).
		Watches(&corev1.Secret{}, onChange(r.secretChanged)).
		Watches(&kubefedv1.KubeFedCluster{}, onChange(r.clusterChanged), queue.LabelsOrAnnotationsChanged).
		Watches(&corev1.Namespace{}, onChange(r.namespaceChanged), queue.LabelsOrAnnotationsChanged)
}

// onChange calls a function with the object of each event, and for an update with both versions. It queues nothing,
// because the tracker does.
func onChange[T client.Object](changed func(context.Context, T)) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		if typed, ok := object.(T); ok {
			changed(ctx, typed)
		}
		return nil
	})
}

func (r *reconciler) stackChanged(_ context.Context, stack *v1alpha1.FederatedStack) {
	r.tracker.notifySubscribers(client.ObjectKeyFromObject(stack))
}

// specChanged lets a stack that is being removed learn of a new dependent, to which it is not subscribed yet.
func (r *reconciler) specChanged(_ context.Context, stack *v1alpha1.FederatedStack) {
	for target := range remoteDependenciesOf(stack) {
		r.tracker.markDirty(target, allClusters)
	}
}

func (r *reconciler) bindingChanged(_ context.Context, binding *v1alpha1.StackBinding) {
	r.tracker.markReported(bindings.StackOf(binding), binding.Spec.Cluster)
}

func (r *reconciler) secretChanged(_ context.Context, secret *corev1.Secret) {
	if stack, found := revisionstore.StackOf(secret); found {
		r.tracker.markDirtyAndNotify(stack, allClusters)
	}
}

func (r *reconciler) clusterChanged(ctx context.Context, cluster *kubefedv1.KubeFedCluster) {
	r.markStacksDirty(ctx, corev1.NamespaceAll, cluster.Name)
}

func (r *reconciler) namespaceChanged(ctx context.Context, namespace *corev1.Namespace) {
	r.markStacksDirty(ctx, namespace.Name, allClusters)
}

// markStacksDirty marks a cluster as dirty for every stack in a namespace.
func (r *reconciler) markStacksDirty(ctx context.Context, namespace, cluster string) {
	var stacks v1alpha1.FederatedStackList
	err := r.client.List(ctx, &stacks, client.InNamespace(namespace), client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list stacks")
	}
	for i := range stacks.Items {
		r.tracker.markDirtyAndNotify(client.ObjectKeyFromObject(&stacks.Items[i]), cluster)
	}
}
