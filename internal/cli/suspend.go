package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/rollout"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

// suspendOptions serves both suspend and resume.
type suspendOptions struct {
	*globals
	// suspend is false for resume.
	suspend bool
	cluster string
}

func newSuspend(g *globals) *cobra.Command {
	o := &suspendOptions{globals: g, suspend: true}
	command := &cobra.Command{
		Use:   "suspend [STACK] [--cluster NAME]",
		Short: "Stop making changes for a stack, in a cluster, or for one stack in one cluster",
		Long: `Stop FedStack from making changes in member clusters. While suspended, it applies nothing, corrects no
drift and deletes nothing, but it keeps the status up to date.

You can suspend a stack everywhere, a cluster for all stacks, or one stack in one cluster. These are
three separate settings. To undo one, run "fedstackctl resume" with the same arguments.`,
		Example: `  # Suspend a stack in all of its clusters
  fedstackctl suspend shop -n shop

  # Suspend it in one cluster only
  fedstackctl suspend shop -n shop --cluster eu

  # Suspend every stack in one cluster
  fedstackctl suspend --cluster eu`,
		Args:              argsBetween(0, 1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	g.addClusterFlag(command, &o.cluster, "The cluster to suspend. With a stack name, only that stack is suspended there.")
	return command
}

func newResume(g *globals) *cobra.Command {
	o := &suspendOptions{globals: g}
	command := &cobra.Command{
		Use:   "resume [STACK] [--cluster NAME]",
		Short: "Resume a suspended stack or cluster",
		Long: `Undo "fedstackctl suspend". FedStack then applies the changes that were pending, and corrects any drift.

Use the same arguments as you did to suspend. A stack, a cluster, and one stack in one cluster are three
separate settings, and resuming one leaves the others as they are. To continue a paused rollout, use
"fedstackctl rollout resume" instead.`,
		Example: `  # Resume a stack that was suspended in all of its clusters
  fedstackctl resume shop -n shop

  # Resume a stack that was suspended in one cluster
  fedstackctl resume shop -n shop --cluster eu

  # Resume a cluster that was suspended for every stack
  fedstackctl resume --cluster eu`,
		Args:              argsBetween(0, 1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	g.addClusterFlag(command, &o.cluster, "The cluster to resume. With a stack name, only that stack is resumed there.")
	return command
}

func (o *suspendOptions) run(command *cobra.Command, args []string) error {
	var subject string
	var err error
	switch {
	case len(args) > 0:
		subject = "stack " + args[0]
		if o.cluster != "" {
			subject += " in cluster " + o.cluster
		}
		err = o.setOnStack(command, args[0])
	case o.cluster != "":
		subject = "cluster " + o.cluster
		err = o.setOnCluster(command.Context())
	default:
		err = fmt.Errorf("nothing to %s: name a stack, a cluster with --cluster, or both", command.Name())
	}
	if err != nil {
		return err
	}
	outcome := "resumed"
	if o.suspend {
		outcome = "suspended"
	}
	fmt.Fprintln(command.OutOrStdout(), subject, outcome)
	return nil
}

// setOnStack sets spec.suspend, or with --cluster the stack's list of suspended clusters.
func (o *suspendOptions) setOnStack(command *cobra.Command, name string) error {
	ctx := command.Context()
	var suspendedIn []string
	err := o.updateStack(ctx, name, func(stack *v1alpha1.FederatedStack) error {
		// This catches a misspelled name. A tenant may not be allowed to read clusters, and can still suspend its stack.
		if o.cluster != "" && o.suspend {
			if _, _, err := o.loadCluster(ctx, o.cluster); err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
		rollout.SetSuspended(stack, o.cluster, o.suspend)
		suspendedIn = sets.List(bindings.RequestsOf(stack).Suspended)
		if stack.Spec.Suspend {
			suspendedIn = []string{"all clusters"}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !o.suspend && len(suspendedIn) > 0 {
		printWarning(command.ErrOrStderr(), fmt.Sprintf("stack %s is still suspended in %s: resume it with the arguments that suspended it",
			name, text.List(suspendedIn)))
	}
	return nil
}

// setOnCluster sets the annotation on the KubeFedCluster that suspends every stack there.
func (o *suspendOptions) setOnCluster(ctx context.Context) error {
	value := ""
	if o.suspend {
		value = "true"
	}
	return o.updateCluster(ctx, o.cluster, func(cluster *kubefedv1.KubeFedCluster) {
		hubclient.SetAnnotation(cluster, v1alpha1.SuspendAnnotation, value)
	})
}
