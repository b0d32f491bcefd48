package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"fedstack.io/fedstack/internal/cli/join"
)

type unjoinOptions struct {
	membership membershipFlags
	unjoin     join.UnjoinOptions
}

func newUnjoin(g *globals) *cobra.Command {
	o := &unjoinOptions{membership: membershipFlags{globals: g}}
	command := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Remove a member cluster from the hub",
		Long: `Remove a cluster from the hub. In the cluster, this deletes the hub's ServiceAccount, its RBAC, and the
admission policies that protect the stacks' objects. On the hub, it deletes the KubeFedCluster and the
Secret with its token.

An agent is removed too, and its tunnel is closed at once. If you cannot reach its cluster yourself, the
controller does the work there.

The stacks' objects keep running in the cluster, unless you pass --cleanup. If you join the cluster
again, its stacks go back to managing them.`,
		Example: `  # Unjoin the cluster, and leave its workloads running
  fedstackctl unjoin eu

  # Remove every stack from it first
  fedstackctl unjoin eu --cleanup

  # Unjoin a cluster that no longer exists
  fedstackctl unjoin eu --force`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeClusterNames,
		RunE:              o.run,
	}
	o.membership.addTo(command, "The namespaces that the cluster was joined with. Needed only if its KubeFedCluster is already gone.")
	flags := command.Flags()
	flags.BoolVar(&o.unjoin.Cleanup, "cleanup", false, "First remove every stack from the cluster, in reverse dependency order.")
	flags.DurationVar(&o.unjoin.CleanupTimeout, "timeout", 10*time.Minute, "How long to wait for --cleanup.")
	flags.BoolVar(&o.unjoin.Force, "force", false, "Remove the cluster from the hub even if the cluster cannot be reached.")
	return command
}

func (o *unjoinOptions) run(command *cobra.Command, args []string) error {
	name := args[0]
	membership, err := o.membership.newMembership(command, name)
	if err != nil {
		return err
	}
	membership.Cluster, _, o.unjoin.ConnectErr = o.membership.memberCluster(cmp.Or(o.membership.clusterContext, name), nil)
	if err := membership.Unjoin(command.Context(), o.unjoin); err != nil {
		return err
	}
	o.membership.printResult(command, name, "is no longer joined")
	return nil
}
