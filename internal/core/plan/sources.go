package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// sourceFieldName returns the name of the field that a member's objects come from.
func sourceFieldName(member *v1alpha1.Member) string {
	switch {
	case member.Ref != nil:
		return "ref"
	case member.Selector != nil:
		return "selector"
	case member.Bundle != nil:
		return "bundle"
	case member.Chart != nil:
		return "chart"
	case member.Artifact != nil:
		return "artifact"
	}
	return "template"
}

// ValidateSource validates the field that a member's objects come from. Call it before reading the source.
func ValidateSource(member *v1alpha1.Member) error {
	if countTrue(member.Template != nil, member.Ref != nil, member.Selector != nil, member.Bundle != nil, member.Chart != nil, member.Artifact != nil) != 1 {
		return errors.New("set exactly one of template, ref, selector, bundle, chart and artifact")
	}
	var err error
	if LocationOf(member) != nil {
		err = validateLocation(member)
	}
	for _, id := range NamedSources(member, "") {
		err = cmp.Or(err, id.validateName())
	}
	if member.Selector != nil {
		_, err = metav1.LabelSelectorAsSelector(&member.Selector.LabelSelector)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", sourceFieldName(member), err)
	}
	return nil
}

// encodeMemberObjects returns the objects of a member's template, or those read from its source, as canonical JSON.
func encodeMemberObjects(member *v1alpha1.Member, sources Sources) ([]json.RawMessage, error) {
	if err := ValidateSource(member); err != nil {
		return nil, err
	}
	if bundled, found := sources.Bundles[member.Name]; found {
		return bundled, nil
	}
	var items []any
	for _, object := range sources.Objects[member.Name] {
		items = append(items, object)
	}
	if member.Template != nil {
		var template tree.Map
		encoded, err := member.Template.MarshalJSON()
		if err = cmp.Or(err, utiljson.Unmarshal(encoded, &template)); err != nil {
			return nil, fmt.Errorf("template is not an object: %w", err)
		}
		items = tree.Flatten(template)
		if len(items) == 0 {
			return nil, errors.New("template is an empty list")
		}
	}
	objects := make([]json.RawMessage, len(items))
	for i, item := range items {
		var err error
		if objects[i], err = json.Marshal(item); err != nil {
			return nil, fmt.Errorf("%s: %w", sourceFieldName(member), err)
		}
	}
	return objects, nil
}

// NamedSources returns the objects on the hub that a member's ref, bundle, archive, valuesFrom or secretRef names.
func NamedSources(member *v1alpha1.Member, namespace string) (ids []ID) {
	if ref := member.Ref; ref != nil {
		ids = append(ids, ID{GroupKind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), Namespace: namespace, Name: ref.Name})
	}
	if location := LocationOf(member); location != nil && location.SecretRef != nil {
		ids = append(ids, ID{GroupKind: SecretKind, Namespace: namespace, Name: location.SecretRef.Name})
	}
	chart := cmp.Or(member.Chart, &v1alpha1.Chart{})
	for _, values := range chart.ValuesFrom {
		ids = append(ids, ID{GroupKind: schema.GroupKind{Kind: values.Kind}, Namespace: namespace, Name: values.Name})
	}
	if bundle := cmp.Or(member.Bundle, chart.Archive); bundle != nil {
		for _, name := range bundle.Names {
			ids = append(ids, ID{GroupKind: schema.GroupKind{Kind: bundle.Kind}, Namespace: namespace, Name: name})
		}
	}
	return ids
}

// HasSelector reports whether any member has a selector.
func (r *Revision) HasSelector() bool {
	return slices.ContainsFunc(r.members, func(member *compiledMember) bool { return member.Selector != nil })
}

// sourceIDs returns the objects that some revisions were read from. It is empty unless the cluster is the hub.
func (in RenderInput) sourceIDs(assignments []AssignedRevision) sets.Set[ID] {
	if !in.Access.IsHub {
		return nil
	}
	ids := sets.New[ID]()
	for _, assigned := range assignments {
		for _, member := range assigned.Content.members {
			ids.Insert(NamedSources(&member.Member, in.Stack.Namespace)...)
			if member.Selector != nil {
				for _, content := range member.contents {
					ids.Insert(assigned.Content.assumedID(content))
				}
			}
		}
	}
	return ids
}

// selectedBeforeRestore reports whether the hub was restored from a backup between an assignment and the current
// one. An object that a selector no longer matches may then simply not have been restored yet.
func (in RenderInput) selectedBeforeRestore(assigned AssignedRevision) bool {
	return in.Current != nil && in.Current.SelectedFor != "" && assigned.SelectedFor != in.Current.SelectedFor
}
