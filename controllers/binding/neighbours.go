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
	options := []client.ListOption{client.MatchingFields{bindings.ClusterField: p.cluster}, client.UnsafeDisableDeepCopy}
	if retiring {
		p.subscriber.follow(topic{aspect: neighbourSpecs, cluster: p.cluster})
		// In this order, a stack that is being scheduled is seen by one read or the other.
		if input.Reserved, err = p.reserved(ctx, own); err != nil {
			return false, err
		}
	} else {
		// A cycle that is missed now is found by the other stack on it, which wakes this one.
		options = append(options, client.DisableReadYourWritesConsistency)
	}
	var all v1alpha1.StackBindingList
	if err := p.client.List(ctx, &all, options...); err != nil {
		return false, err
	}
	settings := map[string]setting{}
	settingOf := func(namespace string) setting {
		if _, known := settings[namespace]; !known {
			// A namespace that cannot be read gives the narrowest access.
			tenant, _ := hub.TenantOf(ctx, p.client, namespace, p.namespace)
			access := own.Access
			access.Confined = !tenant.ClusterAccess
			settings[namespace] = setting{catalog: input.Catalog, access: access}
		}
		return settings[namespace]
	}
	return p.plans.among(ctx, all.Items, settingOf, own, func(neighbours *plan.Neighbours) {
		cycles := neighbours.Cycles(own)
		input.Cycles = cycles.Paths
		p.setCycle(p.task, cycles.Stacks)
		if !retiring {
			return
		}
		input.Dependents = neighbours.Dependents(own)
		input.Heirs = map[plan.ID]types.NamespacedName{}
		for _, node := range own.Retire {
			if heir, found := neighbours.Heir(node.ID); found {
				input.Heirs[node.ID] = heir
			}
		}
	}), nil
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
		content, err := plan.Compile(stack)
		if err != nil || key == own.Stack {
			continue
		}
		objects := content.Objects(nil)
		for _, node := range own.Retire {
			assumed := node.ID
			assumed.Namespace = cmp.Or(assumed.Namespace, key.Namespace)
			if objects.Has(assumed) {
				reserved[node.ID] = key
			}
		}
	}
	return reserved, nil
}
