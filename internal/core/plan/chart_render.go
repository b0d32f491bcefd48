package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/redact"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/weakcache"
)

// minCommonBytes is the least that is worth storing as a part of its own.
const minCommonBytes = 4 << 10

// AllSecrets stands for a lookup that lists Secrets.
const AllSecrets = "*"

// RenderFacts says what a render of a chart depended on, besides its input. Its form is stored.
type RenderFacts struct {
	// Upgrade and Revision are what the templates saw in .Release.
	Upgrade  bool `json:"upgrade,omitempty"`
	Revision int  `json:"revision"`
	// KubeVersion is the cluster's version.
	KubeVersion string `json:"kubeVersion"`
	// APIs has the answer to each question about a served API.
	APIs map[string]bool `json:"apis,omitempty"`
	// Secrets has the Secrets that the chart looked up, as sorted NAMESPACE/NAME strings, or AllSecrets.
	Secrets []string `json:"secrets,omitempty"`
}

// storedPart is the stored form of one part of a render. A render's own part has all fields. It may name a common
// part, which has the objects that are the same as in the outline, and so are likely to be the same in all clusters.
type storedPart struct {
	Format int    `json:"format"`
	Stack  string `json:"stack"`
	// Key makes the hash of the part, and those of its objects, useless for guessing a secret value.
	Key       []byte            `json:"key,omitempty"`
	Namespace string            `json:"namespace"`
	Objects   []json.RawMessage `json:"objects,omitempty"`
	CRDs      []json.RawMessage `json:"crds,omitempty"`

	ReleaseName string `json:"releaseName,omitempty"`
	// Input is the ChartInput's hash.
	Input     string      `json:"input,omitempty"`
	Sensitive bool        `json:"sensitive,omitempty"`
	Facts     RenderFacts `json:"facts,omitzero"`
	Common    string      `json:"common,omitempty"`
}

// renderPart is a storedPart with its objects parsed. It is immutable.
type renderPart struct {
	hash    string
	stored  storedPart
	objects []chartObject
}

type chartObject struct {
	encoded json.RawMessage
	content Content
}

// parsedParts lets all clusters share one parsed copy of a part.
var parsedParts weakcache.Cache[renderPart]

// RenderedChart is a chart as it was rendered for a cluster. It is immutable.
type RenderedChart struct {
	own *renderPart
	// common is nil if own has all objects.
	common *renderPart
}

// NewRenderedChart checks the objects that an input gave, and returns them as a render. key is the hub's secret key.
func NewRenderedChart(stack types.NamespacedName, input ChartInput, objects, crds []json.RawMessage, facts RenderFacts, key []byte) (*RenderedChart, error) {
	inputHash, err := input.Hash()
	if err != nil {
		return nil, err
	}
	common := storedPart{Format: Format, Stack: stack.String(), Key: key, Namespace: input.Namespace}
	own := common
	own.ReleaseName, own.Input, own.Facts = input.ReleaseName, inputHash, facts
	own.Sensitive = input.Sensitive() || len(facts.Secrets) > 0

	outline := input.member.chart.outline
	own.Objects, common.Objects = outline.split(objects)
	own.CRDs, common.CRDs = outline.split(crds)
	render := &RenderedChart{}
	if SizeOf(common.Objects)+SizeOf(common.CRDs) < minCommonBytes {
		own.Objects, own.CRDs = objects, crds
	} else if render.common, err = newRenderPart(common); err == nil {
		own.Common = render.common.hash
	}
	if err == nil {
		render.own, err = newRenderPart(own)
	}
	if err != nil {
		return nil, errors.New(renderErrorMessage(err, own.Sensitive))
	}
	return render, nil
}

func renderErrorMessage(err error, sensitive bool) string {
	if sensitive {
		return redact.Quoted(err.Error())
	}
	return err.Error()
}

// split separates the objects that a part lacks from those that it has too. The part may be nil.
func (p *renderPart) split(objects []json.RawMessage) (different, equal []json.RawMessage) {
	if p == nil {
		return objects, nil
	}
	for _, object := range objects {
		isEqual := func(other json.RawMessage) bool { return string(other) == string(object) }
		if slices.ContainsFunc(p.stored.Objects, isEqual) || slices.ContainsFunc(p.stored.CRDs, isEqual) {
			equal = append(equal, object)
		} else {
			different = append(different, object)
		}
	}
	return different, equal
}

// SizeOf returns the bytes of encoded objects.
func SizeOf(objects []json.RawMessage) (size int) {
	for _, object := range objects {
		size += len(object)
	}
	return size
}

func newRenderPart(stored storedPart) (*renderPart, error) {
	encoded, err := json.Marshal(stored)
	if err != nil {
		return nil, fmt.Errorf("encoding the chart's objects: %w", err)
	}
	return parsePart(stored, text.Hash(encoded))
}

func parsePart(stored storedPart, hash string) (*renderPart, error) {
	if part := parsedParts.Get(hash); part != nil {
		return part, nil
	}
	part, seen := &renderPart{hash: hash, stored: stored}, map[string]int{}
	nameSeed := func(contentHash string) string {
		seen[contentHash]++
		return fmt.Sprint(stored.Stack, contentHash, seen[contentHash])
	}
	for i, encoded := range slices.Concat(stored.CRDs, stored.Objects) {
		encoded = stored.withNamespace(withGeneratedName(encoded, nameSeed))
		content, err := parseObject(encoded, true)
		if err != nil {
			return nil, err
		}
		if err := validateOrderingAnnotations(content); err != nil {
			return nil, fmt.Errorf("%s: %w", IDOf(content.Object), err)
		}
		content.Object, content.chartCRD = intern(content), i < len(stored.CRDs)
		part.objects = append(part.objects, chartObject{encoded: encoded, content: content})
	}
	parsedParts.Add(hash, part)
	return part, nil
}

// withNamespace puts an object that names no namespace into the release's, where that is not the stack's anyway.
func (s *storedPart) withNamespace(encoded json.RawMessage) json.RawMessage {
	object := &unstructured.Unstructured{}
	if strings.HasPrefix(s.Stack, s.Namespace+"/") || utiljson.Unmarshal(encoded, &object.Object) != nil || object.GetNamespace() != "" {
		return encoded
	}
	if id := IDOf(object); apicatalog.IsBuiltInGroup(id.Group) && apicatalog.UsuallyClusterScoped(id.Kind) {
		return encoded
	}
	object.SetNamespace(s.Namespace)
	return encodeValues(object.Object)
}

// Hash identifies the render. It is keyed, so a binding may show it.
func (r *RenderedChart) Hash() string { return r.own.hash }

// CommonHash identifies the part that the render shares with others. It is empty if there is none.
func (r *RenderedChart) CommonHash() string { return r.own.stored.Common }

// HookGroup returns the name of the chart's hook group, which also identifies its release.
func (r *RenderedChart) HookGroup() string {
	return chartGroup(r.own.stored.Namespace, r.own.stored.ReleaseName)
}

// InputHash returns the hash of the input that was rendered.
func (r *RenderedChart) InputHash() string { return r.own.stored.Input }

// Facts returns what else the render depended on. The result must not be modified.
func (r *RenderedChart) Facts() RenderFacts { return r.own.stored.Facts }

// Sensitive reports whether the chart read a Secret, and so may have copied a secret value anywhere.
func (r *RenderedChart) Sensitive() bool { return r.own.stored.Sensitive }

func (r *RenderedChart) objects() []chartObject {
	if r.common == nil {
		return r.own.objects
	}
	return slices.Concat(r.common.objects, r.own.objects)
}

// Objects returns the IDs of the render's objects, as Revision.Objects does.
func (r *RenderedChart) Objects() sets.Set[ID] {
	ids := sets.New[ID]()
	for _, object := range r.objects() {
		ids.Insert(r.assumedID(object.content))
	}
	return ids
}

// Manifests returns the render's objects, before any patch. They must not be modified.
func (r *RenderedChart) Manifests() (manifests []*unstructured.Unstructured) {
	for _, object := range r.objects() {
		manifests = append(manifests, object.content.Object)
	}
	return manifests
}

// EssentialObjects returns the objects whose presence means that the chart is installed: its workloads or, if it has
// none, whatever a removal does not usually leave behind. They must not be modified.
func (r *RenderedChart) EssentialObjects() []*unstructured.Unstructured {
	var workloads, others []*unstructured.Unstructured
	for _, object := range r.objects() {
		switch node := (&Node{ID: IDOf(object.content.Object), Content: object.content}); {
		case parseHookAnnotations(node.Object).isHook():
		case node.RunsPods():
			workloads = append(workloads, node.Object)
		case !KeptByDefault(node.ID.GroupKind) && !node.AsksToBeKept() && !r.lookedUp(r.assumedID(node.Content)):
			others = append(others, node.Object)
		}
	}
	if len(workloads) > 0 {
		return workloads
	}
	return others
}

func (r *RenderedChart) assumedID(content Content) ID {
	id := IDOf(content.Object)
	if id.Namespace == "" {
		id.Namespace, _, _ = strings.Cut(r.own.stored.Stack, "/")
	}
	return id
}

// lookedUp reports whether an object is a Secret that the chart looked up.
func (r *RenderedChart) lookedUp(id ID) bool {
	matches := func(asked string) bool { return asked == id.Namespace+"/"+id.Name || asked == AllSecrets }
	return id.GroupKind == SecretKind && slices.ContainsFunc(r.Facts().Secrets, matches)
}

// PartHashes returns the hashes of the render's parts, in the order in which to store them.
func (r *RenderedChart) PartHashes() []string {
	if r.common == nil {
		return []string{r.own.hash}
	}
	return []string{r.common.hash, r.own.hash}
}

// EncodePart returns the stored form of one of those parts.
func (r *RenderedChart) EncodePart(hash string) ([]byte, error) {
	if hash == r.CommonHash() {
		return json.Marshal(r.common.stored)
	}
	return json.Marshal(r.own.stored)
}

// DecodeRenderedChart returns a stack's render with the given hash. It calls read for each part that is not in memory.
func DecodeRenderedChart(stack types.NamespacedName, hash string, read func(hash string) ([]byte, error)) (render *RenderedChart, err error) {
	render = &RenderedChart{}
	if render.own, err = decodePart(stack, hash, read); err == nil && render.CommonHash() != "" {
		render.common, err = decodePart(stack, render.CommonHash(), read)
	}
	if err != nil {
		return nil, err
	}
	return render, nil
}

func decodePart(stack types.NamespacedName, hash string, read func(hash string) ([]byte, error)) (*renderPart, error) {
	// The cache is shared, so a hash alone must not give one stack the content of another.
	if part := parsedParts.Get(hash); part != nil && part.stored.Stack == stack.String() {
		return part, nil
	}
	encoded, err := read(hash)
	if err != nil {
		return nil, err
	}
	var stored storedPart
	switch err := json.Unmarshal(encoded, &stored); {
	case err != nil:
		return nil, fmt.Errorf("reading render %s: %w", hash, err)
	case stored.Format != Format:
		return nil, fmt.Errorf("render %s has format %d, but this release reads format %d: upgrade the controller", hash, stored.Format, Format)
	case stored.Stack != stack.String():
		return nil, fmt.Errorf("render %s belongs to another stack", hash)
	}
	return parsePart(stored, hash)
}
