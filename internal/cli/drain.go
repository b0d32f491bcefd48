package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/drain"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kubefed"
)

const drainPollInterval = 500 * time.Millisecond

type drainOptions struct {
	*globals
	timeout time.Duration
}

func newDrain(g *globals) *cobra.Command {
	o := &drainOptions{globals: g}
	command := &cobra.Command{
		Use:   "drain CLUSTER",
		Short: "Cordon a cluster, and move its divided replicas to other clusters",
		Long: `Cordon a cluster, and move away its replicas of the workloads that stacks divide among clusters. Each replica
stops only once its replacement is ready, and one that no other cluster can take stays. Everything else stays
in the cluster, and still gets updates.

The command shows the progress of each stack, and why any cannot move. If it times out or is interrupted, the
controller goes on. To end the drain, run "fedstackctl uncordon".`,
		Example: `  # Move the replicas away before an upgrade, and let them return afterwards
  fedstackctl drain eu --timeout 15m
  fedstackctl uncordon eu`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeClusterNames,
		RunE:              o.run,
	}
	command.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long to wait for the replicas to move. With 0, there is no limit.")
	return command
}

func (o *drainOptions) run(command *cobra.Command, args []string) error {
	name, ctx, out := args[0], command.Context(), command.OutOrStdout()
	if o.timeout < 0 {
		return errors.New("--timeout cannot be negative")
	}
	if err := o.setMaintenance(command, name, v1alpha1.MaintenanceDrain, "cordoned"); err != nil {
		return err
	}
	hub, _, err := o.hub()
	if err != nil {
		return err
	}
	// A request is never cut short by the timeout, so that the last progress is known.
	limited, cancel := watchtools.ContextWithOptionalTimeout(ctx, o.timeout)
	defer cancel()

	var shown map[string]drain.Progress
	var remaining []string
	err = wait.PollUntilContextCancel(limited, drainPollInterval, true, func(context.Context) (bool, error) {
		current, err := o.readProgress(ctx, hub, name)
		remaining = nil
		for _, owner := range slices.Sorted(maps.Keys(current)) {
			progress := current[owner]
			if progress != shown[owner] {
				fmt.Fprintf(out, "%s: %s\n", owner, progress.Message)
			}
			if !progress.IsFinal() {
				remaining = append(remaining, "\n  "+owner+": "+progress.Message)
			}
		}
		shown = current
		return len(remaining) == 0, err
	})
	switch {
	case err == nil:
		fmt.Fprintln(out, "cluster", name, "drained")
	case limited.Err() != nil && len(remaining) > 0:
		err = fmt.Errorf("cluster %s is not drained after %s. The controller goes on with:%s", name, o.timeout, strings.Join(remaining, ""))
	}
	return err
}

// readProgress returns the progress of each stack and federated object in a cluster, by its description.
func (o *drainOptions) readProgress(ctx context.Context, hub client.Client, cluster string) (map[string]drain.Progress, error) {
	record, err := o.getCluster(ctx, hub, cluster)
	if err != nil {
		return nil, err
	}
	if record.Annotations[v1alpha1.MaintenanceAnnotation] != v1alpha1.MaintenanceDrain {
		return nil, fmt.Errorf("cluster %s has been uncordoned meanwhile", cluster)
	}
	var list v1alpha1.StackBindingList
	if err := hub.List(ctx, &list, client.MatchingFields{hubclient.BindingClusterField: cluster}); err != nil {
		return nil, fmt.Errorf("listing the stacks in cluster %s: %w", cluster, err)
	}
	progress := map[string]drain.Progress{}
	for i := range list.Items {
		binding := &list.Items[i]
		if binding.Spec.Assignment == nil {
			continue
		}
		stack, all := bindings.StackOf(binding), map[string]*v1alpha1.StackBinding{}
		// The other clusters matter only while they are taking replicas over.
		if slices.ContainsFunc(binding.Spec.Assignment.Shares, func(share v1alpha1.Share) bool { return share.Outgoing > 0 }) {
			if all, err = hubclient.ListBindings(ctx, hub, stack); err != nil {
				return nil, err
			}
		}
		all[cluster] = binding
		progress["stack "+stack.String()] = drain.Of(cluster, all)
	}
	return progress, o.addFederatedProgress(ctx, hub, cluster, progress)
}

// addFederatedProgress adds the objects whose replicas a ReplicaSchedulingPreference divides.
func (o *drainOptions) addFederatedProgress(ctx context.Context, hub client.Client, cluster string, progress map[string]drain.Progress) error {
	objects, err := kubefed.ScheduledObjects(ctx, hub, o.systemNamespace)
	for _, object := range objects {
		if share := object.ShareIn(cluster); share.Replicas != nil {
			progress[object.Owner().String()] = drain.OfFederated(share)
		}
	}
	return err
}
