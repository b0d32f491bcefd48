package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/util/text"
)

// MaxOutputBytes limits the value of one output in one cluster, as JSON.
const MaxOutputBytes = 64 << 10

// OutputName names an output within its stack.
type OutputName struct{ Member, Name string }

// Output is a compiled v1alpha1.Output.
type Output struct {
	OutputName
	Program *expr.ValueProgram

	spec v1alpha1.Output
}

// ExportsTo reports whether the stacks of another namespace may read the output.
func (o *Output) ExportsTo(namespace string) bool { return slices.Contains(o.spec.ExportTo, namespace) }

// PlacedOutput is an output of a member that is placed in a plan's cluster.
type PlacedOutput struct {
	*Output
	// Node is the object that it reads. It is nil if the member has no such object, or has several.
	Node *Node
	// Err is set if it has several.
	Err       error
	Sensitive bool
}

func (m *compiledMember) compileOutputs() error {
	for _, spec := range m.Outputs {
		program, err := expr.CompileValue(spec.Value, MaxOutputBytes)
		switch {
		case m.output(spec.Name) != nil:
			return fmt.Errorf("output %s: another output has the same name", spec.Name)
		case err != nil:
			return fmt.Errorf("output %s: value: %w", spec.Name, err)
		}
		m.outputs = append(m.outputs, &Output{OutputName: OutputName{Member: m.Name, Name: spec.Name}, Program: program, spec: spec})
	}
	return nil
}

// output returns nil if the member has none of that name.
func (m *compiledMember) output(name string) *Output {
	if i := slices.IndexFunc(m.outputs, func(output *Output) bool { return output.Name == name }); i >= 0 {
		return m.outputs[i]
	}
	return nil
}

// Output returns nil if the revision has none of that name.
func (r *Revision) Output(name OutputName) *Output {
	if member := r.member(name.Member); member != nil {
		return member.output(name.Name)
	}
	return nil
}

// outputTargets returns those of the member's objects that an output may read.
func (m *compiledMember) outputTargets(output *Output) []ID {
	var ids []ID
	for _, content := range m.contents {
		if id := IDOf(content.Object); targetMatches(output.spec.Target, id) {
			ids = appendUnique(ids, id)
		}
	}
	return ids
}

// validateOutputTarget leaves to each cluster what only that can know: a chart's objects, and a source's later ones.
func (m *compiledMember) validateOutputTarget(output *Output) error {
	switch targets := m.outputTargets(output); {
	case len(targets) > 1:
		return ambiguousTargetError(targets)
	case len(targets) == 0 && len(m.contents) > 0 && !m.mayGain(*cmp.Or(output.spec.Target, &v1alpha1.Target{})):
		return errors.New("target matches none of the member's objects")
	}
	return nil
}

func ambiguousTargetError(targets []ID) error {
	names := make([]string, len(targets))
	for i, id := range targets {
		names[i] = id.Kind + " " + id.Name
	}
	return fmt.Errorf("set target to one of the member's objects: it could read %s", text.List(names))
}

func holdsSecrets(id ID) bool { return strings.TrimPrefix(id.Kind, FederatedPrefix) == SecretKind.Kind }

// readsOnlyAnAddress is true for an output that is not secret just because its chart reads a Secret.
func (o *Output) readsOnlyAnAddress() bool {
	return o.Program.ReadsOnly("self.metadata.name", "self.metadata.namespace", "self.spec.clusterIP", "self.spec.clusterIPs",
		"self.spec.ports", "self.status.loadBalancer", "self.status.addresses")
}

// IsSensitive reports whether an output is sensitive in every cluster. That of a chart may also be so in some.
func (r *Revision) IsSensitive(output *Output) bool { return r.isSensitive(output, sets.New[string]()) }

func (r *Revision) isSensitive(output *Output, visited sets.Set[string]) bool {
	member, target := r.member(output.Member), output.spec.Target
	switch {
	case output.spec.Sensitive, target != nil && target.Kind == SecretKind.Kind:
		return true
	case member.Chart == nil:
		return slices.ContainsFunc(member.outputTargets(output), holdsSecrets)
	case output.readsOnlyAnAddress():
		return false
	case slices.ContainsFunc(member.Chart.ValuesFrom, func(from v1alpha1.ValuesReference) bool { return from.Kind == SecretKind.Kind }):
		return true
	case visited.Has(member.Name):
		return false
	}
	visited.Insert(member.Name)
	return slices.ContainsFunc(member.inputs, func(input *Input) bool {
		source := r.sourceOf(input)
		return source != nil && r.isSensitive(source, visited)
	})
}

// addOutputs fills in the plan's Outputs.
func (p *Plan) addOutputs(revision *Revision) {
	for _, compiled := range revision.members {
		if len(compiled.outputs) == 0 {
			continue
		}
		if i := slices.IndexFunc(p.Members, func(member *Member) bool { return member.Name == compiled.Name }); i >= 0 {
			for _, output := range compiled.outputs {
				p.Outputs = append(p.Outputs, placeOutput(revision, output, p.Members[i]))
			}
		}
	}
}

func placeOutput(revision *Revision, output *Output, member *Member) PlacedOutput {
	placed := PlacedOutput{Output: output, Sensitive: revision.IsSensitive(output)}
	var targets []ID
	for _, node := range member.Nodes {
		if !node.Policy.Placeholder && targetMatches(output.spec.Target, node.ID) {
			placed.Node, targets = node, append(targets, node.ID)
			placed.Sensitive = placed.Sensitive || holdsSecrets(node.ID) || node.Policy.Sensitive && !output.readsOnlyAnAddress()
		}
	}
	if len(targets) > 1 {
		placed.Node, placed.Err = nil, ambiguousTargetError(targets)
	}
	return placed
}

// OutputDigest changes with all that a revision does to an output: its expression, its member's objects, and those of the
// members that this depends on, directly or not. It is empty if there is no such output, and must not leave the process.
func (r *Revision) OutputDigest(name OutputName) string {
	if cached, found := r.cachedDigests.Load(name); found {
		return fmt.Sprint(cached)
	}
	output := r.Output(name)
	if output == nil {
		return ""
	}
	parts, seen := []string{output.definition()}, sets.New(name.Member)
	for queue := []string{name.Member}; len(queue) > 0; queue = queue[1:] {
		member := r.member(queue[0])
		parts = append(parts, r.contentDigest(member))
		for _, input := range member.inputs {
			if source := r.sourceOf(input); source != nil {
				parts = append(parts, source.definition())
			}
		}
		for _, next := range r.prerequisitesOf(member) {
			if !seen.Has(next) {
				seen.Insert(next)
				queue = append(queue, next)
			}
		}
	}
	digest := text.Hash(fmt.Appendf(nil, "%q", parts))
	r.cachedDigests.Store(name, digest)
	return digest
}

func (o *Output) definition() string {
	return fmt.Sprint(o.Name, " ", o.spec.Target, " ", o.spec.Value)
}

// contentDigest hashes all that a member's objects are made from, for any cluster.
func (r *Revision) contentDigest(member *compiledMember) string {
	overrides := slices.DeleteFunc(slices.Concat(r.stored.Overrides, member.Overrides), func(override v1alpha1.Override) bool {
		return !member.mayBePatchedBy(override)
	})
	encoded, _ := json.Marshal(storedMember{ //nolint:errchkjson // It has been stored.
		Member:  v1alpha1.Member{Chart: member.Chart, Overrides: overrides, Inputs: member.Inputs},
		Objects: member.storedMember.Objects, Package: member.Package,
	})
	return text.Hash(encoded)
}

func (m *compiledMember) mayBePatchedBy(override v1alpha1.Override) bool {
	return m.Chart != nil || slices.ContainsFunc(m.contents, func(content Content) bool { return targetMatches(override.Target, IDOf(content.Object)) })
}
