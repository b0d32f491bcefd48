package binding

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
)

// valueState is what lasts from one sync to the next for a binding that has outputs or inputs.
type valueState struct {
	flapping flapLimiter
	// detailsSince is since when the status has been out of date in its details alone, or zero.
	detailsSince time.Time
	// restored says whether the binding had values when it was first synced. It is nil until then.
	restored *bool
}

func (s *bindingSync) valueState() *valueState {
	if s.state.values == nil {
		s.state.values = &valueState{flapping: newFlapLimiter(s.controller.options.Timers)}
	}
	return s.state.values
}

// prepareInputs does the part of the resolve step that comes before a decision: it records the new values that the hub
// has. It returns the item to go on with.
func (s *bindingSync) prepareInputs(ctx context.Context, item *syncer.WorkItem) (*syncer.WorkItem, error) {
	if item.Plan == nil || len(item.Plan.Inputs) == 0 || len(item.Plan.RenderErrors) > 0 {
		return item, nil
	}
	resolver := s.inputResolver(ctx)
	resolver.MayBeRestoring = s.mayBeRestoring(item.Plan)
	s.resolutions = resolver.FromHub(ctx, false)
	s.hub.UseResolutions(s.resolutions)
	switch recorded, err := s.recordResolutions(ctx, item.Plan, s.resolutions); {
	case err != nil:
		return nil, err
	case recorded:
		return s.hub.ForBinding(ctx, s.binding, s.stack)
	}
	// This puts back what someone has deleted from the hub.
	return item, s.saveValues(ctx, s.hub.Values().Stored())
}

// mayBeRestoring is true for a while after a binding has been created with values already on it.
func (s *bindingSync) mayBeRestoring(current *plan.Plan) bool {
	state, timers := s.valueState(), s.controller.options.Timers
	if state.restored == nil {
		state.restored = new(current.Values != nil)
	}
	left := timers.RejoinGrace - timers.Clock.Since(s.binding.CreationTimestamp.Time)
	if !*state.restored || left <= 0 {
		return false
	}
	s.request.RetryAfter(left)
	return true
}

func (s *bindingSync) inputResolver(ctx context.Context) *inputs.Resolver {
	resolver := s.hub.InputResolver(ctx, s.binding)
	resolver.MayChange = s.mayChange
	return resolver
}

// mayChange counts a change of a value, unless that has to wait.
func (s *bindingSync) mayChange(key string) bool {
	delay := s.valueState().flapping.admit(key)
	s.request.RetryAfter(delay)
	return delay == 0
}

func (s *bindingSync) recordResolutions(ctx context.Context, current *plan.Plan, resolutions inputs.Resolutions) (recorded bool, err error) {
	changed := resolutions.Changed()
	if len(changed) == 0 {
		return false, nil
	}
	for _, resolution := range resolutions {
		// The expressions of the changed ones may have used up this sync's share.
		if resolution.Deferred {
			s.request.RetryAfter(time.Millisecond)
		}
	}
	return true, s.writeValues(ctx, s.hub.Values().With(changed, current))
}

func (s *bindingSync) writeValues(ctx context.Context, record inputs.Record) error {
	if err := s.saveValues(ctx, record.Stored()); err != nil {
		return err
	}
	return s.patchRecord(ctx, record.Store)
}

func (s *bindingSync) saveValues(ctx context.Context, values []*plan.Value) error {
	stack := bindings.StackOf(s.binding)
	for _, value := range values {
		s.hub.TrackValue(stack, value.Hash())
		if err := s.controller.options.Revisions.SaveValue(ctx, stack, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *bindingSync) hashKey(ctx context.Context) inputs.KeyGetter {
	return func() ([]byte, error) { return s.controller.options.Revisions.HashKey(ctx) }
}

// advanceInputs does the part of the resolve step that follows a decision: it records the new values from within the
// plan. It returns true if it has, and another sync follows.
func (s *bindingSync) advanceInputs(ctx context.Context, current *plan.Plan, report decide.Report) (recorded bool, err error) {
	if len(report.ChangedInputs) == 0 {
		return false, nil
	}
	resolutions, err := s.inputResolver(ctx).FromReport(ctx, report, s.hashKey(ctx))
	if err != nil {
		return false, err
	}
	if recorded, err = s.recordResolutions(ctx, current, resolutions); recorded {
		s.request.RetryAfter(time.Millisecond)
	}
	return recorded, err
}

// valueWarnings returns the warnings about a plan's outputs and inputs.
func (s *bindingSync) valueWarnings(current *plan.Plan, report decide.Report, published inputs.Published) []v1alpha1.Warning {
	if len(current.Inputs)+len(current.Outputs) == 0 {
		s.state.values = nil
		return nil
	}
	flapping := s.valueState().flapping
	s.request.RetryAfter(flapping.forgetCalm())
	warnings := slices.Concat(published.Warnings, inputs.Warnings(current, report, s.resolutions, flapping.isFlapping))
	if flapping.isFlapping(outputsKey) {
		warnings = append(warnings, v1alpha1.Warning{Reason: inputs.ReasonValueFlapping, Message: "an output changes so often that its changes are delayed"})
	}
	return warnings
}

// outputsKey stands for all of a binding's outputs, which are written together. No input has it.
const outputsKey = ""

// delaysValues reports whether a status is to wait because all that is new in it are outputs that flap, or the details
// of a list. Each cluster of a fleet sees those change with every other.
func (s *bindingSync) delaysValues(current *plan.Plan, status v1alpha1.StackBindingStatus) bool {
	state, last := s.state.values, s.binding.Status
	if state == nil {
		return false
	}
	since := state.detailsSince
	state.detailsSince = time.Time{}
	withLastOutputs := status
	withLastOutputs.Outputs, withLastOutputs.SensitiveOutputs = last.Outputs, last.SensitiveOutputs
	switch isList := func(on plan.Dependency) bool { return on.Input.IsList }; {
	case !bindings.DiffersOnlyInDetails(last, withLastOutputs):
		return false
	case !bindings.DiffersOnlyInDetails(last, status):
		return !s.mayChange(outputsKey)
	case !slices.ContainsFunc(current.Inputs, isList), equality.Semantic.DeepEqual(last, status):
		return false
	}
	timers := s.controller.options.Timers
	if since.IsZero() {
		since = timers.Clock.Now()
	}
	left := timers.WaitingDebounce + time.Duration(s.stack.Status.Summary.Total)*timers.StatusDebouncePerCluster - timers.Clock.Since(since)
	if left > 0 {
		state.detailsSince = since
		s.request.RetryAfter(left)
	}
	return left > 0
}

// forgetUnusedValues drops the values that the cluster no longer has, so that the hub can delete them.
func (s *bindingSync) forgetUnusedValues(ctx context.Context, current *plan.Plan, report decide.Report) error {
	if current.Leaving || len(current.RenderErrors)+len(s.hub.LostRevisions()) > 0 {
		return nil
	}
	next, changed := s.hub.Values().Trimmed(current, report.ValuesInUse)
	if !changed {
		return nil
	}
	return s.writeValues(ctx, next)
}
