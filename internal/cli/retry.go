package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/rollout"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

type retryOptions struct {
	*globals
	rollout.Retry
}

func newRetry(g *globals) *cobra.Command {
	o := &retryOptions{globals: g}
	command := &cobra.Command{
		Use:   "retry STACK",
		Short: "Run the failed Jobs of a stack again, or render its charts again",
		Long: `Run the failed Jobs of a stack again, and repeat the renders of charts that have failed. Each starts as
soon as its dependencies are met. Jobs that have completed are not run again.

A chart is otherwise rendered only when it or its values change. With --render, it is rendered again
although nothing has failed, so that it sees a cluster's new version and APIs. That takes effect at once,
without stages, and a password that the chart generates and does not look up changes.

Nothing else needs this command. If a cluster rejects an object, FedStack keeps retrying on its own.`,
		Example: `  # Retry every failed Job of the stack, in every cluster
  fedstackctl retry shop -n shop

  # Retry one member in one cluster
  fedstackctl retry shop -n shop --member migrate --cluster eu

  # Render a chart again, after the cluster has been upgraded
  fedstackctl retry shop -n shop --render --member db --cluster eu`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	g.addMemberFlag(command, &o.Member, "Retry only this member.")
	command.Flags().BoolVar(&o.Render, "render", false, "Render the charts again, whether or not they have failed. Jobs are not retried.")
	g.addClusterFlag(command, &o.Cluster, "Retry only in this cluster.")
	return command
}

func (o *retryOptions) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	stack, hub, err := o.loadStack(ctx, args[0])
	if err != nil {
		return err
	}
	byCluster, err := hubclient.ListBindings(ctx, hub, client.ObjectKeyFromObject(stack))
	if err != nil {
		return err
	}
	var outcome string
	err = o.updateStack(ctx, stack.Name, func(stack *v1alpha1.FederatedStack) (err error) {
		outcome, err = o.Request(stack, byCluster, time.Now())
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(command.OutOrStdout(), text.Line(outcome))
	return nil
}
