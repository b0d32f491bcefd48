package health

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/tree"
)

// checkKubernetesKind corrects checkLegacy for Kubernetes' own kinds. They do not go by the general rule, because
// their conditions describe the cluster as much as the object: an autoscaler without metrics is still as it should be.
func checkKubernetesKind(object *unstructured.Unstructured, hints Hints) Result {
	result := checkLegacy(object, hints)
	if result.State == Failed || IsStatusStale(object) {
		return result
	}
	spec, status := tree.Object(object.Object, "spec"), tree.Object(object.Object, "status")
	switch object.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		if spec["paused"] == true {
			return paused("is paused")
		}
		return withReplicaFailure(object, result)
	case "ReplicaSet.apps":
		return withReplicaFailure(object, result)
	case "ReplicationController":
		return withReplicaFailure(object, checkReplicas(object))
	case "StatefulSet.apps":
		if result.State != Ready {
			result.Message += stuckPodAdvice(object)
		}
	case "DaemonSet.apps":
		// With this strategy, no pod is updated until someone deletes it.
		if tree.String(spec, "updateStrategy", "type") == "OnDelete" && tree.Int(status, "observedGeneration") > 0 {
			if ready, desired := tree.Int(status, "numberReady"), tree.Int(status, "desiredNumberScheduled"); ready < desired {
				return notReady("%d/%d ready", ready, desired)
			}
			return Result{State: Ready}
		}
	case "Job.batch":
		if result.State != Ready && spec["suspend"] == true {
			return paused("is suspended")
		}
	case "PersistentVolume":
		if tree.String(status, "phase") == "Failed" {
			return failed("has failed%s", asDetail(tree.String(status, "message")))
		}
	}
	return result
}

// withReplicaFailure adds why a workload's pods cannot be created, as under a full quota.
func withReplicaFailure(object *unstructured.Unstructured, result Result) Result {
	if failure := conditionOf(object, "ReplicaFailure"); failure.isTrue() && result.State != Ready {
		result.Message += failure.detail()
	}
	return result
}

// WithoutReplicaFailure returns a result's message for a caller that words the ReplicaFailure condition itself.
func WithoutReplicaFailure(object *unstructured.Unstructured, message string) string {
	return strings.TrimSuffix(message, conditionOf(object, "ReplicaFailure").detail())
}

// stuckPodAdvice is for a StatefulSet with a pod of an earlier template that is not ready. Its controller waits for
// that pod before it replaces any, so neither a rollback nor a fix takes effect. Otherwise the advice is empty.
func stuckPodAdvice(set *unstructured.Unstructured) string {
	spec, status := tree.Object(set.Object, "spec"), tree.Object(set.Object, "status")
	onDelete := tree.String(spec, "updateStrategy", "type") == "OnDelete"
	if !onDelete && (tree.String(spec, "podManagementPolicy") == "Parallel" || updatesOnlySome(set)) {
		return ""
	}
	pods, updated := tree.Int(status, "replicas"), tree.Int(status, "updatedReplicas")
	unready, outdated := pods-tree.Int(status, "readyReplicas"), pods-updated
	// abandoned counts the pods of a template that was never rolled out in full.
	abandoned := outdated
	if tree.String(status, "currentRevision") != tree.String(status, "updateRevision") {
		abandoned -= tree.Int(status, "currentReplicas")
	}
	if tree.String(status, "updateRevision") == "" || unready <= 0 || unready <= updated && abandoned <= 0 {
		return ""
	}
	pod := "that pod"
	// A rolling update starts with the highest ordinal.
	if pods == 1 || !onDelete && abandoned == 1 && unready == 1 {
		pod = fmt.Sprintf("pod %s-%d", set.GetName(), tree.Int(spec, "ordinals", "start")+pods-1)
	}
	return ": a pod of an earlier template is not ready, and a StatefulSet does not replace such a pod: delete " + pod + ", unless it is terminating already"
}
