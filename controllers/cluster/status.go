package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kubefed/pkg/apis/core/common"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/connection"
)

// statusOf uses KubeFed's condition types and reasons, which existing alerts match on. Facts that
// could not be read stay as they were.
func statusOf(state connection.State, old kubefedv1.KubeFedClusterStatus, now metav1.Time) kubefedv1.KubeFedClusterStatus {
	status := *old.DeepCopy()
	status.Conditions = nil
	set := func(conditionType common.ClusterConditionType, value corev1.ConditionStatus, reason, message string) {
		condition := kubefedv1.ClusterCondition{
			Type: conditionType, Status: value, Reason: &reason, Message: &message, LastProbeTime: now, LastTransitionTime: &now,
		}
		for _, earlier := range old.Conditions {
			if earlier.Type == conditionType && earlier.Status == value && earlier.LastTransitionTime != nil {
				condition.LastTransitionTime = earlier.LastTransitionTime
			}
		}
		status.Conditions = append(status.Conditions, condition)
	}
	switch state.Health {
	case connection.Healthy:
		set(common.ClusterReady, corev1.ConditionTrue, "ClusterReady", "the cluster answers and is ready")
	case connection.Offline:
		set(common.ClusterReady, corev1.ConditionFalse, "ClusterNotReachable", state.Cause)
		set(common.ClusterOffline, corev1.ConditionTrue, "ClusterNotReachable", state.Cause)
	case connection.Malformed:
		set(common.ClusterReady, corev1.ConditionFalse, "ClusterConfigMalformed", state.Cause)
		set(common.ClusterConfigMalformed, corev1.ConditionTrue, "ClusterConfigMalformed", state.Cause)
	case connection.Unhealthy, connection.Unprobed:
		set(common.ClusterReady, corev1.ConditionFalse, "ClusterNotReady", state.Cause)
	}

	if state.Facts.Version != "" {
		status.KubernetesVersion = state.Facts.Version
	}
	if state.Facts.Region != "" {
		status.Region = &state.Facts.Region
	}
	if len(state.Facts.Zones) > 0 {
		status.Zones = state.Facts.Zones
	}
	return status
}
