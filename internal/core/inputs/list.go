package inputs

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// listBuilder gathers an input with the scope AllClusters. Every cluster builds the same list, so a list that changed
// with each cluster's report would cost a write for each pair. It therefore waits until the clusters that are on their
// way have all arrived.
type listBuilder struct {
	*producer
	rollout v1alpha1.RolloutState
	// last has the recorded entries, by cluster.
	last    map[string]json.RawMessage
	entries []observation

	// awaited has the clusters that are about to give their first value, and updating those that are about to give that
	// of another spec. unreported is true if one of the latter has not even begun.
	awaited, updating []string
	unreported        bool
	// missing and unreachable have the clusters whose last values are kept, and leftOut those that have none to keep.
	missing, unreachable, leftOut []string
	failure                       string
}

func (p *producer) gatherList() (Resolution, *plan.ValueContent, error) {
	clusters, err := p.resolver.Hub.Clusters(p.Namespace)("")
	if err != nil {
		return Resolution{}, nil, err
	}
	b := &listBuilder{producer: p, rollout: bindings.RolloutOf(p.FederatedStack), last: map[string]json.RawMessage{}}
	if p.recorded != nil {
		for _, source := range p.recorded.Sources {
			b.last[source.Cluster] = source.Value
		}
	}
	inSpec := p.outputInSpec() != nil
	for _, name := range sets.List(sets.KeySet(clusters).Union(sets.KeySet(p.Bindings)).Union(sets.KeySet(b.last))) {
		cluster, permitted := clusters[name]
		if !permitted && p.Bindings[name] == nil && p.resolver.MayBeRestoring {
			b.keep(name)
		} else if err := b.add(name, inSpec && permitted && p.Selects(p.input.Output.Member, cluster)); err != nil {
			return Resolution{}, nil, err
		}
	}
	resolution, content := b.finish()
	return resolution, content, nil
}

// add looks at one cluster. selected is true if the producer's latest spec asks for the output there.
func (b *listBuilder) add(cluster string, selected bool) error {
	binding := b.Bindings[cluster]
	switch {
	case b.places(binding):
		return b.addPlaced(binding)
	case binding == nil && selected && b.last[cluster] != nil:
		// The binding is being replaced or restored.
		b.keep(cluster)
	case binding == nil && selected && b.rollout.Revision == b.rollout.Stable && !bindings.IsFrozen(b.FederatedStack):
		b.awaited = append(b.awaited, cluster)
	case bindings.Places(binding, b.input.Output.Member) && b.isAhead(binding) && b.last[cluster] != nil:
		// That a newer revision drops or renames the member is a change that comes with that revision.
		b.keep(cluster)
	case bindings.Places(binding, bindings.WholeStack) && selected && b.isDue(binding):
		b.awaited = append(b.awaited, cluster)
	case selected && !bindings.HasNoReplicaShare(binding, b.input.Output.Member):
		b.leftOut = append(b.leftOut, cluster)
	}
	return nil
}

func (b *listBuilder) addPlaced(binding *v1alpha1.StackBinding) error {
	cluster := binding.Spec.Cluster
	seen, err := b.observe(binding, b.last[cluster] == nil)
	if err != nil {
		return err
	}
	if seen.failure != "" && b.failure == "" {
		b.failure = fmt.Sprintf("in %s: %s", cluster, seen.failure)
	}
	if seen.value != nil {
		b.entries = append(b.entries, seen)
	} else if b.last[cluster] != nil {
		b.keep(cluster)
	}
	hasValue, due := seen.value != nil || b.last[cluster] != nil, b.isDue(binding)
	onItsWay := !seen.unreachable && !binding.Spec.Suspend && (due || b.hasItsTurn(binding))
	switch unreported := !bindings.StatusStillValid(binding); {
	case !hasValue && onItsWay && (due || b.offers(binding.Spec.Assignment.Revision)):
		b.awaited = append(b.awaited, cluster)
	case !hasValue:
		b.leftOut = append(b.leftOut, cluster)
	case seen.unreachable:
		b.unreachable = append(b.unreachable, cluster)
	case onItsWay && (due || unreported || !seen.ready && !seen.current):
		b.updating, b.unreported = append(b.updating, cluster), b.unreported || due || unreported
	case seen.missing:
		b.missing = append(b.missing, cluster)
	}
	return nil
}

func (b *listBuilder) keep(cluster string) {
	b.entries = append(b.entries, observation{cluster: cluster, value: b.last[cluster], key: b.recorded.Key})
}

// hasItsTurn reports whether a cluster is assigned the revision that the consumer expects of it.
func (b *listBuilder) hasItsTurn(binding *v1alpha1.StackBinding) bool {
	if b.input.InOwnStack {
		return binding.Spec.Assignment.Revision == b.resolver.Binding.Spec.Assignment.Revision
	}
	return b.rollout.Revision == "" || b.rollout.Revision == binding.Spec.Assignment.Revision
}

// isDue is true for a cluster of the consumer's own stack that is about to get its revision, as there are no stages.
func (b *listBuilder) isDue(binding *v1alpha1.StackBinding) bool {
	isBehind := b.input.InOwnStack && !b.hasItsTurn(binding) && !b.isAhead(binding)
	return isBehind && b.rollout.Revision == "" && !bindings.RemovalDelayed(binding)
}

func (b *listBuilder) isAhead(binding *v1alpha1.StackBinding) bool {
	return b.input.InOwnStack && !b.hasItsTurn(binding) && binding.Spec.Assignment.Number > b.resolver.Binding.Spec.Assignment.Number
}

func (b *listBuilder) finish() (resolution Resolution, content *plan.ValueContent) {
	if message := keptMessage("the last values of some clusters", b.missing, b.unreachable); message != "" {
		resolution.warn(ReasonInputKept, message)
	}
	switch hasBeenMet := b.resolver.hasBeenMet(b.input); {
	case b.failure != "":
		resolution.Message, resolution.Permanent = b.failure, true
	case len(b.entries) == 0 && !b.input.InOwnStack && b.outputInSpec() == nil:
		resolution.Message = "the stack has no such output"
	case len(b.entries)+len(b.awaited)+len(b.leftOut) == 0:
		resolution.Message = "not placed in any cluster"
	case !hasBeenMet && len(b.awaited) > 0:
		resolution.Message = "no value yet in " + someOf(b.awaited)
	case !hasBeenMet && len(b.updating) > 0:
		resolution.Message = "not ready in " + someOf(b.updating)
	default:
		resolution.Met, content = true, b.content()
		if len(b.leftOut) > 0 {
			resolution.warn(ReasonInputIncomplete, "leaves out "+text.List(b.leftOut)+
				": a cluster that has never given a value is not waited for while it is unreachable or suspended, or before its turn")
		}
		if len(b.awaited) > 0 {
			resolution.warn(ReasonInputIncomplete, "takes no new cluster until it has a value from "+someOf(b.awaited))
		}
	}
	return resolution, content
}

// content holds back new entries while a cluster is awaited, and changed ones while one has yet to report. An entry
// whose producer is leaving goes at once.
func (b *listBuilder) content() *plan.ValueContent {
	content := &plan.ValueContent{List: true, Sources: make([]plan.ClusterValue, 0, len(b.entries))}
	for _, entry := range b.entries {
		switch last := b.last[entry.cluster]; {
		case last == nil && (len(b.awaited) > 0 || b.unreported):
			continue
		case b.unreported:
			entry.value, entry.key = last, b.recorded.Key
		}
		content.Sources = append(content.Sources, plan.ClusterValue{Cluster: entry.cluster, Value: entry.value})
		if entry.key != nil {
			content.Key = entry.key
		}
	}
	return content
}
