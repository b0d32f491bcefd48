package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kubefed/pkg/apis/core/common"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/scheduler"
)

// ClusterState says whether stacks can use a cluster.
type ClusterState string

// Where several states apply, a cluster has the first.
const (
	// ClusterUnreachable means that the last probes failed.
	ClusterUnreachable ClusterState = "Unreachable"
	// ClusterSuspended means that no stack may write to the cluster.
	ClusterSuspended ClusterState = "Suspended"
	// ClusterUnjoining means that all stacks are being removed from the cluster.
	ClusterUnjoining ClusterState = "Unjoining"
	// ClusterCordoned means that the cluster gets no more divided replicas, and may also be giving them up.
	ClusterCordoned ClusterState = "Cordoned"
	// ClusterUnknown means that the cluster has not been probed yet.
	ClusterUnknown ClusterState = "Unknown"
	// ClusterReady means that the cluster answers and is ready.
	ClusterReady ClusterState = "Ready"
)

// Cluster is a joined cluster.
type Cluster struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Version is that of Kubernetes, at the last probe that could read it.
	Version string       `json:"version,omitempty"`
	State   ClusterState `json:"state"`
	// Message explains any state but ClusterReady.
	Message string `json:"message,omitempty"`
	// Server is the API endpoint as it was joined: a host, a host and port, or a URL. It is empty if only an agent knows it.
	Server string `json:"server"`
	// HasAgent is true for a cluster that is joined through an agent. AgentVersion is empty until that has connected.
	HasAgent     bool   `json:"hasAgent,omitempty"`
	AgentVersion string `json:"agentVersion,omitempty"`
}

// ClusterOf describes a KubeFedCluster, and shares nothing with it.
func ClusterOf(record *kubefedv1.KubeFedCluster) Cluster {
	cluster := Cluster{Name: record.Name, Labels: maps.Clone(record.Labels), Version: record.Status.KubernetesVersion, Server: record.Spec.APIEndpoint}
	cluster.HasAgent, cluster.AgentVersion = record.Annotations[v1alpha1.AgentAnnotation] != "", record.Annotations[v1alpha1.AgentVersionAnnotation]
	conditions, requests := record.Status.Conditions, hubclient.ClusterOf(record)
	ready := slices.IndexFunc(conditions, func(condition kubefedv1.ClusterCondition) bool { return condition.Type == common.ClusterReady })
	switch {
	case ready >= 0 && conditions[ready].Status != corev1.ConditionTrue:
		cluster.State, cluster.Message = ClusterUnreachable, ptr.Deref(conditions[ready].Message, "")
	// KubeFed reports a cluster that does not answer with this condition alone.
	case ready < 0 && len(conditions) > 0:
		cluster.State, cluster.Message = ClusterUnreachable, ptr.Deref(conditions[0].Message, "")
	case requests.Suspended:
		cluster.State, cluster.Message = ClusterSuspended, "no stack writes to it until it is resumed"
	case requests.Draining:
		cluster.State, cluster.Message = ClusterUnjoining, "all stacks are being removed from it"
	case requests.Maintenance == scheduler.Drained:
		cluster.State, cluster.Message = ClusterCordoned, "it is drained: its divided replicas go to other clusters until it is uncordoned"
	case requests.Maintenance == scheduler.Cordoned:
		cluster.State, cluster.Message = ClusterCordoned, "it gets no more divided replicas until it is uncordoned"
	case ready < 0:
		cluster.State, cluster.Message = ClusterUnknown, "the controller has not probed it yet"
	default:
		cluster.State = ClusterReady
	}
	return cluster
}

func (a Answerer) clusters(ctx context.Context, namespace string) ([]Cluster, error) {
	permitted := scheduler.Everywhere()
	if namespace != "" {
		tenant, err := tenancy.Get(ctx, a, namespace, a.Namespace)
		if err != nil {
			return nil, err
		}
		permitted = tenant.Clusters
	}
	var list kubefedv1.KubeFedClusterList
	if err := a.List(ctx, &list, client.InNamespace(a.Namespace)); err != nil {
		return nil, fmt.Errorf("listing clusters: %w", err)
	}
	clusters := []Cluster{}
	for i := range list.Items {
		if record := &list.Items[i]; permitted.Matches(hubclient.ClusterOf(record)) {
			clusters = append(clusters, ClusterOf(record))
		}
	}
	slices.SortFunc(clusters, func(a, b Cluster) int { return strings.Compare(a.Name, b.Name) })
	return clusters, nil
}
