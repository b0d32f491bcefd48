package revisionstore

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
)

const defaultHistoryLimit = 10

// History has the records of one stack's stored revisions. Its methods do no I/O, and leave it unchanged.
type History struct {
	// Revisions are those that the spec has had, newest first.
	Revisions []Record
	// Derived are those that the controller has made for inventories.
	Derived []Record
}

// HistoryLimit returns how many revisions a stack keeps besides the latest.
func HistoryLimit(stack *v1alpha1.FederatedStack) int {
	return int(ptr.Deref(stack.Spec.RevisionHistoryLimit, defaultHistoryLimit))
}

// WithLatest returns the history with content as its newest revision. As with a Deployment, content that the stack
// has had before gets a new number.
func (h History) WithLatest(content *plan.Revision, stackUID types.UID) History {
	latest := Record{Hash: content.Hash, Number: 1, StackUID: stackUID}
	if content.HasSelector() {
		latest.SelectedFor = stackUID
	}
	if len(h.Revisions) > 0 {
		latest.Number = h.Revisions[0].Number
		if h.Revisions[0].Hash == content.Hash {
			latest.ChangeCause = h.Revisions[0].ChangeCause
		} else {
			latest.Number++
		}
	}
	isContent := hasHash(content.Hash)
	if index := slices.IndexFunc(h.Revisions, isContent); index >= 0 {
		latest.StackUID, latest.DependsOn, latest.sources = h.Revisions[index].StackUID, h.Revisions[index].DependsOn, h.Revisions[index].sources
	} else {
		latest.DependsOn, latest.sources = dependsOn(content), encodeSources(content)
	}
	return History{
		Revisions: slices.Insert(slices.DeleteFunc(slices.Clone(h.Revisions), isContent), 0, latest),
		Derived:   slices.DeleteFunc(slices.Clone(h.Derived), isContent),
	}
}

// Assignments returns the value for assign.Input.Stored.
func (h History) Assignments() map[string]v1alpha1.Assignment {
	byHash := make(map[string]v1alpha1.Assignment, len(h.Revisions))
	for _, record := range h.Revisions {
		byHash[record.Hash] = record.Assignment()
	}
	return byHash
}

// Sources returns the charts and artifacts of the revisions that have any, by hash.
func (h History) Sources() map[string]*v1alpha1.RevisionSources {
	byHash := map[string]*v1alpha1.RevisionSources{}
	for _, record := range h.Revisions {
		if record.sources != "" {
			byHash[record.Hash] = record.Sources()
		}
	}
	return byHash
}

// Inventories returns what computes spec.previous for the bindings of the stack.
func (h History) Inventories(stack *v1alpha1.FederatedStack, open bindings.RevisionOpener) *assign.Inventories {
	stored := func(record Record, expired bool) assign.Stored {
		return assign.Stored{Assignment: record.Assignment(), Restored: record.IsRestored(stack.UID), Expired: expired}
	}
	inventories := &assign.Inventories{Open: open}
	for age, record := range h.Revisions {
		inventories.History = append(inventories.History, stored(record, age > HistoryLimit(stack)))
	}
	for _, record := range h.Derived {
		inventories.Derived = append(inventories.Derived, stored(record, true))
	}
	return inventories
}

// HasRestored reports whether a revision that the spec has had is restored, as in Record.IsRestored.
func (h History) HasRestored(stackUID types.UID) bool {
	return slices.ContainsFunc(h.Revisions, func(record Record) bool { return record.IsRestored(stackUID) })
}

// Expired returns the hashes of the revisions to delete: the derived ones and those past the limit, unless they are
// in use. A restored revision never expires, because a binding that names it may be about to be restored too.
func (h History) Expired(stackUID types.UID, limit int, inUse sets.Set[string]) sets.Set[string] {
	expired := sets.New[string]()
	for age, record := range slices.Concat(h.Revisions, h.Derived) {
		if (record.Derived || age > limit) && !inUse.Has(record.Hash) && !record.IsRestored(stackUID) {
			expired.Insert(record.Hash)
		}
	}
	return expired
}

func hasHash(hash string) func(Record) bool {
	return func(record Record) bool { return record.Hash == hash }
}
