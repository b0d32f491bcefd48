// Package tenancy determines what the stacks of a hub namespace may do, from that namespace's label and annotations.
// It only reads Namespaces on the hub.
package tenancy

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// Tenant is what the stacks of one namespace of the hub may do. The zero value allows nothing.
type Tenant struct {
	// ClusterAccess lets the stacks manage objects outside their own namespace in a cluster.
	ClusterAccess bool
	// Clusters matches the clusters that the stacks may use.
	Clusters scheduler.Matcher
	// DeniedMessage explains why any other cluster may not be used.
	DeniedMessage string
	// AllowedSources lists, separated by commas, the URL prefixes that charts and artifacts may be fetched from.
	AllowedSources string
}

// SourcePolicy says where the stacks may fetch from, given the prefixes that the controller allows for all namespaces.
// An entry that is not valid allows nothing. The policy is usable along with the error that names it.
func (t Tenant) SourcePolicy(allowedForAll string) (fetch.Policy, error) {
	if t.ClusterAccess {
		return fetch.AnyURL(), nil
	}
	return fetch.ParsePolicy(t.AllowedSources, allowedForAll)
}

// Get returns the Tenant for a namespace. The system namespace always has cluster access.
func Get(ctx context.Context, reader client.Reader, name, systemNamespace string) (Tenant, error) {
	namespace := &corev1.Namespace{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, namespace, client.UnsafeDisableDeepCopy); err != nil {
		// The error is not wrapped. The cache of namespaces may lag behind that of stacks, and a caller must not take
		// this NotFound to mean that its own object is gone.
		return Tenant{}, fmt.Errorf("reading namespace %s: %s", name, err.Error())
	}
	selector := namespace.Annotations[v1alpha1.ClusterSelectorAnnotation]
	message := fmt.Sprintf("namespace %s may use only clusters labelled %s (its annotation %s)", name, selector, v1alpha1.ClusterSelectorAnnotation)
	clusters, err := scheduler.ByExpression(selector)
	if err != nil {
		message = fmt.Sprintf("namespace %s may use no cluster: its annotation %s is not a selector: %v", name, v1alpha1.ClusterSelectorAnnotation, err)
	}
	return Tenant{
		ClusterAccess: name == systemNamespace || namespace.Labels[v1alpha1.AccessLabel] == v1alpha1.AccessCluster,
		Clusters:      clusters,
		DeniedMessage: text.Line(message),

		AllowedSources: namespace.Annotations[v1alpha1.AllowedSourcesAnnotation],
	}, nil
}

// AccessTo returns what a tenant may do in one cluster. The reader is the hub's.
func AccessTo(ctx context.Context, reader client.Reader, cluster *connection.Connection, tenant Tenant) (plan.Access, error) {
	// The cluster is the hub itself if the namespace that identifies it has the same UID on the hub.
	onHub := &corev1.Namespace{}
	err := reader.Get(ctx, client.ObjectKey{Name: cluster.ID.Namespace}, onHub, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return plan.Access{}, err
	}
	return plan.Access{
		Confined:   !tenant.ClusterAccess,
		Namespaces: cluster.Namespaces,
		HubUser:    cluster.User,
		ClusterUID: string(cluster.ID.UID),
		IsHub:      onHub.UID != "" && onHub.UID == cluster.ID.UID,
	}, nil
}
