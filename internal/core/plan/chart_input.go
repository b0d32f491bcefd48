package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// ChartInput is all that a revision contributes to one render of a chart. Its fields must not be modified in place.
type ChartInput struct {
	Member  string
	Archive []byte
	// Digest is that of Archive.
	Digest                 string
	ReleaseName, Namespace string
	// Layers has the values in the order in which they are merged.
	Layers []ValuesLayer
	// Inputs has the values of the member's inputs, by name. If it is nil, references to them stay as they are.
	Inputs map[string]InputValue
	// Adopt is true if the member may take over a release that exists.
	Adopt bool

	cluster scheduler.Cluster
	member  *compiledMember
}

// ChartInput returns the input for rendering a chart member in a cluster. It returns false for any other member.
func (r *Revision) ChartInput(name string, cluster scheduler.Cluster) (ChartInput, bool) {
	member := r.member(name)
	if member == nil || !member.hasArchive() {
		return ChartInput{}, false
	}
	return member.chartInput(cluster, func(override override) bool { return override.clusters.Matches(cluster) }), true
}

func (m *compiledMember) hasArchive() bool { return m.Package != nil && m.Package.Archive != nil }

func (m *compiledMember) chartInput(cluster scheduler.Cluster, applies func(override) bool) ChartInput {
	input := ChartInput{
		Member: m.Name, Archive: m.Package.Archive, Digest: m.chart.digest, ReleaseName: m.Chart.ReleaseName, Namespace: m.Chart.Namespace,
		Layers:  append(slices.Clip(m.Package.ValuesFrom), ValuesLayer{Values: m.chart.values}),
		Adopt:   m.Ownership == v1alpha1.OwnershipAdopt,
		cluster: cluster, member: m,
	}
	for _, override := range m.overrides {
		if override.values != nil && applies(override) {
			input.Layers = append(input.Layers, ValuesLayer{Values: override.values})
		}
	}
	return input
}

// HookGroup returns the name of the chart's hook group, which also identifies its release.
func (in ChartInput) HookGroup() string { return chartGroup(in.Namespace, in.ReleaseName) }

// Values returns the merged values as JSON, with the per-cluster values and inputs replaced. A null stays, so that it
// can remove one of the chart's defaults.
func (in ChartInput) Values() (json.RawMessage, error) {
	merged := tree.Map{}
	for _, layer := range in.Layers {
		merged = MergeValues(merged, layer.Values)
	}
	if in.Inputs == nil {
		values, _, err := substituteValues(encodeValues(merged), in.cluster)
		return values, wrap("values", err)
	}
	values, err := (&substitution{cluster: in.cluster, inputs: in.Inputs, forChart: true}).inJSON(encodeValues(merged))
	return values, wrap("values", err)
}

// withInputs returns the input with the values of the member's inputs, provided that it has them all and they fit.
func (in ChartInput) withInputs(values *ValueSet) (ChartInput, error) {
	filled := in
	// The filler of the member's objects reports an input that has no valid value.
	if filled.Inputs, _ = in.member.inputValues(values); filled.Inputs == nil {
		return in, nil
	}
	if _, err := filled.Values(); err != nil {
		return in, err
	}
	return filled, nil
}

// LacksInputs is true while the chart cannot be rendered, because one of the member's inputs has no usable value.
func (in ChartInput) LacksInputs() bool { return len(in.member.inputs) > 0 && in.Inputs == nil }

func (in ChartInput) hasSensitiveInput() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(in.Inputs)), func(input InputValue) bool { return input.Sensitive })
}

// Sensitive reports whether any of the values come from a Secret, or from a sensitive input.
func (in ChartInput) Sensitive() bool {
	return in.hasSensitiveInput() || slices.ContainsFunc(in.Layers, func(layer ValuesLayer) bool { return layer.Secret })
}

// Hash changes when the chart has to be rendered again. Renders store it, so its input must never change. It is not
// keyed, and so must not leave the system namespace.
func (in ChartInput) Hash() (string, error) {
	values, err := in.Values()
	content := fmt.Appendf(nil, "%s %s %s %s", in.Digest, in.Namespace, in.ReleaseName, []byte(values))
	// A render records whether it is sensitive.
	if in.hasSensitiveInput() {
		content = append(content, " sensitive"...)
	}
	return text.Hash(content), err
}

// digestWithPatches changes when the chart is rendered again, or its result is patched differently. The outline would
// not do for that, since it can be random.
func (in ChartInput) digestWithPatches() string {
	hash, err := in.Hash()
	digest := fmt.Append(nil, hash, err)
	for _, override := range in.member.overrides {
		if override.clusters.Matches(in.cluster) && len(override.patches)+len(override.images) > 0 {
			digest = fmt.Append(digest, override.target, override.images)
			for _, operation := range override.patches {
				encoded, _ := json.Marshal(operation.patch) //nolint:errchkjson // It was decoded from JSON.
				digest = append(digest, encoded...)
			}
		}
	}
	substituted, _, _ := substituteValues(digest, in.cluster)
	return text.Hash(substituted)
}

// MergeValues returns base with over merged into it, map by map. It changes neither.
func MergeValues(base, over tree.Map) tree.Map {
	merged := make(tree.Map, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		baseMap, baseIsMap := base[key].(tree.Map)
		if overMap, isMap := value.(tree.Map); isMap && baseIsMap {
			value = MergeValues(baseMap, overMap)
		}
		merged[key] = value
	}
	return merged
}

// decodeValues returns nil for nil.
func decodeValues(raw *runtime.RawExtension) (values tree.Map, err error) {
	if raw == nil {
		return values, nil
	}
	encoded, err := raw.MarshalJSON()
	if cmp.Or(err, utiljson.Unmarshal(encoded, &values)) != nil {
		return nil, errors.New("must be a map")
	}
	return values, nil
}

func encodeValues(values tree.Map) []byte {
	encoded, _ := json.Marshal(values) //nolint:errchkjson // They were decoded from JSON.
	return encoded
}
