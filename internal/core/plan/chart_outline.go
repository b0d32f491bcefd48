package plan

import (
	"cmp"
	"encoding/json"
	"fmt"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// In an outline, these stand for the cluster's name and labels, and for an input.
const outlineValue, outlineInput = "cluster", "input"

// ChartOutline is a chart as rendered with no cluster. It says which objects the chart is likely to have, for handover,
// graphs and divided replicas, and is never applied. Its form is stored.
type ChartOutline struct {
	Objects []json.RawMessage `json:"objects,omitempty"`
	CRDs    []json.RawMessage `json:"crds,omitempty"`
	// Error says why the chart does not render without a cluster. It must quote no Secret.
	Error string `json:"error,omitempty"`
}

// OutlineInputs returns the input for the outline of each chart. Only the overrides for all clusters count.
func (r *Revision) OutlineInputs() (inputs []ChartInput) {
	cluster := scheduler.Cluster{Name: outlineValue, Labels: map[string]string{}}
	for key := range r.labelKeys {
		cluster.Labels[key] = outlineValue
	}
	for _, member := range r.members {
		if member.hasArchive() {
			input := member.chartInput(cluster, func(override override) bool { return override.forAllClusters })
			input.Inputs = member.outlineInputValues()
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// outlineInputValues returns stand-ins for a member's inputs, or nil if it has none. Only the type of a list is known.
func (m *compiledMember) outlineInputValues() (byName map[string]InputValue) {
	for _, input := range m.inputs {
		if byName == nil {
			byName = map[string]InputValue{}
		}
		byName[input.Name] = InputValue{Value: outlineInput}
		if input.IsList && input.Program == nil {
			byName[input.Name] = InputValue{Value: []tree.Value{}}
		}
	}
	return byName
}

// ChartOutlines returns the outlines that the revision has, by member. The result must not be modified.
func (r *Revision) ChartOutlines() map[string]ChartOutline { return r.stored.appendix.Outlines }

// WithOutlines returns the revision with the outlines of its charts, and the same hash. It makes the checks of Compile
// that need a chart's objects. stack is the one that the revision was compiled from.
func (r *Revision) WithOutlines(stack *v1alpha1.FederatedStack, outlines map[string]ChartOutline) (*Revision, error) {
	stored := r.stored
	stored.appendix.Outlines = make(map[string]ChartOutline, len(outlines))
	// The parsed outlines are kept until the revision has them too, so that they are parsed only once.
	parsed := map[string]*renderPart{}
	for name, outline := range outlines {
		member := r.member(name)
		if member == nil || !member.hasArchive() {
			continue
		}
		var err error
		if parsed[name], err = r.parseOutline(member, outline); err != nil {
			outline = ChartOutline{Error: renderErrorMessage(err, member.hasSecretValues())}
		}
		stored.appendix.Outlines[name] = outline
	}
	revision, err := compileStored(stored, r.Hash)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(revision.checkObjectCount(), revision.checkRenderLimits()); err != nil {
		return nil, err
	}
	var errs errorList
	for _, spec := range stack.Spec.Members {
		member := revision.member(spec.Name)
		switch {
		case spec.Replicas == nil || member == nil || !member.hasArchive():
		case parsed[spec.Name] == nil || len(member.contents) == 0:
			cause := cmp.Or(stored.appendix.Outlines[spec.Name].Error, "it has no objects")
			errs.add(spec.Name, fmt.Errorf("replicas needs a chart that renders its workload without a cluster: %s", cause))
		default:
			errs.add(spec.Name, member.validateReplicas(spec.Replicas))
		}
	}
	if err := errs.err(); err != nil {
		return nil, err
	}
	return revision, nil
}

func (m *compiledMember) hasSecretValues() bool {
	return ChartInput{Layers: m.Package.ValuesFrom}.Sensitive()
}

func (r *Revision) parseOutline(member *compiledMember, outline ChartOutline) (*renderPart, error) {
	return newRenderPart(storedPart{
		Format: Format, Stack: r.Stack().String(), Namespace: member.Chart.Namespace, Objects: outline.Objects, CRDs: outline.CRDs,
	})
}

func (r *Revision) checkObjectCount() error {
	count := 0
	for _, member := range r.members {
		count += len(member.contents)
	}
	return checkCount(count, MaxObjects, "objects")
}
