package sandbox

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"fedstack.io/fedstack/internal/util/text"
)

// No container ever runs in the sandbox. A stand-in for the kubelet and the scheduler marks each pod ready, or, if it
// is meant to end, as succeeded. This annotation, on a pod or its template, asks for something else, until it is
// removed. The stand-in then writes the status and the Events that the real ones would. A fault of a container is
// given to the pod's first.
const (
	PodAnnotation = "sandbox.fedstack.io/pod"
	// PodNotReady keeps the pod running but not ready, for no visible reason.
	PodNotReady = "not-ready"
	// PodFail makes the pod fail, with exit code 1.
	PodFail = "fail"
	// PodUnschedulable keeps the pod pending, as if no node had had enough CPU for an hour.
	PodUnschedulable = "unschedulable"
	// PodCrash has a container exit with code 1 whenever it is started. PodCrashInit does so for an init container.
	PodCrash     = "crash"
	PodCrashInit = "crash-init"
	// PodOutOfMemory has a container killed for its use of memory whenever it is started.
	PodOutOfMemory = "out-of-memory"
	// PodFailReadiness, PodFailLiveness and PodFailStartup have a probe fail, as if it had for a minute.
	PodFailReadiness = "fail-readiness"
	PodFailLiveness  = "fail-liveness"
	PodFailStartup   = "fail-startup"
	// PodCheckReferences keeps the pod pending until its ConfigMaps, its Secrets and their keys exist, and its claims
	// are bound. Other pods start without them.
	PodCheckReferences = "check-references"
)

// MissingTag is the tag of an image that cannot be pulled, as in nginx:missing. It needs no annotation.
const MissingTag = "missing"

// TerminationMessage is what a container that crashes leaves in its pod's status, and what a failing probe prints.
const TerminationMessage = "cannot log in with password hunter2"

// retryBase and retryMax bound the backoff of a failed update of a pod.
const (
	retryBase = 50 * time.Millisecond
	retryMax  = time.Second
)

// runKubelet stands in for a cluster's kubelets until ctx ends. It waits for startup before each change to a pod.
func runKubelet(ctx context.Context, clientset kubernetes.Interface, startup time.Duration) error {
	ctx = logr.NewContext(ctx, logr.Discard())
	pods := informers.NewSharedInformerFactory(clientset, 0).Core().V1().Pods()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](retryBase, retryMax))
	enqueue := func(object any) {
		if name, err := cache.ObjectToName(object); err == nil {
			queue.AddAfter(name, startup)
		}
	}
	if _, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }}); err != nil {
		return err
	}
	context.AfterFunc(ctx, queue.ShutDown)
	go pods.Informer().RunWithContext(ctx)
	go func() {
		for {
			name, done := queue.Get()
			if done {
				return
			}
			pod, err := pods.Lister().Pods(name.Namespace).Get(name.Name)
			if err == nil {
				var again time.Duration
				if again, err = syncPod(ctx, clientset, pod); again > 0 {
					queue.AddAfter(name, again)
				}
			}
			if err != nil && !apierrors.IsNotFound(err) {
				queue.AddRateLimited(name)
			} else {
				queue.Forget(name)
			}
			queue.Done(name)
		}
	}()
	return nil
}

// syncPod writes a pod's status and Event, and returns how soon to do so again, or zero.
func syncPod(ctx context.Context, clientset kubernetes.Interface, pod *corev1.Pod) (time.Duration, error) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return 0, nil
	}
	next := newPodRun(pod, time.Now())
	if err := next.play(ctx, clientset); err != nil {
		return 0, err
	}
	if next.warning.Reason != "" {
		if err := recordWarning(ctx, clientset, next.pod, next.warning); err != nil {
			return 0, err
		}
	}
	if equality.Semantic.DeepEqual(pod.Status, next.pod.Status) {
		return next.again, nil
	}
	_, err := clientset.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next.pod, metav1.UpdateOptions{})
	return next.again, err
}

// podWarning is an Event about a pod, or about one of its containers.
type podWarning struct{ Reason, FieldPath, Message string }

// recordWarning creates an Event, or counts one more of the same.
func recordWarning(ctx context.Context, clientset kubernetes.Interface, pod *corev1.Pod, w podWarning) error {
	events, now := clientset.CoreV1().Events(pod.Namespace), metav1.Now()
	name := pod.Name + "." + text.Hash([]byte(string(pod.UID)+w.Message))
	event, err := events.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		event.Count, event.LastTimestamp = event.Count+1, now
		_, err = events.Update(ctx, event, metav1.UpdateOptions{})
	} else if apierrors.IsNotFound(err) {
		_, err = events.Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, FieldPath: w.FieldPath,
			},
			Type: corev1.EventTypeWarning, Reason: w.Reason, Message: w.Message, Source: corev1.EventSource{Component: w.source()},
			Count: 1, FirstTimestamp: now, LastTimestamp: now,
		}, metav1.CreateOptions{})
	}
	// A namespace that is being deleted takes no Events.
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func (w podWarning) source() string {
	if w.Reason == failedScheduling {
		return corev1.DefaultSchedulerName
	}
	return "kubelet"
}
