package propagate

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/plan"
)

// home is the stack's own namespace in the cluster. It is created when missing, and carries no
// claim, so it is never deleted.
type home struct {
	mu    sync.Mutex
	ready bool
}

func (h *home) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ready = false
}

// prepareHome runs before an object is created in a namespace.
func (s *Session) prepareHome(ctx context.Context, namespace string) error {
	if namespace != s.owner.Stack.Namespace {
		return nil
	}
	s.home.mu.Lock()
	defer s.home.mu.Unlock()
	if s.home.ready {
		return nil
	}
	namespaces := s.cluster.Client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	_, err := namespaces.Get(ctx, namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(plan.NamespaceKind.WithVersion("v1"))
		object.SetName(namespace)
		_, err = namespaces.Create(ctx, object, metav1.CreateOptions{FieldManager: "fedstack"})
	} else if apierrors.IsForbidden(err) {
		// A credential confined to existing namespaces need not be able to see them.
		err = nil
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("preparing namespace %s: %w", namespace, err)
	}
	s.home.ready = true
	return nil
}
