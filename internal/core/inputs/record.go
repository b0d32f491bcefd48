package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
)

const (
	// Annotation holds the record on a binding. It is not in the status, which a restore drops.
	Annotation = "fedstack.io/inputs"

	// A plain value of up to maxInlineBytes is in the record itself, which saves a write. All of those in one set may
	// take inlineBudget.
	maxInlineBytes, inlineBudget = 1 << 10, 32 << 10
	// Past maxSets or maxRecordBytes the oldest sets are dropped. An object that still has their values is then not repaired.
	maxSets, maxRecordBytes = 6, 96 << 10
)

// ErrLost means that a stored value is missing or damaged, and not just unavailable for now.
var ErrLost = errors.New("the value is lost")

// Opener reads a stored value of one stack by its hash.
type Opener func(hash string) (*plan.Value, error)

// entry has either a value or the hash of a stored one. Its form is stored.
type entry struct {
	Hash   string             `json:"hash,omitempty"`
	Inline *plan.ValueContent `json:"inline,omitempty"`
}

// storedRecord is newest first, and each set is by plan.Input.Key.
type storedRecord []map[string]entry

func storedRecordOf(binding *v1alpha1.StackBinding) (stored storedRecord, err error) {
	if encoded := binding.Annotations[Annotation]; encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &stored); err != nil {
			return nil, fmt.Errorf("annotation %s is damaged, so the last values of the inputs are not known: remove it: %w", Annotation, err)
		}
	}
	return stored, nil
}

// Record has the values that a binding's cluster may have in its objects. Its methods leave it unchanged.
type Record struct {
	// Sets is newest first. The first has the values that are to be applied.
	Sets []*plan.ValueSet
	// Lost has the hashes of the stored values that are lost. Their inputs count as never resolved.
	Lost []string
}

// Open reads a binding's record.
func Open(binding *v1alpha1.StackBinding, open Opener) (record Record, err error) {
	stored, err := storedRecordOf(binding)
	for _, entries := range stored {
		set := &plan.ValueSet{ByKey: make(map[string]*plan.Value, len(entries))}
		for key, recorded := range entries {
			switch value, err := recorded.open(bindings.StackOf(binding), open); {
			case err == nil:
				set.ByKey[key] = value
			case errors.Is(err, ErrLost):
				record.Lost = append(record.Lost, recorded.Hash)
			default:
				return Record{}, fmt.Errorf("reading the value of an input: %w", err)
			}
		}
		record.Sets = append(record.Sets, set)
	}
	return record, err
}

func (e entry) open(stack types.NamespacedName, open Opener) (*plan.Value, error) {
	if e.Inline == nil {
		return open(e.Hash)
	}
	if !e.Inline.List && len(e.Inline.Sources) != 1 {
		return nil, ErrLost
	}
	return plan.NewValue(stack, *e.Inline), nil
}

// With returns the record with new values, by key. of is the plan that was rendered with it.
func (r Record) With(changed map[string]*plan.Value, of *plan.Plan) Record {
	next := &plan.ValueSet{ByKey: maps.Clone(changed)}
	if len(r.Sets) == 0 {
		return Record{Sets: []*plan.ValueSet{next}}
	}
	replaces := false
	for key, value := range r.Sets[0].ByKey {
		if changed[key] != nil {
			replaces = true
		} else if of.InputKeys.Has(key) {
			next.ByKey[key] = value
		}
	}
	earlier := r.Sets
	// No object can have content that only the old set explains.
	if !replaces {
		earlier = earlier[1:]
	}
	return Record{Sets: append([]*plan.ValueSet{next}, earlier[:min(len(earlier), maxSets-1)]...)}
}

// Trimmed returns the record without the earlier sets that are not in use, and without the values that no assignment of
// the plan reads. It returns false if there are none.
func (r Record) Trimmed(of *plan.Plan, inUse []*plan.ValueSet) (next Record, changed bool) {
	for age, set := range r.Sets {
		kept := &plan.ValueSet{ByKey: maps.Clone(set.ByKey)}
		maps.DeleteFunc(kept.ByKey, func(key string, _ *plan.Value) bool { return !of.InputKeys.Has(key) })
		if age == 0 || slices.Contains(inUse, set) {
			next.Sets = append(next.Sets, kept)
		}
		changed = changed || len(kept.ByKey) < len(set.ByKey)
	}
	return next, changed || len(next.Sets) < len(r.Sets)
}

func isInline(value *plan.Value, in *plan.ValueSet) bool {
	return !value.Sensitive() && value.Size() <= min(maxInlineBytes, inlineBudget/len(in.ByKey))
}

// Stored returns the values that the hub must have before the record is put on a binding.
func (r Record) Stored() (values []*plan.Value) {
	for _, set := range r.Sets {
		for _, value := range set.ByKey {
			if !isInline(value, set) {
				values = append(values, value)
			}
		}
	}
	return values
}

// Store puts the record on a binding.
func (r Record) Store(binding *v1alpha1.StackBinding) {
	var stored storedRecord
	for _, set := range r.Sets {
		entries := make(map[string]entry, len(set.ByKey))
		for key, value := range set.ByKey {
			entries[key] = entry{Hash: value.Hash()}
			if isInline(value, set) {
				entries[key] = entry{Inline: &value.ValueContent}
			}
		}
		stored = append(stored, entries)
	}
	if len(stored) == 0 || len(stored) == 1 && len(stored[0]) == 0 {
		delete(binding.Annotations, Annotation)
		return
	}
	encoded, _ := json.Marshal(stored)                                                          //nolint:errchkjson // The values are JSON.
	for ; len(encoded) > maxRecordBytes && len(stored) > 1; encoded, _ = json.Marshal(stored) { //nolint:errchkjson // Likewise.
		stored = stored[:len(stored)-1]
	}
	metav1.SetMetaDataAnnotation(&binding.ObjectMeta, Annotation, string(encoded))
}

// StoredHashes returns the hashes of all stored values that a binding needs: those of its inputs and of its outputs.
func StoredHashes(binding *v1alpha1.StackBinding) (sets.Set[string], error) {
	stored, err := storedRecordOf(binding)
	hashes := sets.New[string]()
	for _, entries := range stored {
		for _, recorded := range entries {
			hashes.Insert(recorded.Hash)
		}
	}
	for _, output := range binding.Status.SensitiveOutputs {
		hashes.Insert(output.StoredAs)
	}
	return hashes.Delete(""), err
}
