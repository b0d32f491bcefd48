package apply

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// Repair is a write that has undone what someone else did to an object.
type Repair struct {
	Node *plan.Node
	// Fields is empty if the object had been deleted.
	Fields []ownership.Drift
}

// overwritten returns the fields whose values an apply has changed, and that the owner did not have before it.
func (r request) overwritten(result written) []ownership.Drift {
	if r.Live == nil {
		return nil
	}
	return slices.DeleteFunc(ownership.Drifts(r.Node, r.Live, r.owner), func(drift ownership.Drift) bool {
		isRemoved := slices.ContainsFunc(result.removed, func(removed ownership.Drift) bool { return removed.Path == drift.Path })
		return !drift.Changed || isRemoved || isAsBefore(drift, r.Live, result.live, r.Node)
	})
}

// isAsBefore is true for a value that only looked changed, because the server stores it in another form.
func isAsBefore(drift ownership.Drift, before, after *unstructured.Unstructured, node *plan.Node) bool {
	if drift.Pointer == "" {
		return false
	}
	pointer := tree.ParsePointer(drift.Pointer)
	return reflect.DeepEqual(pointer.In(before.Object, node.Object.Object), pointer.In(after.Object, node.Object.Object))
}

// recordRepair returns the repair that an action amounts to, if any. An update is one too if the object had
// the desired content before: kubectl replace and kubectl rollout undo also change the claim.
func (s *objectState) recordRepair(action decide.Action, result actionResult, desiredHash string) (repair Repair, isRepair bool) {
	repair = Repair{Node: action.Node, Fields: result.removed}
	switch {
	case result.failure != nil:
		return repair, false
	case action.Verb == decide.Delete:
		s.wasCurrent = false
	case action.Verb == decide.Create:
		// A Job is expected to go, and is created again only to run again. Earlier content is created only as a repair.
		return repair, (s.wasCurrent || action.Node.Hash != desiredHash) && action.Node.JobRunHash == ""
	case action.Verb == decide.Reclaim && s.wasCurrent:
		repair.Fields = []ownership.Drift{{Path: "the stack's claim in .metadata.annotations", Changed: true}}
	case action.Verb == decide.Repair, action.Verb == decide.Update && s.wasCurrent:
		repair.Fields = slices.Concat(result.overwritten, result.removed)
	}
	repair.Fields = redactedDrifts(repair.Fields, action.Node, action.Live)
	return repair, len(repair.Fields) > 0
}
