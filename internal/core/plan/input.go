package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/util/text"
)

// MaxInputBytes limits the value of one input as JSON, both before and after its expression.
const MaxInputBytes = 512 << 10

// Input is a compiled v1alpha1.Input.
type Input struct {
	// Member is the member that has the input.
	Member, Name string
	// Stack and Output name what it reads.
	Stack  types.NamespacedName
	Output OutputName
	// InOwnStack is true if Stack is the member's own.
	InOwnStack bool
	// IsList is true for the scope AllClusters.
	IsList bool
	// Program is nil if the input has no expression.
	Program *expr.ValueProgram
	// Key is the same for inputs that always have the same value. Bindings store it, so it must never change.
	Key string
}

// From names the output in a message.
func (i *Input) From() string {
	from := "output " + i.Output.Name + " of " + i.Output.Member
	if !i.InOwnStack {
		from += " of stack " + i.Stack.String()
	}
	return from
}

// stackOfInput returns the stack whose output an input of a stack reads.
func stackOfInput(own types.NamespacedName, input v1alpha1.Input) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(input.Namespace, own.Namespace), Name: cmp.Or(input.Stack, own.Name)}
}

// edgeOfInput is EdgesOf for one input.
func edgeOfInput(from MemberRef, input v1alpha1.Input, omit []string) MemberEdge {
	edge := MemberEdge{From: from, To: MemberRef{Stack: stackOfInput(from.Stack, input), Member: input.Member}, AllClusters: true}
	switch {
	case input.Scope == v1alpha1.ScopeAllClusters:
		edge.AnyRevision = true
	case edge.To.Stack == from.Stack:
		edge.AllClusters = slices.Contains(omit, input.Member)
	default:
		edge.PreferLocal = true
	}
	return edge
}

func (m *compiledMember) compileInputs(stack types.NamespacedName) error {
	for _, spec := range m.Inputs {
		input, err := compileInput(stack, m.Name, spec)
		if m.inputNamed(spec.Name) != nil {
			err = errors.New("another input has the same name")
		}
		if err != nil {
			return fmt.Errorf("input %s: %w", spec.Name, err)
		}
		m.inputs = append(m.inputs, input)
	}
	return nil
}

func compileInput(stack types.NamespacedName, member string, spec v1alpha1.Input) (input *Input, err error) {
	input = &Input{
		Member: member, Name: spec.Name, Stack: stackOfInput(stack, spec), Output: OutputName{Member: spec.Member, Name: spec.Output},
		IsList: spec.Scope == v1alpha1.ScopeAllClusters,
	}
	input.InOwnStack = input.Stack == stack
	input.Key = text.Hash(fmt.Appendf(nil, "%s %q %q %t %q", input.Stack, spec.Member, spec.Output, input.IsList, spec.Value))
	switch {
	case spec.Member == "" || spec.Output == "":
		return nil, errors.New("member and output are required")
	case spec.Stack == "" && !input.InOwnStack:
		return nil, errors.New("set stack too, since namespace is another one")
	case strings.TrimSpace(spec.Value) == "":
	default:
		if input.Program, err = expr.CompileValue(spec.Value, MaxInputBytes); err != nil {
			return nil, fmt.Errorf("value: %w", err)
		}
	}
	return input, stackID(input.Stack).validateName()
}

func stackID(stack types.NamespacedName) ID {
	return ID{GroupKind: StackKind, Namespace: stack.Namespace, Name: stack.Name}
}

// inputNamed returns nil if the member has none of that name.
func (m *compiledMember) inputNamed(name string) *Input {
	if i := slices.IndexFunc(m.inputs, func(input *Input) bool { return input.Name == name }); i >= 0 {
		return m.inputs[i]
	}
	return nil
}

// sourceOf returns the output that an input reads, or nil if that is not in the revision.
func (r *Revision) sourceOf(input *Input) *Output {
	if !input.InOwnStack {
		return nil
	}
	return r.Output(input.Output)
}

// prerequisitesOf returns the members of the stack that a member depends on, by dependsOn or by an input.
func (r *Revision) prerequisitesOf(member *compiledMember) []string {
	names := slices.Clip(member.DependsOn)
	for _, input := range member.inputs {
		if r.sourceOf(input) != nil {
			names = append(names, input.Output.Member)
		}
	}
	return names
}

// orderingEdges returns the members of the stack that a member follows as it would by dependsOn. A list is not among
// them, because it takes each cluster as it is.
func (m *compiledMember) orderingEdges() []string {
	names := slices.Clip(m.DependsOn)
	for _, input := range m.inputs {
		if input.InOwnStack && !input.IsList {
			names = append(names, input.Output.Member)
		}
	}
	return names
}

// inputDependencies returns a dependency for each input. omit has the members that are not placed in the cluster.
func (m *compiledMember) inputDependencies(stack types.NamespacedName, omit []string) (dependencies []Dependency) {
	for i, input := range m.inputs {
		dependency := Dependency{Location: InStack, Member: input.Output.Member, Until: v1alpha1.LevelReady, Input: input}
		if edge := edgeOfInput(MemberRef{Stack: stack}, m.Inputs[i], omit); edge.AllClusters {
			dependency.Location, dependency.Target = OnHub, stackID(input.Stack)
			dependency.AllClusters, dependency.AnyRevision = true, edge.AnyRevision
		}
		dependencies = append(dependencies, dependency)
	}
	return dependencies
}

// inputKeys returns the keys of the inputs of all members except the omitted ones.
func (r *Revision) inputKeys(omit []string) (keys sets.Set[string]) {
	for _, member := range r.members {
		if len(member.inputs) == 0 || slices.Contains(omit, member.Name) {
			continue
		}
		if keys == nil {
			keys = sets.New[string]()
		}
		for _, input := range member.inputs {
			keys.Insert(input.Key)
		}
	}
	return keys
}
