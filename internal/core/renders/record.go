package renders

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

const (
	// Annotation holds the record on a binding. It is not in the status, which a restore drops.
	Annotation = "fedstack.io/renders"

	// keptRevisions is for how many revisions a retired render is kept for a rollback, and also how many are kept
	// of one chart. maxRetired is how many are kept of all charts.
	keptRevisions = 10
	maxRetired    = 200
)

// Entry is one render in a record. Its form is stored.
type Entry struct {
	// Group is the chart's hook group, which names its release.
	Group string `json:"group"`
	Hash  string `json:"hash"`
	// Common is the hash of the part that the render shares with others, if any.
	Common string `json:"common,omitempty"`
	// Revision counts installs, upgrades and rollbacks, as Helm does for a release.
	Revision int `json:"revision"`
	// Request is the number of the last request to render again that the entry answers.
	Request int64 `json:"request,omitempty"`
	// Adopt is true if the render was made for a member that may take over a release.
	Adopt bool `json:"adopt,omitempty"`
	// Ready is true once the chart has been ready with this render, and Installed once it has with any.
	Ready     bool `json:"ready,omitempty"`
	Installed bool `json:"installed,omitempty"`
	// RetiredAt is the number of the stack's revision at which the cluster had nothing left of the render, or zero.
	RetiredAt int64 `json:"retiredAt,omitempty"`
}

// predatesAdoption reports whether the render is for an install that has not succeeded, and that the member has since
// been allowed to turn into an adoption. That is the usual answer to a conflict with a Helm release.
func (e Entry) predatesAdoption(adopts bool) bool { return adopts && !e.Adopt && !e.Installed }

// Record lists a binding's renders, the most recently used first. Its methods leave it unchanged.
type Record []Entry

// RecordOf reads a binding's record.
func RecordOf(binding *v1alpha1.StackBinding) (record Record, err error) {
	if encoded := binding.Annotations[Annotation]; encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &record); err != nil {
			return nil, fmt.Errorf("annotation %s is damaged, so it is not known which objects the charts have: %w", Annotation, err)
		}
	}
	return record, nil
}

// IsRecorded reports whether a binding has a record, even an empty one.
func IsRecorded(binding *v1alpha1.StackBinding) bool { return binding.Annotations[Annotation] != "" }

// Store puts the record on a binding.
func (r Record) Store(binding *v1alpha1.StackBinding) {
	encoded, _ := json.Marshal(append(Record{}, r...)) //nolint:errchkjson // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&binding.ObjectMeta, Annotation, string(encoded))
}

// Hashes returns the hashes of all stored parts that the record needs.
func (r Record) Hashes() sets.Set[string] {
	hashes := sets.New[string]()
	for _, entry := range r {
		hashes.Insert(entry.Hash, entry.Common)
	}
	return hashes.Delete("")
}

// latest returns the entry that a chart used last, unless the cluster has nothing left of it.
func (r Record) latest(group string) (Entry, bool) {
	i := slices.IndexFunc(r, func(entry Entry) bool { return entry.Group == group })
	if i < 0 || r[i].RetiredAt != 0 {
		return Entry{}, false
	}
	return r[i], true
}

// With returns the record after a task has ended with a render. A task that only replaces a lost render may end with nil.
func (r Record) With(task Task, render *plan.RenderedChart) Record {
	if task.InventoryOnly {
		return r.withReplacement(task.Replaces, render)
	}
	entry := entryFor(render)
	entry.Request, entry.Adopt = task.Request, task.Input.Adopt
	if latest, found := r.latest(entry.Group); found && latest.Installed {
		entry.Installed, entry.Revision = true, max(entry.Revision, latest.Revision+1)
	}
	isSame := func(other Entry) bool { return other.Hash == entry.Hash }
	entry.Ready = slices.ContainsFunc(r, func(other Entry) bool { return isSame(other) && other.Ready })
	rest := slices.DeleteFunc(slices.Clone(r), func(other Entry) bool { return isSame(other) || other.Hash == task.Replaces })
	return slices.Insert(rest, 0, entry)
}

func entryFor(render *plan.RenderedChart) Entry {
	return Entry{Group: render.HookGroup(), Hash: render.Hash(), Common: render.CommonHash(), Revision: render.Facts().Revision}
}

func (r Record) withReplacement(lost string, render *plan.RenderedChart) (next Record) {
	for _, entry := range r {
		if entry.Hash == lost && render != nil {
			entry.Hash, entry.Common = render.Hash(), render.CommonHash()
		} else if entry.Hash == lost {
			continue
		}
		if !slices.ContainsFunc(next, func(other Entry) bool { return other.Hash == entry.Hash }) {
			next = append(next, entry)
		}
	}
	return next
}

// Recovered returns the record for a binding that has lost its own, given the renders that were made for its cluster,
// newest first. After a rollback, any of them may be the one that runs.
func Recovered(stored []*plan.RenderedChart) Record {
	record := Record{}
	for _, render := range stored {
		entry := entryFor(render)
		entry.Ready, entry.Installed = true, true
		record = append(record, entry)
	}
	return record
}

// Progress is what a sync has found out about the renders of its plan.
type Progress struct {
	// Number is that of the stack's current revision.
	Number int64
	// Ready has the renders whose charts are ready, and Unused those of which the cluster has nothing, by hash.
	Ready, Unused sets.Set[string]
}

// WithProgress marks the renders that are ready, retires the unused ones, and forgets those that no rollback is
// likely to ask for.
func (r Record) WithProgress(progress Progress) Record {
	next, retired := make(Record, 0, len(r)), map[string]int{}
	total := 0
	for _, entry := range r {
		if progress.Ready.Has(entry.Hash) {
			entry.Ready, entry.Installed = true, true
		}
		if entry.RetiredAt == 0 && progress.Unused.Has(entry.Hash) {
			entry.RetiredAt = progress.Number
		}
		if entry.RetiredAt != 0 {
			retired[entry.Group]++
			total++
			if retired[entry.Group] > keptRevisions || total > maxRetired || progress.Number-entry.RetiredAt >= keptRevisions {
				continue
			}
		}
		next = append(next, entry)
	}
	return next
}
