package footprint

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// Reporter is told of each object that has been written.
type Reporter func(object client.Object, outcome string)

// Release removes what would bind the stacks' objects to a hub that has gone: the policies that protect them, and the
// finalizers of Jobs.
func (f Footprint) Release(ctx context.Context, cluster client.Client, dryRun bool, report Reporter) error {
	if dryRun {
		cluster = client.NewDryRunClient(cluster)
	}
	if !f.IsNamespaceScoped() {
		if err := f.deleteProtectionPolicies(ctx, cluster, report); err != nil {
			return err
		}
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		return f.forEachClaimed(ctx, cluster, plan.JobKind, v1alpha1.ManagedLabel, func(job *unstructured.Unstructured) error {
			return removeJobFinalizer(ctx, cluster, job, dryRun, report)
		})
	})
}

func (f Footprint) deleteProtectionPolicies(ctx context.Context, cluster client.Client, report Reporter) error {
	for _, kind := range []schema.GroupKind{plan.PolicyBindingKind, plan.PolicyKind} {
		err := f.forEachClaimed(ctx, cluster, kind, plan.ProtectionLabel, func(object *unstructured.Unstructured) error {
			switch err := cluster.Delete(ctx, object); {
			case err == nil:
				report(object, "deleted")
			case !apierrors.IsNotFound(err):
				return fmt.Errorf("deleting %s: %w", plan.IDOf(object), err)
			}
			return nil
		})
		// An older cluster does not serve admission policies.
		if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

// forEachClaimed calls fn for each object of a kind that has a label set to "true", and a claim from this hub.
func (f Footprint) forEachClaimed(ctx context.Context, cluster client.Client, kind schema.GroupKind, label string, fn func(*unstructured.Unstructured) error) error {
	isFromThisHub := func(claim ownership.Claim) bool { return claim.MayBeFromHub(f.Hub) }
	for _, namespace := range f.AccessibleNamespaces() {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.WithVersion("v1"))
		if err := cluster.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{label: "true"}); err != nil {
			return fmt.Errorf("listing the %s objects in cluster %s: %w", kind.Kind, f.Cluster, err)
		}
		for i := range list.Items {
			object := &list.Items[i]
			if !slices.ContainsFunc(ownership.Claims(object), isFromThisHub) {
				continue
			}
			if err := fn(object); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeJobFinalizer removes a finalizer that only this hub would remove, and that would otherwise block the Job's deletion forever.
func removeJobFinalizer(ctx context.Context, cluster client.Client, job *unstructured.Unstructured, dryRun bool, report Reporter) error {
	if !ownership.HasJobFinalizer(job) {
		return nil
	}
	// A dry run has not really deleted the policy that would refuse the patch.
	if !dryRun {
		patch, err := ownership.RemoveJobFinalizer(job).Encode()
		if err != nil {
			return err
		}
		if err := cluster.Patch(ctx, job, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the finalizer from %s: %w", plan.IDOf(job), err)
		}
	}
	report(job, "finalizer removed")
	return nil
}
