package stack

import (
	"context"
	"slices"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/scheduler"
)

// schedule brings the bindings of a live stack in line with its spec.
func (p *pass) schedule(ctx context.Context) error {
	if err := hub.Hold(ctx, p.client, p.stack); err != nil {
		return err
	}
	clusters, err := p.joinedClusters(ctx)
	if err != nil {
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
	input, err := p.input(ctx, clusters)
	if err != nil {
		return err
	}
	tenant, err := hub.TenantOf(ctx, p.client, p.key.Namespace, p.namespace)
	if err != nil {
		return err
	}
	input.Permitted = &tenant.Clusters
	result := scheduler.Schedule(input)
	if !result.Recheck.IsZero() {
		p.recheck = max(time.Until(result.Recheck), time.Millisecond)
	}

	labels := make(map[string]map[string]string, len(clusters))
	for _, cluster := range clusters {
		labels[cluster.Name] = cluster.Labels
	}
	wanted := map[string]*v1alpha1.StackBindingSpec{}
	for cluster, decision := range result.Clusters {
		switch {
		case decision.Verdict == scheduler.Await:
			p.unbound = append(p.unbound, v1alpha1.ClusterStatus{Name: cluster, State: v1alpha1.StateUnreachable, Message: bindings.NotJoined})
		case decision.Verdict == scheduler.Refuse && p.bindings[cluster] == nil:
			// A selector is narrowed in silence, but a name was asked for.
			if p.refusal = tenant.Refusal; input.Placement.Names(cluster) {
				p.unbound = append(p.unbound, v1alpha1.ClusterStatus{Name: cluster, State: v1alpha1.StateFailed, Message: tenant.Refusal})
			}
		}
		wanted[cluster] = p.specFor(ctx, cluster, labels[cluster], decision, history)
	}
	if err := p.write(ctx, wanted); err != nil {
		return err
	}
	return p.tidy(ctx, history)
}

func (p *pass) joinedClusters(ctx context.Context) ([]scheduler.Cluster, error) {
	clusters, err := hub.Clusters(ctx, p.client, p.namespace)
	if err != nil {
		return nil, err
	}
	p.joined = make(map[string]bool, len(clusters))
	for _, cluster := range clusters {
		p.joined[cluster.Name] = true
	}
	return clusters, nil
}

// freeze leaves every cluster on the revision that it has. Only suspend still gets through.
func (p *pass) freeze(ctx context.Context) error {
	wanted := make(map[string]*v1alpha1.StackBindingSpec, len(p.bindings))
	for cluster, binding := range p.bindings {
		wanted[cluster] = binding.Spec.DeepCopy()
		wanted[cluster].Suspend = p.stack.Spec.Suspend
	}
	return p.write(ctx, wanted)
}

func (p *pass) input(ctx context.Context, clusters []scheduler.Cluster) (scheduler.Input, error) {
	placement, err := scheduler.ByPlacement(p.stack.Spec.Placement)
	input := scheduler.Input{
		Now: time.Now(), RemovalDelay: scheduler.DefaultRemovalDelay, Placement: placement,
		Narrowed: p.memo.compiled.Narrowed(), Clusters: clusters, Current: make(map[string]scheduler.Current, len(p.bindings)),
	}
	if delay := p.stack.Spec.RemovalDelay; delay != nil {
		input.RemovalDelay = delay.Duration
	}
	for cluster, binding := range p.bindings {
		input.Current[cluster] = scheduler.Current{
			Placed:  binding.Spec.Assignment != nil,
			Leaving: binding.Spec.Leaving,
			Has:     func(member string) bool { return p.has(ctx, binding, member) },
		}
	}
	return input, err
}

// has errs towards yes, which delays a removal.
func (p *pass) has(ctx context.Context, binding *v1alpha1.StackBinding, member string) bool {
	if !bindings.Places(binding, member) {
		return false
	}
	content, err := p.revisions.Open(ctx, p.key, binding.Spec.Assignment.Revision)
	return err != nil || content.HasMember(member)
}

// specFor returns what a cluster's binding should say, or nil if there should be none.
func (p *pass) specFor(ctx context.Context, cluster string, labels map[string]string, decision scheduler.Decision, history history) *v1alpha1.StackBindingSpec {
	old := p.bindings[cluster]
	spec := &v1alpha1.StackBindingSpec{Stack: p.key.Name, Cluster: cluster, Leaving: decision.Leaving, Suspend: p.stack.Spec.Suspend}
	switch decision.Verdict {
	case scheduler.Place:
		spec.Assignment = &v1alpha1.Assignment{
			Revision: history.latest().Hash, Number: history.latest().Number,
			ClusterLabels: p.memo.compiled.LabelsRead(labels), Omit: decision.Omit,
		}
	case scheduler.Linger, scheduler.Await, scheduler.Refuse:
		if old == nil {
			return nil
		}
		spec.Assignment = old.Spec.Assignment
	case scheduler.Remove:
		return p.removalOf(ctx, old, history)
	case scheduler.Forget:
		return nil
	}
	spec.Previous = p.inventory(ctx, spec.Assignment, earlierOf(old, history))
	return spec
}

// removalOf returns the spec that empties a binding's cluster, or nil once it is empty.
func (p *pass) removalOf(ctx context.Context, old *v1alpha1.StackBinding, history history) *v1alpha1.StackBindingSpec {
	if old.Spec.Assignment == nil && (pruned(old) || bindings.Abandoned(old)) {
		return nil
	}
	// The latest revision comes first although the cluster may never have had it: its onRemoval
	// and its edges are the ones that count.
	latest := v1alpha1.Assignment{Revision: history.latest().Hash, Number: history.latest().Number}
	earlier := earlierOf(old, history)
	if len(earlier) > 0 {
		latest.ClusterLabels, latest.Omit = earlier[0].ClusterLabels, earlier[0].Omit
	}
	previous := p.inventory(ctx, nil, slices.Insert(earlier, 0, latest))
	return &v1alpha1.StackBindingSpec{Stack: p.key.Name, Cluster: old.Spec.Cluster, Previous: previous, Suspend: p.stack.Spec.Suspend}
}
