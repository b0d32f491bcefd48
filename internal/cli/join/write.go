package join

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"fedstack.io/fedstack/internal/cluster/footprint"
)

// createOrUpdate writes an object to server, which is m.Hub or m.Cluster. mutate sets the object's desired fields.
func (m *Membership) createOrUpdate(ctx context.Context, server client.Client, object client.Object, mutate func()) error {
	// A server-side dry run would fail for an object in a namespace that the dry run has not really created.
	if m.DryRun {
		found, err := exists(ctx, server, object)
		if err != nil {
			return err
		}
		outcome := "created"
		if found {
			outcome = "exists"
		}
		m.printOutcome(server, object, outcome)
		return nil
	}
	var outcome controllerutil.OperationResult
	var isNew bool
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		outcome, err = controllerutil.CreateOrUpdate(ctx, server, object, func() error {
			isNew = object.GetResourceVersion() == ""
			mutate()
			return nil
		})
		return err
	})
	if isNew && !isRejected(err) {
		m.created = append(m.created, createdObject{server: server, object: object})
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", describe(server, object), err)
	}
	m.printOutcome(server, object, string(outcome))
	return nil
}

// createAll writes objects to the cluster, in order.
func (m *Membership) createAll(ctx context.Context, objects []footprint.Desired) error {
	for _, desired := range objects {
		if err := m.createOrUpdate(ctx, m.Cluster, desired.Object, desired.Mutate); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll deletes objects from the cluster, in reverse order.
func (m *Membership) deleteAll(ctx context.Context, objects []footprint.Desired) error {
	for _, desired := range slices.Backward(objects) {
		if err := m.deleteIfExists(ctx, m.Cluster, desired.Object); err != nil {
			return err
		}
	}
	return nil
}

func (m *Membership) deleteIfExists(ctx context.Context, server client.Client, object client.Object) error {
	var options []client.DeleteOption
	if m.DryRun {
		options = append(options, client.DryRunAll)
	}
	err := server.Delete(ctx, object, options...)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("deleting %s: %w", describe(server, object), err)
	}
	m.printOutcome(server, object, "deleted")
	return nil
}

// exists leaves the object unchanged.
func exists(ctx context.Context, server client.Client, object client.Object) (bool, error) {
	scratch, _ := object.DeepCopyObject().(client.Object)
	err := server.Get(ctx, client.ObjectKeyFromObject(object), scratch)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading %s: %w", describe(server, object), err)
	}
	return err == nil, nil
}

func (m *Membership) printOutcome(server client.Client, object client.Object, outcome string) {
	location := m.ClusterName
	if server == m.Hub {
		location = "hub"
	}
	m.printProgress(location, describe(server, object)+" "+outcome)
}

func (m *Membership) printProgress(location, message string) {
	if m.DryRun {
		message += " (dry run)"
	}
	fmt.Fprintf(m.Progress, "%s: %s\n", location, message)
}

// describe returns an object's kind and name, such as "Secret shop/token".
func describe(server client.Client, object client.Object) string {
	gvk, _ := server.GroupVersionKindFor(object) // Every type used here is in the scheme.
	return gvk.Kind + " " + strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/")
}
