package join

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/ownership"
	"fedstack.io/fedstack/internal/plan"
)

// Unjoin takes the hub's credential out of the cluster, and the cluster off the hub. Workloads stay.
// unreachable is why there is no client for the cluster, if there is none. With force, the hub's
// side is done even if the cluster's cannot be.
func (m *Membership) Unjoin(ctx context.Context, unreachable error, force bool) error {
	if err := m.load(ctx); err != nil {
		return err
	}
	err := unreachable
	if err == nil {
		err = m.revoke(ctx)
	}
	if err != nil && !force {
		return fmt.Errorf("%w; if the cluster is gone for good, add --force", err)
	}
	if err != nil {
		fmt.Fprintf(m.Progress, "warning: the hub's ServiceAccount may be left in the cluster: %v\n", err)
	}
	// The record goes last: it has the names that a second attempt needs.
	return m.remove(ctx, m.Hub, m.hubSecret(""), m.record)
}

func (m *Membership) revoke(ctx context.Context) error {
	if _, err := m.clusterID(ctx); err != nil {
		return err
	}
	c := m.credential()
	if err := m.remove(ctx, m.Cluster, c.binding, c.role, c.token, c.account); err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { return m.releaseJobs(ctx) })
}

// releaseJobs removes the finalizers that would otherwise wait for this hub for ever.
func (m *Membership) releaseJobs(ctx context.Context) error {
	jobs := &unstructured.UnstructuredList{}
	jobs.SetGroupVersionKind(plan.JobKind.WithVersion("v1"))
	if err := m.Cluster.List(ctx, jobs, client.MatchingLabels{v1alpha1.ManagedLabel: "true"}); err != nil {
		return fmt.Errorf("listing Jobs: %w", err)
	}
	for i := range jobs.Items {
		job := &jobs.Items[i]
		ours := slices.ContainsFunc(ownership.Claims(job), func(claim ownership.Claim) bool { return claim.From(m.HubName) })
		if !ours || !ownership.Held(job) {
			continue
		}
		patch, err := ownership.Unhold(job).Encode()
		if err == nil && !m.DryRun {
			err = m.Cluster.Patch(ctx, job, client.RawPatch(types.MergePatchType, patch))
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("releasing %s: %w", plan.IDOf(job), err)
		}
		m.report(m.Cluster, job, "released")
	}
	return nil
}

func (m *Membership) remove(ctx context.Context, where client.Client, objects ...client.Object) error {
	var options []client.DeleteOption
	if m.DryRun {
		options = append(options, client.DryRunAll)
	}
	for _, object := range objects {
		switch err := where.Delete(ctx, object, options...); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return fmt.Errorf("deleting %s: %w", describe(where, object), err)
		default:
			m.report(where, object, "deleted")
		}
	}
	return nil
}
