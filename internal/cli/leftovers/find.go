package leftovers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// Leftover is an object in a cluster, with one stack that has claimed it. Its JSON form is the released output of fedstackctl leftovers.
type Leftover struct {
	Cluster   string `json:"cluster"`
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Stack     string `json:"stack"`
	// Kept is true if the stack left the object in place on purpose.
	Kept bool `json:"kept"`

	claimant ownership.Claimant
	uid      types.UID
	// handedOver is true if another stack handed the object over to this one, which has not applied it yet.
	handedOver bool

	resource    dynamic.ResourceInterface
	inventories *inventoryReader
	// volumeClaims are those in the object's namespace.
	volumeClaims dynamic.ResourceInterface
}

func (l Leftover) String() string {
	return text.Line(l.Cluster + ": " + l.Kind + " " + strings.TrimPrefix(l.Namespace+"/"+l.Name, "/"))
}

func (l Leftover) id() plan.ID {
	return plan.ID{GroupKind: schema.GroupKind{Group: l.Group, Kind: l.Kind}, Namespace: l.Namespace, Name: l.Name}
}

// Find searches one cluster, or all of them if onlyCluster is empty. If the search is incomplete, it returns what it
// found along with an error. The list is never nil, so that it is a list in JSON.
func Find(ctx context.Context, hub client.Client, systemNamespace, onlyCluster string) ([]Leftover, error) {
	found := []Leftover{}
	var list kubefedv1.KubeFedClusterList
	if err := hub.List(ctx, &list, client.InNamespace(systemNamespace)); err != nil {
		return found, fmt.Errorf("listing the joined clusters: %w", err)
	}
	clusters := list.Items
	if onlyCluster != "" {
		clusters = slices.DeleteFunc(clusters, func(cluster kubefedv1.KubeFedCluster) bool { return cluster.Name != onlyCluster })
		if len(clusters) == 0 {
			return found, fmt.Errorf("cluster %s is not joined: list the clusters with kubectl get kubefedclusters -n %s", onlyCluster, systemNamespace)
		}
	}
	var errs []error
	for i := range clusters {
		inCluster, err := findInCluster(ctx, hub, systemNamespace, &clusters[i])
		found = append(found, inCluster...)
		if err != nil {
			errs = append(errs, fmt.Errorf("cluster %s was not fully searched: %w", clusters[i].Name, err))
		}
	}
	return found, errors.Join(errs...)
}

// findInCluster reads the cluster before the hub. An object is in an inventory before it is created, so in this order
// a new object is never taken for a leftover.
func findInCluster(ctx context.Context, hub client.Client, systemNamespace string, cluster *kubefedv1.KubeFedCluster) ([]Leftover, error) {
	candidates, err := listClaimed(ctx, hub, cluster)
	errs := []error{err}

	reader := &inventoryReader{
		hub:             hub,
		systemNamespace: systemNamespace,
		cluster:         scheduler.Cluster{Name: cluster.Name, Labels: cluster.Labels},
		revisions:       revisionstore.NewReader(hub, systemNamespace),
	}
	inventories := map[plan.Owner]inventory{}
	var found []Leftover
	for _, candidate := range candidates {
		candidate.inventories = reader
		if candidate.Kept {
			found = append(found, candidate)
			continue
		}
		owner := candidate.claimant.Owner
		if _, cached := inventories[owner]; !cached {
			inventories[owner], err = reader.read(ctx, owner)
			errs = append(errs, err)
		}
		if inventories[owner].isLeftover(candidate) {
			found = append(found, candidate)
		}
	}
	return found, errors.Join(errs...)
}
