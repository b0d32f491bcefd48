package cli

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const noTimeout = time.Duration(math.MaxInt64)

type rolloutStatusOptions struct {
	*globals
	timeout time.Duration
	watch   bool
	output  string
}

func newRolloutStatus(g *globals) *cobra.Command {
	o := &rolloutStatusOptions{globals: g}
	command := &cobra.Command{
		Use:   "status STACK",
		Short: "Follow a rollout until it is complete",
		Long: `Print the progress of a rollout until it is complete. The exit code is 0 once the stack is ready at its
latest revision, and 1 if the rollout fails or the timeout expires.

With --watch=false or --output, print the current status and exit.`,
		Example: `  # Wait for the rollout to finish
  fedstackctl rollout status shop -n shop

  # Print one line with its current status
  fedstackctl rollout status shop -n shop --watch=false`,
		RunE: o.run,
	}
	command.Flags().DurationVar(&o.timeout, "timeout", 0, "How long to wait. With 0, there is no limit.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", true, "Wait until the rollout is complete.")
	addOutputFlag(command, &o.output)
	return command
}

func (o *rolloutStatusOptions) run(command *cobra.Command, args []string) error {
	if o.watch && o.output == "" {
		return o.waitUntilReady(command, args[0], cmp.Or(o.timeout, noTimeout), "")
	}
	stack, _, err := o.loadStack(command.Context(), args[0])
	if err != nil {
		return err
	}
	if o.output != "" {
		return printStructured(command.OutOrStdout(), o.output, stack.Status)
	}
	ready, _ := stackstatus.ReadyCondition(stack)
	line := fmt.Sprintf("revision %d: %s %s %s", stack.Status.Revision, ready.Reason, stack.Status.ReadyClusters, ready.Message)
	fmt.Fprintln(command.OutOrStdout(), text.Line(line))
	return nil
}
