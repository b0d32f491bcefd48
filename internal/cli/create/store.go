package create

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

var escapePointerStep = strings.NewReplacer("~", "~0", "/", "~1")

// Store writes the bundles, then the stack, and then deletes the bundles that the stack no longer refers to. Only the
// write of the stack takes effect, and it fails if the spec has changed since it was read. So a run that is interrupted,
// or that loses against another, changes nothing.
func (r Result) Store(ctx context.Context, hub client.Client) (changed bool, err error) {
	// A dry run lets the hub reject the stack before any bundle is written.
	tried := r.Stack.DeepCopy()
	if err := r.writeStack(ctx, client.NewDryRunClient(hub), tried); err != nil {
		return false, r.explain(ctx, hub, fmt.Errorf("checking stack %s with a dry run: %w", r.Stack.Name, err))
	}
	if r.existing.UID != "" && tried.Generation == r.existing.Generation {
		// The same spec makes no revision, so a new cause would be left for an unrelated one to take.
		hubclient.SetAnnotation(r.Stack, v1alpha1.ChangeCauseAnnotation, r.existing.Annotations[v1alpha1.ChangeCauseAnnotation])
	}
	bundles := newBundleWriter(hub, r)
	if err := bundles.writeAll(ctx); err != nil {
		return false, errors.Join(err, bundles.deleteCreated(ctx))
	}
	if err := r.writeStack(ctx, hub, r.Stack); err != nil {
		failure := r.explain(ctx, hub, fmt.Errorf("writing stack %s: %w", r.Stack.Name, err))
		// After any other error, the stack may have been written after all.
		if isRefusal(err) {
			failure = errors.Join(failure, bundles.deleteCreated(ctx))
		}
		return false, failure
	}

	changed = r.Stack.Generation != r.existing.Generation || len(r.metadataOperations()) > 0 || bundles.wrote.Load()
	return changed, errors.Join(bundles.setOwners(ctx), bundles.deleteUnused(ctx))
}

// patchOperation is one operation of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// writeStack creates or updates the stack. It tests the generation rather than the resource version, so it fails if someone
// has edited the spec since it was read, but not if the controller has written the status.
func (r Result) writeStack(ctx context.Context, hub client.Client, stack *v1alpha1.FederatedStack) error {
	if r.existing.UID == "" {
		return hub.Create(ctx, stack)
	}
	patch, err := json.Marshal(append([]patchOperation{
		{"test", "/metadata/uid", r.existing.UID},
		{"test", "/metadata/generation", r.existing.Generation},
		{"add", "/spec", stack.Spec},
	}, r.metadataOperations()...))
	if err != nil {
		return err
	}
	// The response is decoded into an empty stack, because it would be merged with what is there.
	written := &v1alpha1.FederatedStack{}
	written.Namespace, written.Name = stack.Namespace, stack.Name
	if err := hub.Patch(ctx, written, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return err
	}
	stack.Generation = written.Generation
	return nil
}

func (r Result) metadataOperations() []patchOperation {
	return append(
		mapOperations("/metadata/labels", r.existing.Labels, r.Stack.Labels),
		mapOperations("/metadata/annotations", r.existing.Annotations, r.Stack.Annotations)...)
}

// mapOperations changes only the keys that differ, because the controller keeps the state of a rollout in an annotation.
func mapOperations(path string, before, after map[string]string) (operations []patchOperation) {
	if len(before) == 0 && len(after) > 0 {
		return []patchOperation{{"test", path, nil}, {"add", path, after}}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[key]; !stays {
			operations = append(operations, patchOperation{Op: "remove", Path: path + "/" + escapePointerStep.Replace(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if value, found := before[key]; !found || value != after[key] {
			operations = append(operations, patchOperation{"add", path + "/" + escapePointerStep.Replace(key), after[key]})
		}
	}
	return operations
}

// explain replaces the error of a write that came too late, for which the API server gives no cause.
func (r Result) explain(ctx context.Context, hub client.Reader, writeErr error) error {
	current := &v1alpha1.FederatedStack{}
	if !isRefusal(writeErr) || client.IgnoreNotFound(hub.Get(ctx, client.ObjectKeyFromObject(r.existing), current)) != nil {
		return writeErr
	}
	if current.UID == r.existing.UID && current.Generation == r.existing.Generation {
		return writeErr
	}
	return fmt.Errorf("someone else changed stack %s while this command ran, and their change stands: run the command again to replace it", r.Stack.Name)
}

// isRefusal reports whether a write certainly had no effect.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.Status().Code >= http.StatusBadRequest && status.Status().Code < http.StatusInternalServerError
}
