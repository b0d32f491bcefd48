package stackstatus

import (
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Remedy says what to do about a root cause. No command in it deletes anything.
type Remedy struct {
	Advice string `json:"advice,omitempty"`
	// Command takes the next step, or shows more. It may be empty.
	Command string `json:"command,omitempty"`
}

// String words the remedy as one line.
func (r Remedy) String() string {
	if r.Command == "" {
		return r.Advice
	}
	return r.Advice + " Run: " + r.Command
}

// These stand for the root in a command.
const (
	stackArgs  = " {stack} -n {namespace}"
	memberArgs = stackArgs + " --member {member}"

	showEvents = "fedstackctl events" + memberArgs
	showLogs   = "fedstackctl logs" + memberArgs
)

var remediesByCause = map[v1alpha1.CauseReason]Remedy{
	v1alpha1.CauseImagePull:       {"Correct the image's name or tag, or give the pods an imagePullSecret for its registry.", ""},
	v1alpha1.CauseCrash:           {"Read what the container printed before it exited.", showLogs + " --previous"},
	v1alpha1.CauseOutOfMemory:     {"Raise the container's memory limit, or make it use less.", ""},
	v1alpha1.CauseUnschedulable:   {"Add nodes that fit, or change the pods' requests, node selector, affinity or tolerations.", ""},
	v1alpha1.CauseMissingConfig:   {"Create what is missing in the cluster, or add it to the stack.", ""},
	v1alpha1.CauseUnboundClaim:    {"Check that the cluster has the claim's StorageClass, and that its provisioner runs.", showEvents},
	v1alpha1.CauseQuotaExceeded:   {"Raise the namespace's ResourceQuota in the cluster, or request less.", ""},
	v1alpha1.CauseAdmissionDenied: {"Change the pod template so that it meets the cluster's policy.", ""},
	v1alpha1.CauseProbeFailed:     {"Check the probe's port and path, and read what the container prints.", showLogs},
	v1alpha1.CauseVolumeMount:     {"Check the volume's driver, and that no other node still has the volume.", showEvents},
	v1alpha1.CauseContainerConfig: {"Change the container's settings, or its image, so that the kubelet accepts them.", ""},
}

var remediesByState = map[v1alpha1.State]Remedy{
	v1alpha1.StateFailed:      {"Fix what the message names, and apply the stack again. To run a failed Job or render a chart again, retry it.", ""},
	v1alpha1.StateConflict:    {"Set ownership to Adopt or Shared on the member, or remove the object from its other owner.", ""},
	v1alpha1.StateUnreachable: {"Check the cluster's API server and the network. If it is not joined, or its token has expired, join it.", "fedstackctl clusters -n {namespace}"},
	v1alpha1.StateWaiting:     {"Provide what it waits for, or remove the dependency.", ""},
	v1alpha1.StateProgressing: {"It may only need time. If it does not move, read its Events.", "fedstackctl events" + stackArgs},
	v1alpha1.StateRemoving:    {"It may only need time. The message names what the removal waits for.", ""},
	v1alpha1.StateSuspended:   {"Resume it with the arguments that suspended it.", ""},

	reasonUnobserved:                {"If this lasts, check that fedstack-controller is running.", ""},
	v1alpha1.ReasonInvalidSpec:      {"Fix what the message names, and apply the stack again. The clusters keep the last valid revision.", ""},
	v1alpha1.ReasonWaitingForSource: {"Create or fix the source that the message names.", ""},
	v1alpha1.ReasonNotPlaced:        {"Compare the stack's placement with the clusters' labels.", "fedstackctl clusters -n {namespace}"},
	v1alpha1.ReasonHubError:         {"The hub rejects a request of the controller. Look for a quota, a webhook or missing RBAC.", ""},

	v1alpha1.State(v1alpha1.RolloutProgressing):      {"It may only need time.", "fedstackctl rollout status" + stackArgs},
	v1alpha1.State(v1alpha1.RolloutSoaking):          {"The next stage starts when the soak ends.", "fedstackctl rollout status" + stackArgs},
	v1alpha1.State(v1alpha1.RolloutAwaitingApproval): {"Review the revision, and approve the stage.", "fedstackctl rollout approve" + stackArgs},
	v1alpha1.State(v1alpha1.RolloutPaused):           {"Resume the rollout when it may go on.", "fedstackctl rollout resume" + stackArgs},
	v1alpha1.State(v1alpha1.RolloutFailed):           {"Apply a fixed stack, or undo the rollout. If the cause was in the cluster, fix it and resume the rollout.", "fedstackctl rollout history" + stackArgs},
	v1alpha1.State(v1alpha1.RolloutRolledBack):       {"Apply a fixed stack, or the earlier spec.", "fedstackctl rollout history" + stackArgs},
	v1alpha1.State(v1alpha1.RolloutImpossible):       {"Reorder the stages, or change the member's placement.", ""},
}

// Remedy says what to do about the trace's root. It names no cluster, so it is the same wherever the fault is.
func (t Trace) Remedy() Remedy {
	remedy, found := remediesByCause[t.Cause.Reason]
	if !found {
		remedy = remediesByState[t.State]
	}
	root := t.Root()
	remedy.Command = strings.NewReplacer("{namespace}", root.Stack.Namespace, "{stack}", root.Stack.Name, "{member}", root.Member).Replace(remedy.Command)
	return remedy
}
