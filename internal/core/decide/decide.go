package decide

import (
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Decide returns the actions that may start now, and how the plan stands.
func Decide(p *plan.Plan, snapshot Snapshot) ([]Action, Report) {
	d := decide(p, snapshot)
	return d.actions, d.report
}

// decision is the working state of one call to Decide.
type decision struct {
	plan     *plan.Plan
	snapshot Snapshot

	members map[string]*memberStatus
	objects map[plan.ID]objectStatus
	// waves has the status of the worst object in each sync wave.
	waves map[plan.SyncWave]objectStatus
	// staleProtection is a part of the stack's protection that may deny the stack's own ServiceAccount.
	staleProtection *plan.Node
	hooks           hookGroups
	obstacles       obstacles
	// teardown is set if nothing but their order decides when the objects to prune are removed.
	teardown []plan.TeardownStep
	// goneSteps counts the steps of the teardown, from the first, of which nothing is left.
	goneSteps int

	actions []Action
	report  Report
}

func decide(p *plan.Plan, snapshot Snapshot) *decision {
	d := &decision{
		plan:     p,
		snapshot: snapshot,
		members:  make(map[string]*memberStatus, len(p.Members)),
		objects:  make(map[plan.ID]objectStatus, len(p.Desired)),
		waves:    map[plan.SyncWave]objectStatus{},
	}
	if len(p.RenderErrors) > 0 {
		d.report = RenderErrorReport(p)
		return d
	}
	d.report.Warnings = slices.Concat(p.Warnings, snapshot.Warnings)
	for _, member := range p.Members {
		d.members[member.Name] = newMemberStatus(member)
		if member.Emptied {
			const detail = "the artifact yields no objects, so those that it had are kept: to remove them, set artifact.allowEmpty"
			d.members[member.Name].worst = objectStatus{state: v1alpha1.StateFailed, reason: Reason{Detail: detail}}
		}
	}
	d.staleProtection = d.findStaleProtection()
	d.obstacles = findObstacles(p, snapshot)
	d.loadHookGroups()
	d.enterOperations()
	d.decideDesired(p.Desired)
	d.runOperations()
	d.reportMembers()
	d.reportWorkloads()
	d.decidePrune()
	d.reportInventory()
	d.reportRenders()
	d.reportValues()
	d.reportHealthConcerns()
	d.reportDroppedNulls()
	if snapshot.Suspended {
		d.reportSuspended()
	}
	return d
}

// act adds an action, unless it may not start now, and returns the object's status. doing describes the
// action, and is worded to follow the object's name.
func (d *decision) act(action Action, doing string) objectStatus {
	node := action.Node
	observed := d.snapshot.Objects[node.ID]
	action.Live = observed.Live
	if d.snapshot.Suspended && action.Verb != Read {
		return statusOf(node, v1alpha1.StateSuspended, "has a pending "+string(action.Verb))
	}
	if action.Verb.IsApply() && node.LacksInputs() {
		return statusOf(node, v1alpha1.StateWaiting, lacksInputsDetail)
	}
	if d.deniedByStaleProtection(action) {
		return progressing(node, "waits for the stack's protection to be updated")
	}
	if wait := d.obstacles.awaitedAllocation(action); wait != "" {
		if observed.Presence == Unlisted {
			return d.read(node)
		}
		return progressing(node, wait)
	}
	failure := observed.Failure
	if !observed.InFlight && (failure == nil || failure.RetryDue) {
		d.actions = append(d.actions, action)
	}
	switch {
	case failure == nil:
		return progressing(node, doing)
	case failure.FieldConflict:
		return statusOf(node, v1alpha1.StateConflict, failure.Message)
	case failure.Permanent:
		return statusOf(node, v1alpha1.StateFailed, d.obstacles.explainRefusal(action, failure))
	}
	return progressing(node, failure.Message)
}

// read asks for a live read of an object that the watch does not carry.
func (d *decision) read(node *plan.Node) objectStatus {
	return d.act(Action{Verb: Read, Node: node}, "is being looked up")
}

// unknown returns the status of an object that could not be observed, or not yet.
func (d *decision) unknown(node *plan.Node) objectStatus {
	message := d.snapshot.Objects[node.ID].Message
	if message == "" {
		d.report.Loading = true
		return progressing(node, "is being looked up")
	}
	return progressing(node, "cannot be observed: "+message)
}
