package resolve

import (
	"context"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
)

// maxProbes bounds the reads that tell whether a release is there already.
const maxProbes = 3

// isInstalled reports whether a cluster that has no render of a chart runs it all the same: the member adopts it, it
// was kept, or other members applied it.
func (r Resolver) isInstalled(ctx context.Context, task renders.Task, render *plan.RenderedChart) (bool, error) {
	return r.hasLiveObject(ctx, task, render, func(isOurs bool) bool { return task.Input.Adopt || isOurs })
}

// hasLiveObject reports whether the cluster has one of a render's essential objects that counts. isOurs is true for an
// object that FedStack manages or has kept.
func (r Resolver) hasLiveObject(ctx context.Context, task renders.Task, render *plan.RenderedChart, counts func(isOurs bool) bool) (bool, error) {
	reader, essential := r.Cluster.NewReader(r.Plan), render.EssentialObjects()
	for _, object := range essential[:min(len(essential), maxProbes)] {
		asked := renderer.LookupRequest{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: task.Input.Namespace, Name: object.GetName()}
		if namespace := object.GetNamespace(); namespace != "" {
			asked.Namespace = namespace
		}
		found, err := reader.Lookup(ctx, asked)
		// Applying the object will say more about the refusal.
		if _, refused := errors.AsType[*lookup.RefusedError](err); refused || err == nil && found == nil {
			continue
		}
		var live metav1.PartialObjectMetadata
		if err == nil {
			err = json.Unmarshal(found, &live)
		}
		if err != nil {
			return false, err
		}
		isOurs := live.Labels[v1alpha1.ManagedLabel] != "" || live.Labels[v1alpha1.KeptLabel] != ""
		if live.DeletionTimestamp == nil && counts(isOurs) {
			return true, nil
		}
	}
	return false, nil
}
