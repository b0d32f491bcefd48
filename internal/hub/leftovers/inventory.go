package leftovers

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/scheduler"
)

// inventory is the objects that one stack may have in one cluster. The zero value is that of a stack that is not in the cluster.
type inventory struct {
	// unknown is true when the objects cannot be determined, or are about to change. Then none of the stack's objects is a leftover.
	unknown bool
	// fromBinding is true when the stack has a binding for the cluster, and objects was read from it.
	fromBinding bool
	objects     sets.Set[plan.ID]
	// hasCharts is true if the object may be a chart's, and keepsCharts if a chart has onRemoval: Keep. No revision can
	// tell, since it does not know all objects of a chart.
	hasCharts, keepsCharts bool
}

// isLeftover is true only if it is certain that the stack will neither apply nor prune an object that it has claimed.
func (i inventory) isLeftover(object Leftover) bool {
	awaitsHandover := i.fromBinding && object.handedOver
	return !i.unknown && !awaitsHandover && !i.objects.Has(object.id())
}

// inventoryReader reads from the hub the inventories of stacks in one cluster.
type inventoryReader struct {
	hub             client.Client
	systemNamespace string
	cluster         scheduler.Cluster
	revisions       *revisionstore.Store
}

// read returns an unknown inventory along with any error.
func (r *inventoryReader) read(ctx context.Context, owner plan.Owner) (inventory, error) {
	// A KubeFed federated object has no inventory.
	if owner.IsFederated() {
		return inventory{unknown: true}, nil
	}
	result, err := r.readStack(ctx, owner.Key())
	if err != nil {
		return inventory{unknown: true}, fmt.Errorf("reading the inventory of stack %s: %w", owner.Key(), err)
	}
	return result, nil
}

func (r *inventoryReader) readStack(ctx context.Context, key types.NamespacedName) (inventory, error) {
	stack := &v1alpha1.FederatedStack{}
	if err := r.hub.Get(ctx, key, stack); err != nil {
		return inventory{}, client.IgnoreNotFound(err)
	}
	binding := &v1alpha1.StackBinding{}
	err := r.hub.Get(ctx, bindings.Key(key, r.cluster.Name), binding)
	if apierrors.IsNotFound(err) {
		// A stack that is placed here may be about to get its binding, as in the middle of a restore.
		return inventory{unknown: plan.MayBePlaced(&stack.Spec, "", r.cluster)}, nil
	}
	if err != nil {
		return inventory{}, err
	}
	if bindings.WhyUnscheduled(stack) != "" {
		return inventory{unknown: true}, nil
	}

	assignments := slices.Clone(binding.Spec.Previous)
	if binding.Spec.Assignment != nil {
		assignments = append(assignments, *binding.Spec.Assignment)
	}
	objects := sets.New[plan.ID]()
	hasCharts := false
	for _, assignment := range assignments {
		revision, err := r.revisions.Open(ctx, key, assignment.Revision)
		if err != nil {
			return inventory{}, fmt.Errorf("revision %d: %w", assignment.Number, err)
		}
		objects, hasCharts = objects.Union(revision.Objects(assignment.Omit)), hasCharts || len(revision.ChartGroups(assignment.Omit)) > 0
	}
	opened, err := renders.Open(binding, nil, r.revisions.RenderOpener(ctx, key))
	switch {
	case err != nil:
		return inventory{}, err
	case len(opened.Lost) > 0:
		return inventory{}, fmt.Errorf("render %s of a chart cannot be read", opened.Lost[0].Hash)
	// The charts have yet to be rendered, or the controller has yet to recover a record that was lost.
	case hasCharts && len(opened.InUse) == 0:
		return inventory{unknown: true}, nil
	}
	for _, render := range opened.InUse {
		objects = objects.Union(render.Objects())
	}
	for _, id := range objects.UnsortedList() {
		// A revision does not know which kinds are cluster-scoped, so each object is listed with and without a namespace.
		objects.Insert(plan.ID{GroupKind: id.GroupKind, Name: id.Name})
	}
	keepsCharts := slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool {
		return member.Chart != nil && member.OnRemoval == v1alpha1.RemovalKeep
	})
	return inventory{fromBinding: true, objects: objects, hasCharts: hasCharts, keepsCharts: keepsCharts}, nil
}

// anyRevisionKeeps reports whether any stored revision of a stack would keep an object on removal. The object itself
// cannot tell, because restoring a cluster from a backup also removes the label that marked it as kept.
func (r *inventoryReader) anyRevisionKeeps(ctx context.Context, stack types.NamespacedName, id plan.ID) (bool, error) {
	hashes, err := storedRevisionHashes(ctx, r.hub, r.systemNamespace, stack)
	if err != nil {
		return false, fmt.Errorf("listing the revisions of stack %s: %w", stack, err)
	}
	for _, hash := range hashes {
		revision, err := r.revisions.Open(ctx, stack, hash)
		if err != nil {
			return false, fmt.Errorf("reading a revision of stack %s: %w", stack, err)
		}
		if revision.Keeps(id) {
			return true, nil
		}
	}
	return false, nil
}
