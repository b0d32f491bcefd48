package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// maxMemberMessages keeps the status of a stack with thousands of members well within an object's size.
// Members are in dependency order, so those that get a message are the nearest to the root cause.
const maxMemberMessages = 200

// Report is how a plan stands in its cluster.
type Report struct {
	State v1alpha1.State
	// Reason is that of the worst member, or of the object whose removal is furthest from done.
	Reason  Reason
	Message string
	Members []v1alpha1.MemberStatus
	// Warnings is neither sorted nor bounded.
	Warnings []v1alpha1.Warning

	// Pruned is true when no object to prune is left.
	Pruned bool
	// Paused is true when an object is not ready on purpose.
	Paused bool
	// AwaitsHandover is true when every conflict would end if another stack dropped the object.
	AwaitsHandover bool
	// AwaitsLostCreate is true when an absent object is not counted as pruned, because a create that got no
	// answer may still take effect.
	AwaitsLostCreate bool
	// Loading is true when a watch has yet to give its first answer, so the rest of the report may be wrong.
	Loading bool

	// InUse has the IDs of the plan's assignments of which the cluster may have objects or content.
	InUse sets.Set[string]
	// RendersInUse has the hashes of the renders of which the cluster may have objects or content.
	RendersInUse sets.Set[string]
	// Renderable has the unrendered charts that wait for nothing but their render.
	Renderable []*plan.Member
	// Outputs is as in the snapshot.
	Outputs OutputResults
	// ChangedInputs has the inputs from within the plan that wait for their outputs' new values to be recorded.
	ChangedInputs []*plan.Input
	// ValuesInUse has the sets of values that the cluster's objects may have.
	ValuesInUse []*plan.ValueSet
	// LastApplied says from which assignment the members that are not up to date were last applied.
	LastApplied []v1alpha1.AppliedMembers
	// UnusedDependencies are the dependencies across clusters that no object in this cluster has.
	UnusedDependencies []v1alpha1.RemoteDependency
	// Reinstall lists deleted objects that must be created in order, because their dependencies were deleted too.
	Reinstall []plan.ID
	// Workloads is the input for dividing replicas.
	Workloads []v1alpha1.WorkloadStatus
	// FinishedJobs must be added to the record of runs. Until then, those Jobs count as running.
	FinishedJobs JobRuns
	// Hooks, if set, must replace the stored record. Until then, the next phase does not start.
	Hooks *HookRecord
}

// NeedsRecording reports whether something must be stored on the hub before the plan can go on.
func (r *Report) NeedsRecording() bool { return len(r.FinishedJobs) > 0 || r.Hooks != nil }

// Record stores that on a binding. runs and hooks are what the binding had when the plan was decided.
func (r *Report) Record(binding *v1alpha1.StackBinding, of *plan.Plan, runs JobRuns, hooks HookRecord) {
	if len(r.FinishedJobs) > 0 {
		runs.With(r.FinishedJobs, of, hooks).Store(binding)
	}
	if r.Hooks != nil {
		r.Hooks.Store(binding)
	}
}

// reportMembers gives each member's status. The plan takes that of the first of the worst.
func (d *decision) reportMembers() {
	d.report.State = v1alpha1.StateReady
	worst, messages := objectStatus{state: v1alpha1.StateReady}, 0
	for _, spec := range d.plan.Members {
		member := d.memberNamed(spec.Name)
		reason := member.worst.reason
		status := v1alpha1.MemberStatus{Name: spec.Name, State: member.worst.state, Applied: member.applied}
		if status.State != v1alpha1.StateReady && messages < maxMemberMessages {
			messages++
			status.Message, status.Cause = text.Line(member.message()), reason.causeIn(spec.Name)
			if awaited := reason.Awaited; awaited != (v1alpha1.Awaited{}) && awaited != (v1alpha1.Awaited{Member: spec.Name}) {
				status.WaitsFor = &awaited
			}
		}
		d.report.addMember(status)
		if member.worst.outranks(worst) {
			worst = member.worst
			separator := ": "
			if reason.IsWait() {
				separator = " "
			}
			d.report.State, d.report.Reason = status.State, reason
			d.report.Message = text.Line(spec.Name + separator + member.message())
		}
	}
	lastingConflict := func(node *plan.Node) bool {
		return d.objects[node.ID].state == v1alpha1.StateConflict && !d.objects[node.ID].awaitsHandover
	}
	d.report.AwaitsHandover = d.report.State == v1alpha1.StateConflict && !slices.ContainsFunc(d.plan.Desired, lastingConflict)
}

// addMember leaves out the protection member, which the user did not write.
func (r *Report) addMember(member v1alpha1.MemberStatus) {
	if member.Name != plan.ProtectionMember {
		r.Members = append(r.Members, member)
	}
}

func (d *decision) reportSuspended() {
	d.report.State = v1alpha1.StateSuspended
	if d.report.Message == "" {
		d.report.Message = "suspended"
		return
	}
	d.report.Message = text.Line("suspended; " + d.report.Message)
}

// RenderErrorReport is the report for a plan that has render errors, and so causes no action.
func RenderErrorReport(p *plan.Plan) Report {
	report := Report{State: v1alpha1.StateFailed, InUse: sets.New(p.Assignments...)}
	for _, member := range p.Members {
		status := v1alpha1.MemberStatus{Name: member.Name, State: v1alpha1.StateWaiting, Message: "waits for a revision that renders for this cluster"}
		if message, failed := p.RenderErrors[member.Name]; failed {
			status.State, status.Message = v1alpha1.StateFailed, text.Line(message)
			if report.Message == "" {
				report.Message = text.Line("member " + member.Name + ": " + message)
			}
		}
		report.addMember(status)
	}
	return report
}
