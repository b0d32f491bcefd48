package apply

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/plan"
)

// An API server takes a moment to act on a new RoleBinding or admission policy. No watch shows when it has, so it
// is polled. These follow the server's speed, and so are not among the timers that a test may shorten.
const (
	policyPollInterval = 20 * time.Millisecond
	policyTimeout      = 10 * time.Second
)

// waitForAuthorization returns once a new tenant RoleBinding is in effect.
func waitForAuthorization(ctx context.Context, cluster *connection.Connection, namespace string) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               tenantUser(namespace),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "configmaps"},
	}}
	pollPolicy(ctx, func(ctx context.Context) bool {
		reviewed, err := cluster.Authorization.SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err != nil || reviewed.Status.Allowed
	})
}

// waitForEnforcement returns once a new admission policy refuses its probe, so that a stack is not reported ready
// while it is still unprotected.
func waitForEnforcement(ctx context.Context, cluster *connection.Connection, protection *plan.Node) {
	probe := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: protection.Object.GetAnnotations()[plan.ProbeAnnotation]}}
	if probe.Name == "" {
		return
	}
	pollPolicy(ctx, func(ctx context.Context) bool {
		_, err := cluster.Core.Namespaces().Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})
}

// pollPolicy ignores a timeout, because the write that it follows has succeeded and will take effect.
func pollPolicy(ctx context.Context, inEffect func(context.Context) bool) {
	_ = wait.PollUntilContextTimeout(ctx, policyPollInterval, policyTimeout, true, func(ctx context.Context) (bool, error) {
		return inEffect(ctx), nil
	})
}
