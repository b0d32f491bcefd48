package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fedstack.io/fedstack/internal/core/plan"
)

const metadataListType = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// HelmRevision returns the number of a release that Helm has deployed, from the labels of its record Secrets. It is
// zero if there is none, or if the stack may not list them. It reads no Secret's data, and does not count in Secrets.
func (r *Reader) HelmRevision(ctx context.Context, namespace, release string) (int, error) {
	id := plan.ID{GroupKind: plan.SecretKind, Namespace: namespace}
	if r.deniedMessage(id) != "" {
		return 0, nil
	}
	answer, err := r.read(ctx, query{
		resource: corev1.SchemeGroupVersion.WithResource("secrets"), id: id, accept: metadataListType,
		labels: labels.Set{"owner": "helm", "name": release, "status": "deployed"}.String(),
	})
	if _, refused := errors.AsType[refusal](err); refused {
		return 0, nil
	}
	var records metav1.PartialObjectMetadataList
	if err == nil && json.Unmarshal(answer, &records) != nil {
		err = errUnreadable
	}
	if err != nil {
		return 0, fmt.Errorf("looking for Helm's record of release %s: %s", release, failureMessage(err))
	}
	newest := 0
	for _, record := range records.Items {
		if number, err := strconv.Atoi(record.Labels["version"]); err == nil {
			newest = max(newest, number)
		}
	}
	return newest, nil
}
