package mask

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/redact"
	"fedstack.io/fedstack/internal/util/tree"
)

// minSearchedLength is the shortest secret value that is searched for in other text. A shorter one would be found in
// ordinary words, which would give it away.
const minSearchedLength = 6

// Renderer renders a chart. *renderer.Pool is one.
type Renderer interface {
	RenderChart(context.Context, renderer.ChartRequest, renderer.Lookup) (renderer.ChartResult, error)
}

// Cluster is what a chart can ask of the cluster that it is rendered for.
type Cluster struct {
	// APIVersions is called only if a chart has to be rendered.
	APIVersions func() ([]string, error)
	Lookup      renderer.Lookup
}

// Object is an object of a plan, before and after a change. Either side is nil where there is no object.
type Object struct {
	ID            plan.ID
	Before, After tree.Map
	// Message is any text about the object, which may quote it.
	Message string
}

// masker masks the objects of one plan. It renders each chart again at most once for each decoy.
type masker struct {
	renderer Renderer
	cluster  Cluster
	plan     *plan.Plan

	analyses map[string]*analysis
	warnings []string
}

// analysis says which values of one render may be secret.
type analysis struct {
	// public is true if none is, outside of Secrets.
	public bool
	// decoyRenders is empty if all may be.
	decoyRenders [][]*unstructured.Unstructured
	words        vocabulary
}

// Objects returns the objects with everything masked that is secret, or may be. A masked value that changes is marked.
// The objects may be changed in place. The warnings say where everything had to be masked.
func Objects(ctx context.Context, charts Renderer, cluster Cluster, of *plan.Plan, objects []Object) (masked []Object, warnings []string) {
	m := &masker{renderer: charts, cluster: cluster, plan: of, analyses: map[string]*analysis{}}
	replaced := m.replacedSecrets(objects)
	for _, object := range objects {
		if allowed := m.allowlistFor(ctx, of.Node(object.ID), replaced); allowed != nil {
			object = object.concealed(allowed)
		} else if object.ID.GroupKind == plan.SecretKind {
			redact.MaskForDiff(object.Before, object.After)
		}
		masked = append(masked, object)
	}
	return masked, m.warnings
}

func (o Object) concealed(allowed *allowlist) Object {
	isSecret := o.ID.GroupKind == plan.SecretKind
	var values []string
	o.Before, o.After, values = concealPair(allowed, isSecret, o.Before, o.After)
	if isSecret {
		redact.MaskForDiff(o.Before, o.After)
	}
	for _, part := range []*string{&o.ID.Name, &o.ID.Namespace} {
		if !allowed.allowsName(*part) {
			o.Message, *part = strings.ReplaceAll(o.Message, *part, Placeholder), Placeholder
		}
	}
	// One value may contain another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= minSearchedLength {
			o.Message = strings.ReplaceAll(o.Message, value, Placeholder)
		}
	}
	return o
}

// replacedSecrets returns, by hook group, the old and the new values of the entries that change in a chart's Secrets.
// Whoever wrote the old ones, such as a Helm release that is being adopted, may have copied them to other objects.
func (m *masker) replacedSecrets(objects []Object) map[string][]string {
	replaced := map[string][]string{}
	for _, object := range objects {
		node := m.plan.Node(object.ID)
		if object.ID.GroupKind != plan.SecretKind || node == nil || node.Render == nil || object.Before == nil || object.After == nil {
			continue
		}
		before, after := entriesOf(object.Before), entriesOf(object.After)
		for key, old := range before {
			if old != after[key] {
				replaced[node.HookGroup] = append(replaced[node.HookGroup], old, after[key])
			}
		}
	}
	return replaced
}

func entriesOf(secret tree.Map) map[string]string {
	entries := map[string]string{}
	for key, content := range source.FilesIn(&unstructured.Unstructured{Object: secret}) {
		entries[key] = string(content)
	}
	return entries
}

// allowlistFor returns nil if no version of an object can have anything secret outside a Secret. All versions count,
// because the cluster may have any of them.
func (m *masker) allowlistFor(ctx context.Context, node *plan.Node, replaced map[string][]string) *allowlist {
	if node == nil {
		return nil
	}
	isRestricted := func(version *plan.Node) bool {
		return replaced[version.HookGroup] != nil || !m.analyze(ctx, version).public
	}
	if !slices.ContainsFunc(slices.Collect(node.Versions), isRestricted) {
		return nil
	}
	allowed, masked := newAllowlist(), sets.New[leaf]()
	allowed.names.Insert(m.plan.Owner.Key().Namespace)
	for version := range node.Versions {
		switch result := m.analyze(ctx, version); {
		case result.public:
			allowed.allowAll(version.Object)
		case version.Render != nil:
			ofVersion := newAllowlist()
			ofVersion.allowCommon(version.Object, result.decoyRenders)
			ofVersion.allowPatches(version.Object, version.Render.Manifests())
			masked = masked.Union(contentsOf(version.Object).leaves.Difference(ofVersion.leaves))
			allowed.leaves, allowed.names = allowed.leaves.Union(ofVersion.leaves), allowed.names.Union(ofVersion.names)
			allowed.vocabularies = append(allowed.vocabularies, result.words)
		}
		for _, value := range replaced[version.HookGroup] {
			if len(value) >= minSearchedLength {
				allowed.denied = append(allowed.denied, value)
			}
		}
	}
	// A password that has been moved to a Secret is secret in the earlier version too.
	allowed.leaves = allowed.leaves.Difference(masked)
	return allowed
}

func (m *masker) analyze(ctx context.Context, version *plan.Node) *analysis {
	render := version.Render
	if render == nil {
		return &analysis{public: !version.Policy.Sensitive}
	}
	if result := m.analyses[render.Hash()]; result != nil {
		return result
	}
	result := &analysis{public: !render.Sensitive() && len(secretsIn(render.Manifests())) == 0}
	m.analyses[render.Hash()] = result
	input := m.inputOf(version)
	if result.public || input == nil {
		return result
	}
	result.words = vocabularyOf(input)
	var err error
	if result.decoyRenders, err = m.renderWithDecoys(ctx, render, input, result.words); err != nil {
		m.warnings = append(m.warnings, fmt.Sprintf("all values of member %s are masked, because any may come from a Secret: %v", version.Member, err))
	}
	// A chart that reads no Secret has none to copy, unless it generates one.
	if renders := result.decoyRenders; !render.Sensitive() && len(renders) > 1 {
		result.public = reflect.DeepEqual(secretsIn(renders[0]), secretsIn(renders[1]))
	}
	return result
}

// inputOf returns the input of a version's render. For one that was replaced, the current input is the closest there is.
func (m *masker) inputOf(version *plan.Node) *plan.ChartInput {
	if version.Chart != nil {
		return version.Chart
	}
	for _, member := range m.plan.Members {
		if member.HookGroup == version.HookGroup {
			return member.Chart
		}
	}
	return nil
}

func secretsIn(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool {
		return plan.IDOf(object).GroupKind != plan.SecretKind
	})
}

// renderWithDecoys returns at least one render, or an error that quotes no value.
func (m *masker) renderWithDecoys(ctx context.Context, actual *plan.RenderedChart, input *plan.ChartInput, words vocabulary) ([][]*unstructured.Unstructured, error) {
	apiVersions, err := m.cluster.APIVersions()
	if err != nil {
		return nil, err
	}
	facts := actual.Facts()
	request := renderer.ChartRequest{
		Tenant: m.plan.Owner.Key().Namespace, Archive: input.Archive,
		ReleaseName: input.ReleaseName, Namespace: input.Namespace, Revision: facts.Revision,
		Capabilities: renderer.Capabilities{KubeVersion: facts.KubeVersion, APIVersions: apiVersions},
	}
	isOwn := func(id plan.ID) bool {
		node := m.plan.Node(id)
		return actual.Sensitive() && node != nil && node.Render != nil
	}
	var renders [][]*unstructured.Unstructured
	for _, substitute := range append(slices.Clip(decoys), noSecrets) {
		if len(renders) == len(decoys) {
			break
		}
		if request.Values, err = substitute.values(*input, words); err != nil {
			return nil, err
		}
		// Some charts refuse to upgrade without their passwords.
		request.Upgrade = facts.Upgrade && !substitute.absent
		objects, err := m.render(ctx, request, substitute.lookup(m.cluster.Lookup, isOwn))
		if errors.Is(err, renderer.ErrNotInstalled) {
			return nil, err
		}
		if err == nil {
			renders = append(renders, objects)
		}
	}
	if len(renders) == 0 {
		return nil, errors.New("its chart does not render with other values in the place of the secret ones")
	}
	return renders, nil
}

func (m *masker) render(ctx context.Context, request renderer.ChartRequest, lookup renderer.Lookup) ([]*unstructured.Unstructured, error) {
	result, err := m.renderer.RenderChart(ctx, request, lookup)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, encoded := range slices.Concat(result.CRDs, result.Objects) {
		object := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(encoded, &object.Object); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}
