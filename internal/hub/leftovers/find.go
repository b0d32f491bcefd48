package leftovers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

const parallelClusters = 8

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

// IsRemovable is false for a Leftover that was decoded from JSON, and so has no client for its cluster.
func (l Leftover) IsRemovable() bool { return l.resource != nil }

// Matches compares the fields that JSON keeps.
func (l Leftover) Matches(other Leftover) bool {
	return l.Cluster == other.Cluster && l.id() == other.id() && l.Stack == other.Stack && l.Kept == other.Kept
}

func (l Leftover) id() plan.ID {
	return plan.ID{GroupKind: schema.GroupKind{Group: l.Group, Kind: l.Kind}, Namespace: l.Namespace, Name: l.Name}
}

// Scope limits a search. The zero value searches everything.
type Scope struct {
	// Cluster is the only cluster to search, or is empty.
	Cluster string
	// Namespace is the only namespace of the hub whose stacks count, or is empty. If it is set, the search stays within
	// what Tenant allows.
	Namespace string
	Tenant    tenancy.Tenant
	// Tunnels leads to the clusters that are behind agents. It may be nil.
	Tunnels connection.Tunnels
}

func (s Scope) allows(cluster *kubefedv1.KubeFedCluster) bool {
	return s.Namespace == "" || s.Tenant.Clusters.Matches(hubclient.ClusterOf(cluster))
}

// namespacesIn returns the namespaces to search in a cluster, where the empty one stands for all.
func (s Scope) namespacesIn(cluster connection.Target) []string {
	switch {
	case s.Namespace == "" || s.Tenant.ClusterAccess:
		return strings.Split(cluster.Namespaces, ",")
	case plan.Access{Namespaces: cluster.Namespaces}.Covers(s.Namespace):
		return []string{s.Namespace}
	}
	return nil
}

// Find searches clusters. If the search is incomplete, it returns what it found along with an error.
func Find(ctx context.Context, hub client.Client, systemNamespace string, scope Scope) ([]Leftover, error) {
	var list kubefedv1.KubeFedClusterList
	if err := hub.List(ctx, &list, client.InNamespace(systemNamespace)); err != nil {
		return nil, fmt.Errorf("listing the joined clusters: %w", err)
	}
	clusters := slices.DeleteFunc(list.Items, func(cluster kubefedv1.KubeFedCluster) bool {
		return scope.Cluster != "" && cluster.Name != scope.Cluster
	})
	switch {
	case scope.Cluster == "":
		clusters = slices.DeleteFunc(clusters, func(cluster kubefedv1.KubeFedCluster) bool { return !scope.allows(&cluster) })
	case len(clusters) == 0:
		return nil, fmt.Errorf("cluster %s is not joined: list the clusters with fedstackctl clusters", scope.Cluster)
	case !scope.allows(&clusters[0]):
		return nil, errors.New(scope.Tenant.DeniedMessage)
	}
	inClusters, errs := make([][]Leftover, len(clusters)), make([]error, len(clusters))
	var group errgroup.Group
	group.SetLimit(parallelClusters)
	for i := range clusters {
		group.Go(func() (err error) {
			if inClusters[i], err = findInCluster(ctx, hub, systemNamespace, &clusters[i], scope); err != nil {
				errs[i] = fmt.Errorf("cluster %s was not fully searched: %w", clusters[i].Name, err)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return slices.Concat(inClusters...), errors.Join(errs...)
}

// findInCluster reads the cluster before the hub. An object is in an inventory before it is created, so in this order
// a new object is never taken for a leftover.
func findInCluster(ctx context.Context, hub client.Client, systemNamespace string, cluster *kubefedv1.KubeFedCluster, scope Scope) ([]Leftover, error) {
	candidates, err := listClaimed(ctx, hub, cluster, scope)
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
		if scope.Namespace != "" && candidate.claimant.Owner.Namespace != scope.Namespace {
			continue
		}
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
