package stack

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
)

var errSourcesNotRead = errors.New("the sources of a deleted stack are not read")

// compileKey identifies everything that a compiled revision depends on.
type compileKey struct {
	uid        types.UID
	generation int64
	// sources is from source.Found.Version.
	sources string
}

// compileResult is a compiled spec, with the cached values that are valid for just as long.
type compileResult struct {
	key compileKey
	// revision is nil if err is set. That is a *source.PendingError if the stack waits for a source.
	revision *plan.Revision
	err      error

	inventories assign.Cache
	// lastGood is what the stack runs while err is set. It is nil until it has been read.
	lastGood *lastGoodRevision
}

func newCompileResult(key compileKey, found source.Found) compileResult {
	result := compileResult{key: key, inventories: assign.Cache{}}
	revision, err := found.Compile()
	result.err = cmp.Or(err, found.Err)
	if result.err == nil {
		result.revision = revision
	}
	return result
}

// compile brings cache.compiled up to date. A spec that does not compile is not an error here. While a source is
// loading there is no result, and the stack is queued again when it has loaded.
func (r *reconciler) compile(ctx context.Context, stack *v1alpha1.FederatedStack, cache *stackCache) (loading bool, err error) {
	defer cache.sources.ReleaseUnused()
	// The sources may be deleted along with the stack, and what is left of them must not decide the teardown.
	if !stack.DeletionTimestamp.IsZero() && source.UsedBy(stack) {
		cache.packages.close()
		cache.compiled = compileResult{err: errSourcesNotRead, inventories: cache.compiled.inventories}
		return false, nil
	}
	found := source.Find(stack, source.WatchingHub{Watcher: cache.sources, Catalog: r.options.HubWatches.Catalog(), Namespace: stack.Namespace})
	if errors.Is(found.Err, source.ErrLoading) {
		cache.packages.recheck = time.Time{}
		return true, nil
	}
	if found, loading, err = r.resolvePackages(ctx, stack, &cache.packages, found); loading || err != nil {
		return loading, err
	}
	if key := (compileKey{uid: stack.UID, generation: stack.Generation, sources: found.Version()}); key != cache.compiled.key {
		compiled := newCompileResult(key, found)
		if compiled.revision != nil {
			if compiled.revision, err = r.options.Revisions.Continuing(ctx, stack, compiled.revision); err != nil {
				return false, err
			}
		}
		cache.compiled = compiled
	}
	return false, r.exemptStoredRevision(ctx, client.ObjectKeyFromObject(stack), &cache.compiled)
}

// exemptStoredRevision accepts a spec that exceeds a limit, if its revision was stored before the limit existed.
func (r *reconciler) exemptStoredRevision(ctx context.Context, stack types.NamespacedName, compiled *compileResult) error {
	limit, exceeded := errors.AsType[*plan.LimitError](compiled.err)
	if !exceeded || limit.Hash == "" {
		return nil
	}
	stored, err := r.options.Revisions.Open(ctx, stack, limit.Hash)
	if revisionstore.IsLost(err) {
		return nil
	}
	if err != nil {
		return err
	}
	compiled.revision, compiled.err = stored, nil
	return nil
}
