package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

func newCordon(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "cordon CLUSTER",
		Short: "Give a cluster no more divided replicas",
		Long: `Keep a cluster from getting more replicas of the workloads that stacks divide among clusters. It keeps those
that it has. Everything else stays there too, and still gets updates. A cluster that is drained stays so.`,
		Example: `  # Send new replicas to the other clusters
  fedstackctl cordon eu`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeClusterNames,
		RunE: func(command *cobra.Command, args []string) error {
			return g.setMaintenance(command, args[0], v1alpha1.MaintenanceCordon, "cordoned")
		},
	}
}

func newUncordon(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "uncordon CLUSTER",
		Short: "Let a cordoned or drained cluster get replicas again",
		Long: `Undo "fedstackctl cordon" or "fedstackctl drain". The cluster gets its share back at once where a member has
replicas.rebalance or a minimum there. Otherwise running replicas stay where they are, and it gets new ones.`,
		Example: `  # End the maintenance of a cluster
  fedstackctl uncordon eu`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeClusterNames,
		RunE: func(command *cobra.Command, args []string) error {
			return g.setMaintenance(command, args[0], "", "uncordoned")
		},
	}
}

func (g *globals) setMaintenance(command *cobra.Command, name, value, outcome string) error {
	err := g.updateCluster(command.Context(), name, func(cluster *kubefedv1.KubeFedCluster) {
		if value != v1alpha1.MaintenanceCordon || cluster.Annotations[v1alpha1.MaintenanceAnnotation] == "" {
			hubclient.SetAnnotation(cluster, v1alpha1.MaintenanceAnnotation, value)
		}
	})
	if err == nil {
		fmt.Fprintln(command.OutOrStdout(), "cluster", name, outcome)
	}
	return err
}
