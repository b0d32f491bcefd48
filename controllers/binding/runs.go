package binding

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/propagate"
)

// runsAnnotation holds the outcomes of Jobs. It is not in the status, which a restore drops.
const runsAnnotation = "fedstack.io/job-runs"

func (p pass) runs() (runs propagate.Runs, err error) {
	if encoded := p.binding.Annotations[runsAnnotation]; encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &runs); err != nil {
			return nil, fmt.Errorf("annotation %s is damaged, so it is not known which Jobs have run: %w", runsAnnotation, err)
		}
	}
	return runs, nil
}

func (p pass) recordRuns(ctx context.Context, runs propagate.Runs) error {
	encoded, err := json.Marshal(runs)
	if err != nil {
		return err
	}
	return hub.Amend(ctx, p.client, p.binding, func() { metav1.SetMetaDataAnnotation(&p.binding.ObjectMeta, runsAnnotation, string(encoded)) })
}
