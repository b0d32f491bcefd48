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
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

type retryOptions struct {
	*globals
	member  string
	cluster string
}

func newRetry(g *globals) *cobra.Command {
	o := &retryOptions{globals: g}
	command := &cobra.Command{
		Use:   "retry STACK",
		Short: "Run the failed Jobs of a stack again",
		Long: `Run the failed Jobs of a stack again. Each starts as soon as its dependencies are met. Jobs that have
completed are not run again.

Only Jobs need this command. If a cluster rejects an object, FedStack keeps retrying on its own.`,
		Example: `  # Retry every failed Job of the stack, in every cluster
  fedstackctl retry shop -n shop

  # Retry one member in one cluster
  fedstackctl retry shop -n shop --member migrate --cluster eu`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	command.Flags().StringVar(&o.member, "member", "", "Retry only the Jobs of this member.")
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
	failed := o.failedMembers(byCluster)
	if len(failed) == 0 {
		return fmt.Errorf("nothing to retry: no matching Job of stack %s has failed. To see each member's state, run fedstackctl status", stack.Name)
	}
	err = o.updateStack(ctx, stack.Name, func(stack *v1alpha1.FederatedStack) error {
		bindings.Retry(stack, cmp.Or(o.cluster, v1alpha1.RetryAll), cmp.Or(o.member, v1alpha1.RetryAll), time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(command.OutOrStdout(), "retrying %s\n", text.Line(text.List(failed)))
	return nil
}

// failedMembers returns "MEMBER in CLUSTER" for each failed member that the flags select, in the clusters that have a failed Job.
func (o *retryOptions) failedMembers(byCluster map[string]*v1alpha1.StackBinding) []string {
	var failed []string
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		binding := byCluster[cluster]
		selected := o.cluster == "" || o.cluster == cluster
		if !selected || !hasFailedJob(binding) {
			continue
		}
		// What is being removed is not among the members, but may be held by a delete hook.
		if binding.Spec.Assignment == nil || binding.Status.State == v1alpha1.StateRemoving {
			failed = append(failed, "delete hooks in "+cluster)
		}
		for _, member := range binding.Status.Members {
			if member.State == v1alpha1.StateFailed && (o.member == "" || o.member == member.Name) {
				failed = append(failed, member.Name+" in "+cluster)
			}
		}
	}
	return failed
}

func hasFailedJob(binding *v1alpha1.StackBinding) bool {
	runs, _ := decide.JobRunsOf(binding) // If the record is damaged, the binding's status says so.
	return slices.ContainsFunc(runs, func(run decide.JobRun) bool { return run.Failure != "" })
}
