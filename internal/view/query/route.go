package query

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// AnswersItself reports whether the Client reads the system namespace and the clusters for a question, which works
// while the controller is down. Otherwise it asks the controller, as it also does once it meets an agent.
func (c *Client) AnswersItself(ctx context.Context, namespace string, question v1alpha1.QuestionType) bool {
	// A query needs a namespace.
	if namespace == "" {
		return true
	}
	system := c.local.Namespace
	needed := []authorizationv1.ResourceAttributes{{Verb: "list", Group: kubefedv1.SchemeGroupVersion.Group, Resource: "kubefedclusters", Namespace: system}}
	if question != v1alpha1.QuestionClusters {
		needed = append(needed, authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Namespace: system})
	}
	if question != v1alpha1.QuestionLeftovers {
		needed = append(needed, authorizationv1.ResourceAttributes{Verb: "get", Resource: "namespaces", Namespace: namespace, Name: namespace})
	}
	return !slices.ContainsFunc(needed, func(request authorizationv1.ResourceAttributes) bool { return c.isDenied(ctx, request) })
}

// isDenied is false if the hub does not say. The request itself then shows what is wrong.
func (c *Client) isDenied(ctx context.Context, request authorizationv1.ResourceAttributes) bool {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &request}}
	return c.hub.Create(ctx, review) == nil && !review.Status.Allowed
}
