package hubclient

import (
	"context"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/util/tree"
)

// PatchStatus replaces an object's status, unless the object has been recreated. It sends no spec, which may be large.
// It does not conflict with a concurrent edit, because a status says which generation it describes.
func PatchStatus[S any](ctx context.Context, c client.Client, object client.Object, status S) error {
	patch, err := TestAndSetPatch("/status", status, "/metadata/uid", object.GetUID())
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Status().Patch(ctx, object, patch))
}

// MetaForStatusUpdate returns the metadata to send in an update of the status subresource, which needs no spec. That
// costs the server far less than a patch, for which it encodes and decodes the whole object. Only managedFields is left
// out, because an older server would treat any other missing metadata as no longer applied by anyone.
func MetaForStatusUpdate(metadata metav1.ObjectMeta) metav1.ObjectMeta {
	trimmed := *metadata.DeepCopy()
	trimmed.ManagedFields = nil
	return trimmed
}

// TestAndSetPatch returns a JSON patch that sets path to value, and fails unless testPath has the expected value.
func TestAndSetPatch[V, E any](path string, value V, testPath string, expected E) (client.Patch, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{Op: "test", Path: testPath, Value: expected}, {Op: "add", Path: path, Value: value}})
	return client.RawPatch(types.JSONPatchType, patch), err
}

// PatchWithLock calls change, and sends the difference with optimistic locking: it fails with a conflict if the object
// has changed since it was read. After a failure, the object in memory still has the change.
func PatchWithLock(ctx context.Context, c client.Client, object client.Object, change func()) error {
	before, _ := object.DeepCopyObject().(client.Object)
	change()
	return c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// SetTrueAnnotation sets an annotation to "true", whatever else has changed in the object since it was read.
func SetTrueAnnotation(ctx context.Context, c client.Client, object client.Object, annotation string) error {
	return PatchAnnotation(ctx, c, object, annotation, "true")
}

// PatchAnnotation does the same for any value. An empty one removes the annotation.
func PatchAnnotation(ctx context.Context, c client.Client, object client.Object, annotation, value string) error {
	change := map[string]*string{annotation: nil}
	if value != "" {
		change[annotation] = &value
	}
	patch, err := json.Marshal(tree.Map{"metadata": tree.Map{"annotations": change}})
	if err != nil {
		return err
	}
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// SetAnnotation sets an annotation in memory, on a copy of the map. An empty value removes the annotation.
func SetAnnotation(object metav1.Object, key, value string) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	if value == "" {
		delete(annotations, key)
	} else {
		annotations[key] = value
	}
	object.SetAnnotations(annotations)
}
