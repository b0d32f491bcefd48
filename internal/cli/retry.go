package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

type retryOptions struct {
	*globals
	member  string
	cluster string
	render  bool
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
	g.addMemberFlag(command, &o.member, "Retry only this member.")
	command.Flags().BoolVar(&o.render, "render", false, "Render the charts again, whether or not they have failed. Jobs are not retried.")
	g.addClusterFlag(command, &o.cluster, "Retry only in this cluster.")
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
	request, verb := bindings.Retry, "retrying"
	if o.render {
		request, verb = bindings.Rerender, "rendering"
	}
	var targets []string
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		if o.cluster != "" && o.cluster != cluster {
			continue
		}
		for _, target := range o.targetsIn(stack, byCluster[cluster]) {
			targets = append(targets, target+" in "+cluster)
		}
	}
	switch {
	case len(targets) == 0 && o.render:
		return fmt.Errorf("nothing to render: no cluster has a matching chart of stack %s", stack.Name)
	case len(targets) == 0:
		return fmt.Errorf("nothing to retry: no matching Job of stack %s has failed, and no chart. To see each member's state, run fedstackctl status", stack.Name)
	}
	err = o.updateStack(ctx, stack.Name, func(stack *v1alpha1.FederatedStack) error {
		request(stack, cmp.Or(o.cluster, v1alpha1.RetryAll), cmp.Or(o.member, v1alpha1.RetryAll), time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(command.OutOrStdout(), verb, text.Line(text.List(targets)))
	return nil
}

// targetsIn names what the flags select in one cluster.
func (o *retryOptions) targetsIn(stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding) (targets []string) {
	failedJob := hasFailedJob(binding)
	// What is being removed is not among the members, but may be held by a delete hook.
	if !o.render && failedJob && (binding.Spec.Assignment == nil || binding.Status.State == v1alpha1.StateRemoving) {
		targets = append(targets, "delete hooks")
	}
	for _, member := range binding.Status.Members {
		isChart, failed := mayBeChart(stack, binding, member.Name), member.State == v1alpha1.StateFailed
		if (o.member == "" || o.member == member.Name) && (o.render && isChart || !o.render && failed && (failedJob || isChart)) {
			targets = append(targets, member.Name)
		}
	}
	return targets
}

// mayBeChart is also true for a member that the spec no longer has, if the cluster is on an earlier revision with charts.
func mayBeChart(stack *v1alpha1.FederatedStack, binding *v1alpha1.StackBinding, name string) bool {
	for _, member := range stack.Spec.Members {
		if member.Name == name {
			return member.Chart != nil
		}
	}
	return renders.IsRecorded(binding)
}

func hasFailedJob(binding *v1alpha1.StackBinding) bool {
	runs, _ := decide.JobRunsOf(binding) // If the record is damaged, the binding's status says so.
	return slices.ContainsFunc(runs, func(run decide.JobRun) bool { return run.Failure != "" })
}
