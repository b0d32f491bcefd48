package inputs

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// producer is the stack that one input reads.
type producer struct {
	dependency.Target
	resolver *Resolver
	// on has the scope AllClusters unless the value is taken from the consumer's own cluster.
	on        plan.Dependency
	input     *plan.Input
	dependent dependency.Dependent
	// recorded is the input's last value, or nil.
	recorded *plan.Value
	// revisions has nil for one that cannot be read.
	revisions map[string]*plan.Revision
}

func (r *Resolver) findProducer(on plan.Dependency) (*producer, error) {
	input := on.Input
	p := &producer{
		resolver: r, on: on, input: input, recorded: r.Plan.Values.Of(input), revisions: map[string]*plan.Revision{},
		dependent: dependency.DependentOf(r.Cluster.Name, r.Binding, r.Stack),
	}
	var err error
	if !input.IsList && (!input.InOwnStack || on.Location == plan.InStack) {
		if p.Target, err = r.Hub.Producer(input.Stack, false); err != nil || p.FederatedStack == nil {
			return p, err
		}
		if here, err := p.isPlacedHere(); here || err != nil {
			p.on.AllClusters = false
			return p, err
		}
	}
	p.Target, err = r.Hub.Producer(input.Stack, true)
	return p, err
}

// isPlacedHere is also true if the member is about to be, so that no consumer starts with another cluster's value.
func (p *producer) isPlacedHere() (bool, error) {
	cluster, member := p.resolver.Cluster, p.input.Output.Member
	binding := p.Bindings[cluster.Name]
	if p.on.Location == plan.InStack || p.places(binding) {
		return true, nil
	}
	if !p.Selects(member, cluster) || bindings.HasNoReplicaShare(binding, member) {
		return false, nil
	}
	permitted, err := p.resolver.Hub.Clusters(p.Namespace)(cluster.Name)
	return len(permitted) > 0, err
}

// places reports whether a binding, which may be nil, gives its cluster the member. An unreadable revision may have it.
func (p *producer) places(binding *v1alpha1.StackBinding) bool {
	if !bindings.Places(binding, p.input.Output.Member) {
		return false
	}
	revision := p.revision(binding.Spec.Assignment.Revision)
	return revision == nil || revision.HasMember(p.input.Output.Member)
}

func (p *producer) revision(hash string) *plan.Revision {
	if _, tried := p.revisions[hash]; !tried {
		p.revisions[hash], _ = p.Open(hash) // What cannot be read is not used.
	}
	return p.revisions[hash]
}

func (p *producer) clusterNames() []string { return slices.Sorted(maps.Keys(p.Bindings)) }

func (p *producer) consumerNamespace() string { return p.resolver.Binding.Namespace }

// outputInSpec returns the output as the latest spec has it, or nil.
func (p *producer) outputInSpec() *v1alpha1.Output {
	for i := range p.Spec.Members {
		member := &p.Spec.Members[i]
		for j := range member.Outputs {
			if p.input.Output == (plan.OutputName{Member: member.Name, Name: member.Outputs[j].Name}) {
				return &member.Outputs[j]
			}
		}
	}
	return nil
}

// specExports reads the latest spec, so that taking an export back does not wait for a rollout.
func (p *producer) specExports() bool {
	if p.Namespace == p.consumerNamespace() {
		return true
	}
	output := p.outputInSpec()
	return output != nil && slices.Contains(output.ExportTo, p.consumerNamespace())
}

// offers reports whether a revision has the output, and lets the consumer read it.
func (p *producer) offers(hash string) bool {
	revision := p.revision(hash)
	if revision == nil {
		return false
	}
	output := revision.Output(p.input.Output)
	return output != nil && (p.Namespace == p.consumerNamespace() || output.ExportsTo(p.consumerNamespace()))
}

// agree reports whether nothing that differs between two revisions can have changed the output.
func (p *producer) agree(a, b string) bool {
	if a == b {
		return true
	}
	first, second := p.revision(a), p.revision(b)
	return first != nil && second != nil && first.OutputDigest(p.input.Output) == second.OutputDigest(p.input.Output)
}

// unavailable is for a producer that gives no value at all.
func (p *producer) unavailable(why string) Resolution {
	resolution := Resolution{DependencyStatus: decide.DependencyStatus{Message: why}}
	if p.recorded != nil {
		resolution.warn(ReasonInputKept, "keeps its last value: its stack is gone or is being deleted")
	}
	return resolution
}

// notExported says the same whether or not there is such an output, and no longer looks at the producer's clusters.
func (p *producer) notExported() Resolution {
	why := "not exported to namespace " + p.consumerNamespace() + ": add that to the output's exportTo"
	resolution := Resolution{DependencyStatus: decide.DependencyStatus{Met: p.recorded != nil, Message: why}}
	if p.recorded != nil {
		resolution.warn(ReasonInputKept, "keeps its last value: the output is "+why)
	}
	return resolution
}

// observation is what one of the producer's clusters has published.
type observation struct {
	cluster string
	// value is the last one, even if it has gone missing. It is nil if there is none that the consumer may take.
	value json.RawMessage
	// key is set if the value is sensitive.
	key []byte
	// failure says why the output has no value.
	failure string
	missing bool
	// held is true if the value may be due to a revision that the consumer's cluster does not have.
	held bool
	// current is true if the value stands for the revision that its cluster is assigned.
	current            bool
	ready, unreachable bool
}

// observe reads a binding that places the member. isNew is true if the consumer has no value from that cluster yet.
func (p *producer) observe(binding *v1alpha1.StackBinding, isNew bool) (observation, error) {
	seen := observation{
		cluster: binding.Spec.Cluster, unreachable: binding.Status.State == v1alpha1.StateUnreachable,
		ready: bindings.Satisfies(binding, p.input.Output.Member, v1alpha1.LevelReady),
	}
	entry := bindings.OutputOf(&binding.Status, p.input.Output)
	if entry == nil || p.Namespace != p.consumerNamespace() && !p.offers(entry.Revision) {
		seen.missing = seen.ready
		return seen, nil
	}
	seen.missing, seen.current = entry.Missing, p.agree(entry.Revision, binding.Spec.Assignment.Revision)
	seen.held = !p.mayTake(entry, binding, isNew)
	switch {
	case seen.held:
	case entry.Error != "" && p.Namespace != p.consumerNamespace():
		// The error may quote what is not exported.
		seen.failure = "has no valid value: the warnings of its stack say why"
	case entry.Error != "":
		seen.failure = entry.Error
	case entry.Value != nil:
		seen.value = entry.Value.Raw
	case entry.StoredAs != "":
		stored, err := p.resolver.Hub.OpenValue(p.input.Stack, entry.StoredAs)
		if errors.Is(err, ErrLost) {
			// Its cluster stores it again, if it still has it.
			seen.ready, seen.current = seen.ready && seen.missing, seen.missing
			return seen, nil
		}
		if err != nil {
			return seen, err
		}
		seen.value, seen.key = stored.Operand(), stored.Key
	}
	return seen, nil
}

// mayTake keeps a value that a revision of the consumer's own stack causes from the clusters without that revision. Only
// a list takes one of an older revision, while the rollout has yet to reach that cluster.
func (p *producer) mayTake(entry *v1alpha1.OutputStatus, binding *v1alpha1.StackBinding, isNew bool) bool {
	own, theirs := p.resolver.Binding.Spec, binding.Spec.Assignment
	if !p.input.InOwnStack || p.agree(entry.Revision, own.Assignment.Revision) {
		return true
	}
	// A stack that goes back to a completed revision gives it a higher number than the one that it abandons.
	isBehind := theirs.Number < own.Assignment.Number && !own.RollingBack && (isNew || !p.dependent.Completed)
	return p.input.IsList && isBehind && entry.Revision == theirs.Revision
}

// keptMessage words the warning about clusters that no longer give their values. It is empty if there are none.
func keptMessage(what string, missing, unreachable []string) string {
	var causes []string
	if len(missing) > 0 {
		causes = append(causes, "the output is missing in "+text.List(missing))
	}
	if len(unreachable) > 0 {
		causes = append(causes, "the hub finds "+text.List(unreachable)+" unreachable")
	}
	if len(causes) == 0 {
		return ""
	}
	return "keeps " + what + ": " + strings.Join(causes, ", and ")
}

// someOf names the last of some clusters. They tend to finish in order, and each change of a message costs a write in
// every cluster that waits.
func someOf(clusters []string) string {
	if len(clusters) == 1 {
		return clusters[0]
	}
	return clusters[len(clusters)-1] + " and other clusters"
}
