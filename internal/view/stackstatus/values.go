package stackstatus

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
)

// addValues gives a cluster's members their inputs. Outputs are left out unless asked for, since they tend to differ in
// every cluster, and no two clusters would then form a group.
func addValues(members []Member, stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding, withOutputs bool) {
	byName := make(map[string]*Member, len(members))
	for i := range members {
		byName[members[i].Name] = &members[i]
	}
	for _, input := range binding.Status.Inputs {
		if input.Revision == "" && input.Clusters == binding.Spec.Cluster && !withOutputs {
			input.Clusters = "the same cluster"
		}
		input.Revision = ""
		if member := byName[input.Member]; member != nil {
			member.Inputs = append(member.Inputs, input)
		}
	}
	if !withOutputs {
		return
	}
	for _, status := range slices.Concat(binding.Status.Outputs, binding.Status.SensitiveOutputs) {
		output := Output{Name: status.Name, Sensitive: status.StoredAs != "", Missing: status.Missing, Error: status.Error}
		if status.Value != nil {
			output.Value = status.Value.Raw
		}
		if member := byName[status.Member]; member != nil {
			member.Outputs = append(member.Outputs, output)
		}
	}
	for _, spec := range stack.Spec.Members {
		for _, output := range spec.Outputs {
			if member := byName[spec.Name]; member != nil && bindings.OutputOf(&binding.Status, plan.OutputName{Member: spec.Name, Name: output.Name}) == nil {
				member.Outputs = append(member.Outputs, Output{Name: output.Name, Missing: true})
			}
		}
	}
}

// String words the output for people.
func (o Output) String() string {
	value := plan.ReadableJSON(plan.DecodeJSON(o.Value))
	switch {
	case o.Error != "":
		return "output " + o.Name + " has failed: " + o.Error
	case o.Sensitive:
		value = "(sensitive)"
	case o.Value == nil:
		return "output " + o.Name + " has no value yet"
	}
	if o.Missing {
		return "output " + o.Name + " is missing, and was " + value
	}
	return "output " + o.Name + " = " + value
}

// ValuesIn returns the members in a binding's cluster, with their inputs and outputs.
func ValuesIn(stack Stack, binding *v1alpha1.StackBinding) []Member {
	members := membersOf(binding, nil)
	addValues(members, stack.FederatedStack, binding, true)
	return members
}

// Values words the member's outputs and inputs for people.
func (m Member) Values() (lines []string) {
	for _, output := range m.Outputs {
		lines = append(lines, output.String())
	}
	for _, input := range m.Inputs {
		lines = append(lines, inputs.Describe(input))
	}
	return lines
}
