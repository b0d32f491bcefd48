package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

type statusOptions struct {
	*globals
	cluster       string
	output        string
	watch         bool
	allNamespaces bool
	all           bool
}

func newStatus(g *globals) *cobra.Command {
	o := &statusOptions{globals: g}
	command := &cobra.Command{
		Use:   "status [STACK]",
		Short: "Show what is not ready in the fleet or in one stack, and the root cause",
		Long: `Without a stack, show the problems of all stacks in the namespace, or with -A on the hub. They are grouped
by root cause, and each says where it is, what it blocks and what to do.

With a stack, show the state of its members in each cluster. Members are drawn as a tree, with each
member's dependencies below it. Clusters that have exactly the same state share one tree.

If a member is waiting, its dependencies are followed to the root cause. That can be in another stack or
cluster, as long as you have permission to read that stack.

What is ready is folded into a count, and long lists are cut short, unless you pass --all. JSON and YAML
are never folded.`,
		Example: `  # Show what is wrong anywhere
  fedstackctl status -A

  # Show the stack "shop" in all of its clusters
  fedstackctl status shop -n shop

  # Keep showing all of its members in one cluster as they change
  fedstackctl status shop -n shop --cluster eu --all --watch

  # Print the same information for a script
  fedstackctl status shop -n shop -o json`,
		Args:              argsBetween(0, 1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	g.addClusterFlag(command, &o.cluster, "Show only this cluster.")
	addAllNamespacesFlag(command, &o.allNamespaces)
	command.Flags().BoolVar(&o.all, "all", false, "Fold nothing: also list what is ready, and name every cluster.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep running, and print the status again whenever it changes.")
	addOutputFlag(command, &o.output)
	return command
}

func (o *statusOptions) run(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return o.showFleet(command.Context(), command.OutOrStdout())
	case o.allNamespaces:
		return errors.New(errStackInAllNamespaces)
	}
	return o.showStack(command.Context(), command.OutOrStdout(), args[0])
}

func (o *statusOptions) showStack(ctx context.Context, out io.Writer, name string) error {
	stack, hub, err := o.loadStack(ctx, name)
	if err != nil {
		return err
	}
	key, show := client.ObjectKeyFromObject(stack), newStatusPrinter(o, out, printReport)
	check := func() (bool, error) {
		report, err := getReport(ctx, hub, key, o.cluster)
		if err != nil {
			return false, err
		}
		if !o.watch && o.cluster != "" && len(report.Groups) == 0 {
			return false, fmt.Errorf("stack %s is not placed in cluster %s: leave out --cluster to see where it is", key.Name, text.Line(o.cluster))
		}
		return false, show(report)
	}
	if o.watch {
		return watchStack(ctx, hub, key, check)
	}
	_, err = check()
	return err
}

// newStatusPrinter returns a function that prints a report, unless it is the same as the last.
func newStatusPrinter[R stackstatus.Report | fleetStatus](o *statusOptions, out io.Writer, printText func(io.Writer, statusStyle, R)) func(R) error {
	var previous *R
	return func(report R) error {
		switch {
		case reflect.DeepEqual(&report, previous):
			return nil
		case o.watch && o.output == "" && terminal.IsTerminal(out):
			fmt.Fprint(out, terminal.ClearScreen)
		case previous != nil && o.output != formatJSON:
			fmt.Fprintln(out, documentSeparator)
		}
		previous = &report
		if o.output != "" {
			return printStructured(out, o.output, report)
		}
		printText(out, statusStyle{Painter: terminal.For(out), all: o.all}, report)
		return nil
	}
}
