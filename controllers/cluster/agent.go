package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/footprint"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

// Gateway is what the controller needs of the gateway.
type Gateway interface {
	connection.Tunnels
	AgentVersion(cluster string) (version string, connected bool)
	OnChange(ctx context.Context, listener func(cluster string))
}

func isUninstalling(cluster *kubefedv1.KubeFedCluster) bool {
	state := cluster.Annotations[footprint.UninstallAnnotation]
	return state == footprint.UninstallRequested || state == footprint.UninstallDone
}

// reconcileAgent writes even with ObserveOnly: KubeFed has no use for a cluster that has an agent.
func (r *reconciler) reconcileAgent(ctx context.Context, cluster *kubefedv1.KubeFedCluster, secret *corev1.Secret) error {
	switch {
	case cluster.Annotations[v1alpha1.AgentAnnotation] == "":
		return nil
	case cluster.Annotations[footprint.UninstallAnnotation] == footprint.UninstallRequested:
		return r.uninstall(ctx, cluster, hubclient.TargetOf(cluster, secret, r.Gateway))
	case r.Gateway == nil, isUninstalling(cluster):
		return nil
	}
	version, connected := r.Gateway.AgentVersion(cluster.Name)
	if !connected {
		return nil
	}
	if len(secret.Data[connection.TokenKey]) > 0 && tunnel.RegistrationIn(secret.Data).AgentKey != "" {
		if err := r.switchToAgent(ctx, cluster, secret); err != nil {
			return fmt.Errorf("switching over to the agent: %w", err)
		}
	}
	if cluster.Annotations[v1alpha1.AgentVersionAnnotation] == version {
		return nil
	}
	return hubclient.PatchWithLock(ctx, r.client, cluster, func() { hubclient.SetAnnotation(cluster, v1alpha1.AgentVersionAnnotation, version) })
}

// switchToAgent revokes the hub's token through the agent, which proves that the agent leads to the same cluster and
// works there. Only then does the hub discard the token.
func (r *reconciler) switchToAgent(ctx context.Context, cluster *kubefedv1.KubeFedCluster, secret *corev1.Secret) error {
	direct := connection.TargetOf(cluster, secret)
	requestCtx, cancel := context.WithTimeout(ctx, tokenRequestTimeout)
	defer cancel()
	throughAgent := direct.Through(connection.Agent{Cluster: cluster.Name, Tunnels: r.Gateway, Registered: true})
	err := connection.Use(requestCtx, throughAgent, r.Timers, func(ctx context.Context, conn *connection.Connection) error {
		backing, isRevocable := connection.SecretBacking(direct.Token)
		if !isRevocable {
			return nil
		}
		return client.IgnoreNotFound(conn.Core.Secrets(backing.Namespace).Delete(ctx, backing.Name, metav1.DeleteOptions{}))
	})
	if err == nil {
		err = hubclient.PatchWithLock(ctx, r.client, secret, func() { connection.DiscardToken(secret) })
	}
	if err == nil {
		ctrl.LoggerFrom(ctx).Info("Switched over to the cluster's agent, and discarded the token")
	}
	return err
}

// uninstall answers a request by unjoin, for a cluster that only the hub can reach. It is tried once.
func (r *reconciler) uninstall(ctx context.Context, cluster *kubefedv1.KubeFedCluster, target connection.Target) error {
	requestCtx, cancel := context.WithTimeout(ctx, r.Timers.RequestTimeout)
	defer cancel()
	err := connection.Use(requestCtx, target, r.Timers, func(ctx context.Context, conn *connection.Connection) error {
		member, err := client.New(conn.Config(), client.Options{})
		if err != nil {
			return err
		}
		return footprint.Of(cluster).Uninstall(ctx, member)
	})
	outcome := footprint.UninstallDone
	if err != nil {
		outcome = text.Line(err.Error())
	}
	ctrl.LoggerFrom(ctx).Info("Was asked to uninstall the cluster's agent", "outcome", outcome)
	// A conflict must not lose the outcome, since the credential for a second attempt is gone.
	return hubclient.PatchAnnotation(ctx, r.client, cluster, footprint.UninstallAnnotation, outcome)
}
