package kubetest

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/internal/util/tree"
)

// The methods in this file serve requests for single objects. They require the lock.

func (s *Server) handleObject(request Request) (*unstructured.Unstructured, error) {
	old := s.current(objectKey{request.kind.Kind, request.Namespace, request.Name})
	switch {
	case request.Verb == "create", request.IsApply() && old == nil:
		return s.handleCreate(request)
	case old == nil:
		return nil, apierrors.NewNotFound(request.groupResource(), request.Name)
	case request.Verb == "get":
		return old, nil
	case request.Verb == "delete":
		return s.handleDelete(request, old)
	}
	return s.handleUpdate(request, old)
}

func (s *Server) handleCreate(request Request) (*unstructured.Unstructured, error) {
	object, err := decodeBody(request)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	object.SetNamespace(request.Namespace)
	switch {
	case s.current(keyOf(object)) != nil:
		return nil, apierrors.NewAlreadyExists(request.groupResource(), object.GetName())
	case request.IsApply() && object.GetUID() != "":
		return nil, request.conflict()
	case request.IsDryRun():
		return object, nil
	}
	return s.store(object), nil
}

func (s *Server) handleDelete(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var options metav1.DeleteOptions
	_ = json.Unmarshal(request.Body, &options) // The options may be left out.
	preconditions := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	switch {
	case !meetsPreconditions(old, ptr.Deref(preconditions.UID, ""), ptr.Deref(preconditions.ResourceVersion, "")):
		return nil, request.conflict()
	case len(options.DryRun) > 0, old.GetDeletionTimestamp() != nil:
		return old, nil
	case len(old.GetFinalizers()) == 0:
		s.record(watch.Deleted, old.DeepCopy())
		return &unstructured.Unstructured{Object: tree.Map{"apiVersion": "v1", "kind": "Status", "status": metav1.StatusSuccess}}, nil
	}
	terminating := old.DeepCopy()
	terminating.SetDeletionTimestamp(new(metav1.Now()))
	if generation := old.GetGeneration(); generation > 0 {
		terminating.SetGeneration(generation + 1)
	}
	return s.record(watch.Modified, terminating), nil
}

// handleUpdate serves updates and all kinds of patch.
func (s *Server) handleUpdate(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object, err := requestedObject(request, old)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if !meetsPreconditions(old, object.GetUID(), object.GetResourceVersion()) {
		return nil, request.conflict()
	}
	if request.subresource == "status" {
		object = withStatusOf(old.DeepCopy(), object)
	} else {
		object = withStatusOf(object, old)
	}
	if request.IsApply() {
		finalizers := old.GetFinalizers()
		for _, finalizer := range object.GetFinalizers() {
			if !slices.Contains(finalizers, finalizer) {
				finalizers = append(finalizers, finalizer)
			}
		}
		object.SetFinalizers(finalizers)
	}
	if request.IsDryRun() {
		return withServerMetadataOf(object, old), nil
	}
	return s.update(old, object), nil
}

// update writes nothing if nothing changes, and ends a deletion once the last finalizer is gone.
func (s *Server) update(old, object *unstructured.Unstructured) *unstructured.Unstructured {
	object = withServerMetadataOf(object, old)
	switch {
	case reflect.DeepEqual(object, old):
		return old
	case object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0:
		return s.record(watch.Deleted, object)
	}
	return s.store(object)
}

func meetsPreconditions(object *unstructured.Unstructured, uid types.UID, version string) bool {
	return (uid == "" || uid == object.GetUID()) && (version == "" || version == object.GetResourceVersion())
}

func requestedObject(request Request, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if request.Verb == "patch" && !request.IsApply() {
		return patched(old, types.PatchType(request.Header.Get("Content-Type")), request.Body)
	}
	object, err := decodeBody(request)
	if err != nil || request.IsApply() {
		return object, err
	}
	return object, recordUpdate(old, object)
}

func decodeBody(request Request) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(request.Body); err != nil || !request.IsApply() {
		return object, err
	}
	return object, recordApply(object, request.Query.Get("fieldManager"))
}

func patched(old *unstructured.Unstructured, patchType types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	encoded, err := old.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch patchType {
	case types.MergePatchType:
		encoded, err = jsonpatch.MergePatch(encoded, patch)
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		operations, err = jsonpatch.DecodePatch(patch)
		if err == nil {
			encoded, err = operations.Apply(encoded)
		}
	default:
		err = errors.New("unsupported patch type " + string(patchType))
	}
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(encoded); err != nil {
		return nil, err
	}
	return object, recordUpdate(old, object)
}

func withStatusOf(object, source *unstructured.Unstructured) *unstructured.Unstructured {
	delete(object.Object, "status")
	if status, found := source.Object["status"]; found {
		object.Object["status"] = status
	}
	return object
}

func withServerMetadataOf(object, source *unstructured.Unstructured) *unstructured.Unstructured {
	object.SetNamespace(source.GetNamespace())
	object.SetUID(source.GetUID())
	object.SetResourceVersion(source.GetResourceVersion())
	object.SetGeneration(source.GetGeneration())
	object.SetCreationTimestamp(source.GetCreationTimestamp())
	object.SetDeletionTimestamp(source.GetDeletionTimestamp())
	return object
}
