package diff

import (
	"context"
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/syncinput"
)

// resolveInputs records on a predicted binding the values that the outputs have now, and returns the item with them.
// Those are the best guess at what the outputs will have once the stack is applied.
func (s predictedSource) resolveInputs(ctx context.Context, hub *syncinput.Sync, binding *v1alpha1.StackBinding, item *syncer.WorkItem) (*syncer.WorkItem, error) {
	viewpoint := binding
	if live := s.live[binding.Spec.Cluster]; bindings.Places(live, bindings.WholeStack) {
		viewpoint = live
	}
	for {
		resolutions, deferred := hub.InputResolver(ctx, viewpoint).FromHub(ctx, true), false
		for _, resolution := range resolutions {
			if resolution.Err != nil {
				return nil, fmt.Errorf("reading an input: %w", resolution.Err)
			}
			deferred = deferred || resolution.Deferred
		}
		changed := resolutions.Changed()
		if len(changed) == 0 {
			return item, ctx.Err()
		}
		record := hub.Values().With(changed, item.Plan)
		for _, value := range record.Stored() {
			s.revisions.unstored.Store(value.Hash(), value)
		}
		record.Store(binding)
		var err error
		if item, err = hub.ForBinding(ctx, binding, s.stack); err != nil || item.Plan == nil || !deferred {
			return item, err
		}
	}
}

// inputNotes says which value each input of a plan has, or waits for.
type inputNotes struct {
	plan     *plan.Plan
	statuses []v1alpha1.InputStatus
}

func (s predictedSource) inputNotes(cluster string, of *plan.Plan) inputNotes {
	return inputNotes{plan: of, statuses: inputs.Statuses(s.bindings[cluster], of, nil)}
}

// ofObject describes the inputs that go into an object. For a chart, those are all of its member's.
func (n inputNotes) ofObject(id plan.ID) (notes []string) {
	if !n.plan.IsDesired(id) {
		return nil
	}
	node := n.plan.Node(id)
	for _, status := range n.statuses {
		if status.Member == node.Member && (node.Render != nil || node.Policy.Placeholder || slices.Contains(node.InputNames(), status.Name)) {
			notes = append(notes, inputs.Describe(status))
		}
	}
	return notes
}

// ofMembers describes the inputs of one member, or for the empty name those of all.
func (n inputNotes) ofMembers(name string) (notes []string) {
	for _, status := range n.statuses {
		if name == "" || status.Member == name {
			notes = append(notes, status.Member+": "+inputs.Describe(status))
		}
	}
	return notes
}

// inputFailures says which members have inputs that do not fit.
func inputFailures(of *plan.Plan) (warnings []string) {
	for _, member := range of.Members {
		if member.InputErr != nil {
			warnings = append(warnings, fmt.Sprintf("member %s will fail: %v", member.Name, member.InputErr))
		}
	}
	return warnings
}

// uncertainInputs names the inputs whose producers the stack's own change affects.
func (s predictedSource) uncertainInputs(cluster string, of *plan.Plan) (warnings []string) {
	live := s.live[cluster]
	if len(of.Inputs) == 0 || !bindings.Places(live, bindings.WholeStack) {
		return nil
	}
	before, beforeErr := s.revisions.predicted.Open(live.Spec.Assignment.Revision)
	after, afterErr := s.revisions.predicted.Open(s.bindings[cluster].Spec.Assignment.Revision)
	if beforeErr != nil || afterErr != nil {
		return nil // The plan was rendered from them.
	}
	for _, on := range of.Inputs {
		if input := on.Input; input.InOwnStack && of.Values.Of(input) != nil && before.OutputDigest(input.Output) != after.OutputDigest(input.Output) {
			warnings = append(warnings, fmt.Sprintf("member %s: this change may give %s another value, and the comparison uses the one that it has now", input.Member, on))
		}
	}
	return warnings
}
