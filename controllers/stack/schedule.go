package stack

import (
	"context"
	"maps"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/assign"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/scheduler"
)

// schedule brings the bindings of a live stack in line with its spec.
func (p *pass) schedule(ctx context.Context) error {
	if err := p.amend(func(stack *v1alpha1.FederatedStack) error { return hub.Hold(ctx, p.client, stack) }); err != nil {
		return err
	}
	if err := p.replaceDeleted(ctx); err != nil {
		return err
	}
	if p.memo.invalid != nil {
		return p.freeze(ctx)
	}
	history, err := p.record(ctx, p.memo.compiled)
	if err != nil {
		return err
	}
	tenant, err := hub.TenantOf(ctx, p.client, p.key.Namespace, p.Namespace)
	if err != nil {
		return err
	}
	result := assign.Decide(assign.Input{
		Now: time.Now(), Started: p.started(), Stack: p.stack, Latest: p.memo.compiled, Stored: history.assignments(),
		Open:     func(hash string) (*plan.Revision, error) { return p.Revisions.Open(ctx, p.key, hash) },
		Clusters: p.joined, Permitted: tenant.Clusters, Bindings: p.bindings,
	})
	if p.assigned = result; !result.Recheck.IsZero() {
		p.recheck = max(time.Until(result.Recheck), time.Millisecond)
	}
	if p.only != nil {
		maps.DeleteFunc(result.Clusters, func(cluster string, _ assign.Decision) bool { return !p.only.Has(cluster) })
		if !p.independent() {
			return errEntangled
		}
	}
	// A rejection that was acted on and then lost would let the revision out again.
	if state := bindings.EncodeRollout(result.State); state != p.stack.Annotations[v1alpha1.RolloutAnnotation] {
		err := p.amend(func(stack *v1alpha1.FederatedStack) error {
			return hub.Amend(ctx, p.client, stack, func() { hub.Annotate(stack, v1alpha1.RolloutAnnotation, state) })
		})
		if err != nil {
			return err
		}
	}
	wanted := make(map[string]*v1alpha1.StackBindingSpec, len(result.Clusters))
	for cluster, decision := range result.Clusters {
		p.noteUnbound(cluster, decision, tenant)
		wanted[cluster] = p.specFor(ctx, cluster, decision, history)
	}
	if err := p.write(ctx, wanted); err != nil || p.only != nil {
		return err
	}
	return p.tidy(ctx, history)
}

// noteUnbound gives a row in the status to a cluster that has no binding to speak for it.
func (p *pass) noteUnbound(cluster string, decision assign.Decision, tenant hub.Tenant) {
	note := func(state v1alpha1.State, message string) {
		p.unbound = append(p.unbound, v1alpha1.ClusterStatus{Name: cluster, State: state, Message: message})
	}
	switch {
	case decision.Verdict == scheduler.Await:
		note(v1alpha1.StateUnreachable, bindings.NotJoined)
	case p.bindings[cluster] != nil:
	case decision.Pending && decision.Assignment == nil:
		note(v1alpha1.StatePending, awaitsTurn)
	case decision.Verdict == scheduler.Refuse:
		// A selector is narrowed in silence, but a name was asked for.
		if p.refusal = tenant.Refusal; p.stack.Spec.Placement.Clusters != nil {
			note(v1alpha1.StateFailed, tenant.Refusal)
		}
	}
}

// freeze leaves every cluster on the revision that it has. Only suspend and retry still get through.
func (p *pass) freeze(ctx context.Context) error {
	wanted := make(map[string]*v1alpha1.StackBindingSpec, len(p.bindings))
	for cluster, binding := range p.bindings {
		wanted[cluster] = binding.Spec.DeepCopy()
	}
	return p.write(ctx, wanted)
}

// specFor returns what a cluster's binding should say, or nil if there should be none.
func (p *pass) specFor(ctx context.Context, cluster string, decision assign.Decision, history history) *v1alpha1.StackBindingSpec {
	old := p.bindings[cluster]
	switch {
	case decision.Verdict == scheduler.Forget, decision.Assignment == nil && old == nil:
		return nil
	case decision.Verdict == scheduler.Remove, decision.Assignment == nil && decision.Pending:
		return p.removalOf(ctx, old, history)
	}
	return &v1alpha1.StackBindingSpec{
		Stack: p.key.Name, Cluster: cluster, Assignment: decision.Assignment, Leaving: decision.Leaving, RollingBack: p.assigned.State.Rejected,
		Previous: p.inventory(ctx, decision.Assignment, earlierOf(old, history)),
	}
}

// removalOf returns the spec that empties a binding's cluster, or nil once it is empty.
func (p *pass) removalOf(ctx context.Context, old *v1alpha1.StackBinding, history history) *v1alpha1.StackBindingSpec {
	if old.Spec.Assignment == nil && (pruned(old) || bindings.Abandoned(old)) {
		return nil
	}
	// The latest revision comes first although the cluster may never have had it: its onRemoval
	// and its edges are the ones that count.
	latest := history.latest().Assignment()
	earlier := earlierOf(old, history)
	if len(earlier) > 0 {
		latest.ClusterLabels, latest.Omit = earlier[0].ClusterLabels, earlier[0].Omit
	}
	previous := p.inventory(ctx, nil, slices.Insert(earlier, 0, latest))
	return &v1alpha1.StackBindingSpec{Stack: p.key.Name, Cluster: old.Spec.Cluster, Previous: previous}
}
