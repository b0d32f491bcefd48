package leftovers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/internal/util/text"
)

const requestTimeout = 30 * time.Second

// listClaimed returns a candidate for every claim of this hub in a cluster. If some resources cannot be listed, it
// returns the rest along with an error.
func listClaimed(ctx context.Context, hub client.Client, cluster *kubefedv1.KubeFedCluster, scope Scope) ([]Leftover, error) {
	target, err := hubclient.GetTarget(ctx, hub, cluster, scope.Tunnels)
	if err != nil {
		return nil, err
	}
	config, transport, err := target.Config()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	config.Timeout = requestTimeout
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	catalog, err := watch.Discover(ctx, discovery.NewDiscoveryClientForConfigOrDie(config))
	if err != nil {
		return nil, err
	}

	var candidates []Leftover
	unsearched := catalog.Undiscovered()
	for _, resource := range catalog.Preferred() {
		for _, namespace := range scope.namespacesIn(target) {
			if namespace != metav1.NamespaceAll && !resource.Namespaced {
				continue
			}
			claimed, err := listClaimedIn(ctx, dynamicClient.Resource(resource.GroupVersionResource), namespace, cluster.Name, target.Hub)
			candidates = append(candidates, claimed...)
			// The hub cannot have managed a resource that it may not list, or that cannot be listed.
			unmanageable := apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err)
			if err != nil && !unmanageable {
				unsearched = append(unsearched, resource.CRDName())
			}
		}
	}
	for i := range candidates {
		candidates[i].volumeClaims = dynamicClient.Resource(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")).Namespace(candidates[i].Namespace)
	}
	if len(unsearched) > 0 {
		return candidates, fmt.Errorf("could not list %s: check that the cluster serves these APIs, and search again", text.List(unsearched))
	}
	return candidates, nil
}

// listClaimedIn searches one resource in one namespace, for objects that are managed and for those that were kept.
func listClaimedIn(ctx context.Context, resource dynamic.NamespaceableResourceInterface, namespace, cluster, hubName string) ([]Leftover, error) {
	var candidates []Leftover
	for _, kept := range []bool{false, true} {
		label, claimsOf := v1alpha1.ManagedLabel, ownership.Claims
		if kept {
			label, claimsOf = v1alpha1.KeptLabel, ownership.KeptClaims
		}
		list, err := resource.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: label + "=true"})
		if err != nil {
			return candidates, err
		}
		for i := range list.Items {
			object := &list.Items[i]
			for _, claim := range claimsOf(object) {
				// A claim that names no hub could be any hub's, so only an exact match counts here.
				if claim.Hub != hubName {
					continue
				}
				candidates = append(candidates, Leftover{
					Cluster:    cluster,
					Group:      object.GroupVersionKind().Group,
					Kind:       object.GetKind(),
					Namespace:  object.GetNamespace(),
					Name:       object.GetName(),
					Stack:      claim.Stack,
					Kept:       kept,
					claimant:   claim.Claimant(),
					uid:        object.GetUID(),
					handedOver: claim.Hash == "",
					resource:   resource.Namespace(object.GetNamespace()),
				})
			}
		}
	}
	return candidates, nil
}
