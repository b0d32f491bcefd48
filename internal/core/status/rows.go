package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// StatesByUrgency goes from the state that most needs a person to the one that needs none.
var StatesByUrgency = []v1alpha1.State{
	v1alpha1.StateFailed,
	v1alpha1.StateConflict,
	v1alpha1.StateUnreachable,
	v1alpha1.StateWaiting,
	v1alpha1.StateProgressing,
	v1alpha1.StateRemoving,
	v1alpha1.StateSuspended,
	v1alpha1.StatePending,
	v1alpha1.StateReady,
}

// Row is the state of a stack in one cluster.
type Row struct {
	v1alpha1.ClusterStatus
	// placed is false for a cluster that the stack is leaving.
	placed bool
	// settled is true if the cluster does not keep the stack from being ready.
	settled bool
	// tolerated is true if it is settled only through spec.maxUnreachable.
	tolerated bool
	// diagnosed is true if a member's cause is known.
	diagnosed bool
	// rank is the row's place in the sorted status, before names are compared.
	rank int
	// warnings are those of the binding's status, even if that is for an earlier spec.
	warnings []v1alpha1.Warning
}

// BindingRows returns, by cluster, the rows of a stack's bindings. It leaves out a binding that is only kept in case
// its cluster is joined again.
func BindingRows(bound map[string]*v1alpha1.StackBinding, joined map[string]scheduler.Cluster, assigned assign.Result) map[string]Row {
	rows := make(map[string]Row, len(bound))
	for cluster, binding := range bound {
		if _, isJoined := joined[cluster]; isJoined || binding.Spec.Assignment == nil {
			rows[cluster] = bindingRow(binding, assigned.Clusters[cluster])
		}
	}
	return rows
}

func bindingRow(binding *v1alpha1.StackBinding, decision assign.Decision) Row {
	delayed := bindings.RemovalDelayed(binding)
	row := Row{ClusterStatus: bindings.ClusterStatusOf(binding), placed: binding.Spec.Assignment != nil && !delayed, warnings: binding.Status.Warnings}
	if decision.Pending && row.State == v1alpha1.StateReady {
		state, message := pendingState(decision)
		row.State, row.Message = state, text.Line(fmt.Sprintf("%s, at revision %d", message, binding.Spec.Assignment.Number))
	}
	row.diagnosed = bindings.StatusIsCurrent(binding) &&
		slices.ContainsFunc(binding.Status.Members, func(member v1alpha1.MemberStatus) bool { return member.Cause.Reason != "" })
	suspendedButDone := row.State == v1alpha1.StateSuspended && row.placed && !decision.Pending &&
		binding.Status.Pruned && bindings.Reached(binding, bindings.WholeStack, v1alpha1.LevelReady)
	row.settled = delayed || row.State == v1alpha1.StateReady || suspendedButDone
	return row
}

// Unbound describes the clusters that a stack selects, but that no binding reports on.
type Unbound struct {
	// Rows is by cluster. A row here takes precedence over one from BindingRows.
	Rows map[string]Row
	// DeniedMessage is set if the stack's namespace may not use one of the clusters.
	DeniedMessage string
}

// FindUnbound returns the selected clusters that are not joined, not yet reached by the first rollout, or not
// permitted. deniedMessage explains the last case.
func FindUnbound(stack *v1alpha1.FederatedStack, bound map[string]*v1alpha1.StackBinding, assigned assign.Result, deniedMessage string) Unbound {
	unbound := Unbound{Rows: map[string]Row{}}
	for cluster, decision := range assigned.Clusters {
		row := Row{ClusterStatus: v1alpha1.ClusterStatus{Name: cluster}, placed: true}
		switch {
		case decision.Verdict == scheduler.Await:
			row.State, row.Message = v1alpha1.StateUnreachable, bindings.NotJoined
		case bound[cluster] != nil:
			continue
		case decision.Pending && decision.Assignment == nil:
			row.State, row.Message = pendingState(decision)
		case decision.Verdict == scheduler.Refuse:
			unbound.DeniedMessage = deniedMessage
			// A selector simply matches fewer clusters. Only a cluster that was asked for by name is a failure.
			if stack.Spec.Placement == nil || stack.Spec.Placement.Clusters == nil {
				continue
			}
			row.State, row.Message = v1alpha1.StateFailed, deniedMessage
		default:
			continue
		}
		unbound.Rows[cluster] = row
	}
	return unbound
}

// pendingState describes a cluster that has yet to be assigned the latest revision.
func pendingState(decision assign.Decision) (v1alpha1.State, string) {
	if decision.BlockedBy != "" {
		return v1alpha1.StateWaiting, decision.BlockedBy
	}
	return v1alpha1.StatePending, "waits for its turn in the rollout"
}

// sortedRows returns a stack's rows, with those that most need attention first.
func sortedRows(stack *v1alpha1.FederatedStack, byCluster map[string]Row) []Row {
	rows := slices.AppendSeq(make([]Row, 0, len(byCluster)), maps.Values(byCluster))
	if stack.DeletionTimestamp.IsZero() {
		tolerateUnreachable(rows, &stack.Spec)
	}
	for i := range rows {
		rows[i].rank = rankOf(rows[i])
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Name, b.Name)) })
	return rows
}

// rankOf puts unsettled rows first, then orders by state, and then by how much the message says.
func rankOf(row Row) int {
	const ranksPerState = 3
	rank := ranksPerState * slices.Index(StatesByUrgency, row.State)
	switch {
	case row.Message == "":
		rank += 2
	case !row.diagnosed:
		rank++
	}
	if row.settled {
		rank += ranksPerState * len(StatesByUrgency)
	}
	return rank
}

// tolerateUnreachable settles the unreachable clusters, if spec.maxUnreachable allows that many and another cluster
// is ready. With a rollout, suspended clusters count as unreachable, as they do in its stages.
func tolerateUnreachable(rows []Row, spec *v1alpha1.FederatedStackSpec) {
	var unreachable []*Row
	anyReady := false
	for i := range rows {
		row := &rows[i]
		anyReady = anyReady || (row.placed && row.settled)
		skippedByRollout := row.State == v1alpha1.StateSuspended && !row.settled && spec.Rollout != nil && !spec.Suspend
		if row.State == v1alpha1.StateUnreachable || skippedByRollout {
			unreachable = append(unreachable, row)
		}
	}
	if !anyReady || len(unreachable) > scheduler.Tolerated(spec.MaxUnreachable, len(rows)) {
		return
	}
	for _, row := range unreachable {
		row.settled, row.tolerated = true, true
	}
}
