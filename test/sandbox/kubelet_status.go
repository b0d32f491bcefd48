package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	failedScheduling = "FailedScheduling"

	// A fault that repeats takes a step each second, until it stays in back-off after lastStep.
	stepInterval = time.Second
	lastStep     = 179
	// stepsPerRestart are running, terminated and back-off.
	stepsPerRestart = 3
)

// podRun works out the status of a pod at one moment. It follows from the pod's age, so nothing has to be remembered.
type podRun struct {
	// pod is a copy, with the status so far.
	pod    *corev1.Pod
	before []corev1.PodCondition
	now    time.Time
	step   int

	warning podWarning
	// again is how soon the status may change by itself, or zero.
	again time.Duration
}

// newPodRun starts with a pod whose init containers have completed, and whose containers are running and ready.
func newPodRun(pod *corev1.Pod, now time.Time) *podRun {
	r := &podRun{pod: pod.DeepCopy(), before: pod.Status.Conditions, now: now}
	r.step = min(max(int(now.Sub(pod.CreationTimestamp.Time)/stepInterval), 0), lastStep)
	status := &r.pod.Status
	status.Phase, status.InitContainerStatuses, status.ContainerStatuses = corev1.PodRunning, nil, nil
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}}
	for _, container := range pod.Spec.InitContainers {
		state := running
		if container.RestartPolicy == nil {
			state = r.terminated(0, "Completed", 0)
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(container, state, true))
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(container, running, true))
	}
	return r
}

func containerStatus(container corev1.Container, state corev1.ContainerState, ready bool) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: ready, Started: new(state.Running != nil)}
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// at returns the time of a step.
func (r *podRun) at(step int) metav1.Time {
	return metav1.NewTime(r.pod.CreationTimestamp.Add(time.Duration(step) * stepInterval))
}

func (r *podRun) terminated(code int32, reason string, startStep int) corev1.ContainerState {
	state := &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: r.at(startStep), FinishedAt: r.at(startStep + 1)}
	if code == 1 {
		state.Message = TerminationMessage
	}
	return corev1.ContainerState{Terminated: state}
}

// play applies what the pod asks for.
func (r *podRun) play(ctx context.Context, clientset kubernetes.Interface) error {
	asked, first := r.pod.Annotations[PodAnnotation], &r.pod.Status.ContainerStatuses[0]
	if asked == PodCheckReferences {
		if blocked, err := r.checkReferences(ctx, clientset); blocked || err != nil {
			r.again = stepInterval
			return err
		}
	}
	missing := slices.IndexFunc(r.pod.Spec.Containers, func(c corev1.Container) bool { return strings.HasSuffix(c.Image, ":"+MissingTag) })
	switch {
	case asked == PodUnschedulable:
		r.failScheduling("1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }, 2 Insufficient cpu")
		return nil
	case missing >= 0:
		r.failPull(&r.pod.Status.ContainerStatuses[missing])
	case asked == PodNotReady:
		first.Ready = false
	case asked == PodFail:
		r.finish(1, "Error")
	case asked == PodCrash:
		r.crash(first, 1, "Error")
	case asked == PodCrashInit && len(r.pod.Spec.InitContainers) > 0:
		r.keepContainersWaiting("PodInitializing")
		r.crash(&r.pod.Status.InitContainerStatuses[0], 1, "Error")
	case asked == PodOutOfMemory:
		r.crash(first, 137, "OOMKilled")
	case asked == PodFailReadiness:
		first.Ready, first.State = false, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: r.at(-60)}}
		r.warn("Unhealthy", first, "Readiness probe failed: HTTP probe failed with statuscode: 503")
	case asked == PodFailLiveness:
		r.crash(first, 137, "Error")
		r.warn("Unhealthy", first, "Liveness probe failed: "+TerminationMessage)
	case asked == PodFailStartup:
		r.crash(first, 137, "Error")
		first.Started = new(false)
		r.warn("Unhealthy", first, `Startup probe failed: Get "http://10.244.0.7:80/": dial tcp 10.244.0.7:80: connect: connection refused`)
	case r.pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		r.finish(0, "Completed")
	}
	r.setReadyCondition()
	return nil
}

func (r *podRun) setReadyCondition() {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(r.now)}
	if slices.ContainsFunc(r.pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
		ready.Status = corev1.ConditionFalse
	}
	if len(r.before) > 0 && r.before[0].Type == ready.Type && r.before[0].Status == ready.Status {
		ready = r.before[0]
	}
	r.pod.Status.Conditions = []corev1.PodCondition{ready}
}

func (r *podRun) warn(reason string, container *corev1.ContainerStatus, message string) {
	list := "containers"
	if slices.ContainsFunc(r.pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container.Name }) {
		list = "initContainers"
	}
	r.warning = podWarning{Reason: reason, FieldPath: fmt.Sprintf("spec.%s{%s}", list, container.Name), Message: message}
}

func (r *podRun) repeat() {
	if r.step < lastStep {
		r.again = stepInterval
	}
}

func (r *podRun) keepContainersWaiting(reason string) {
	r.pod.Status.Phase = corev1.PodPending
	for i, container := range r.pod.Spec.Containers {
		r.pod.Status.ContainerStatuses[i] = containerStatus(container, waiting(reason, ""), false)
	}
}

func (r *podRun) finish(code int32, reason string) {
	r.pod.Status.Phase = corev1.PodSucceeded
	if code != 0 {
		r.pod.Status.Phase = corev1.PodFailed
	}
	for i, container := range r.pod.Spec.Containers {
		r.pod.Status.ContainerStatuses[i] = containerStatus(container, r.terminated(code, reason, 0), false)
	}
}

func (r *podRun) failScheduling(objections string) {
	message := "0/3 nodes are available: " + objections + ". preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling."
	status := &r.pod.Status
	status.Phase, status.InitContainerStatuses, status.ContainerStatuses = corev1.PodPending, nil, nil
	status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message,
		LastTransitionTime: metav1.NewTime(r.pod.CreationTimestamp.Add(-time.Hour)),
	}}
	r.warning = podWarning{Reason: failedScheduling, Message: message}
}

// failPull alternates between the error and the back-off. The latter lacks the error, as before Kubernetes 1.32.
func (r *podRun) failPull(container *corev1.ContainerStatus) {
	failure := fmt.Sprintf("rpc error: code = NotFound desc = failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %[1]s: not found", container.Image)
	r.pod.Status.Phase = corev1.PodPending
	container.Ready, container.Started, container.State = false, new(false), waiting("ErrImagePull", failure)
	if r.step%2 == 1 {
		container.State = waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", container.Image))
	}
	r.warn("Failed", container, fmt.Sprintf("Failed to pull image %q: %s", container.Image, failure))
	r.repeat()
}

// crash takes a container through running, terminated and back-off. It is never ready, as if it had a readiness probe.
func (r *podRun) crash(container *corev1.ContainerStatus, code int32, reason string) {
	container.Ready, container.Started = false, new(false)
	if r.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		r.pod.Status.Phase, container.State = corev1.PodFailed, r.terminated(code, reason, 0)
		return
	}
	restarts := r.step / stepsPerRestart
	start := restarts * stepsPerRestart
	container.RestartCount = int32(restarts)
	if restarts > 0 {
		container.LastTerminationState = r.terminated(code, reason, start-stepsPerRestart)
	}
	switch r.step - start {
	case 0:
		container.Started, container.State = new(true), corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: r.at(start)}}
	case 1:
		container.State = r.terminated(code, reason, start)
	default:
		pod := fmt.Sprintf("%s_%s(%s)", r.pod.Name, r.pod.Namespace, r.pod.UID)
		backoff := min(10*time.Second<<min(restarts, 5), 5*time.Minute)
		container.State = waiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backoff, container.Name, pod))
		container.LastTerminationState = r.terminated(code, reason, start)
		r.warn("BackOff", container, fmt.Sprintf("Back-off restarting failed container %s in pod %s", container.Name, pod))
	}
	r.repeat()
}
