package inputs

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// maxPublishedBytes limits the plain values in one binding's status.
const maxPublishedBytes = 256 << 10

// KeyGetter returns the hub's secret key for hashes.
type KeyGetter func() ([]byte, error)

// Published is what a binding's status says about its outputs.
type Published struct {
	Plain, Sensitive []v1alpha1.OutputStatus
	// Stored has the values that the hub must have before that status is written.
	Stored   []*plan.Value
	Warnings []v1alpha1.Warning
}

// Publish returns the outputs for a binding's next status. An output takes a new value only while its member is ready,
// and in the same write, so no consumer can see the one without the other. Otherwise it keeps its last.
func Publish(binding *v1alpha1.StackBinding, p *plan.Plan, report decide.Report, getKey KeyGetter) (published Published, err error) {
	if len(p.Outputs) == 0 {
		return published, nil
	}
	ready, size := sets.New[string](), 0
	for _, member := range report.Members {
		if member.State == v1alpha1.StateReady {
			ready.Insert(member.Name)
		}
	}
	for _, output := range p.Outputs {
		result, known := report.Outputs[output.OutputName]
		entry := v1alpha1.OutputStatus{Member: output.Member, Name: output.Name, Revision: binding.Spec.Assignment.Revision}
		isFresh, last := known && ready.Has(output.Member), bindings.OutputOf(&binding.Status, output.OutputName)
		if isFresh && output.Node == nil && output.Err == nil {
			published.warn(ReasonOutputMatchesNoObject, entry, "target matches none of the member's objects")
		}
		switch {
		case isFresh && result.Error != "":
			entry.Error = text.Line(result.Error)
		case isFresh && result.Value != nil && output.Sensitive:
			key, err := getKey()
			if err != nil {
				return Published{}, err
			}
			value := plan.NewValue(bindings.StackOf(binding), plan.ValueContent{Sources: []plan.ClusterValue{{Value: result.Value}}, Key: key})
			entry.StoredAs, published.Stored = value.Hash(), append(published.Stored, value)
		case isFresh && result.Value != nil:
			entry.Value = &runtime.RawExtension{Raw: result.Value}
		case last == nil, last.Value != nil && output.Sensitive, last.Error != "" && isFresh:
			continue
		default:
			// An object that a new revision is replacing has not lost its value.
			isMissing := known && result.Value == nil && result.Error == "" && (isFresh || last.Revision == entry.Revision)
			entry = *last
			entry.Missing = entry.Error == "" && (isMissing || last.Missing)
		}
		if entry.Value != nil {
			if size += len(entry.Value.Raw); size > maxPublishedBytes {
				size -= len(entry.Value.Raw)
				entry.Value, entry.Missing = nil, false
				entry.Error = fmt.Sprintf("the stack's outputs are too large: the limit in one cluster is %d KiB", maxPublishedBytes>>10)
			}
		}
		published.add(entry)
	}
	return published, nil
}

func (p *Published) add(entry v1alpha1.OutputStatus) {
	if entry.StoredAs != "" {
		p.Sensitive = append(p.Sensitive, entry)
	} else {
		p.Plain = append(p.Plain, entry)
	}
	if entry.Error != "" {
		p.warn(ReasonOutputFailed, entry, entry.Error)
	}
}

func (p *Published) warn(reason string, about v1alpha1.OutputStatus, message string) {
	p.Warnings = append(p.Warnings, v1alpha1.Warning{Reason: reason, Member: about.Member, Message: "output " + about.Name + ": " + message})
}
