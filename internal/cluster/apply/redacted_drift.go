package apply

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
)

// redactedDrifts returns drifts that are fit for messages. A path names list entries and map keys, which are content.
func redactedDrifts(drifts []ownership.Drift, node *plan.Node, live *unstructured.Unstructured) []ownership.Drift {
	if len(drifts) == 0 || !node.IsSensitive() {
		return drifts
	}
	redacted := make([]ownership.Drift, len(drifts))
	for i, drift := range drifts {
		drift.Path = node.Redact(drift.Path, live)
		if node.Redact(drift.Pointer, live) != drift.Pointer {
			drift.Pointer = ""
		}
		redacted[i] = drift
	}
	return redacted
}
