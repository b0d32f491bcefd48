package cause

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/tree"
)

const (
	podKind        = "Pod"
	replicaSetKind = "ReplicaSet"
	claimKind      = "PersistentVolumeClaim"
	eventKind      = "Event"

	// maxKeptBytes bounds each string that is kept.
	maxKeptBytes = 2 << 10
)

// The reasons of the Events that count.
const (
	eventFailed             = "Failed"
	eventUnhealthy          = "Unhealthy"
	eventFailedMount        = "FailedMount"
	eventFailedAttach       = "FailedAttachVolume"
	eventFailedCreate       = "FailedCreate"
	eventProvisioningFailed = "ProvisioningFailed"
)

var eventReasons = []string{eventFailed, eventUnhealthy, eventFailedMount, eventFailedAttach, eventFailedCreate, eventProvisioningFailed}

// fields selects the fields of an object, or of each object in a list. Nil selects a whole value.
type fields map[string]fields

var (
	metadataFields = fields{
		"name": nil, "namespace": nil, "uid": nil, "creationTimestamp": nil,
		"ownerReferences": {"uid": nil, "controller": nil},
		"labels":          {appsv1.ControllerRevisionHashLabelKey: nil, templateGenerationLabel: nil},
		"annotations":     {deploymentRevisionAnnotation: nil, rolloutRevisionAnnotation: nil},
	}
	containerFields = fields{"name": nil, "image": nil, "restartPolicy": nil, "resources": {"limits": {"memory": nil}}}
	stateFields     = fields{
		"waiting": nil, "running": nil,
		"terminated": {"exitCode": nil, "reason": nil, "message": nil, "startedAt": nil, "finishedAt": nil},
	}
	containerStatusFields = fields{"name": nil, "ready": nil, "started": nil, "state": stateFields, "lastState": stateFields}

	keptFields = map[string]fields{
		podKind: {
			"kind": nil, "metadata": metadataFields,
			"spec": {
				"restartPolicy": nil, "containers": containerFields, "initContainers": containerFields,
				"volumes": {"name": nil, "persistentVolumeClaim": {"claimName": nil}, "ephemeral": {}, "configMap": {"name": nil}, "secret": {"secretName": nil}},
			},
			"status": {
				"phase": nil, "conditions": {"type": nil, "status": nil, "reason": nil, "message": nil},
				"containerStatuses": containerStatusFields, "initContainerStatuses": containerStatusFields,
			},
		},
		replicaSetKind: {"kind": nil, "metadata": metadataFields},
		claimKind:      {"kind": nil, "metadata": metadataFields},
		eventKind: {
			"kind": nil, "metadata": {"name": nil, "namespace": nil}, "involvedObject": {"uid": nil, "fieldPath": nil},
			"reason": nil, "message": nil, "lastTimestamp": nil, "eventTime": nil, "series": {"lastObservedTime": nil},
		},
	}
)

// Trim returns the part of a Pod, a ReplicaSet, a PersistentVolumeClaim or an Event that may explain a fault. It returns
// nil for one that explains none, such as a pod that is ready.
func Trim(object *unstructured.Unstructured) *unstructured.Unstructured {
	if !mayExplain(object) {
		return nil
	}
	kept, _ := keptFields[object.GetKind()].pick(object.Object).(tree.Map)
	return &unstructured.Unstructured{Object: kept}
}

func mayExplain(object *unstructured.Unstructured) bool {
	switch phase := tree.String(object.Object, "status", "phase"); object.GetKind() {
	case podKind:
		return object.GetDeletionTimestamp() == nil && phase != string(corev1.PodSucceeded) && conditionOf(object, "Ready")["status"] != "True"
	case replicaSetKind:
		return tree.Int(object.Object, "spec", "replicas") > 0
	case claimKind:
		return phase != string(corev1.ClaimBound)
	case eventKind:
		return slices.Contains(eventReasons, tree.String(object.Object, "reason"))
	}
	return false
}

func (f fields) pick(value tree.Value) tree.Value {
	switch typed := value.(type) {
	case tree.Map:
		kept := tree.Map{}
		for name, child := range typed {
			if nested, selected := f[name]; selected || f == nil {
				kept[name] = nested.pick(child)
			}
		}
		return kept
	case []tree.Value:
		kept := make([]tree.Value, len(typed))
		for i, item := range typed {
			kept[i] = f.pick(item)
		}
		return kept
	case string:
		if len(typed) > maxKeptBytes {
			return strings.Clone(typed[:maxKeptBytes])
		}
	}
	return value
}
