package renders

import (
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Task says how a chart gets a render in one cluster.
type Task struct {
	// Key changes whenever a task that has failed deserves another try.
	Key   string
	Input plan.ChartInput
	// Earlier has the renders to go back to, if one of them has the same input. See CanReuse.
	Earlier []Entry

	// First is true if the cluster has no render of the release. Whether it is an upgrade is then up to the cluster's
	// objects. Otherwise Upgrade and Revision are what the templates see in .Release.
	First    bool
	Upgrade  bool
	Revision int

	// BeforeAdoption is the render of an unfinished install, if the member has since been allowed to adopt. Where its
	// objects turn out to be someone else's, the task is done AsFirst.
	BeforeAdoption *plan.RenderedChart

	// Request is the number of the last request to render again.
	Request int64
	// Replaces is the hash of a lost render that the result takes the place of, if any.
	Replaces string
	// InventoryOnly is true if the result only says which objects to prune.
	InventoryOnly bool
}

// TaskFor returns the task for an unrendered member of a binding's plan.
func (o Opened) TaskFor(binding *v1alpha1.StackBinding, member *plan.Member) Task {
	assignment, retries := binding.Spec.Assignment, binding.Spec.Retries
	task := o.newTask(*member.Chart)
	task.Request = requestFor(retries, member.Name)
	// Inputs change the values within one assignment. If those are invalid, the plan says so.
	values, _ := task.Input.Hash()
	task.Key = fmt.Sprint(member.Name, " ", plan.AssignmentID(*assignment), " ", values, " ", task.Request, " ", max(retries[member.Name], retries[v1alpha1.RetryAll]))

	latest, found := o.Record.latest(member.HookGroup)
	if slices.Contains(o.Lost, latest) {
		task.Replaces, task.Revision = latest.Hash, latest.Revision
	}
	if found && latest.predatesAdoption(member.Chart.Adopt) {
		task.BeforeAdoption = o.renderInUse(latest.Hash)
	}
	if found && latest.Request < task.Request {
		return task
	}
	followsLater := slices.ContainsFunc(binding.Spec.Previous, func(before v1alpha1.Assignment) bool { return before.Number > assignment.Number })
	for _, entry := range o.Record {
		isRollback := followsLater || assignment.Number < entry.RetiredAt
		if entry.Group == member.HookGroup && (entry.RetiredAt == 0 || isRollback) && !slices.Contains(o.Lost, entry) {
			task.Earlier = append(task.Earlier, entry)
		}
	}
	return task
}

func (o Opened) newTask(input plan.ChartInput) Task {
	latest, found := o.Record.latest(input.HookGroup())
	task := Task{Input: input, First: !found, Upgrade: latest.Installed, Revision: max(latest.Revision, 1)}
	// A release that was adopted is upgraded from the start.
	if render := o.renderInUse(latest.Hash); render != nil && render.Facts().Upgrade {
		task.Upgrade = true
	}
	if latest.Installed {
		task.Revision++
	}
	return task
}

// AsFirst returns the task as it would be if the cluster had no render of the release.
func (t Task) AsFirst() Task {
	t.First, t.Upgrade, t.Revision, t.Earlier, t.BeforeAdoption = true, false, 1, nil, nil
	return t
}

// InventoryTasks returns a task for each lost render that no current member replaces. One whose Input has no archive
// cannot be rendered again, and ends at once.
func (o Opened) InventoryTasks(p *plan.Plan) (tasks []Task) {
	for _, lost := range o.Lost {
		isCurrent := func(member *plan.Member) bool { return member.HookGroup == lost.Group }
		if latest, _ := o.Record.latest(lost.Group); lost == latest && slices.ContainsFunc(p.Members, isCurrent) {
			continue
		}
		tasks = append(tasks, Task{
			Key: lost.Hash, Input: p.UnrenderedPrevious[lost.Group], Upgrade: lost.Revision > 1, Revision: lost.Revision,
			Replaces: lost.Hash, InventoryOnly: true,
		})
	}
	return tasks
}

// CanReuse reports whether an earlier render serves for the task. One that looked up a Secret must have been ready, or be
// the latest: otherwise it may hold a password that was never applied, and that a later render has replaced.
func (t Task) CanReuse(entry Entry, render *plan.RenderedChart) bool {
	hash, err := t.Input.Hash()
	isLatest := t.BeforeAdoption != nil && t.BeforeAdoption.Hash() == entry.Hash
	return err == nil && render.InputHash() == hash && (entry.Ready || isLatest || len(render.Facts().Secrets) == 0)
}
