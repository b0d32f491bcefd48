package stack

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/text"
)

// coalesce is the least time between writes of a status that is still on the move. Without it,
// every cluster of a fleet would cost a write of its own.
const coalesce = 500 * time.Millisecond

var warnings = []string{
	string(v1alpha1.StateFailed), string(v1alpha1.StateConflict), string(v1alpha1.StateUnreachable),
	v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonHubError, v1alpha1.ReasonNotPlaced,
}

// publish writes the status if it has changed. If that is put off, it says for how long.
func (p *pass) publish(ctx context.Context, failure error) (time.Duration, error) {
	old := *p.stack.Status.DeepCopy()
	status := aggregate(findings{
		stack: p.stack, bindings: p.bindings, joined: p.joined, unbound: p.unbound, refusal: p.refusal,
		number: p.number, invalid: p.memo.invalid, failure: failure,
	})
	if equality.Semantic.DeepEqual(old, status) {
		return 0, nil
	}
	// Others wait for a new generation to be observed, and for the stack to turn ready or not.
	urgent := old.ObservedGeneration != status.ObservedGeneration || readiness(old).Status != readiness(status).Status
	if wait := coalesce - time.Since(p.memo.published); wait > 0 && !urgent {
		return wait, nil
	}
	if err := hub.SetStatus(ctx, p.client, p.stack, status); err != nil {
		return 0, err
	}
	p.memo.published = time.Now()

	if reason, message := news(old, status); reason != "" {
		eventType := corev1.EventTypeNormal
		if slices.Contains(warnings, reason) {
			eventType = corev1.EventTypeWarning
		}
		p.recorder.Eventf(p.stack, nil, eventType, reason, "Reconcile", "%s", message)
	}
	return 0, nil
}

func readiness(status v1alpha1.FederatedStackStatus) metav1.Condition {
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}

// news returns the one change between two statuses that is most worth an Event, if any is.
// Progressing is not: every edit passes through it.
func news(old, status v1alpha1.FederatedStackStatus) (reason, message string) {
	before, now := readiness(old), readiness(status)
	if now.Reason != string(v1alpha1.StateProgressing) && (now.Reason != before.Reason || now.ObservedGeneration != before.ObservedGeneration) {
		return now.Reason, now.Message
	}
	for _, cluster := range status.Clusters {
		unchanged := slices.ContainsFunc(old.Clusters, func(was v1alpha1.ClusterStatus) bool { return was.Name == cluster.Name && was.State == cluster.State })
		if !unchanged && cluster.State != v1alpha1.StateProgressing && cluster.State != v1alpha1.StateReady {
			return string(cluster.State), text.Line(cluster.Name + ": " + cluster.Message)
		}
	}
	return "", ""
}
