package stack

import (
	"context"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
)

// lastGoodRevision is the revision that a stack stays on while its spec does not compile.
type lastGoodRevision struct {
	content *plan.Revision
	// withKeep is content with the spec's onRemoval: Keep settings, or nil if those add nothing.
	withKeep *plan.Revision
}

// chooseLatestRevision sets s.history and s.latest. The latter stays nil if the spec does not compile, and no earlier
// revision can stand in for it.
func (r *reconciler) chooseLatestRevision(ctx context.Context, s *scope) error {
	if !s.compiles() {
		return r.useLastGoodRevision(ctx, s)
	}
	s.latest = s.cache.compiled.revision
	if s.partial != nil {
		s.history.Revisions = s.partial.previous.revisions
		return nil
	}
	return r.saveLatestRevision(ctx, s, s.latest, s.stack.Annotations[v1alpha1.ChangeCauseAnnotation])
}

func (r *reconciler) useLastGoodRevision(ctx context.Context, s *scope) (err error) {
	s.history, err = r.options.Revisions.History(ctx, s.key)
	if err != nil || len(s.history.Revisions) == 0 {
		return err
	}
	compiled, hash := &s.cache.compiled, s.history.Revisions[0].Hash
	if compiled.lastGood == nil || compiled.lastGood.content.Hash != hash {
		content, err := r.options.Revisions.Open(ctx, s.key, hash)
		if revisionstore.IsLost(err) {
			return nil // The bindings that need the revision report it.
		}
		if err != nil {
			return err
		}
		withKeep, err := content.WithKeepOf(&s.stack.Spec)
		if err != nil {
			return err
		}
		if withKeep == content {
			withKeep = nil
		}
		compiled.lastGood = &lastGoodRevision{content: content, withKeep: withKeep}
	}
	s.latest, s.latestWithKeep = compiled.lastGood.content, compiled.lastGood.withKeep
	return nil
}

// saveLatestRevision stores content as the stack's newest revision, and sets s.history.
func (r *reconciler) saveLatestRevision(ctx context.Context, s *scope, content *plan.Revision, changeCause string) (err error) {
	s.history, err = r.options.Revisions.SaveLatest(ctx, content, s.stack.UID, changeCause)
	return err
}

// saveDerivedRevisions stores the revisions that were made for inventories.
func (r *reconciler) saveDerivedRevisions(ctx context.Context, s *scope, inventories *assign.Inventories) error {
	if s.partial != nil && len(inventories.Unstored) > 0 {
		return errNeedsFullReconcile
	}
	for _, derived := range inventories.Unstored {
		record, err := r.options.Revisions.SaveDerived(ctx, derived, s.stack.UID)
		if err != nil {
			return err
		}
		s.history.Derived = append(s.history.Derived, record)
	}
	return nil
}

// truncateHistory deletes the expired revisions, and records that the bindings reflect the restored ones. It must
// come after all bindings are written.
func (r *reconciler) truncateHistory(ctx context.Context, s *scope, inventories *assign.Inventories) error {
	expired := s.expiredRevisions(inventories)
	if err := r.options.Revisions.AdoptRestored(ctx, s.key, s.stack.UID, s.history); err != nil {
		return err
	}
	if len(expired) == 0 {
		return nil
	}
	s.history.Revisions = slices.DeleteFunc(s.history.Revisions, func(record revisionstore.Record) bool { return expired.Has(record.Hash) })
	// The deletion would compete with the clusters' writes.
	if due := s.cache.debounce.editStarted.Add(r.options.Timers.EditDebounce); r.options.Timers.Clock.Now().Before(due) && s.awaitsReports() {
		s.recheckAt(due)
		return nil
	}
	return r.options.Revisions.GarbageCollect(ctx, s.key, func(hash string) bool { return !expired.Has(hash) })
}

// awaitsReports reports whether a cluster has yet to report on its binding's spec.
func (s *scope) awaitsReports() bool {
	for _, binding := range s.bindings {
		if !bindings.StatusIsCurrent(binding) {
			return true
		}
	}
	return false
}

// expiredRevisions returns the hashes of the revisions to delete.
func (s *scope) expiredRevisions(inventories *assign.Inventories) sets.Set[string] {
	inUse := inventories.Needed.Clone().Insert(s.assigned.State.Stable)
	for _, binding := range s.bindings {
		if binding.Spec.Assignment != nil {
			inUse.Insert(binding.Spec.Assignment.Revision)
		}
		for _, assignment := range binding.Spec.Previous {
			inUse.Insert(assignment.Revision)
		}
	}
	limit := revisionstore.HistoryLimit(s.stack)
	if !s.compiles() {
		// The limit of a spec that does not compile does not count.
		limit = math.MaxInt
	}
	return s.history.Expired(s.stack.UID, limit, inUse)
}
