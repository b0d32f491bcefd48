package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/view/mask"
	"fedstack.io/fedstack/scheduler"
)

// Rendered is what one cluster gets from a stack.
type Rendered struct {
	// Objects are masked, and in dependency order. The list is never nil, so that it is a list in JSON.
	Objects []*unstructured.Unstructured `json:"objects"`
	// Inputs says which value each input has or waits for, and from which clusters.
	Inputs   []string `json:"inputs,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// RenderLatest returns what a cluster gets once a stack is applied, and all its stages and delays are over. latest is
// the stack's compiled revision. member is empty for all members.
func (h Hub) RenderLatest(ctx context.Context, stack *v1alpha1.FederatedStack, latest *plan.Revision, cluster, member string) (Rendered, error) {
	store := revisionstore.NewReader(h, h.Namespace)
	predicted, tenant, err := h.predictBindings(ctx, store, stack, latest)
	if err != nil {
		return Rendered{}, err
	}
	if binding := predicted.Bindings[cluster]; binding != nil && binding.Spec.Assignment != nil {
		return h.render(ctx, newPredictedSource(h, store, stack, predicted), cluster, member)
	}
	if _, err := h.joinedCluster(ctx, cluster); err != nil {
		return Rendered{}, err
	}
	if predicted.Decisions[cluster].Verdict == scheduler.Refuse {
		return Rendered{}, fmt.Errorf("cluster %s: %s", cluster, tenant.DeniedMessage)
	}
	return Rendered{}, notPlaced(cluster)
}

// RenderAssigned returns what a cluster gets from the revision that its binding has now. member is empty for all members.
func (h Hub) RenderAssigned(ctx context.Context, stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding, member string) (Rendered, error) {
	store, cluster := revisionstore.NewReader(h, h.Namespace), binding.Spec.Cluster
	live := predict.Result{Bindings: map[string]*v1alpha1.StackBinding{cluster: binding.DeepCopy()}, Open: store.Opener(ctx, client.ObjectKeyFromObject(stack))}
	return h.render(ctx, newPredictedSource(h, store, stack, live), cluster, member)
}

func (h Hub) render(ctx context.Context, source predictedSource, name, member string) (rendered Rendered, err error) {
	err = h.withCluster(ctx, name, func(ctx context.Context, cluster *connection.Connection) error {
		current, err := syncer.PlanOf(ctx, cluster, syncKey(source.stack, name), source)
		switch {
		case err != nil:
			return err
		case len(current.RenderErrors) > 0:
			return errors.New(decide.RenderErrorReport(current).Message)
		}
		withheld, err := source.withheldMembers(name)
		if err := cmp.Or(err, checkMember(current, member)); err != nil {
			return err
		}
		objects, warnings := h.masked(ctx, cluster, current, desiredObjects(current, member, withheld))
		for _, placed := range current.Members {
			if why := withheld[placed.Name]; why != "" && (member == "" || member == placed.Name) {
				warnings = append(warnings, fmt.Sprintf("member %s is left out: %s", placed.Name, why))
			}
		}
		rendered = Rendered{
			Objects: []*unstructured.Unstructured{}, Inputs: source.inputNotes(name, current).ofMembers(member), Warnings: append(warnings, inputFailures(current)...),
		}
		for _, object := range objects {
			if object.Message != "" {
				rendered.Warnings = append(rendered.Warnings, fmt.Sprintf("%s will not be applied: %s", object.ID, object.Message))
			}
			rendered.Objects = append(rendered.Objects, &unstructured.Unstructured{Object: object.After})
		}
		return nil
	})
	if err != nil {
		return Rendered{}, fmt.Errorf("cluster %s: %w", name, err)
	}
	return rendered, nil
}

// checkMember accepts the empty name, which stands for all members.
func checkMember(of *plan.Plan, member string) error {
	if member != "" && !slices.ContainsFunc(of.Members, func(placed *plan.Member) bool { return placed.Name == member }) {
		return fmt.Errorf("it gets no member %s from this stack", member)
	}
	return nil
}

func desiredObjects(of *plan.Plan, member string, withheld map[string]string) (objects []mask.Object) {
	for _, node := range of.Desired {
		// A chart that waits for an input has only placeholders.
		if (member == "" || node.Member == member) && !node.Policy.Placeholder && withheld[node.Member] == "" {
			objects = append(objects, versionsToApply(node)...)
		}
	}
	return objects
}

// versionsToApply returns copies that have the namespace to which they are applied. Only a hook can have several.
func versionsToApply(node *plan.Node) (objects []mask.Object) {
	for _, version := range append([]*plan.Node{node}, node.OtherHooks...) {
		object := version.Object.DeepCopy()
		object.SetNamespace(node.ID.Namespace)
		objects = append(objects, mask.Object{ID: node.ID, After: object.Object, Message: node.Policy.DeniedMessage})
	}
	return objects
}
