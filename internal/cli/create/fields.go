package create

import (
	"encoding/json"
	"maps"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// sourceFields are the fields of a member that say where its objects come from.
var sourceFields = []string{"template", "ref", "selector", "bundle", "chart", "artifact"}

// fields is a spec or a member, by the JSON names of its fields. In this form, a field that the API gains is merged
// and reported without a change here.
type fields map[string]json.RawMessage

func fieldsOf[T any](value T) (all fields) {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // It is an API type, or was decoded from JSON.
	_ = json.Unmarshal(encoded, &all)
	return all
}

func (f fields) names() []string { return slices.Sorted(maps.Keys(f)) }

func (f fields) without(names ...string) fields {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(name string, _ json.RawMessage) bool { return slices.Contains(names, name) })
	return rest
}

// withFields returns a copy of a spec or a member that lacks some fields, and has others replaced.
func withFields[T any](value T, remove []string, set fields) (changed T) {
	all := fieldsOf(value).without(remove...)
	maps.Copy(all, set)
	encoded, _ := json.Marshal(all) //nolint:errchkjson // Each value is valid JSON.
	// Every field has been decoded into this type before.
	_ = json.Unmarshal(encoded, &changed)
	return changed
}

// settingsOf returns the fields of a member besides its name and its source.
func settingsOf(member v1alpha1.Member) fields {
	member.Template = nil
	return fieldsOf(member).without(sourceFields...).without("name")
}

// stackSettingsOf returns the fields of a spec besides its members.
func stackSettingsOf(spec v1alpha1.FederatedStackSpec) fields {
	spec.Members = nil
	return fieldsOf(spec)
}

// differingNames returns the names of the fields whose values differ.
func differingNames(a, b fields) []string {
	all := fields{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return slices.DeleteFunc(all.names(), func(name string) bool { return string(a[name]) == string(b[name]) })
}
