// Package clusterprofile publishes each KubeFedCluster as a SIG Multicluster ClusterProfile, if the hub serves that
// kind. It writes only the ClusterProfiles that it manages, and never talks to a member cluster.
package clusterprofile

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	inventoryv1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/timing"
)

// controllerName is a label of controller-runtime's metrics.
const controllerName = "inventory"

var profileKind = inventoryv1.GroupVersion.WithKind("ClusterProfile")

// reconciler reads ClusterProfiles through the watch pool and not the manager's cache, because their CRD may be
// installed or removed at any time.
type reconciler struct {
	cache      client.Reader
	writer     client.Client
	hubWatches *watch.Pool
	queue      queue.Interface
	// watchers needs no lock, because the controller has one worker.
	watchers map[types.NamespacedName]*watch.Watcher
}

// Setup adds the controller to a manager. direct is a client with no cache.
func Setup(manager ctrl.Manager, direct client.Client, hubWatches *watch.Pool, timers *timing.Timers) error {
	r := newReconciler(manager.GetClient(), direct, hubWatches, timers)
	return ctrl.NewControllerManagedBy(manager).
		Named(controllerName).
		For(&kubefedv1.KubeFedCluster{}).
		WithOptions(controller.Options{NewQueue: queue.Use(r.queue)}).
		Complete(r)
}

func newReconciler(cache client.Reader, writer client.Client, hubWatches *watch.Pool, timers *timing.Timers) *reconciler {
	return &reconciler{
		cache:      cache,
		writer:     writer,
		hubWatches: hubWatches,
		queue:      queue.NewFair(controllerName, timers.Clock, queue.WorkersPerNamespace),
		watchers:   map[types.NamespacedName]*watch.Watcher{},
	}
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	watcher := r.watchers[key]
	if watcher == nil {
		watcher = r.hubWatches.NewWatcher(func() { r.queue.Add(request) })
		r.watchers[key] = watcher
	}
	cluster := &kubefedv1.KubeFedCluster{}
	if err := r.cache.Get(ctx, key, cluster); err != nil {
		// The garbage collector deletes the profile of a cluster that is gone.
		watcher.Close()
		delete(r.watchers, key)
		return queue.Result(0, client.IgnoreNotFound(err))
	}
	defer watcher.ReleaseUnused()
	return queue.Result(0, r.reconcileProfile(ctx, cluster, watcher))
}

// reconcileProfile does nothing while the profile cannot be read. The watcher requeues the cluster when it can.
func (r *reconciler) reconcileProfile(ctx context.Context, cluster *kubefedv1.KubeFedCluster, watcher *watch.Watcher) error {
	catalog := r.hubWatches.Catalog()
	watcher.WatchCatalog(catalog)
	resource, err := catalog.Find(profileKind)
	if err != nil {
		return nil //nolint:nilerr // The CRD is optional.
	}
	query := watch.Query{Resource: resource.GroupVersionResource, Namespace: cluster.Namespace}
	result := watcher.Get(query, client.ObjectKeyFromObject(cluster))
	if !result.Known {
		return result.Err
	}
	live := &inventoryv1.ClusterProfile{}
	if result.Object != nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(result.Object.Object, live); err != nil {
			return err
		}
		if live.Spec.ClusterManager.Name != managerName {
			return nil
		}
	}
	return r.write(ctx, live, desiredProfile(cluster, live))
}

// write sends only the fields that differ. live is empty if the profile does not exist.
func (r *reconciler) write(ctx context.Context, live, desired *inventoryv1.ClusterProfile) error {
	// The client's scheme does not have the kind.
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	if err != nil {
		return err
	}
	delete(content, "status")
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(profileKind)

	switch {
	case live.UID == "":
		err = r.writer.Create(ctx, object)
	case !equality.Semantic.DeepEqual(live.ObjectMeta, desired.ObjectMeta):
		err = r.writer.Patch(ctx, object, patchBetween(&inventoryv1.ClusterProfile{ObjectMeta: live.ObjectMeta}, &inventoryv1.ClusterProfile{ObjectMeta: desired.ObjectMeta}))
	}
	if err != nil || equality.Semantic.DeepEqual(live.Status, desired.Status) {
		return err
	}
	version := metav1.ObjectMeta{ResourceVersion: object.GetResourceVersion()}
	patch := patchBetween(&inventoryv1.ClusterProfile{ObjectMeta: version, Status: live.Status}, &inventoryv1.ClusterProfile{ObjectMeta: version, Status: desired.Status})
	return client.IgnoreNotFound(r.writer.Status().Patch(ctx, object, patch))
}

// patchBetween returns a merge patch that conflicts if the profile has changed, so that it never undoes another's write.
func patchBetween(from, to *inventoryv1.ClusterProfile) client.Patch {
	return patchTo{Patch: client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{}), to: to}
}

// patchTo is a patch whose result is given, and not taken from the object that it is sent with.
type patchTo struct {
	client.Patch
	to client.Object
}

func (p patchTo) Data(client.Object) ([]byte, error) { return p.Patch.Data(p.to) }
