package watch

import (
	"context"
	"errors"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"fedstack.io/fedstack/internal/util/tree"
)

func nameSelector(name string) string { return "metadata.name=" + fields.EscapeValue(name) }

// nameReader reads single objects of one kind for a nameCache.
type nameReader struct {
	pool  *Pool
	query Query
	// getForbidden is set for a credential that may list and watch, but not get. A list is only the fallback,
	// because it waits for the server's watch cache to catch up.
	getForbidden atomic.Bool
}

// read is a readFunc.
func (r *nameReader) read(ctx context.Context, key types.NamespacedName) (*unstructured.Unstructured, error) {
	var object *unstructured.Unstructured
	err := r.pool.request(ctx, "get/"+r.query.Namespace, func(ctx context.Context) (err error) {
		object, err = r.getOrList(ctx, key)
		return err
	})
	if err != nil && ctx.Err() == nil {
		r.pool.reportFailure(err)
	}
	if object != nil {
		tree.Intern(object.Object)
	}
	return object, err
}

func (r *nameReader) getOrList(ctx context.Context, key types.NamespacedName) (*unstructured.Unstructured, error) {
	client := dynamic.New(r.pool.client).Resource(r.query.Resource).Namespace(key.Namespace)
	if !r.getForbidden.Load() {
		object, err := client.Get(ctx, key.Name, metav1.GetOptions{})
		if !apierrors.IsForbidden(err) {
			return object, ignoreMissingObject(err, key.Name)
		}
		r.getForbidden.Store(true)
	}
	list, err := client.List(ctx, metav1.ListOptions{FieldSelector: nameSelector(key.Name)})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// ignoreMissingObject drops a NotFound that is about the named object. A kind that is no longer served has the same
// status code, but must stay an error, because it says nothing about the object.
func ignoreMissingObject(err error, name string) error {
	statusErr, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return err
	}
	if details := statusErr.Status().Details; details != nil && details.Name == name {
		return nil
	}
	return err
}
