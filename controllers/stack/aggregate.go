package stack

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/text"
)

const maxListedClusters = 50

// urgency lists states from the one that most needs a person to the one that needs none.
var urgency = []v1alpha1.State{
	v1alpha1.StateFailed, v1alpha1.StateConflict, v1alpha1.StateUnreachable, v1alpha1.StateWaiting,
	v1alpha1.StateProgressing, v1alpha1.StateRemoving, v1alpha1.StateSuspended, v1alpha1.StateReady,
}

// findings is all that a status is made from.
type findings struct {
	stack    *v1alpha1.FederatedStack
	bindings map[string]*v1alpha1.StackBinding
	// joined is nil if the clusters could not be listed.
	joined map[string]bool
	// unbound has the clusters that the placement names, but that cannot be given the stack.
	unbound []v1alpha1.ClusterStatus
	// refusal is set when the namespace's limit kept the stack from a cluster.
	refusal string
	number  int64
	// invalid is why the spec does not compile, and failure why it could not be scheduled.
	invalid, failure error
}

// row is a stack in one cluster.
type row struct {
	v1alpha1.ClusterStatus
	placed bool
	// settled rows do not keep the stack from being ready.
	settled bool
}

// aggregate folds any number of bindings into a status of bounded size.
func aggregate(f findings) v1alpha1.FederatedStackStatus {
	rows := rowsOf(f)
	status := v1alpha1.FederatedStackStatus{
		ObservedGeneration: f.stack.Generation,
		Conditions:         slices.Clone(f.stack.Status.Conditions),
		Revision:           cmp.Or(f.number, f.stack.Status.Revision),
	}
	var placed, up int
	for i, row := range rows {
		count(&status.Summary, row.State)
		if i < maxListedClusters {
			status.Clusters = append(status.Clusters, row.ClusterStatus)
		}
		if row.placed {
			if placed++; row.settled {
				up++
			}
		}
	}
	status.ReadyClusters = fmt.Sprintf("%d/%d", up, placed)

	verdict := judge(f, rows, placed)
	status.Message = text.Line(verdict.message)
	message := cmp.Or(status.Message, fmt.Sprintf("ready in %s clusters", status.ReadyClusters))
	for _, conditionType := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: verdict.reason, ObservedGeneration: f.stack.Generation}
		if conditionType == verdict.holds {
			condition.Status = metav1.ConditionTrue
		}
		if conditionType == verdict.holds || conditionType == v1alpha1.ConditionReady {
			condition.Message = message
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

// rowsOf puts first the rows that most need attention.
func rowsOf(f findings) []row {
	var rows []row
	for cluster, binding := range f.bindings {
		if f.joined == nil || f.joined[cluster] {
			rows = append(rows, rowOf(binding))
		}
	}
	for _, cluster := range f.unbound {
		rows = append(rows, row{ClusterStatus: cluster, placed: true})
	}
	rank := func(r row) int {
		position := 2 * slices.Index(urgency, r.State)
		if r.Message == "" {
			position++
		}
		if r.settled {
			position += 2 * len(urgency)
		}
		return position
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	return rows
}

func rowOf(binding *v1alpha1.StackBinding) row {
	r := row{
		ClusterStatus: v1alpha1.ClusterStatus{Name: binding.Spec.Cluster, State: binding.Status.State, Message: text.Line(binding.Status.Message)},
		placed:        binding.Spec.Assignment != nil,
	}
	switch {
	case bindings.Lingers(binding):
		r.State, r.Message, r.placed, r.settled = v1alpha1.StateRemoving, bindings.LeavingMessage(binding), false, true
	case bindings.Reported(binding):
		r.settled = r.State == v1alpha1.StateReady ||
			r.State == v1alpha1.StateSuspended && binding.Status.Pruned && r.placed && bindings.Reached(binding, "", v1alpha1.LevelReady)
	case r.State == v1alpha1.StateUnreachable:
		// A new spec does not bring a cluster back.
	case r.placed:
		r.State, r.Message = v1alpha1.StateProgressing, fmt.Sprintf("applying revision %d", binding.Spec.Assignment.Number)
	default:
		r.State, r.Message = v1alpha1.StateRemoving, "removing the stack"
	}
	return r
}

func count(summary *v1alpha1.Summary, state v1alpha1.State) {
	summary.Total++
	switch state {
	case v1alpha1.StateReady:
		summary.Ready++
	case v1alpha1.StateProgressing:
		summary.Progressing++
	case v1alpha1.StateWaiting:
		summary.Waiting++
	case v1alpha1.StateSuspended:
		summary.Suspended++
	case v1alpha1.StateConflict:
		summary.Conflict++
	case v1alpha1.StateFailed:
		summary.Failed++
	case v1alpha1.StateRemoving:
		summary.Removing++
	case v1alpha1.StateUnreachable:
		summary.Unreachable++
	}
}

// verdict names the one condition that is true, if any is.
type verdict struct{ holds, reason, message string }

func judge(f findings, rows []row, placed int) verdict {
	deleted := !f.stack.DeletionTimestamp.IsZero()
	switch {
	case f.failure != nil:
		return verdict{v1alpha1.ConditionReconciling, v1alpha1.ReasonHubError, f.failure.Error()}
	case f.invalid != nil && !deleted:
		return verdict{v1alpha1.ConditionStalled, v1alpha1.ReasonInvalidSpec, f.invalid.Error()}
	case len(rows) > 0 && !rows[0].settled:
		v := verdict{v1alpha1.ConditionReconciling, string(rows[0].State), headline(rows)}
		if state := rows[0].State; state == v1alpha1.StateFailed || state == v1alpha1.StateConflict {
			v.holds = v1alpha1.ConditionStalled
		} else if state == v1alpha1.StateSuspended {
			v.holds = ""
		}
		return v
	case deleted:
		return verdict{v1alpha1.ConditionReconciling, string(v1alpha1.StateRemoving), "removing the stack"}
	case placed == 0:
		message := "placed in no cluster: " + cmp.Or(f.refusal, whyNowhere(f.stack.Spec.Placement))
		if len(rows) > 0 {
			message += "; " + headline(rows)
		}
		return verdict{"", v1alpha1.ReasonNotPlaced, message}
	}
	return verdict{v1alpha1.ConditionReady, string(v1alpha1.StateReady), headline(rows)}
}

// headline gives the first row's message, with all the clusters that share it.
func headline(rows []row) string {
	if rows[0].Message == "" {
		return ""
	}
	var clusters []string
	for _, row := range rows {
		if row.Message == rows[0].Message {
			clusters = append(clusters, row.Name)
		}
	}
	return text.List(clusters) + ": " + rows[0].Message
}

func whyNowhere(placement *v1alpha1.Placement) string {
	switch {
	case placement != nil && len(placement.Clusters) > 0:
		return "its clusters are being unjoined"
	case placement != nil && placement.Clusters != nil:
		return "placement.clusters is empty"
	case placement != nil && placement.ClusterSelector != nil:
		return "placement.clusterSelector matches none"
	}
	return "set placement.clusters or placement.clusterSelector"
}
