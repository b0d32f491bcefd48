package decide

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// decideImmutable is for content that is valid, but changes a field that cannot be updated.
func (d *decision) decideImmutable(node *plan.Node, observed Observed) objectStatus {
	if !MayRecreate(node, observed.Live, observed.Ownership) {
		verb := Update
		if observed.Failure.Verb == Repair {
			verb = Repair
		}
		return d.act(Action{Verb: verb, Node: node, AddJobFinalizer: node.JobRunHash != ""}, "")
	}
	if _, finished := health.JobFinished(observed.Live); node.JobRunHash != "" && !finished {
		return waiting("the earlier run of "+node.ID.String(), "has not finished")
	}
	if d.snapshot.Suspended {
		return statusOf(node, v1alpha1.StateSuspended, "has to be recreated")
	}
	action := Action{Verb: Delete, Node: node, Live: observed.Live}
	if takesOverPods(node, observed.Live) {
		action.Node = new(*node)
		action.Node.Policy.DeleteOptions.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	// This bypasses act, because the backoff of the failed update must not delay the delete.
	if !observed.InFlight && !d.deniedByStaleProtection(action) {
		d.actions = append(d.actions, action)
	}
	return progressing(node, "is being recreated")
}

// MayRecreate reports whether an object may be deleted and created again. Recreating never deletes volume claims, or
// what a removal would keep, except for a Job: that has no data, and is replaced for every run.
func MayRecreate(node *plan.Node, live *unstructured.Unstructured, owned ownership.Status) bool {
	return node.Policy.Recreate && !deletesClaims(node, live) && (node.ID.GroupKind == plan.JobKind || ownership.MayDelete(owned, node.Policy.Removal))
}

func isStatefulSet(node *plan.Node) bool {
	return node.ID.GroupKind == schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
}

// takesOverPods reports whether a new StatefulSet can carry on with the pods of the live one. A pod's labels, host name
// and claims are set when it is created.
func takesOverPods(node *plan.Node, live *unstructured.Unstructured) bool {
	identity := func(set *unstructured.Unstructured) []any {
		spec := tree.Object(set.Object, "spec")
		var claims []string
		for _, template := range tree.Objects(spec, "volumeClaimTemplates") {
			claims = append(claims, tree.String(template, "metadata", "name"))
		}
		slices.Sort(claims)
		return []any{tree.Object(spec, "selector", "matchLabels"), tree.Objects(spec, "selector", "matchExpressions"), tree.String(spec, "serviceName"), claims}
	}
	return isStatefulSet(node) && reflect.DeepEqual(identity(node.Object), identity(live))
}

// MayHaveOrphans reports whether an object may have been deleted without its pods, to be recreated.
func MayHaveOrphans(node *plan.Node) bool {
	return isStatefulSet(node) && slices.ContainsFunc(slices.Collect(node.Versions), func(version *plan.Node) bool { return version.Policy.Recreate })
}

// pruneOrphans deletes what a StatefulSet has left, when the StatefulSet itself would be deleted.
func (d *decision) pruneOrphans(node *plan.Node, hasTurn bool) (status objectStatus, gone bool) {
	_, hasNextOwner := d.snapshot.NextOwners[node.ID]
	wait := cmp.Or(d.snapshot.Reserved[node.ID], d.snapshot.Holds[node.ID].Message)
	orphans := slices.DeleteFunc(slices.Clone(d.snapshot.Objects[node.ID].Orphans), func(orphan *unstructured.Unstructured) bool {
		return orphan.GetDeletionTimestamp() != nil
	})
	switch {
	case hasNextOwner:
		// That owner's StatefulSet adopts them.
		return status, true
	case !hasTurn:
		return status, false
	case d.snapshot.Unreadable != "":
		return progressing(node, "has pods that are not removed, because "+d.snapshot.Unreadable), false
	case wait != "":
		return progressing(node, wait), false
	case len(orphans) == 0:
		return progressing(node, "has pods that are being deleted"), false
	}
	return d.act(Action{Verb: Delete, Node: node, Orphans: orphans}, "is being removed"), false
}

// deletesClaims reports whether a StatefulSet's volume claims would be deleted together with it.
func deletesClaims(node *plan.Node, live *unstructured.Unstructured) bool {
	if !isStatefulSet(node) || takesOverPods(node, live) || len(tree.Objects(live.Object, "spec", "volumeClaimTemplates")) == 0 {
		return false
	}
	return tree.String(live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

// RecreateAdvice says what a user can do about an update or a repair that changes an immutable field. It is empty if
// the object will be recreated, and never advises anything that would delete data.
func RecreateAdvice(action Action, owned ownership.Status, updateErr error) string {
	node, live := action.Node, action.Live
	undo := "undo the change"
	if action.Verb == Repair {
		undo = "put the cluster's value into the template, or list the field in ignoreFields"
	}
	switch {
	case MayRecreate(node, live, owned):
		return ""
	case node.ID.GroupKind == plan.CRDKind && strings.Contains(updateErr.Error(), "status.storedVersions"):
		return "keep the version, with served: false, until its objects are migrated and it has left status.storedVersions"
	case plan.KeptByDefault(node.ID.GroupKind):
		return "replacing it would delete its data, so " + undo
	case deletesClaims(node, live):
		return "replacing it would delete its volume claims, so " + undo + ", and set whenDeleted: Retain before you make it again"
	case node.ID.GroupKind != plan.JobKind && !ownership.MayDelete(owned, node.Policy.Removal):
		return "it is kept on removal, so it is never replaced: " + undo + ", or give it a new name"
	case !apicatalog.IsBuiltInGroup(node.ID.Group):
		return "replacing it may delete the data that its controller keeps, so " + undo
	case ownership.HasForeignData(node, live):
		return "replacing it would delete data that others have added, so " + undo
	case takesOverPods(node, live):
		return "set recreate: true to replace it; its pods keep running, and existing volume claims stay as they are"
	}
	return "set recreate: true to replace it"
}
