package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// podOwners are deleted in the foreground, so that they are gone only when their pods are. For other kinds that
// would only add a round trip through the garbage collector.
var podOwners = []string{
	"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps",
	"Job.batch", "CronJob.batch", "ReplicationController",
}

// actionResult is how an action ended.
type actionResult struct {
	// liveKnown is true when live is the object as the server last returned it, or nil because there is none.
	liveKnown bool
	live      *unstructured.Unstructured
	owned     bool
	// unownable is what would count as drift right after an apply.
	unownable []ownership.Drift
	// overwritten and removed are the fields of other clients that an apply has undone.
	overwritten, removed []ownership.Drift

	failure *decide.Failure
	// stale is true when the action failed only because the object had changed since the decision.
	stale              bool
	mayStillTakeEffect bool
	overQuota          bool
}

// request is one action, with the clients that send it.
type request struct {
	decide.Action
	cluster *connection.Connection
	owner   ownership.Claimant
	// writer has the rights that the owner acts with. reader has the hub's rights, as the watches do.
	writer, reader dynamic.ResourceInterface
	// dryRun is true if nothing is to be stored. liveIsPredicted is true if Live itself comes from such a request.
	dryRun, liveIsPredicted bool
}

// execute sends an action to the cluster, and records its effect in the watches.
func (a *Applier) execute(ctx context.Context, action decide.Action, input *Input) (result actionResult) {
	// This runs outside any reconcile, and a panic over one object must not stop the process.
	defer func() {
		if cause := recover(); cause != nil {
			result = actionResult{failure: failureOf(action, fmt.Errorf("panic: %v", cause))}
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, a.timers.WriteTimeout)
	defer cancel()

	id := action.Node.ID
	var writer dynamic.Interface
	resource, err := resourceInAnyVersion(action.Node, input.Catalog)
	if err == nil {
		writer, err = a.clientFor(ctx, action, input.Plan)
	}
	if err != nil {
		a.cluster.ReportError(err)
		return actionResult{failure: failureOf(action, err)}
	}
	r := request{
		Action: action, cluster: a.cluster, owner: a.owner,
		writer: writer.Resource(resource.GroupVersionResource).Namespace(id.Namespace),
		reader: a.cluster.Client.Resource(resource.GroupVersionResource).Namespace(id.Namespace),
	}

	var sent written
	upgraded, err := r.upgradeManagedFields(ctx, input.Catalog)
	if err == nil {
		r.Live = upgraded
		sent, err = r.send(ctx)
	}
	if lacksReleaseNamespace(action, input.Plan, err) {
		if err = createReleaseNamespace(ctx, writer, id.Namespace); err == nil {
			sent, err = r.send(ctx)
		}
	}
	// The tenant namespace or its RoleBinding may have been deleted since it was set up. That is worth one more
	// try, because a reported failure could roll a revision back.
	mayLackNamespace := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) && !IsObjectNotFound(err, id)
	if mayLackNamespace {
		forgetTenantNamespace(a.cluster, a.owner.Owner.Namespace)
		if !a.namespaceRechecked.Swap(true) {
			return a.execute(ctx, action, input)
		}
	}
	if err != nil {
		result = r.diagnose(ctx, err)
	} else {
		a.namespaceRechecked.Store(false)
		result = actionResult{liveKnown: true, live: sent.live, removed: sent.removed}
		if action.Verb.IsApply() {
			result.unownable, result.overwritten = ownership.Drifts(action.Node, sent.live, a.owner), r.overwritten(sent)
		}
	}

	switch {
	case result.live != nil:
		status := ownership.StatusOf(result.live, a.owner)
		result.owned = status.State == ownership.Owned || status.InheritedFromKubeFed
		a.cluster.Watches.RecordWrite(a.managedQuery(resource, id), result.live, hasManagedLabel(result.live))
	case result.liveKnown && action.Live != nil:
		a.cluster.Watches.RecordDelete(a.managedQuery(resource, id), action.Live)
	}
	return result
}

func (r request) send(ctx context.Context) (sent written, err error) {
	switch {
	case r.Verb == decide.Create:
		sent.live, err = r.create(ctx)
	case r.Verb == decide.Withdraw, r.Verb.IsApply() && r.isShared():
		sent, err = r.updateShared(ctx)
	case !r.Verb.IsApply():
		sent.live, err = r.sendWithoutContent(ctx)
	default:
		sent, err = r.update(ctx)
	}
	if err == nil && r.Verb.IsApply() && r.Node.Member == plan.ProtectionMember {
		waitForEnforcement(ctx, r.cluster, r.Node)
	}
	return sent, err
}

// sendWithoutContent returns the object as the action leaves it, or nil if it is gone.
func (r request) sendWithoutContent(ctx context.Context) (*unstructured.Unstructured, error) {
	switch r.Verb {
	case decide.Adopt:
		return r.patchMetadata(ctx, ownership.Adopt(r.Live, r.owner))
	case decide.Unadopt:
		return r.patchMetadata(ctx, ownership.Unadopt(r.Live, r.owner))
	case decide.Keep:
		return r.patchMetadata(ctx, ownership.Keep(r.Live, r.owner))
	case decide.Reclaim:
		return r.patchMetadata(ctx, ownership.Reclaim(r.Live, r.owner, r.Node.Policy.Ownership))
	case decide.HandOver:
		next := ownership.Claimant{Hub: r.owner.Hub, Owner: r.NextOwner}
		return r.patchMetadata(ctx, ownership.HandOver(r.Live, r.owner, next, r.Node.Policy.Removal <= plan.KeepUnlessShared))
	case decide.ReleaseJob:
		// Without its last finalizer the Job may be gone, although the response still shows it.
		if _, err := r.patchMetadata(ctx, ownership.RemoveJobFinalizer(r.Live)); err != nil {
			return nil, err
		}
	case decide.Delete:
		if err := r.delete(ctx); err != nil {
			return nil, err
		}
	default:
	}
	return r.get(ctx)
}

func (r request) isShared() bool { return r.Node.Policy.Ownership == v1alpha1.OwnershipShared }

func (r request) desired() ownership.Apply {
	return ownership.Apply{Claimant: r.owner, Node: r.Node, Live: r.Live, AddJobFinalizer: r.AddJobFinalizer}
}

func (r request) asDryRun() request {
	r.dryRun = true
	return r
}

func (r request) dryRunOption() []string {
	if r.dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// apply is a forced server-side apply.
func (r request) apply(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	// An apply refuses unknown fields in any case. Field validation would only parse the body again, for duplicate keys.
	applied, err := r.writer.Patch(ctx, r.Node.ID.Name, types.ApplyPatchType, body, metav1.PatchOptions{
		FieldManager: r.owner.FieldManager(), Force: new(true), DryRun: r.dryRunOption(), FieldValidation: metav1.FieldValidationIgnore,
	})
	if accepted := withoutRefusedNulls(object, err); accepted != nil && !r.Node.Policy.LegacyRules {
		return r.apply(ctx, accepted)
	}
	return applied, err
}

func (r request) patchMetadata(ctx context.Context, patch *ownership.MetadataPatch) (*unstructured.Unstructured, error) {
	body, err := patch.Encode()
	if err != nil {
		return nil, err
	}
	return r.writer.Patch(ctx, r.Node.ID.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: r.owner.FieldManager(), DryRun: r.dryRunOption()})
}

func (r request) delete(ctx context.Context) error {
	if len(r.Orphans) > 0 {
		return r.deleteOrphans(ctx)
	}
	propagation := metav1.DeletePropagationBackground
	if slices.Contains(podOwners, r.Node.ID.GroupKind.String()) || r.isCustomPodOwner(ctx) {
		propagation = metav1.DeletePropagationForeground
	}
	options := r.Node.Policy.DeleteOptions
	return r.writer.Delete(ctx, r.Node.ID.Name, metav1.DeleteOptions{
		Preconditions:      &metav1.Preconditions{UID: new(r.Live.GetUID()), ResourceVersion: new(r.Live.GetResourceVersion())},
		PropagationPolicy:  cmp.Or(options.PropagationPolicy, &propagation),
		GracePeriodSeconds: options.GracePeriodSeconds,
	})
}

// get returns nil if the object does not exist.
func (r request) get(ctx context.Context) (*unstructured.Unstructured, error) {
	live, err := r.reader.Get(ctx, r.Node.ID.Name, metav1.GetOptions{})
	if IsObjectNotFound(err, r.Node.ID) {
		return nil, nil //nolint:nilnil // An absent object is an answer.
	}
	return live, err
}

// diagnose works out what a failed request means.
func (r request) diagnose(ctx context.Context, err error) actionResult {
	r.cluster.ReportError(err)
	result := actionResult{failure: failureOf(r.Action, err), mayStillTakeEffect: mayStillTakeEffect(err), overQuota: exceededQuota.MatchString(err.Error())}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), IsObjectNotFound(err, r.Node.ID):
		live, getErr := r.get(ctx)
		result.liveKnown, result.stale, result.live = getErr == nil, getErr == nil, live
	case apierrors.IsNotFound(err), strings.Contains(err.Error(), obsoleteVersionText):
		r.cluster.Watches.Rediscover()
	case r.changesImmutableField(ctx, err):
		result.failure.Immutable, result.failure.Message = true, r.immutableMessage(err)
	}
	return result
}
