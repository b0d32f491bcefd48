package decide

import (
	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Frontier continues a decision over only the next few objects. Deciding the whole plan again after each
// object would make a chain of dependencies cost the square of its length.
type Frontier struct {
	decision *decision
	// ready counts the desired objects, from the first, that have been seen ready.
	ready int
}

// WithFrontier is Decide, and also returns a Frontier to continue from. There is none while a dependency
// waits for a newer revision of another stack, which only a whole decision keeps track of, or if a member reads
// the output of another.
func WithFrontier(p *plan.Plan, snapshot Snapshot) ([]Action, Report, *Frontier) {
	d := decide(p, snapshot)
	if snapshot.hasOutdatedDependency() || p.HasLocalInputs() {
		return d.actions, d.report, nil
	}
	return d.actions, d.report, &Frontier{decision: d}
}

// Next returns the first objects that have not been seen ready.
func (f *Frontier) Next(width int) []*plan.Node {
	desired := f.decision.plan.Desired
	for f.ready < len(desired) && f.decision.objects[desired[f.ready].ID].state == v1alpha1.StateReady {
		f.ready++
	}
	return desired[f.ready:min(f.ready+width, len(desired))]
}

// Decide decides the nodes that Next returned. All other objects count as they were last seen.
func (f *Frontier) Decide(nodes []*plan.Node, objects map[plan.ID]Observed) []Action {
	d := f.decision
	d.snapshot.Objects, d.actions = objects, nil
	for _, node := range nodes {
		d.members[node.Member] = newMemberStatus(d.members[node.Member].spec)
		delete(d.waves, node.SyncWave())
	}
	d.decideDesired(nodes)
	return d.actions
}
