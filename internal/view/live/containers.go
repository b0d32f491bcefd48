package live

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// container is what a pod's status says about the log of one container.
type container struct {
	name string
	// run counts the restarts. Each run has a log of its own.
	run     int32
	running bool
	// waiting says why there is no log yet. It is empty if there may be one.
	waiting string
}

// containersOf returns the containers of a pod that a request is for, in the order in which they start.
func (r LogsRequest) containersOf(pod *corev1.Pod) []container {
	statuses := map[string]corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		statuses[status.Name] = status
	}
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, ephemeral := range pod.Spec.EphemeralContainers {
		all = append(all, corev1.Container{Name: ephemeral.Name})
	}
	var containers []container
	for i, spec := range all {
		status, hasStatus := statuses[spec.Name]
		hasEnded := status.LastTerminationState.Terminated != nil
		holdsPod := i < len(pod.Spec.InitContainers) && spec.RestartPolicy == nil && status.State.Running != nil
		switch {
		case r.Previous && !hasEnded && (hasStatus || pod.Status.Phase == corev1.PodPending):
			continue
		case r.Container != "" && spec.Name != r.Container:
			continue
		case r.Container == "" && !r.AllContainers && spec.Name != defaultContainerOf(pod) && !hasCrashed(status) && !holdsPod:
			continue
		}
		found := container{name: spec.Name, run: status.RestartCount, running: status.State.Running != nil}
		switch {
		// While a container waits to be restarted, the kubelet serves the log of the run that crashed.
		case status.State.Waiting != nil && !hasEnded:
			found.waiting = cmp.Or(status.State.Waiting.Reason, "Waiting")
		case isUnscheduled(pod):
			found.waiting = corev1.PodReasonUnschedulable
		case !hasStatus && pod.Status.Phase == corev1.PodPending:
			found.waiting = string(corev1.PodPending)
		}
		containers = append(containers, found)
	}
	return containers
}

func defaultContainerOf(pod *corev1.Pod) string {
	named := func(spec corev1.Container) bool { return spec.Name == pod.Annotations[defaultContainerAnnotation] }
	if len(pod.Spec.Containers) == 0 {
		return ""
	}
	return pod.Spec.Containers[max(slices.IndexFunc(pod.Spec.Containers, named), 0)].Name
}

// hasCrashed reports whether a container's last run that ended has failed.
func hasCrashed(status corev1.ContainerStatus) bool {
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	return ended != nil && ended.ExitCode != 0
}

func isUnscheduled(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse
	})
}
