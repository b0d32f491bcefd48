package query

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/kube/watch"
)

// eventsFrom returns a source that runs the informer once the hub serves queries. It calls stopped when it ends.
func (r *reconciler) eventsFrom(informer cache.SharedIndexInformer, hubWatches *watch.Pool, stopped func()) (source.Source, error) {
	enqueue := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			r.queue.Add(reconcile.Request{NamespacedName: name.AsNamespacedName()})
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue,
		UpdateFunc: func(before, after any) {
			// A session's own writes are left out, or one that fails would start again without a pause.
			old, _ := before.(*metav1.PartialObjectMetadata)
			if asked, _ := after.(*metav1.PartialObjectMetadata); asked.UID != old.UID || len(asked.Finalizers) > 0 {
				enqueue(after)
			}
		},
		DeleteFunc: enqueue,
	})
	return source.Func(func(ctx context.Context, _ queue.Interface) error {
		r.lifetime = ctx
		go func() {
			defer stopped()
			if awaitCRD(ctx, hubWatches) {
				informer.RunWithContext(ctx)
			}
		}()
		return nil
	}), errors.Join(err, informer.SetTransform(trim))
}

// trim keeps only what a reconcile reads, since the rest is as large as an asker likes.
func trim(object any) (any, error) {
	if asked, isMetadata := object.(*metav1.PartialObjectMetadata); isMetadata {
		asked.ObjectMeta = metav1.ObjectMeta{
			Namespace: asked.Namespace, Name: asked.Name, UID: asked.UID, ResourceVersion: asked.ResourceVersion,
			CreationTimestamp: asked.CreationTimestamp, Finalizers: asked.Finalizers,
		}
	}
	return object, nil
}

// awaitCRD reports false if ctx ends first. An upgrade may start the controller before it adds the CRD.
func awaitCRD(ctx context.Context, hubWatches *watch.Pool) bool {
	changed := make(chan struct{}, 1)
	watcher := hubWatches.NewWatcher(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	defer watcher.Close()
	for logged := false; ; logged = true {
		catalog := hubWatches.Catalog()
		if _, err := catalog.Find(v1alpha1.GroupVersion.WithKind(v1alpha1.QueryKind)); err == nil {
			return true
		}
		if !logged {
			ctrl.Log.Info("Tenants get no answers to their queries until the CRD is installed: run fedstackctl init", "kind", v1alpha1.QueryKind)
		}
		watcher.AwaitCatalogChange(catalog)
		watcher.ReleaseUnused()
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
