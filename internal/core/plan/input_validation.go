package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// validateValues checks the outputs and inputs of a revision, and the references to them.
func validateValues(revision *Revision, errs *errorList) {
	declared := sets.New[string]()
	for _, member := range revision.members {
		for _, output := range member.outputs {
			if member.Chart == nil {
				errs.add(member.Name, wrap("output "+output.Name, member.validateOutputTarget(output)))
			}
		}
		sensitive := sets.New[string]()
		for _, input := range member.inputs {
			declared.Insert(input.Name)
			if input.InOwnStack {
				errs.add(member.Name, wrap("input "+input.Name, cmp.Or(revision.validateSource(input), revision.validateHookOrder(member, input))))
			}
			if source := revision.sourceOf(input); source != nil && revision.IsSensitive(source) {
				sensitive.Insert(input.Name)
			}
		}
		errs.add(member.Name, revision.validateReferences(member, sensitive))
	}
	for i, override := range revision.stored.Overrides {
		encoded, _ := json.Marshal(override) //nolint:errchkjson // It has compiled.
		if unknown := inputsIn(encoded).Difference(declared); len(unknown) > 0 {
			errs.add("", fmt.Errorf("spec.overrides[%d]: no member has an input %s", i, sets.List(unknown)[0]))
		}
	}
}

// ValidateInputsFrom checks the inputs that read another stack, against a revision of that stack.
func (r *Revision) ValidateInputsFrom(other *Revision) error {
	var errs errorList
	namespace := r.stored.Namespace
	for _, member := range r.members {
		sensitive := sets.New[string]()
		for _, input := range member.inputs {
			if input.InOwnStack || input.Stack != other.Stack() {
				continue
			}
			switch source := other.Output(input.Output); {
			case source == nil:
				errs.add(member.Name, fmt.Errorf("input %s: stack %s: %w", input.Name, input.Stack, other.validateSource(input)))
			case input.Stack.Namespace != namespace && !source.ExportsTo(namespace):
				errs.add(member.Name, fmt.Errorf("input %s: %s lacks %s in its exportTo", input.Name, input.From(), namespace))
			case other.IsSensitive(source):
				sensitive.Insert(input.Name)
			}
		}
		if len(sensitive) > 0 {
			errs.add(member.Name, r.validateReferences(member, sensitive))
		}
	}
	return errs.err()
}

// wrap returns nil for nil.
func wrap(subject string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", subject, err)
}

// validateSource checks that the revision has the output that an input reads.
func (r *Revision) validateSource(input *Input) error {
	switch {
	case !r.HasMember(input.Output.Member):
		return fmt.Errorf("there is no member %q", input.Output.Member)
	case r.Output(input.Output) == nil:
		return fmt.Errorf("member %s has no output %q", input.Output.Member, input.Output.Name)
	}
	return nil
}

// validateHookOrder refuses an input that the order of hooks would keep from ever having a value. Unlike a dependsOn, it
// cannot be ignored.
func (r *Revision) validateHookOrder(member *compiledMember, input *Input) error {
	source, producer := r.sourceOf(input), r.member(input.Output.Member)
	if !r.hasHooks || source == nil || producer.hookGroup() != OwnHookGroup || member.hookGroup() != OwnHookGroup || !alwaysOverlap(member.Placement, producer.Placement) {
		return nil
	}
	// A list waits for all of its producer. Otherwise only the output's object counts, and goes ahead unless it is a hook.
	awaited := *producer
	if !input.IsList {
		awaited.contents = slices.DeleteFunc(slices.Clone(producer.contents), func(content Content) bool {
			return content.Hook == nil || !targetMatches(source.spec.Target, IDOf(content.Object))
		})
	}
	for _, operation := range []Operation{Install, Upgrade, Rollback} {
		consuming, producing := member.span(operation), awaited.span(operation)
		if consuming != nil && producing != nil && consuming.first.before(producing.last) {
			return fmt.Errorf("the order of hooks puts this member before %s, so it would wait for ever", producer.Name)
		}
	}
	return nil
}

// validateReferences checks that a member has each input that it refers to, and where the sensitive ones go.
func (r *Revision) validateReferences(member *compiledMember, sensitive sets.Set[string]) error {
	check := referenceCheck{member: member, sensitive: sensitive}
	if chart := member.chart; chart != nil {
		check.inValues("chart.values", chart.values)
		for i, layer := range cmp.Or(member.Package, &storedPackage{}).ValuesFrom {
			check.inValues(fmt.Sprintf("chart.valuesFrom[%d]", i), layer.Values)
		}
	} else {
		for i, encoded := range member.Objects {
			id := IDOf(member.contents[i].Object)
			check.inObject(id.String(), id.GroupKind == SecretKind, nil, encoded)
		}
	}
	for i, override := range r.stored.Overrides {
		// Which charts a patch is for, only their renders show.
		if member.Chart != nil && override.Target != nil {
			override.ClusterOverrides, override.Images = nil, nil
		}
		if member.mayBePatchedBy(override) {
			check.inOverride(fmt.Sprintf("spec.overrides[%d]", i), override)
		}
	}
	for i, override := range member.Overrides {
		check.inOverride(fmt.Sprintf("overrides[%d]", i), override)
	}
	return check.err
}

// referenceCheck keeps the first error that it finds in a member's references.
type referenceCheck struct {
	member    *compiledMember
	sensitive sets.Set[string]
	err       error
}

func (c *referenceCheck) check(subject, name string, maySeeSecrets bool) {
	switch {
	case c.member.inputNamed(name) == nil:
		c.err = cmp.Or(c.err, wrap(subject, undeclaredInputError(name)))
	case c.sensitive.Has(name) && !maySeeSecrets:
		c.err = cmp.Or(c.err, wrap(subject, sensitiveInputError(name)))
	}
}

func (c *referenceCheck) inValues(subject string, values tree.Map) {
	walkReferences(nil, values, func(_ tree.Pointer, name string, inKey bool) { c.check(subject, name, !inKey) })
}

// inObject checks some JSON that is at a path of an object.
func (c *referenceCheck) inObject(subject string, isSecret bool, path tree.Pointer, encoded []byte) {
	var decoded tree.Value
	if len(inputsIn(encoded)) > 0 && utiljson.Unmarshal(encoded, &decoded) == nil {
		walkReferences(path, decoded, func(path tree.Pointer, name string, inKey bool) {
			c.check(subject, name, isSecret && isSecretData(path) && !inKey)
		})
	}
}

func (c *referenceCheck) inOverride(subject string, override v1alpha1.Override) {
	onlySecrets := override.Target != nil && override.Target.Kind == SecretKind.Kind
	if c.member.Chart != nil {
		values, _ := decodeValues(override.Values) // It has compiled.
		c.inValues(subject, values)
	} else if !onlySecrets {
		onlySecrets = !slices.ContainsFunc(c.member.contents, func(content Content) bool {
			return targetMatches(override.Target, IDOf(content.Object)) && IDOf(content.Object).GroupKind != SecretKind
		})
	}
	others := []string{}
	for _, patch := range override.ClusterOverrides {
		others = append(others, patch.Path)
		if patch.Value != nil {
			encoded, _ := patch.Value.MarshalJSON() // It has compiled.
			c.inObject(subject, onlySecrets, tree.ParsePointer(patch.Path), encoded)
		}
	}
	for _, image := range override.Images {
		others = append(others, image.To)
	}
	for _, name := range sets.List(inputsIn([]byte(strings.Join(others, " ")))) {
		c.check(subject, name, false)
	}
}
