package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

const defaultValuesKey = "values.yaml"

// UsesPackages reports whether a stack has a chart or an artifact.
func UsesPackages(stack *v1alpha1.FederatedStack) bool {
	return slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool { return plan.LocationOf(&member) != nil })
}

// packageMember is a chart or an artifact, with the objects on the hub that it names. It is immutable.
type packageMember struct {
	*v1alpha1.Member
	location *v1alpha1.Location

	archive    []*unstructured.Unstructured
	valuesFrom []*unstructured.Unstructured
	secret     *unstructured.Unstructured
	flux       fluxSource
	// unavailable is set if the secretRef or the Flux artifact is missing. A pin needs neither.
	unavailable *PendingError
}

// findPackage returns an error only for what no pin can stand in for.
func findPackage(member *v1alpha1.Member, hub Hub) (*packageMember, *PendingError) {
	found := &packageMember{Member: member, location: plan.LocationOf(member)}
	var missing *PendingError
	if archive := found.archiveRef(); archive != nil {
		found.archive, missing = findNamed(member.Name, hub, coreKind(archive.Kind), archive.Names...)
	}
	for _, reference := range found.valuesRefs() {
		objects, pending := findNamed(member.Name, hub, coreKind(reference.Kind), reference.Name)
		if pending == nil && !hasKey(objects[0], valuesKey(reference)) {
			pending = &PendingError{Member: member.Name, Source: reference.Kind + " " + reference.Name, Err: fmt.Errorf("it has no key %s", valuesKey(reference))}
		}
		found.valuesFrom, missing = append(found.valuesFrom, objects[0]), cmp.Or(missing, pending)
	}
	if reference := found.location.SecretRef; reference != nil {
		objects, pending := findNamed(member.Name, hub, coreKind(plan.SecretKind.Kind), reference.Name)
		found.secret, found.unavailable = objects[0], pending
	}
	if reference := found.location.SourceRef; reference != nil {
		found.flux, found.unavailable = findFluxSource(member.Name, hub, reference)
	}
	if found.unavailable != nil && errors.Is(found.unavailable, ErrLoading) {
		missing = cmp.Or(missing, found.unavailable)
	}
	return found, missing
}

func coreKind(kind string) v1alpha1.SourceKind {
	return v1alpha1.SourceKind{APIVersion: "v1", Kind: kind}
}

func valuesKey(reference v1alpha1.ValuesReference) string {
	return cmp.Or(reference.Key, defaultValuesKey)
}

func hasKey(object *unstructured.Unstructured, key string) bool {
	return slices.ContainsFunc([]string{"data", "binaryData", "stringData"}, func(field string) bool {
		_, found := tree.Object(object.Object, field)[key]
		return found
	})
}

func (m *packageMember) archiveRef() *v1alpha1.Bundle {
	if m.Chart == nil {
		return nil
	}
	return m.Chart.Archive
}

func (m *packageMember) valuesRefs() []v1alpha1.ValuesReference {
	if m.Chart == nil {
		return nil
	}
	return m.Chart.ValuesFrom
}

// readValues parses the files of valuesFrom.
func (m *packageMember) readValues() ([]plan.ValuesLayer, error) {
	var layers []plan.ValuesLayer
	for i, reference := range m.valuesRefs() {
		for key, content := range FilesIn(m.valuesFrom[i]) {
			if key != valuesKey(reference) {
				continue
			}
			file := manifest.File{
				Name:   fmt.Sprintf("member %s: valuesFrom %s %s, key %s", m.Name, reference.Kind, reference.Name, key),
				Secret: reference.Kind == plan.SecretKind.Kind,
			}
			values, err := manifest.ReadValues(file, bytes.NewReader(content))
			if err != nil {
				return nil, err
			}
			layers = append(layers, plan.ValuesLayer{Values: values, Secret: file.Secret})
		}
	}
	return layers, nil
}

// describe names the member's source in a message.
func (m *packageMember) describe() string {
	location := m.location
	switch {
	case m.archive != nil:
		return m.Chart.Archive.Kind + " " + text.List(m.Chart.Archive.Names)
	case location.SourceRef != nil:
		return location.SourceRef.Kind + " " + location.SourceRef.Name
	case m.Chart != nil && m.Chart.Name != "":
		return "chart " + m.Chart.Name + " of " + withoutCredentials(location.URL)
	}
	return withoutCredentials(location.URL)
}

// withoutCredentials drops the parts of a URL that may hold a password or a token.
func withoutCredentials(rawURL string) string {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return "its url"
	}
	return parsed.Scheme + "://" + parsed.Host + parsed.Path
}

// waitsFor returns the error of a member whose package is not there yet.
func (m *packageMember) waitsFor(cause error) *PendingError {
	if errors.As(cause, new(rendererError)) {
		return waitsForRenderer(m.Name, cause)
	}
	return &PendingError{Member: m.Name, Source: m.describe(), Err: cause, offHub: m.archive == nil}
}

func waitsForRenderer(member string, cause error) *PendingError {
	return &PendingError{Member: member, Source: "the renderer", Err: cause, offHub: true}
}

// appendVersions appends what changes whenever one of the objects does.
func appendVersions(version []byte, objects ...*unstructured.Unstructured) []byte {
	for _, object := range objects {
		if object != nil {
			version = fmt.Append(version, object.GetUID(), " ", object.GetResourceVersion(), " ")
		}
	}
	return version
}
