package stack

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/revision"
)

const defaultHistoryLimit = 10

// history is a stack's revisions, newest first.
type history struct {
	records  []revision.Record
	stackUID types.UID
}

func (h history) latest() revision.Record { return h.records[0] }

func (h history) assignments() map[string]v1alpha1.Assignment {
	byHash := make(map[string]v1alpha1.Assignment, len(h.records))
	for _, record := range h.records {
		byHash[record.Hash] = record.Assignment()
	}
	return byHash
}

// record makes content the stack's latest revision. Content that was there before gets a new
// number, as with a Deployment.
func (p *pass) record(ctx context.Context, content *plan.Revision) (history, error) {
	if p.only != nil {
		p.records = p.kept.records
		return history{records: p.records, stackUID: p.stack.UID}, nil
	}
	records, err := p.Revisions.History(ctx, p.key)
	if err != nil {
		return history{}, err
	}
	latest := revision.Record{Hash: content.Hash, Number: 1, StackUID: p.stack.UID}
	if content.Selects() {
		latest.SelectedFor = p.stack.UID
	}
	if len(records) > 0 {
		latest.Number += records[0].Number
	}
	if known := slices.IndexFunc(records, func(record revision.Record) bool { return record.Hash == content.Hash }); known < 0 {
		err = p.Revisions.Save(ctx, content, latest)
	} else {
		if latest.StackUID = records[known].StackUID; known == 0 {
			latest.Number--
		}
		if latest != records[known] {
			err = p.Revisions.Update(ctx, p.key, latest)
		}
		records = slices.Delete(records, known, known+1)
	}
	if err != nil {
		return history{}, err
	}
	p.records = slices.Insert(records, 0, latest)
	return history{records: p.records, stackUID: p.stack.UID}, nil
}

func pruned(binding *v1alpha1.StackBinding) bool {
	return bindings.Reported(binding) && binding.Status.Pruned
}

// earlierOf returns every assignment whose objects may be in a binding's cluster, newest first.
// With no binding to say, that is every revision. So is it for revisions that came from a backup,
// which may have been restored after their binding was made anew.
func earlierOf(old *v1alpha1.StackBinding, history history) []v1alpha1.Assignment {
	var earlier []v1alpha1.Assignment
	if old != nil && old.Spec.Assignment != nil {
		earlier = append(earlier, *old.Spec.Assignment)
	}
	if old != nil && !pruned(old) {
		earlier = append(earlier, old.Spec.Previous...)
	}
	for _, record := range history.records {
		if old == nil || record.StackUID != history.stackUID {
			earlier = append(earlier, record.Assignment())
		}
	}
	return earlier
}

// inventory drops the earlier assignments that add no object to the current and the later ones.
// One whose revision cannot be read stays: it may be yet to be restored.
func (p *pass) inventory(ctx context.Context, current *v1alpha1.Assignment, earlier []v1alpha1.Assignment) []v1alpha1.Assignment {
	var kept []v1alpha1.Assignment
	var coverage plan.Coverage
	adds := func(assignment v1alpha1.Assignment) bool {
		content, err := p.Revisions.Open(ctx, p.key, assignment.Revision)
		return err != nil || coverage.Add(content, assignment.Omit)
	}
	counted := current == nil
	for _, assignment := range earlier {
		same := func(other v1alpha1.Assignment) bool {
			return other.Revision == assignment.Revision && equality.Semantic.DeepEqual(other.Omit, assignment.Omit)
		}
		if current != nil && same(*current) || slices.ContainsFunc(kept, same) {
			continue
		}
		if !counted {
			counted = true
			adds(*current)
		}
		if adds(assignment) || current == nil && len(kept) == 0 {
			kept = append(kept, assignment)
		}
	}
	return kept
}

// tidy runs once every binding is written. It marks restored revisions as taken into account, and
// deletes those past the limit that no binding names.
func (p *pass) tidy(ctx context.Context, history history) error {
	keep := sets.New(p.assigned.State.Stable)
	for _, binding := range p.bindings {
		if binding.Spec.Assignment != nil {
			keep.Insert(binding.Spec.Assignment.Revision)
		}
		for _, assignment := range binding.Spec.Previous {
			keep.Insert(assignment.Revision)
		}
	}
	limit := int(ptr.Deref(p.stack.Spec.RevisionHistoryLimit, defaultHistoryLimit))
	expired := sets.New[string]()
	for age, record := range history.records {
		switch {
		case record.StackUID != p.stack.UID:
			history.records[age].StackUID = p.stack.UID
			if err := p.Revisions.Update(ctx, p.key, history.records[age]); err != nil {
				return err
			}
		case age > limit && !keep.Has(record.Hash):
			expired.Insert(record.Hash)
		}
	}
	if len(expired) == 0 {
		return nil
	}
	p.records = slices.DeleteFunc(slices.Clone(p.records), func(record revision.Record) bool { return expired.Has(record.Hash) })
	return p.Revisions.Collect(ctx, p.key, func(hash string) bool { return !expired.Has(hash) })
}

// maxListedRevisions is the highest revisionHistoryLimit, and the latest.
const maxListedRevisions = 101

// listed returns the status of each stored revision, for those who may not read the system namespace.
func listed(f findings, ready bool) []v1alpha1.RevisionStatus {
	if f.records == nil {
		return f.stack.Status.History
	}
	var entries []v1alpha1.RevisionStatus
	for _, record := range f.records[:min(len(f.records), maxListedRevisions)] {
		entry := v1alpha1.RevisionStatus{Number: record.Number, Revision: record.Hash, Created: metav1.NewTime(f.now.Truncate(time.Second))}
		for _, old := range f.stack.Status.History {
			if old.Revision == entry.Revision && old.Number == entry.Number {
				entry = old
			}
		}
		switch state, latest := f.assigned.State, len(entries) == 0; {
		case latest && state.Rejected:
			entry.Outcome = v1alpha1.RolloutRolledBack
		case record.Hash == state.Stable, latest && ready:
			entry.Outcome = v1alpha1.RolloutComplete
		case latest && entry.Outcome == v1alpha1.RolloutRolledBack:
			entry.Outcome = ""
		}
		entries = append(entries, entry)
	}
	return entries
}
