package decide

import (
	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Frontier continues a decision over only the next few objects. Deciding the whole plan again after each
// object would make a chain of dependencies cost the square of its length.
type Frontier interface {
	// Next returns the first objects that have not been seen done.
	Next(width int) []*plan.Node
	// Decide decides the nodes that Next returned. All other objects count as they were last seen.
	Decide(nodes []*plan.Node, objects map[plan.ID]Observed) []Action
}

// WithFrontier is Decide, and also returns a Frontier to continue from. There is none while a dependency
// waits for a newer revision of another stack, which only a whole decision keeps track of, or if a member reads
// the output of another.
func WithFrontier(p *plan.Plan, snapshot Snapshot) ([]Action, Report, Frontier) {
	d := decide(p, snapshot)
	switch {
	case snapshot.hasOutdatedDependency() || p.HasLocalInputs():
		return d.actions, d.report, nil
	case len(d.teardown) > 0:
		return d.actions, d.report, pruneFrontier{decision: d}
	}
	return d.actions, d.report, &applyFrontier{decision: d}
}

// applyFrontier goes through the desired objects, dependencies first.
type applyFrontier struct {
	decision *decision
	// ready counts the desired objects, from the first, that have been seen ready.
	ready int
}

func (f *applyFrontier) Next(width int) []*plan.Node {
	desired := f.decision.plan.Desired
	for f.ready < len(desired) && f.decision.objects[desired[f.ready].ID].state == v1alpha1.StateReady {
		f.ready++
	}
	return desired[f.ready:min(f.ready+width, len(desired))]
}

func (f *applyFrontier) Decide(nodes []*plan.Node, objects map[plan.ID]Observed) []Action {
	d := f.decision
	d.snapshot.Objects, d.actions = objects, nil
	for _, node := range nodes {
		d.members[node.Member] = newMemberStatus(d.members[node.Member].spec)
		delete(d.waves, node.SyncWave())
	}
	d.decideDesired(nodes)
	return d.actions
}

// pruneFrontier goes through the objects to prune, dependents first.
type pruneFrontier struct {
	decision *decision
}

func (f pruneFrontier) Next(width int) (nodes []*plan.Node) {
	for _, step := range f.decision.teardown[f.decision.goneSteps:] {
		if step.Prune != nil {
			if nodes = append(nodes, step.Prune); len(nodes) == width {
				break
			}
		}
	}
	return nodes
}

func (f pruneFrontier) Decide(nodes []*plan.Node, objects map[plan.ID]Observed) []Action {
	d := f.decision
	d.snapshot.Objects, d.actions = objects, nil
	// The steps before these are gone, and so hold nothing.
	hasDependents := map[int]bool{}
	for i, undecided := d.goneSteps, len(nodes); undecided > 0; i++ {
		step, holdsDependencies := d.teardown[i], hasDependents[i]
		if step.Prune != nil {
			_, gone := d.pruneObject(step.Prune, true, hasDependents[i])
			holdsDependencies = holdsDependencies || !gone
			undecided--
		}
		if i == d.goneSteps && !holdsDependencies {
			d.goneSteps++
		}
		for _, dependency := range step.Dependencies {
			hasDependents[dependency] = hasDependents[dependency] || holdsDependencies
		}
	}
	return d.actions
}
