package leftovers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/hub/revisionstore"
)

// storedRevisionHashes lists a stack's stored revisions. Unlike Store.History, it includes one that has lost its first
// Secret. That revision then fails to open, which prevents a deletion that it might have forbidden.
func storedRevisionHashes(ctx context.Context, hub client.Client, systemNamespace string, stack types.NamespacedName) ([]string, error) {
	var secrets corev1.SecretList
	if err := hub.List(ctx, &secrets, client.InNamespace(systemNamespace), client.MatchingFields{"type": "fedstack.io/revision"}); err != nil {
		return nil, err
	}
	hashes := sets.New[string]()
	for i := range secrets.Items {
		if owner, _ := revisionstore.StackOf(&secrets.Items[i]); owner == stack {
			hashes.Insert(secrets.Items[i].Annotations["fedstack.io/revision"])
		}
	}
	return sets.List(hashes), nil
}
