// Package hub holds what every controller and command needs to talk to the hub.
package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// SetStatus replaces an object's status. It sends no spec, which may be large, and does not
// conflict with an edit: a status says itself which generation it describes.
func SetStatus[S any](ctx context.Context, c client.Client, object client.Object, status S) error {
	patch, err := Replacing("/status", status, "/metadata/uid", object.GetUID())
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Status().Patch(ctx, object, patch))
}

// Version is the metadata for an update of the status, which needs no spec. Such an update costs the server
// far less than a patch, for which it encodes and decodes the whole object. The rest of the metadata stays in:
// an older server would take what is left out as no longer applied by anyone.
func Version(metadata metav1.ObjectMeta) metav1.ObjectMeta {
	version := *metadata.DeepCopy()
	version.ManagedFields = nil
	return version
}

// Replacing returns a patch that replaces one field, provided that another has a value.
func Replacing[V, E any](path string, value V, provided string, equals E) (client.Patch, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{Op: "test", Path: provided, Value: equals}, {Op: "add", Path: path, Value: value}})
	return client.RawPatch(types.JSONPatchType, patch), err
}

// Amend changes an object, and fails with a conflict if it is no longer the version that was read.
// On failure the object is left as change made it.
func Amend(ctx context.Context, c client.Client, object client.Object, change func()) error {
	before, _ := object.DeepCopyObject().(client.Object)
	change()
	return c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Mark sets an annotation to "true", whatever else has changed in the object since it was read.
func Mark(ctx context.Context, c client.Client, object client.Object, annotation string) error {
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, annotation)))
}

// Hold puts the teardown finalizer on an object, unless it has it.
func Hold(ctx context.Context, c client.Client, object client.Object) error {
	if Held(object) {
		return nil
	}
	return Amend(ctx, c, object, func() { controllerutil.AddFinalizer(object, v1alpha1.TeardownFinalizer) })
}

// Release takes the teardown finalizer off an object, if it has it.
func Release(ctx context.Context, c client.Client, object client.Object) error {
	if !Held(object) {
		return nil
	}
	return client.IgnoreNotFound(Amend(ctx, c, object, func() { controllerutil.RemoveFinalizer(object, v1alpha1.TeardownFinalizer) }))
}

// Held reports whether an object has the teardown finalizer.
func Held(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, v1alpha1.TeardownFinalizer)
}

// Drop deletes an object for good, provided that it is still the version that was read.
func Drop(ctx context.Context, c client.Client, object client.Object) error {
	if err := Release(ctx, c, object); err != nil || object.GetDeletionTimestamp() != nil {
		return err
	}
	return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}))
}

// Annotate sets an annotation in memory. The empty value removes it.
func Annotate(object metav1.Object, key, value string) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	if annotations[key] = value; value == "" {
		delete(annotations, key)
	}
	object.SetAnnotations(annotations)
}
