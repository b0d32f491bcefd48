package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// withValues gives each assignment the newest values. An object may still have earlier ones, which must be known for
// its repair and its removal. So an assignment is added once more for each earlier set that makes a difference to it.
func (in RenderInput) withValues() RenderInput {
	if len(in.Values) == 0 {
		return in
	}
	var previous []AssignedRevision
	if in.Current != nil {
		versions := versionsOf(*in.Current, in.Values)
		in.Current, previous = &versions[0], versions[1:]
	}
	for _, assigned := range in.Previous {
		previous = append(previous, versionsOf(assigned, in.Values)...)
	}
	in.Previous = previous
	return in
}

func versionsOf(assigned AssignedRevision, newestFirst []*ValueSet) (versions []AssignedRevision) {
	keys, seen := sets.List(assigned.Content.inputKeys(assigned.Omit)), sets.New[string]()
	if len(keys) == 0 || assigned.Skipped {
		return []AssignedRevision{assigned}
	}
	for age, values := range newestFirst {
		var hashes []string
		for _, key := range keys {
			if value := values.ByKey[key]; value != nil {
				hashes = append(hashes, key, value.Hash())
			}
		}
		if identity := strings.Join(hashes, " "); age == 0 || identity != "" && !seen.Has(identity) {
			seen.Insert(identity)
			assigned.values = values
			versions = append(versions, assigned)
		}
	}
	return versions
}

// inputValues returns the values of a member's inputs by name, or nil unless it has them all.
func (m *compiledMember) inputValues(values *ValueSet) (byName map[string]InputValue, err error) {
	if len(m.inputs) == 0 {
		return nil, nil //nolint:nilnil // A nil map leaves references as they are.
	}
	byName = make(map[string]InputValue, len(m.inputs))
	for _, input := range m.inputs {
		switch value := values.Of(input); {
		case value == nil:
		case value.Error != "":
			return nil, fmt.Errorf("input %s: %s", input.Name, value.Error)
		default:
			byName[input.Name] = InputValue{Value: value.decoded(), Sensitive: value.Sensitive(), key: value.Key}
		}
	}
	if len(byName) < len(m.inputs) {
		byName = nil
	}
	return byName, nil
}

// inputUse is set for an object that refers to inputs.
type inputUse struct {
	// names is sorted.
	names []string
	// unfilled is the object after its overrides, with all its references. It is nil once they have been replaced.
	unfilled []byte
	// key is set if a sensitive value has gone into the object.
	key []byte
}

// InputNames returns the names of the inputs that the object refers to. Those of a chart's values are not among them.
func (c Content) InputNames() []string {
	if c.inputs == nil {
		return nil
	}
	return c.inputs.names
}

// LacksInputs is true for an object that still has references where its inputs' values belong. It is never applied.
func (c Content) LacksInputs() bool { return c.inputs != nil && c.inputs.unfilled != nil }

// inputFiller puts the values of one member's inputs into its objects.
type inputFiller struct {
	cluster scheduler.Cluster
	member  *compiledMember
	// values is nil unless all inputs have one.
	values map[string]InputValue
	// inserted counts the bytes that inputs have added to the assignment.
	inserted *int
	// err is the first reason why the values do not fit.
	err error
}

// fill returns an object with the values of its inputs, or else as it is.
func (f *inputFiller) fill(template Content) Content {
	if !template.LacksInputs() || f.err != nil {
		return template
	}
	id, use := IDOf(template.Object), &inputUse{names: template.inputs.names}
	for _, name := range use.names {
		if f.member.inputNamed(name) == nil {
			f.err = wrap(id.String(), undeclaredInputError(name))
		}
		if key := f.values[name].key; key != nil {
			use.key = key
		}
	}
	if f.values == nil || f.err != nil {
		return template
	}
	replacing := substitution{cluster: f.cluster, inputs: f.values, isSecret: id.GroupKind == SecretKind}
	encoded, err := replacing.inJSON(template.inputs.unfilled)
	if *f.inserted += replacing.inserted; *f.inserted > MaxBytes {
		err = fmt.Errorf("inputs add more than %d MiB to the stack's objects", MaxBytes>>20)
	}
	if err != nil {
		f.err = wrap(id.String(), err)
		return template
	}
	content, err := f.member.parseRendered(encoded, template)
	if err == nil {
		err = validateOrderingAnnotations(content)
	}
	if err != nil {
		f.err = fmt.Errorf("input %s does not fit: %w", strings.Join(use.names, " or "), err)
		return template
	}
	content.inputs = use
	return content
}

// keyed returns a hash of the content that may leave the system namespace.
func (c Content) keyed(hash string) string {
	if c.inputs == nil || c.inputs.key == nil {
		return hash
	}
	return text.Hash(slices.Concat(c.inputs.key, []byte(hash)))
}

// addInputs fills in what a plan says about inputs. given has the newest values first.
func (p *Plan) addInputs(given []AssignedRevision, values []*ValueSet) {
	for _, member := range p.Members {
		for _, dependency := range member.Dependencies {
			if dependency.Input != nil {
				p.Inputs = append(p.Inputs, dependency)
			}
		}
	}
	if len(values) == 0 {
		return
	}
	p.Values, p.InputKeys = values[0], sets.New[string]()
	for _, assigned := range given {
		p.InputKeys = p.InputKeys.Union(assigned.Content.inputKeys(assigned.Omit))
	}
}

// HasLocalInputs reports whether any member takes a value from another of the same plan.
func (p *Plan) HasLocalInputs() bool {
	return slices.ContainsFunc(p.Inputs, func(dependency Dependency) bool { return dependency.Location == InStack })
}

// WithNewestValues returns the version of the object that differs from a given one only by having the newest values of
// its inputs. It returns nil if there is no such other version.
func (n *Node) WithNewestValues(applied *Node) *Node {
	if applied == nil || applied.Values == nil {
		return nil
	}
	for version := range n.Versions {
		if version.Assignment == applied.Assignment {
			if version.Values == applied.Values || version.Hash == applied.Hash || version.LacksInputs() || version.Policy.Placeholder {
				return nil
			}
			return version
		}
	}
	return nil
}

// OnlyInputsChanged is true for an unrendered chart whose assignment has been rendered with other values.
func (m *Member) OnlyInputsChanged() bool {
	return slices.ContainsFunc(m.Nodes, func(node *Node) bool {
		return slices.ContainsFunc(node.PreviousVersions, func(version *Node) bool {
			return version.Assignment == node.Assignment && version.Values != node.Values && version.Chart != nil
		})
	})
}
