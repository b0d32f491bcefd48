package hubclient

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/gateway/tunnel"
)

// GetClusterSecret returns an empty Secret if a cluster's own is missing. Connecting then reports it.
func GetClusterSecret(ctx context.Context, reader client.Reader, cluster *kubefedv1.KubeFedCluster) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.SecretRef.Name}, secret)
	return secret, client.IgnoreNotFound(err)
}

// GetTarget reads a cluster's Secret, and returns what is needed to connect. tunnels is nil without a gateway.
func GetTarget(ctx context.Context, reader client.Reader, cluster *kubefedv1.KubeFedCluster, tunnels connection.Tunnels) (connection.Target, error) {
	secret, err := GetClusterSecret(ctx, reader, cluster)
	return TargetOf(cluster, secret, tunnels), err
}

// TargetOf is the one place that chooses between a cluster's token and its agent. A cluster that has both is in the
// middle of switching over, and its token is used for as long as the hub has it.
func TargetOf(cluster *kubefedv1.KubeFedCluster, secret *corev1.Secret, tunnels connection.Tunnels) connection.Target {
	target, registration := connection.TargetOf(cluster, secret), tunnel.RegistrationIn(secret.Data)
	// With neither, connecting reports the Secret as missing.
	if target.Token != "" || cluster.Annotations[v1alpha1.AgentAnnotation] == "" || registration == (tunnel.Registration{}) {
		return target
	}
	return target.Through(connection.Agent{Cluster: cluster.Name, Tunnels: tunnels, Registered: registration.AgentKey != ""})
}
