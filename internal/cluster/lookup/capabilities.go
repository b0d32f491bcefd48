package lookup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/apicatalog"
)

// discoveryQueue takes its turns apart from the tenants, whose names have no slash.
const discoveryQueue = "/capabilities"

// crdBackoff spans about three seconds. Discovery lists a CRD a moment after it is established, and no watch shows when.
var crdBackoff = wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Steps: 8}

// APIs is what a cluster serves.
type APIs struct {
	renderer.Capabilities
	// Undiscovered lists the group versions that did not answer, sorted. APIVersions lacks their kinds.
	Undiscovered []string
}

// Capabilities reads a cluster's version and APIs anew. crds names CustomResourceDefinitions that are known to be
// established. It waits a little for those that discovery lacks, and then goes on, since a CRD may serve no version.
func Capabilities(ctx context.Context, cluster *connection.Connection, crds ...string) (APIs, error) {
	var served discovered
	err := wait.ExponentialBackoffWithContext(ctx, crdBackoff, func(ctx context.Context) (done bool, err error) {
		served, err = discover(ctx, cluster)
		return err == nil && served.hasCRDs(crds), err
	})
	if served.catalog == nil || ctx.Err() != nil {
		return APIs{}, fmt.Errorf("cannot read the cluster's APIs: %s", apply.StableMessage(err))
	}
	apis := APIs{Capabilities: renderer.Capabilities{APIVersions: served.apiVersions()}, Undiscovered: served.catalog.Undiscovered()}
	err = cluster.Read(ctx, discoveryQueue, func(ctx context.Context) error {
		version, err := discoveryClient(cluster).ServerVersionWithContext(ctx)
		if err == nil {
			apis.KubeVersion, apis.Major, apis.Minor = version.GitVersion, version.Major, version.Minor
		}
		return err
	})
	if err != nil {
		return APIs{}, fmt.Errorf("cannot read the cluster's version: %s", apply.StableMessage(err))
	}
	return apis, nil
}

// discovered is one result of discovery. The catalog leaves out subresources, which a chart can ask about too.
type discovered struct {
	groups  []*metav1.APIGroup
	lists   []*metav1.APIResourceList
	catalog *apicatalog.Catalog
}

func discoveryClient(cluster *connection.Connection) *discovery.DiscoveryClient {
	return discovery.NewDiscoveryClient(cluster.Discovery)
}

func discover(ctx context.Context, cluster *connection.Connection) (served discovered, err error) {
	err = cluster.Read(ctx, discoveryQueue, func(ctx context.Context) error {
		groups, lists, err := discoveryClient(cluster).ServerGroupsAndResourcesWithContext(ctx)
		failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
		if err != nil && !isPartial {
			return err
		}
		served = discovered{groups: groups, lists: lists, catalog: apicatalog.New(groups, lists, slices.Collect(maps.Keys(failed)))}
		return nil
	})
	return served, err
}

func (d discovered) hasCRDs(names []string) bool {
	missing := sets.New(names...)
	for _, resource := range d.catalog.Preferred() {
		missing.Delete(resource.CRDName())
	}
	return missing.Len() == 0
}

// apiVersions has what Helm's list has, the kinds of subresources included, as in apps/v1/Scale. Helm's has no order.
func (d discovered) apiVersions() []string {
	names := sets.New[string]()
	for _, group := range d.groups {
		for _, version := range group.Versions {
			names.Insert(version.GroupVersion)
		}
	}
	for _, list := range d.lists {
		for _, resource := range list.APIResources {
			names.Insert(list.GroupVersion + "/" + resource.Kind)
		}
	}
	return sets.List(names)
}
