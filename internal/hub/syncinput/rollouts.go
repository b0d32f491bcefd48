package syncinput

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
)

const rolloutIndex = "rolloutInProgress"

// IndexRollouts adds an index to a client's cache, and returns the Options.ListRollouts that uses it.
func IndexRollouts(ctx context.Context, indexer client.FieldIndexer, cached client.Reader) (func(context.Context) ([]v1alpha1.FederatedStack, error), error) {
	list := func(ctx context.Context) ([]v1alpha1.FederatedStack, error) {
		var stacks v1alpha1.FederatedStackList
		err := cached.List(ctx, &stacks, client.MatchingFields{rolloutIndex: "true"}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
		return stacks.Items, err
	}
	return list, indexer.IndexField(ctx, &v1alpha1.FederatedStack{}, rolloutIndex, func(object client.Object) []string {
		if stack, _ := object.(*v1alpha1.FederatedStack); dependency.RolloutInProgress(stack) {
			return []string{"true"}
		}
		return nil
	})
}

// reserveForRollouts keeps the objects to prune that another stack will desire once its rollout reaches the cluster.
func (s *Sync) reserveForRollouts(ctx context.Context, rollouts []rollout, constraints *decide.Constraints) {
	own := s.item.Plan
	for _, rollout := range rollouts {
		stack := rollout.stack
		key := client.ObjectKeyFromObject(stack)
		if plan.StackOwner(key) == own.Owner || !s.mayTakeOver(ctx, key.Namespace) {
			continue
		}
		pending := dependency.PendingOwner{Stack: stack, Binding: rollout.binding, Upcoming: func() *plan.UpcomingObjects { return s.upcomingObjects(ctx, stack) }}
		if !pending.Reserve(own, s.cluster, constraints) {
			continue
		}
		s.track(reference{part: wholeStack, stack: key})
		s.track(reference{part: stackRevisions, stack: key})
		// The stack may have changed before it was tracked.
		if latest, _ := s.TrackStack(ctx, key); latest == nil || latest.ResourceVersion != stack.ResourceVersion {
			s.state.subscription.markChanged()
			s.request.Notify()
		}
	}
}

// mayTakeOver reports whether a namespace's stacks could own this owner's objects in the cluster. If the namespace
// cannot be read, they might.
func (s *Sync) mayTakeOver(ctx context.Context, namespace string) bool {
	tenant, err := s.trackTenant(ctx, namespace)
	return err != nil || plan.MayAffect(namespace, !tenant.ClusterAccess, s.request.Owner.Namespace) && tenant.Clusters.Matches(s.cluster)
}

// upcomingEntry caches the objects that a stack is rolling out, for all clusters.
type upcomingEntry struct {
	version upcomingVersion
	objects *plan.UpcomingObjects
}

type upcomingVersion struct {
	uid         types.UID
	generation  int64
	revision    string
	unscheduled bool
}

// upcomingObjects returns nil if the stack's latest revision cannot be read.
func (s *Sync) upcomingObjects(ctx context.Context, stack *v1alpha1.FederatedStack) *plan.UpcomingObjects {
	key := client.ObjectKeyFromObject(stack)
	version := upcomingVersion{
		uid: stack.UID, generation: stack.Generation, revision: dependency.LatestRevision(stack), unscheduled: bindings.WhyUnscheduled(stack) != "",
	}
	stored, _ := s.reader.upcoming.Load(key)
	if cached, found := stored.(upcomingEntry); found && cached.version == version {
		return cached.objects
	}
	var latest *plan.Revision
	if version.revision != "" {
		var err error
		latest, err = s.options.Revisions.Open(ctx, key, version.revision)
		if err != nil && !version.unscheduled {
			s.request.RetryAfter(s.options.Timers.RevisionRetry)
			return nil
		}
	}
	objects := plan.UpcomingObjectsOf(stack, latest, version.unscheduled)
	s.reader.upcoming.Store(key, upcomingEntry{version: version, objects: objects})
	return objects
}
