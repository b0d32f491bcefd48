package decide

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// TenantNamespaceManager is the field manager that creates a stack's namespace where it is missing. Such a Namespace
// has no claim, so this is what tells it from someone else's, and it must never change.
const TenantNamespaceManager = "fedstack-controller"

// reasonNamespaceNotOwned warns that labels or annotations are not applied to a Namespace.
const reasonNamespaceNotOwned = "NamespaceNotOwned"

// checkUnclaimedNamespace is checkOwnership for an existing Namespace that an Exclusive member lists. One that
// FedStack created is claimed if the member has anything to set on it. Any other is used as it is.
func (d *decision) checkUnclaimedNamespace(node *plan.Node, observed Observed) (status objectStatus, readOnly bool) {
	isOurs := !observed.Ownership.HasOtherOwners && len(ownership.KeptClaims(observed.Live)) == 0 && isTenantNamespace(observed.Live)
	setsAnything := len(unsetMetadata(node.Object, &unstructured.Unstructured{})) > 0
	if isOurs && setsAnything && !node.Policy.LegacyRules && !d.plan.Owner.IsFederated() {
		return status, false
	}
	if unset := unsetMetadata(node.Object, observed.Live); len(unset) > 0 {
		why := observed.Ownership.OwnerMessage + ": set ownership: Shared to apply"
		switch {
		case isOurs:
			why = "is not changed by an upgrade: the stack's next revision applies"
		case observed.Ownership.Exclusive:
			why = observed.Ownership.OwnerMessage + ", so this stack does not apply"
		}
		d.report.Warnings = append(d.report.Warnings, v1alpha1.Warning{
			Reason: reasonNamespaceNotOwned, Member: node.Member,
			Message: fmt.Sprintf("%s %s its labels and annotations (%s)", node.ID, why, node.Redact(text.List(unset), nil)),
		})
	}
	return statusFromHealth(node, health.Exists(observed.Live)), true
}

// isOnlyLabelled is true for a Namespace that checkUnclaimedNamespace had claimed. The stack has neither created nor
// adopted it, so it is never deleted.
func isOnlyLabelled(node *plan.Node, observed Observed) bool {
	return node.ID.GroupKind == plan.NamespaceKind && node.Policy.Ownership == v1alpha1.OwnershipExclusive &&
		!observed.Ownership.Claim.Created && isTenantNamespace(observed.Live)
}

// isTenantNamespace reports whether FedStack created a Namespace. Whoever creates one owns the label with its name.
func isTenantNamespace(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(tree.Objects(live.Object, "metadata", "managedFields"), func(entry tree.Map) bool {
		ownsName := tree.Object(entry, "fieldsV1", "f:metadata", "f:labels", "f:"+corev1.LabelMetadataName) != nil
		return ownsName && entry["manager"] == TenantNamespaceManager
	})
}

// unsetMetadata returns the keys of the labels and annotations that a live object lacks, or has with other values.
func unsetMetadata(desired, live *unstructured.Unstructured) (keys []string) {
	for _, field := range []string{"labels", "annotations"} {
		wanted, has := tree.Object(desired.Object, "metadata", field), tree.Object(live.Object, "metadata", field)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			if has[key] != wanted[key] && key != corev1.LabelMetadataName {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
