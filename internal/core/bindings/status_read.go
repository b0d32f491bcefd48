package bindings

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// NotJoined is the message for a cluster that has no KubeFedCluster.
const NotJoined = "the cluster is not joined"

// StatusIsCurrent reports whether a binding's status describes its current spec. It compares generations and not
// revision hashes, because undoing an edit brings the same hash back.
func StatusIsCurrent(binding *v1alpha1.StackBinding) bool {
	return binding.Status.ObservedGeneration == binding.Generation
}

// StatusStillValid reports whether a binding's status still says what the cluster has. That includes a status of an
// earlier spec that asked the same of the cluster.
func StatusStillValid(binding *v1alpha1.StackBinding) bool {
	since := binding.Spec.UnchangedSince
	return StatusIsCurrent(binding) || (since > 0 && binding.Status.ObservedGeneration >= since)
}

// IsEmptied reports whether a binding's cluster has confirmed that it has nothing of the stack any more.
func IsEmptied(binding *v1alpha1.StackBinding) bool {
	return binding.Spec.Assignment == nil && StatusStillValid(binding) && binding.Status.Pruned
}

// Reached reports whether a member, or every member of the WholeStack, is at least at a level. Objects that are
// still being pruned do not count.
func Reached(binding *v1alpha1.StackBinding, member string, level v1alpha1.Level) bool {
	return StatusStillValid(binding) && statusReached(&binding.Status, member, level, isReady)
}

// Satisfies is Reached for a dependent, which does not start to wait because an upgrade has changed a health verdict.
func Satisfies(binding *v1alpha1.StackBinding, member string, level v1alpha1.Level) bool {
	return StatusStillValid(binding) && statusReached(&binding.Status, member, level, isReadyByAnyRules)
}

func isReady(member v1alpha1.MemberStatus) bool { return member.State == v1alpha1.StateReady }

func isReadyByAnyRules(member v1alpha1.MemberStatus) bool {
	return isReady(member) || member.ReadyByLegacyRules
}

func statusReached(status *v1alpha1.StackBindingStatus, member string, level v1alpha1.Level, ready func(v1alpha1.MemberStatus) bool) bool {
	// Only a status that was made by looking at the cluster has this count.
	if status.ReadyMembers == "" {
		return false
	}
	found := member == WholeStack
	for _, candidate := range status.Members {
		if member != WholeStack && candidate.Name != member {
			continue
		}
		found = true
		if !candidate.Applied || (level == v1alpha1.LevelReady && !ready(candidate)) {
			return false
		}
	}
	return found
}

// ClusterStatusOf returns the state and message to show for a binding's cluster. Unlike the binding's own status,
// it accounts for a spec that the cluster has not reported on yet.
func ClusterStatusOf(binding *v1alpha1.StackBinding) v1alpha1.ClusterStatus {
	status := v1alpha1.ClusterStatus{Name: binding.Spec.Cluster, State: binding.Status.State, Message: text.Line(binding.Status.Message)}
	switch {
	case RemovalDelayed(binding):
		status.State, status.Message = v1alpha1.StateRemoving, LeavingMessage(binding)
	case StatusIsCurrent(binding):
	case status.State == v1alpha1.StateUnreachable:
		// A new spec does not make a cluster reachable.
	case binding.Spec.Assignment != nil:
		status.State, status.Message = v1alpha1.StateProgressing, fmt.Sprintf("applying revision %d", binding.Spec.Assignment.Number)
	default:
		status.State, status.Message = v1alpha1.StateRemoving, "removing the stack"
	}
	return status
}

// StandingOf classifies a binding's status for a rollout. It does not check that the status is current.
func StandingOf(status *v1alpha1.StackBindingStatus) scheduler.Standing {
	switch {
	case status.State == "":
		return scheduler.Unreported
	case status.State == v1alpha1.StateUnreachable:
		return scheduler.Unreachable
	case status.State == v1alpha1.StateConflict && status.AwaitsHandover:
		return scheduler.Held
	case status.State == v1alpha1.StateFailed, status.State == v1alpha1.StateConflict:
		return scheduler.Failed
	case statusReached(status, WholeStack, v1alpha1.LevelReady, isReady):
		return scheduler.Ready
	case status.State == v1alpha1.StateSuspended, status.Paused, statusReached(status, WholeStack, v1alpha1.LevelReady, isReadyByAnyRules):
		return scheduler.Held
	}
	return scheduler.Unready
}

// WaitsOutside reports whether a member waits for something that is neither a stack, a member nor one of its own objects.
func WaitsOutside(member v1alpha1.MemberStatus) bool {
	return member.State == v1alpha1.StateWaiting && member.WaitsFor == nil && member.Cause.Object == ""
}

// OutputOf returns what a status says about an output, or nil.
func OutputOf(status *v1alpha1.StackBindingStatus, name plan.OutputName) *v1alpha1.OutputStatus {
	for _, entries := range [][]v1alpha1.OutputStatus{status.Outputs, status.SensitiveOutputs} {
		if i := slices.IndexFunc(entries, func(entry v1alpha1.OutputStatus) bool { return entry.Member == name.Member && entry.Name == name.Name }); i >= 0 {
			return &entries[i]
		}
	}
	return nil
}

// DiffersOnlyInDetails reports whether two statuses are the same to the dependencies of other stacks and clusters: they
// differ at most in their messages, their causes, their warnings and the values of their inputs.
func DiffersOnlyInDetails(a, b v1alpha1.StackBindingStatus) bool {
	withoutDetails := func(status v1alpha1.StackBindingStatus) v1alpha1.StackBindingStatus {
		status.Message, status.Warnings, status.Inputs, status.Members = "", nil, nil, slices.Clone(status.Members)
		for i := range status.Members {
			status.Members[i].Message, status.Members[i].WaitsFor, status.Members[i].Cause = "", nil, v1alpha1.Cause{}
		}
		return status
	}
	return equality.Semantic.DeepEqual(withoutDetails(a), withoutDetails(b))
}
