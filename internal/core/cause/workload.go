package cause

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/util/tree"
)

// These tie a ReplicaSet or a pod to a template of its workload.
const (
	deploymentRevisionAnnotation = "deployment.kubernetes.io/revision"
	rolloutRevisionAnnotation    = "rollout.argoproj.io/revision"
	templateGenerationLabel      = "pod-template-generation"
)

// Needs says which of its namespace's objects may explain a workload. Events go with pods.
type Needs struct{ Pods, ReplicaSets, Claims bool }

// NeedsOf returns the zero value for an object that is no workload. A custom resource is one if it has a pod template.
func NeedsOf(object *unstructured.Unstructured) Needs {
	podSpec := tree.Object(object.Object, "spec", "template", "spec")
	if isKind(object, podKind) {
		podSpec = tree.Object(object.Object, "spec")
	}
	if podSpec["containers"] == nil {
		return Needs{}
	}
	return Needs{
		Pods:        true,
		ReplicaSets: replicaSetAnnotationOf(object) != "",
		Claims:      slices.ContainsFunc(tree.Objects(podSpec, "volumes"), isClaim) || len(tree.Objects(object.Object, "spec", "volumeClaimTemplates")) > 0,
	}
}

// isKind is for Kubernetes' own kinds.
func isKind(object *unstructured.Unstructured, kind string) bool {
	return object.GetKind() == kind && apicatalog.IsBuiltInGroup(object.GroupVersionKind().Group)
}

// replicaSetAnnotationOf is empty for a workload that owns its pods itself.
func replicaSetAnnotationOf(workload *unstructured.Unstructured) string {
	switch workload.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		return deploymentRevisionAnnotation
	case "Rollout.argoproj.io":
		return rolloutRevisionAnnotation
	}
	return ""
}

// currentPods returns the pods that are not ready, and that the workload's controller does not mean to replace. They
// are found by their owner, since another workload's may match the selector too.
func (s *search) currentPods() (pods []*unstructured.Unstructured) {
	uid := s.workload.GetUID()
	switch annotation := replicaSetAnnotationOf(s.workload); {
	case uid == "", health.IsStatusStale(s.workload):
		return nil
	case isKind(s.workload, podKind):
		// The watch of pods may be behind, and only shows that they may be read.
		if pod := Trim(s.workload); pod != nil && len(s.pods[uid]) > 0 {
			return []*unstructured.Unstructured{pod}
		}
		return nil
	case annotation != "":
		for _, replicaSet := range s.replicaSets[uid] {
			if replicaSet.GetAnnotations()[annotation] == s.workload.GetAnnotations()[annotation] {
				pods = append(pods, s.pods[replicaSet.GetUID()]...)
			}
		}
	default:
		pods = slices.DeleteFunc(slices.Clone(s.pods[uid]), s.isOutdated)
	}
	if isKind(s.workload, "Job") {
		return pods
	}
	// Such a pod was evicted, has been replaced, and stays until it is collected.
	return slices.DeleteFunc(pods, func(pod *unstructured.Unstructured) bool {
		return tree.String(pod.Object, "status", "phase") == string(corev1.PodFailed)
	})
}

func (s *search) isOutdated(pod *unstructured.Unstructured) bool {
	strategy, labels := tree.Object(s.workload.Object, "spec", "updateStrategy"), pod.GetLabels()
	if tree.String(strategy, "type") == "OnDelete" {
		return false
	}
	if isKind(s.workload, "DaemonSet") {
		return labels[templateGenerationLabel] != s.workload.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	}
	revision, status := labels[appsv1.ControllerRevisionHashLabelKey], tree.Object(s.workload.Object, "status")
	if tree.Int(strategy, "rollingUpdate", "partition") > 0 && revision == tree.String(status, "currentRevision") {
		return false
	}
	return revision != "" && revision != cmp.Or(tree.String(status, "updateRevision"), revision)
}
