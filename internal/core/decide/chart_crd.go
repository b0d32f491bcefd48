package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// reasonCRDNotUpgraded warns that a chart runs with someone else's CRD, which lacks something that the chart's has.
const reasonCRDNotUpgraded = "CRDNotUpgraded"

// usesCRDAsItIs reports whether an entry of a chart's crds/ is in the cluster already, and is not the stack's to write.
// Many charts ship the same CRDs, so that is no conflict.
func usesCRDAsItIs(node *plan.Node, observed Observed) bool {
	owned := observed.Ownership
	switch {
	case !node.Policy.ChartCRD || observed.Presence != Present:
		return false
	case owned.State != ownership.Owned && owned.HasOtherOwners, storesNewerVersion(observed.Live, node.Object):
		return true
	case node.Policy.Ownership == v1alpha1.OwnershipAdopt:
		return false
	case owned.State == ownership.NotOwned:
		return true
	case owned.Claim.HandedOver && owned.Claim.Hash == "":
		// Its owner has gone, and may have had a newer one. Applying an older one would drop stored fields.
		_, wouldDrop := plan.CRDDifference(node.Object, observed.Live)
		return len(wouldDrop) > 0
	}
	return false
}

// storesNewerVersion reports whether a CRD has stored objects in a version that came after all of another's, as it has
// when a chart is rolled back. The cluster would refuse the older CRD, and the rollback would never end.
func storesNewerVersion(live, desired *unstructured.Unstructured) bool {
	return slices.ContainsFunc(tree.Strings(live.Object, "status", "storedVersions"), func(stored string) bool {
		return !slices.ContainsFunc(tree.Objects(desired.Object, "spec", "versions"), func(known tree.Map) bool {
			return version.CompareKubeAwareVersionStrings(tree.String(known, "name"), stored) >= 0
		})
	})
}

// useCRD returns the status of an object for which usesCRDAsItIs is true.
func (d *decision) useCRD(node *plan.Node, observed Observed) objectStatus {
	if lacks, _ := plan.CRDDifference(node.Object, observed.Live); len(lacks) > 0 && !storesNewerVersion(observed.Live, node.Object) {
		advice := "set ownership: Adopt to replace it"
		if observed.Ownership.HasOtherOwners {
			advice = "it " + observed.Ownership.OwnerMessage + ", so upgrade it there"
		}
		d.report.Warnings = append(d.report.Warnings, v1alpha1.Warning{
			Reason: reasonCRDNotUpgraded, Member: node.Member,
			Message: fmt.Sprintf("%s is used as it is (%s), and lacks the chart's %s", node.ID, advice, text.List(lacks)),
		})
	}
	exists := health.Exists(observed.Live)
	status := statusFromHealth(node, exists)
	status.applied = exists.State == health.Ready
	return status
}
