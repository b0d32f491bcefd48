// Package drain says how far the divided replicas of a stack have left a drained cluster. It does no I/O.
package drain

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/util/text"
)

// Phase orders the outcomes of a drain from best to worst.
type Phase int

const (
	// Undivided stacks have no divided replicas, and stay as they are.
	Undivided Phase = iota
	// Moved stacks have no replicas left in the cluster.
	Moved
	// Moving stacks are expected to get there.
	Moving
	// Stuck stacks need something to change first.
	Stuck
)

const noReplicasLeft = "has no replicas left"

// Progress is that of one stack.
type Progress struct {
	Phase   Phase
	Message string
}

// IsFinal reports whether a drain need not wait for the stack.
func (p Progress) IsFinal() bool { return p.Phase <= Moved }

// Of returns the progress in a cluster whose binding has an assignment. all has the stack's bindings, by cluster.
func Of(cluster string, all map[string]*v1alpha1.StackBinding) Progress {
	binding := all[cluster]
	if len(binding.Spec.Assignment.Shares) == 0 {
		return Progress{Undivided, "stays, because it has no divided replicas"}
	}
	result, messages := Progress{Moved, noReplicasLeft}, []string{}
	for _, share := range binding.Spec.Assignment.Shares {
		if phase, message := ofShare(binding, share, all); phase != Moved {
			result.Phase, messages = max(result.Phase, phase), append(messages, path.Base(share.Workload)+": "+message)
		}
	}
	switch {
	case len(messages) > 0:
		result.Message = text.Line(strings.Join(messages, "; "))
	case binding.Status.State == v1alpha1.StateUnreachable:
		result.Message = "has been replaced elsewhere, but its pods here may run until the cluster is reachable"
	}
	return result
}

// OfFederated returns the progress of a federated object, whose share must have Replicas.
func OfFederated(share v1alpha1.Share) Progress {
	switch {
	case share.Stranded != "":
		return Progress{Stuck, describeStranded(*share.Replicas-share.Outgoing, share.Stranded)}
	case *share.Replicas > 0:
		return Progress{Moving, describeKept(*share.Replicas)}
	}
	return Progress{Moved, noReplicasLeft}
}

func ofShare(binding *v1alpha1.StackBinding, share v1alpha1.Share, all map[string]*v1alpha1.StackBinding) (Phase, string) {
	var running int32
	for _, workload := range binding.Status.Workloads {
		if workload.Workload == share.Workload {
			running = max(ptr.Deref(workload.Replicas, 0), ptr.Deref(workload.Ready, 0))
		}
	}
	assigned := ptr.Deref(share.Replicas, running)
	switch {
	case share.Stranded != "":
		return Stuck, describeStranded(assigned-share.Outgoing, share.Stranded)
	case binding.Spec.Suspend && max(assigned, running) > 0:
		return Stuck, describeStranded(max(assigned, running), "the stack or the cluster is suspended")
	case share.Outgoing > 0:
		return Moving, describeKept(share.Outgoing) + describeReceiver(share.Workload, all)
	case assigned > 0:
		return Moving, "waits for the controller to divide its replicas again"
	case binding.Status.State == v1alpha1.StateUnreachable:
	case running > 0, !bindings.StatusIsCurrent(binding):
		return Moving, "is being scaled down"
	}
	return Moved, ""
}

func describeStranded(replicas int32, why string) string {
	return fmt.Sprintf("cannot move %s: %s", text.Count(int(replicas), "replica"), why)
}

func describeKept(replicas int32) string {
	return fmt.Sprintf("keeps %s until the replacements are ready", text.Count(int(replicas), "replica"))
}

// describeReceiver names the first cluster whose incoming replicas are not ready, with what it reports.
func describeReceiver(workload string, all map[string]*v1alpha1.StackBinding) string {
	isIncoming := func(share v1alpha1.Share) bool { return share.Workload == workload && share.Incoming > 0 }
	for _, cluster := range slices.Sorted(maps.Keys(all)) {
		receiver := all[cluster]
		if receiver.Spec.Assignment == nil || !slices.ContainsFunc(receiver.Spec.Assignment.Shares, isIncoming) {
			continue
		}
		if bindings.StatusIsCurrent(receiver) && receiver.Status.Message != "" {
			return fmt.Sprintf(" in %s (%s)", cluster, receiver.Status.Message)
		}
		return " in " + cluster
	}
	return ""
}
