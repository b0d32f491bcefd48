package diff

import (
	"context"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Inventory returns the objects that a stack may have in a cluster, including those that are yet to be pruned. member
// is empty for all members. Unlike Objects, it reads only the hub.
func (h Hub) Inventory(ctx context.Context, stack *v1alpha1.FederatedStack, cluster, member string) ([]plan.ID, error) {
	p, err := h.readPlacement(ctx, stack, cluster)
	if err != nil {
		return nil, err
	}
	current, err := p.plan(ctx)
	if err != nil {
		return nil, err
	}
	var ids []plan.ID
	for _, node := range slices.Concat(current.Desired, current.Prune) {
		if member == "" || node.Member == member {
			ids = append(ids, node.ID)
		}
	}
	return ids, nil
}
