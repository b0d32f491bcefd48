package inputs

import (
	"cmp"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// The reasons of the warnings about values.
const (
	// ReasonInputKept is for an input that keeps a value which its output no longer gives.
	ReasonInputKept = "InputKeepsLastValue"
	// ReasonInputIncomplete is for a list that lacks a cluster.
	ReasonInputIncomplete = "InputIncomplete"
	// ReasonValueFlapping is for a value that changes so often that its changes are delayed.
	ReasonValueFlapping = "ValueFlapping"
	// ReasonOutputFailed is for an output whose expression fails, or whose value is too large.
	ReasonOutputFailed = "OutputFailed"
	// ReasonOutputMatchesNoObject is for an output of a ready member that has no object to read in a cluster.
	ReasonOutputMatchesNoObject = "OutputMatchesNoObject"
)

// Statuses returns status.inputs for a binding whose plan was decided with some resolutions.
func Statuses(binding *v1alpha1.StackBinding, p *plan.Plan, resolutions Resolutions) (statuses []v1alpha1.InputStatus) {
	metAt := map[[2]string]string{}
	for _, last := range binding.Status.Inputs {
		metAt[[2]string{last.Member, last.Name}] = last.Revision
	}
	for _, on := range p.Inputs {
		input := on.Input
		status := v1alpha1.InputStatus{Member: input.Member, Name: input.Name, From: input.From()}
		if value := p.Values.Of(input); value != nil {
			status.Clusters, status.Preview, status.Sensitive = clustersOfValue(value, binding.Spec.Cluster), value.Preview(), value.Sensitive()
		}
		if on.Location == plan.OnHub {
			status.Revision = metAt[[2]string{input.Member, input.Name}]
			if resolutions[input.Key].Met {
				status.Revision = binding.Spec.Assignment.Revision
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func clustersOfValue(value *plan.Value, own string) string {
	if len(value.Sources) == 0 {
		return "no cluster"
	}
	names := make([]string, len(value.Sources))
	for i, source := range value.Sources {
		names[i] = cmp.Or(source.Cluster, own)
	}
	return text.List(names)
}

// Describe words the status of an input for people.
func Describe(status v1alpha1.InputStatus) string {
	subject := "input " + status.Name
	switch {
	case status.Clusters == "":
		return subject + " waits for " + status.From
	case status.Sensitive:
		subject += " = (sensitive)"
	default:
		subject += " = " + cmp.Or(status.Preview, "(not valid)")
	}
	return subject + ", from " + status.From + " in " + status.Clusters
}

// Warnings returns those about the inputs of a plan. isFlapping says whether the changes of the input with a key are delayed.
func Warnings(p *plan.Plan, report decide.Report, resolutions Resolutions, isFlapping func(key string) bool) (warnings []v1alpha1.Warning) {
	for _, on := range p.Inputs {
		input, resolution := on.Input, Resolution{}
		if on.Location == plan.OnHub {
			resolution.Warnings = slices.Clip(resolutions[input.Key].Warnings)
		} else if result, known := report.Outputs[input.Output]; known && result.Value == nil && result.Error == "" && p.Values.Of(input) != nil {
			resolution.warn(ReasonInputKept, keptMessage("its last value", []string{"this cluster"}, nil))
		}
		if isFlapping(input.Key) {
			resolution.warn(ReasonValueFlapping, "changes so often that its changes are delayed")
		}
		for _, warning := range resolution.Warnings {
			warning.Member, warning.Message = input.Member, on.String()+" "+warning.Message
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
