package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/mask"
)

// renderedRevision is a stored revision as one cluster would get it.
type renderedRevision struct {
	number   int64
	revision *plan.Revision
	plan     *plan.Plan
}

// CompareRevisions returns how the objects of two stored revisions differ in one cluster, which need not have had either.
// Both get the cluster's present labels, replicas and input values. A chart has the render that is stored for the
// cluster, or else a new one. A member whose content is not known has one entry, whose Obstacle says why. The list is
// never nil.
func (h Hub) CompareRevisions(ctx context.Context, stack *v1alpha1.FederatedStack, from, to int64, cluster string) (differences []Difference, err error) {
	key := client.ObjectKeyFromObject(stack)
	err = h.withPlacement(ctx, stack, cluster, func(ctx context.Context, p placement) error {
		history, err := p.source.revisions.History(ctx, key)
		if err != nil {
			return fmt.Errorf("reading the revisions of %s: %w", key, err)
		}
		p.binding.Spec.Previous, p.binding.Status = nil, v1alpha1.StackBindingStatus{}
		before, err := p.assign(ctx, history, from)
		if err != nil {
			return err
		}
		// So the second plan has both versions of each object, and masks what is secret in either.
		p.binding.Spec.Previous = []v1alpha1.Assignment{*p.binding.Spec.Assignment}
		after, err := p.assign(ctx, history, to)
		if err != nil {
			return err
		}

		unknown := h.withheldMembers(before.revision, after.revision)
		before.addUnknownMembers(unknown)
		after.addUnknownMembers(unknown)
		changes, objects := changesBetween(before.plan, after.plan, unknown)
		objects, warnings := h.masked(ctx, p.connection, after.plan, objects)
		for i := range changes {
			changes[i].Object = objects[i]
		}
		differences = append([]Difference{}, Differences(key, []Cluster{{Name: cluster, Changes: changes}})...)
		note := func(subject, obstacle string) {
			differences = append(differences, Difference{Stack: key.String(), Clusters: []string{cluster}, Object: subject, Obstacle: obstacle})
		}
		for _, member := range slices.Sorted(maps.Keys(unknown)) {
			note("member "+member, "is not compared: "+unknown[member])
		}
		for _, warning := range slices.Compact(warnings) {
			note("the comparison", "is incomplete: "+warning)
		}
		return nil
	})
	return differences, err
}

// assign gives the binding a revision, and renders it.
func (p placement) assign(ctx context.Context, history revisionstore.History, number int64) (renderedRevision, error) {
	i := slices.IndexFunc(history.Revisions, func(record revisionstore.Record) bool { return record.Number == number })
	if i < 0 {
		return renderedRevision{}, fmt.Errorf("stack %s has no revision %d: list them with fedstackctl rollout history", p.source.stack.Name, number)
	}
	assignment, cluster := history.Revisions[i].Assignment(), hubclient.ClusterOf(p.record)
	revision, err := p.source.revisions.predicted.Open(assignment.Revision)
	if err != nil {
		return renderedRevision{}, fmt.Errorf("reading revision %d: %w", number, err)
	}
	assignment.ClusterLabels = revision.LabelsRead(cluster.Labels)
	for _, member := range revision.MembersWithPlacement() {
		if !member.Placement.Matches(cluster) {
			assignment.Omit = append(assignment.Omit, member.Name)
		}
	}
	if present := p.binding.Spec.Assignment; present != nil {
		assignment.Shares = present.Shares
	}
	p.binding.Spec.Assignment = &assignment
	p.binding.Generation++
	rendered, err := p.plan(ctx)
	if err != nil {
		return renderedRevision{}, fmt.Errorf("rendering revision %d for cluster %s: %w", number, cluster.Name, err)
	}
	return renderedRevision{number: number, revision: revision, plan: rendered}, nil
}

// addUnknownMembers adds, by member, why the revision's content is not known.
func (r renderedRevision) addUnknownMembers(unknown map[string]string) {
	for _, member := range r.plan.Members {
		var why string
		switch failure := r.plan.RenderErrors[member.Name]; {
		case failure != "":
			why = fmt.Sprintf("revision %d does not render for this cluster: %s", r.number, failure)
		case member.Unrendered:
			why = fmt.Sprintf("the chart of revision %d has no render for this cluster, and cannot get one now", r.number)
		default:
			continue
		}
		unknown[member.Name] = cmp.Or(unknown[member.Name], why)
	}
}

// changesBetween returns changes that lack their objects, and those objects, which are yet to be masked.
func changesBetween(before, after *plan.Plan, unknown map[string]string) (changes []Change, objects []mask.Object) {
	contentIn := func(of *plan.Plan, id plan.ID) (content tree.Map, known bool) {
		if !of.IsDesired(id) {
			return nil, true
		}
		node := of.Node(id)
		return versionsToApply(node)[0].After, unknown[node.Member] == ""
	}
	dropped := slices.DeleteFunc(slices.Clone(before.Desired), func(node *plan.Node) bool { return after.IsDesired(node.ID) })
	for _, node := range slices.Concat(after.Desired, dropped) {
		old, oldKnown := contentIn(before, node.ID)
		next, nextKnown := contentIn(after, node.ID)
		verb := decide.Update
		switch {
		// An object that the second plan lacks, as outside the namespaces that a cluster was joined for, cannot be masked.
		case !oldKnown, !nextKnown, after.Node(node.ID) == nil, equality.Semantic.DeepEqual(old, next):
			continue
		case old == nil:
			verb = decide.Create
		case next == nil:
			verb = decide.Delete
		}
		changes, objects = append(changes, Change{key: node.ID.Key(), Verb: verb}), append(objects, mask.Object{ID: node.ID, Before: old, After: next})
	}
	return changes, objects
}
