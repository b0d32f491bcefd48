package apply

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
)

// lacksReleaseNamespace reports whether a create has failed because the namespace of its chart's release is missing,
// and nothing else will provide it.
func lacksReleaseNamespace(action decide.Action, current *plan.Plan, err error) bool {
	chart, namespace := action.Node.Chart, plan.ID{GroupKind: plan.NamespaceKind, Name: action.Node.ID.Namespace}
	return action.Verb == decide.Create && chart != nil && chart.Namespace == namespace.Name && namespace.Name != current.Owner.Namespace &&
		!current.IsDesired(namespace) && isNamespaceNotFound(err)
}

func isNamespaceNotFound(err error) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

// createReleaseNamespace does what helm install --create-namespace does, with the stack's own rights. Like a tenant
// namespace, it carries no claim and is never deleted.
func createReleaseNamespace(ctx context.Context, writer dynamic.Interface, name string) error {
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(plan.NamespaceKind.Kind))
	namespace.SetName(name)
	namespaces := writer.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	_, err := namespaces.Create(ctx, namespace, metav1.CreateOptions{FieldManager: decide.TenantNamespaceManager})
	if err == nil {
		logWrite(ctx, decide.Create, "Namespace "+name)
	}
	return client.IgnoreAlreadyExists(err)
}
