package query

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Inventory returns only the identities of the objects that Objects would, and never dials a cluster from this process.
func (c *Client) Inventory(ctx context.Context, stack *v1alpha1.FederatedStack, cluster, member string) ([]plan.ID, error) {
	if c.AnswersItself(ctx, stack.Namespace, v1alpha1.QuestionObjects) {
		return c.local.Inventory(ctx, stack, cluster, member)
	}
	question := v1alpha1.Question{Type: v1alpha1.QuestionObjects, Stack: stack.Name, Cluster: cluster, Member: member}
	answer, err := c.askController(ctx, Request{Namespace: stack.Namespace, Question: question})
	ids := make([]plan.ID, len(answer.Objects))
	for i, object := range answer.Objects {
		ids[i] = plan.ID{GroupKind: schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(), Namespace: object.Namespace, Name: object.Name}
	}
	return ids, err
}
