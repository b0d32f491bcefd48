package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

var (
	jsonPointer        = regexp.MustCompile(`^(/([^~/]|~[01])*)+$`)
	identityPaths      = []string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}
	errChangesIdentity = errors.New("an override cannot change an object's apiVersion, kind, namespace or name")
)

// override is a compiled v1alpha1.Override.
type override struct {
	clusters scheduler.Matcher
	target   *v1alpha1.Target
	patches  []patchOperation
	images   []v1alpha1.ImageRewrite
	// values are for charts.
	values         tree.Map
	forAllClusters bool
}

// patchOperation is one JSON patch operation.
type patchOperation struct {
	// description names the operation in an error, such as "overrides[0]: remove /spec/replicas".
	description string
	patch       jsonpatch.Patch
}

// compileOverrides validates and parses the overrides in the named field. It adds the cluster labels that they
// use to labelKeys.
func compileOverrides(field string, specs []v1alpha1.Override, labelKeys sets.Set[string]) ([]override, error) {
	overrides := make([]override, len(specs))
	for i, spec := range specs {
		clusters, matcherErr := overrideClusters(spec)
		encoded, encodeErr := json.Marshal(spec)
		if err := cmp.Or(matcherErr, encodeErr, scanValueReferences(encoded, labelKeys)); err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", field, i, err)
		}
		labelKeys.Insert(clusters.LabelKeys()...)
		values, err := decodeValues(spec.Values)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: values %w", field, i, err)
		}
		overrides[i] = override{clusters: clusters, target: spec.Target, images: spec.Images, values: values, forAllClusters: spec.ClusterName == "" && len(clusters.LabelKeys()) == 0}
		for _, operation := range spec.ClusterOverrides {
			operation.Op = cmp.Or(operation.Op, "replace")
			description := fmt.Sprintf("%s[%d]: %s %s", field, i, operation.Op, operation.Path)
			patch, err := compilePatch(operation)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", description, err)
			}
			overrides[i].patches = append(overrides[i].patches, patchOperation{description: description, patch: patch})
		}
	}
	return overrides, nil
}

func overrideClusters(spec v1alpha1.Override) (scheduler.Matcher, error) {
	switch {
	case spec.ClusterName != "" && spec.ClusterSelector != nil:
		return scheduler.Matcher{}, errors.New("set clusterName or clusterSelector, not both")
	case spec.ClusterName != "":
		return scheduler.ByName(spec.ClusterName), nil
	case spec.ClusterSelector != nil:
		return scheduler.BySelector(spec.ClusterSelector)
	}
	return scheduler.Everywhere(), nil
}

func compilePatch(operation v1alpha1.Patch) (jsonpatch.Patch, error) {
	switch {
	case !slices.Contains([]string{"add", "remove", "replace"}, operation.Op):
		return nil, errors.New("op must be add, remove or replace")
	case !jsonPointer.MatchString(operation.Path):
		return nil, errors.New("path is not a JSON pointer")
	case slices.Contains(identityPaths, operation.Path):
		return nil, errChangesIdentity
	case operation.Op != "remove" && operation.Value == nil:
		return nil, errors.New("a value is required")
	}
	encoded, err := json.Marshal([]v1alpha1.Patch{operation})
	if err != nil {
		return nil, err
	}
	return jsonpatch.DecodePatch(encoded)
}

// renderObject returns one of a member's objects after the overrides and per-cluster values for a cluster, and
// before its inputs. With an error, it returns the object as written.
func (m *compiledMember) renderObject(index int, cluster scheduler.Cluster) (Content, error) {
	original := m.contents[index]
	id := IDOf(original.Object)
	encoded := []byte(m.Objects[index])
	// What a chart renders is text, but a patch may add per-cluster values to it.
	if m.Chart != nil && len(m.overrides) > 0 {
		encoded = EscapeValues(encoded)
	}
	encoded, patched, err := applyOverrides(encoded, id, m.overrides, cluster)
	if err != nil || m.Chart != nil && !patched {
		return original, err
	}
	replaced, substituted, err := substituteValues(encoded, cluster)
	if err != nil {
		return original, fmt.Errorf("%s: %w", id, err)
	}
	if !patched && !substituted {
		return original, nil
	}
	content, err := m.parseRendered(replaced, original)
	if err != nil {
		return original, fmt.Errorf("overrides: %w", err)
	}
	if names := inputsIn(encoded); len(names) > 0 {
		content.inputs = &inputUse{names: sets.List(names), unfilled: encoded}
	}
	return content, nil
}

// parseRendered parses what has become of an object.
func (m *compiledMember) parseRendered(encoded []byte, original Content) (Content, error) {
	id := IDOf(original.Object)
	content, err := parseObject(encoded, !m.legacyRules)
	if err != nil {
		return content, err
	}
	if IDOf(content.Object) != id || content.Object.GetAPIVersion() != original.Object.GetAPIVersion() {
		return content, errChangesIdentity
	}
	// Invalid annotations on other kinds are reported later, in a message that quotes them.
	if id.GroupKind == SecretKind {
		if err := validateOrderingAnnotations(content); err != nil {
			return content, fmt.Errorf("%s: %w", id, err)
		}
	}
	content.Object = intern(content)
	return content, nil
}

// applyOverrides applies the overrides that match a cluster and an object, and reports whether any did something.
func applyOverrides(encoded []byte, id ID, overrides []override, cluster scheduler.Cluster) (result []byte, patched bool, err error) {
	for _, override := range overrides {
		if !override.clusters.Matches(cluster) || !targetMatches(override.target, id) {
			continue
		}
		for _, operation := range override.patches {
			if encoded, err = operation.patch.Apply(encoded); err != nil {
				// The library's error is dropped because it can quote the value, which may be secret.
				return nil, false, fmt.Errorf("%s: %s has no such path", operation.description, id)
			}
			patched = true
		}
		if len(override.images) > 0 {
			encoded, patched = rewriteImages(encoded, override.images), true
		}
	}
	return encoded, patched, nil
}

// rewriteImages applies the first matching rewrite to the image of each container.
func rewriteImages(encoded []byte, rewrites []v1alpha1.ImageRewrite) []byte {
	var object tree.Map
	if utiljson.Unmarshal(encoded, &object) != nil {
		return encoded
	}
	for _, container := range containersOf(podSpecOf(object)) {
		for _, rewrite := range rewrites {
			if rest, matches := strings.CutPrefix(tree.String(container, "image"), rewrite.From); matches {
				container["image"] = rewrite.To + rest
				break
			}
		}
	}
	rewritten, _ := json.Marshal(object) //nolint:errchkjson // It was decoded from JSON.
	return rewritten
}

// targetMatches reports whether a target selects an object. A nil target selects all.
func targetMatches(target *v1alpha1.Target, id ID) bool {
	return target == nil || (target.Kind == "" || target.Kind == id.Kind) && (target.Name == "" || target.Name == id.Name)
}
