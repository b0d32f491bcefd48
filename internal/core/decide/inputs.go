package decide

import (
	"encoding/json"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// NewValuePending is the detail of a wait for an input whose new value has yet to be recorded on the binding.
const NewValuePending = "has a new value, which is being recorded"

const lacksInputsDetail = "waits for the values of its inputs"

// OutputResult is what an output gives for its live object. Without a Value and an Error, its value is missing.
type OutputResult struct {
	Value     json.RawMessage
	Sensitive bool
	// Error says why the output can have no value as it is written. It quotes nothing sensitive.
	Error string
}

// OutputResults lacks the outputs that could not be evaluated yet.
type OutputResults map[plan.OutputName]OutputResult

// EvaluateOutputs evaluates the outputs of a plan. evaluate is called for each one that has an object, and returns false
// if its result is not known yet.
func EvaluateOutputs(p *plan.Plan, objects map[plan.ID]Observed, evaluate func(plan.PlacedOutput, Observed) (OutputResult, bool)) OutputResults {
	if len(p.Outputs) == 0 {
		return nil
	}
	results := make(OutputResults, len(p.Outputs))
	for _, output := range p.Outputs {
		result, known := OutputResult{}, true
		if output.Err != nil {
			result.Error = output.Err.Error()
		} else if output.Node != nil {
			observed := objects[output.Node.ID]
			// A hook that is not due counts as ready, even if the object with its name is someone else's.
			if observed.Presence == Present && (output.Node.Hook == nil || observed.Ownership.State == ownership.Owned) {
				result, known = evaluate(output, observed)
			}
			known = known && observed.Presence != Unknown
		}
		if result.Sensitive = output.Sensitive; known {
			results[output.OutputName] = result
		}
	}
	return results
}

// awaitLocalInput is for an input whose producer is in the plan, and ready. It is met once the plan has the value that the
// producer has now, so that no consumer is written with a value that is already outdated.
func (d *decision) awaitLocalInput(dependency plan.Dependency) (wait objectStatus, unmet bool) {
	input := dependency.Input
	result, known := d.snapshot.Outputs[input.Output]
	recorded := d.plan.Values.Of(input)
	wait = waiting(dependency.String(), "no value yet")
	switch {
	case !known:
		wait.state, wait.reason.Detail = v1alpha1.StateProgressing, "being read"
	case result.Error != "":
		wait.state, wait.reason.Detail = v1alpha1.StateFailed, result.Error
	case result.Value == nil:
		return wait, recorded == nil
	case recorded != nil && recorded.IsFrom([]plan.ClusterValue{{Value: result.Value}}, result.Sensitive):
		return wait, false
	default:
		wait.state, wait.reason.Detail = v1alpha1.StateProgressing, NewValuePending
		if !slices.Contains(d.report.ChangedInputs, input) {
			d.report.ChangedInputs = append(d.report.ChangedInputs, input)
		}
	}
	return wait, true
}

// updateInputs is for an object whose new content waits only for a newer revision of another stack. A changed input does
// not wait for that. It reports whether inputs are all that keeps the object from having its desired content.
func (d *decision) updateInputs(node *plan.Node, observed Observed) (isDesired bool) {
	next := node.WithNewestValues(observed.Applied)
	switch {
	case next != nil && next.Hash == node.Hash:
		return true
	case next != nil && next.JobRunHash == "":
		d.act(Action{Verb: Update, Node: next}, "")
	default:
		d.repairAppliedVersion(observed)
	}
	return false
}

// reportValues says which values the cluster's objects may have.
func (d *decision) reportValues() {
	d.report.Outputs = d.snapshot.Outputs
	if d.plan.Values == nil {
		return
	}
	for _, node := range slices.Concat(d.plan.Desired, d.plan.Prune) {
		for version := range node.Versions {
			if version.Values != nil && !slices.Contains(d.report.ValuesInUse, version.Values) && d.mayHave(version) {
				d.report.ValuesInUse = append(d.report.ValuesInUse, version.Values)
			}
		}
	}
}
