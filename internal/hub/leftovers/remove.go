package leftovers

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// Remove deletes the object if its stack would have by default, and otherwise marks it as kept. The outcome is a
// phrase to print after the object's name.
func (l Leftover) Remove(ctx context.Context) (outcome string, err error) {
	// The stack may have changed while the user was asked to confirm, so its inventory is read again.
	inventory, err := l.inventories.read(ctx, l.claimant.Owner)
	if err != nil {
		return "", err
	}
	if !inventory.isLeftover(l) {
		return "skipped: its stack manages it again", nil
	}
	stackKeepsIt := false
	if inventory.fromBinding {
		stackKeepsIt, err = l.inventories.anyRevisionKeeps(ctx, l.claimant.Owner.Key(), l.id())
		if err != nil {
			return "", err
		}
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		outcome, err = l.deleteOrKeep(ctx, stackKeepsIt || inventory.keepsCharts, inventory.hasCharts)
		return err
	})
	if apierrors.IsNotFound(err) {
		return "was already deleted", nil
	}
	return outcome, err
}

// deleteOrKeep acts on the object as it is now, and fails with a conflict if the object changes meanwhile.
func (l Leftover) deleteOrKeep(ctx context.Context, stackKeepsIt, stackHasCharts bool) (outcome string, err error) {
	live, err := l.resource.Get(ctx, l.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	status := ownership.StatusOf(live, l.claimant)
	if live.GetUID() != l.uid || status.State != ownership.Owned {
		return "skipped: its stack no longer owns it", nil
	}
	why := whyKeep(live, status, stackKeepsIt)
	if why == "" && l.id().GroupKind == plan.SecretKind && (stackHasCharts || live.GetLabels()[managedByLabel] == "Helm") {
		claims, err := l.volumeClaims.List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return "", fmt.Errorf("listing the volume claims that may need it: %w", err)
		}
		if len(claims.Items) > 0 {
			why = "it may be a chart's password for the data in a volume claim of its namespace"
		}
	}
	if why != "" {
		_, err := l.patch(ctx, ownership.Keep(live, l.claimant))
		return "marked as kept, not deleted: " + why, err
	}
	if ownership.HasJobFinalizer(live) {
		live, err = l.patch(ctx, ownership.RemoveJobFinalizer(live))
		if err != nil {
			return "", err
		}
	}
	return "deleted", l.resource.Delete(ctx, l.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &l.uid, ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
}

// whyKeep returns why an object must not be deleted, or "" if it may be. This is stricter than pruning, because the
// object's own onRemoval may be gone with its stack.
func whyKeep(live *unstructured.Unstructured, status ownership.Status, stackKeepsIt bool) string {
	switch {
	case stackKeepsIt:
		return "its stack has onRemoval: Keep for it"
	case plan.Content{Object: live}.AsksToBeKept():
		return "it is annotated to be kept"
	case status.HasOtherOwners:
		return "it has other owners"
	case !ownership.MayDelete(status, plan.DeleteIfCreated):
		return "its stack did not create it"
	case plan.KeptByDefault(plan.IDOf(live).GroupKind):
		return "deleting an object of this kind would also delete other objects or data"
	default:
		return ""
	}
}

func (l Leftover) patch(ctx context.Context, patch *ownership.MetadataPatch) (*unstructured.Unstructured, error) {
	encoded, err := patch.Encode()
	if err != nil {
		return nil, err
	}
	return l.resource.Patch(ctx, l.Name, types.MergePatchType, encoded, metav1.PatchOptions{FieldManager: l.claimant.FieldManager()})
}
