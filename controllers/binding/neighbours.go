package binding

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/propagate"
)

// consultNeighbours fills in what the cluster's other stacks mean for this one. It reports false
// if the plan is already out of date.
func (p pass) consultNeighbours(ctx context.Context, input *propagate.Pass) (current bool, err error) {
	own := input.Plan
	retiring := len(own.Retire) > 0
	if !retiring && !own.WaitsOutside() {
		p.setCycle(p.task, nil)
		return true, nil
	}
	// A cycle is found by the last of its stacks to have a pass, which wakes the others. So only removal
	// needs every plan to be up to date.
	if retiring {
		if err := p.refreshNeighbours(ctx, input); err != nil {
			return false, err
		}
	}
	return p.plans.among(own, func(neighbours *plan.Neighbours) {
		cycles := neighbours.Cycles(own)
		input.Cycles = cycles.Paths
		p.setCycle(p.task, cycles.Stacks)
		if retiring {
			input.Dependents, input.Heirs = neighbours.Dependents(own), neighbours.Heirs(own)
		}
	}), nil
}

func (p pass) refreshNeighbours(ctx context.Context, input *propagate.Pass) (err error) {
	own := input.Plan
	p.subscriber.follow(topic{aspect: neighbourSpecs, cluster: p.cluster})
	// In this order, a stack that is being scheduled is seen by one read or the other.
	if input.Reserved, err = p.reserved(ctx, own); err != nil {
		return err
	}
	var all v1alpha1.StackBindingList
	if err := p.fresh.List(ctx, &all, client.MatchingFields{bindings.ClusterField: p.cluster}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	settings := map[string]setting{}
	settingOf := func(namespace string) setting {
		if _, known := settings[namespace]; !known {
			// A namespace that cannot be read gives the narrowest access.
			tenant, _ := hub.TenantOf(ctx, p.client, namespace, p.Namespace)
			access := own.Access
			access.Confined = !tenant.ClusterAccess
			settings[namespace] = setting{catalog: input.Catalog, access: access}
		}
		return settings[namespace]
	}
	p.plans.refresh(ctx, all.Items, settingOf, own.Stack)
	return ctx.Err()
}

// reserved finds retired objects that are in the spec of a stack that has not been scheduled yet.
// Moving an object takes two edits, and they may be reconciled in either order.
func (p pass) reserved(ctx context.Context, own *plan.Plan) (map[plan.ID]types.NamespacedName, error) {
	var stacks v1alpha1.FederatedStackList
	if err := p.client.List(ctx, &stacks, client.MatchingFields{unscheduled: "true"}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
		return nil, err
	}
	reserved := map[plan.ID]types.NamespacedName{}
	for i := range stacks.Items {
		stack := &stacks.Items[i]
		key := client.ObjectKeyFromObject(stack)
		if key == own.Stack {
			continue
		}
		objects, open := plan.Foreseen(stack)
		tenant, _ := hub.TenantOf(ctx, p.client, key.Namespace, p.Namespace) // With an error, it has no access.
		for _, node := range own.Retire {
			assumed := node.ID
			assumed.Namespace = cmp.Or(assumed.Namespace, key.Namespace)
			if objects.Has(assumed) || open && (tenant.ClusterAccess || node.ID.Namespace == key.Namespace) {
				reserved[node.ID] = key
			}
		}
	}
	return reserved, nil
}
