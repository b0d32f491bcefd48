package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/core/plan"
)

// outputState is the last evaluation of an output. It stands for as long as the output, its object and the user do.
type outputState struct {
	output plan.PlacedOutput
	live   *unstructured.Unstructured
	user   string

	result decide.OutputResult
	known  bool
	// retryAt is set if the user's right to read the object is to be checked again. No event says when that changes.
	retryAt time.Time
}

// evaluateOutputs must not be called with the Applier's lock, since it may ask the cluster.
func (a *Applier) evaluateOutputs(ctx context.Context, input *Input, objects map[plan.ID]decide.Observed) decide.OutputResults {
	user, _ := ImpersonatedUser(a.cluster, input.Plan)
	before, now := a.outputs, a.timers.Clock.Now()
	a.outputs = nil
	return decide.EvaluateOutputs(input.Plan, objects, func(output plan.PlacedOutput, observed decide.Observed) (decide.OutputResult, bool) {
		last := before[output.OutputName]
		state := last
		if last.output.Output != output.Output || last.output.Node != output.Node || last.live != observed.Live || last.user != user || !last.retryAt.IsZero() && !now.Before(last.retryAt) {
			state = outputState{output: output, live: observed.Live, user: user, known: true}
			switch value, err := input.CEL.ValueOf(output, observed.Live); {
			case errors.Is(err, expr.ErrDeferred):
				return decide.OutputResult{}, false
			case err == nil:
				state.result.Value = value
			case !errors.Is(err, expr.ErrMissing):
				state.result.Error = err.Error()
			}
			if user != "" && !state.showsNoMoreThan(last) {
				a.checkReadAccess(ctx, input, &state)
			}
		}
		if a.outputs == nil {
			a.outputs = map[plan.OutputName]outputState{}
		}
		a.outputs[output.OutputName] = state
		return state.result, state.known
	})
}

// showsNoMoreThan reports whether the same user has been allowed to see the same result of the same object.
func (s outputState) showsNoMoreThan(last outputState) bool {
	return last.user == s.user && last.retryAt.IsZero() && last.output.Node.ID == s.output.Node.ID &&
		last.result.Error == s.result.Error && bytes.Equal(last.result.Value, s.result.Value)
}

// checkReadAccess withholds a result unless the stack's own user may read the object. The watch has the hub's rights.
func (a *Applier) checkReadAccess(ctx context.Context, input *Input, state *outputState) {
	node := state.output.Node
	switch err := a.readAs(ctx, state.user, node, input); {
	case err == nil:
		return
	case apierrors.IsForbidden(err):
		state.result = decide.OutputResult{Error: fmt.Sprintf("%s may not get %s: grant it that right", state.user, node.ID)}
	default:
		a.cluster.ReportError(err)
		state.result, state.known = decide.OutputResult{}, false
	}
	state.retryAt = a.timers.Clock.Now().Add(a.timers.PollInterval)
}

func (a *Applier) readAs(ctx context.Context, user string, node *plan.Node, input *Input) error {
	resource, err := resourceInAnyVersion(node, input.Catalog)
	if err != nil {
		return err
	}
	client, err := a.cluster.Impersonate(user)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.timers.ProbeTimeout)
	defer cancel()
	_, err = client.Resource(resource.GroupVersionResource).Namespace(node.ID.Namespace).Get(ctx, node.ID.Name, metav1.GetOptions{})
	return err
}
