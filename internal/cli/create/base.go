package create

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/tree"
)

// baseFieldsAnnotation on a stack contains a baseRecord as JSON.
const baseFieldsAnnotation = "fedstack.io/base-fields"

// Base is a hand-written stack whose settings are merged into a generated one.
type Base struct {
	source string
	stack  *v1alpha1.FederatedStack
	// spec and members have the fields as they are written, so that false, 0 and null count as set.
	spec    fields
	members map[string]fields
}

// ReadBase validates a document as the base of the stack with a name. Its members need no source.
func ReadBase(document manifest.Document, stackName string) (*Base, error) {
	document.Object = plan.StripServerFields(document.Object)
	if document.Object.Object["metadata"] == nil {
		document.Object.Object["metadata"] = tree.Map{}
	}
	document.Object.SetName(stackName)
	stack, err := document.Stack("")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", document.Source, err)
	}
	spec := tree.Object(document.Object.Object, "spec")
	base := &Base{source: document.Source, stack: stack, spec: fieldsOf(tree.Without(spec, "members")), members: map[string]fields{}}
	for _, member := range tree.Objects(spec, "members") {
		name := tree.String(member, "name")
		if base.members[name] != nil {
			return nil, fmt.Errorf("%s: member %s is listed twice: remove one of the two", document.Source, name)
		}
		base.members[name] = fieldsOf(tree.Without(member, "name"))
	}
	return base, nil
}

// Namespace returns the namespace that the base is written with, if any.
func (b *Base) Namespace() string { return b.stack.Namespace }

// HasPlacement reports whether the base says where the stack goes.
func (b *Base) HasPlacement() bool { return b.stack.Spec.Placement != nil }

// baseRecord names the fields that the last base set. The next base removes those that it does not set, while a
// field that was set in another way stays.
type baseRecord struct {
	Spec    []string            `json:"spec,omitempty"`
	Members map[string][]string `json:"members,omitempty"`
}

func baseRecordOf(stack *v1alpha1.FederatedStack) (record baseRecord) {
	// Without a readable record, nothing is removed.
	_ = json.Unmarshal([]byte(stack.Annotations[baseFieldsAnnotation]), &record)
	return record
}

// keepOnly forgets the members that are gone, and the sources that the input has replaced.
func (r baseRecord) keepOnly(members []v1alpha1.Member, untouched sets.Set[string]) {
	remaining := namesOf(members)
	for member, names := range r.Members {
		r.Members[member] = slices.DeleteFunc(names, func(name string) bool {
			return !remaining.Has(member) || !untouched.Has(member) && slices.Contains(sourceFields, name)
		})
	}
}

func (r baseRecord) saveTo(stack *v1alpha1.FederatedStack) {
	maps.DeleteFunc(r.Members, func(_ string, names []string) bool { return len(names) == 0 })
	var encoded []byte
	if len(r.Spec)+len(r.Members) > 0 {
		encoded, _ = json.Marshal(r) //nolint:errchkjson // Strings always encode.
	}
	hubclient.SetAnnotation(stack, baseFieldsAnnotation, string(encoded))
}

// mergeStack undoes the last base, and merges in this one's metadata, its settings for the whole stack, and the
// sources of its members. It returns the record of that.
func (b *Base) mergeStack(stack *v1alpha1.FederatedStack) baseRecord {
	last, members := baseRecordOf(stack), stack.Spec.Members
	if len(b.stack.Labels) > 0 {
		stack.Labels = labels.Merge(stack.Labels, b.stack.Labels)
	}
	for key, value := range b.stack.Annotations {
		// A base that was exported from a hub has the state of its rollout there.
		if !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || key == targetNamespaceAnnotation {
			hubclient.SetAnnotation(stack, key, value)
		}
	}
	stack.Spec.Members = nil
	stack.Spec = withFields(stack.Spec, last.Spec, b.spec)
	// A stack without a placement would be removed from every cluster, so that is never undone.
	record := baseRecord{Spec: b.spec.without("placement").names(), Members: map[string][]string{}}

	for i, member := range members {
		if names := last.Members[member.Name]; len(names) > 0 {
			members[i] = withFields(member, names, nil)
		}
	}
	for _, member := range b.stack.Spec.Members {
		if !hasSource(&member) || hasGeneratedBundle(stack.Name, &member) {
			continue
		}
		index := slices.IndexFunc(members, func(other v1alpha1.Member) bool { return other.Name == member.Name })
		if index < 0 {
			index, members = len(members), append(members, v1alpha1.Member{Name: member.Name})
		}
		source := fieldsOf(member).without(settingsOf(member).names()...).without("name")
		members[index], record.Members[member.Name] = withFields(members[index], sourceFields, source), source.names()
	}
	stack.Spec.Members = members
	return record
}

// resolveNames returns, for each member that the base names, the name that it has in the stack.
func (b *Base) resolveNames(drafts *draftSet, untouched sets.Set[string]) (map[string]string, error) {
	resolved := map[string]string{}
	for _, member := range b.stack.Spec.Members {
		names := append([]string{member.Name}, member.DependsOn...)
		for _, input := range member.Inputs {
			if input.Stack == "" {
				names = append(names, input.Member)
			}
		}
		for _, name := range names {
			resolved[name] = name
			if !untouched.Has(name) {
				resolved[name] = drafts.resolve(name)
			}
			if resolved[name] == "" {
				return nil, fmt.Errorf("%s: the input gives no member %s: run create with --dry-run and without --base to see the names", b.source, name)
			}
		}
	}
	return resolved, nil
}

// mergeMembers merges in the settings of the base's members, and adds them to the record.
func (b *Base) mergeMembers(members []v1alpha1.Member, resolved map[string]string, record baseRecord) error {
	writtenAs := map[string]string{}
	for _, written := range b.stack.Spec.Members {
		name := resolved[written.Name]
		if first := writtenAs[name]; first != "" {
			return fmt.Errorf("%s: %s and %s both stand for member %s: remove one of the two", b.source, first, written.Name, name)
		}
		writtenAs[name] = written.Name
		settings := b.members[written.Name].without(sourceFields...)
		member := &members[slices.IndexFunc(members, func(member v1alpha1.Member) bool { return member.Name == name })]
		template := member.Template
		member.Template = nil
		*member = withFields(*member, nil, settings)
		member.Template = template
		for i, target := range member.DependsOn {
			member.DependsOn[i] = cmp.Or(resolved[target], target)
		}
		for i, input := range member.Inputs {
			if input.Stack == "" {
				member.Inputs[i].Member = cmp.Or(resolved[input.Member], input.Member)
			}
		}
		record.Members[name] = append(record.Members[name], settings.names()...)
	}
	return nil
}

func hasSource(member *v1alpha1.Member) bool {
	return member.Template != nil || member.Ref != nil || member.Selector != nil || member.Bundle != nil || plan.LocationOf(member) != nil
}
