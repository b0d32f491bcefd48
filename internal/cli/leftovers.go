package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/leftovers"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/query"
)

type leftoversOptions struct {
	*globals
	cluster string
	output  string
	remove  bool
	yes     bool
}

func newLeftovers(g *globals) *cobra.Command {
	o := &leftoversOptions{globals: g}
	command := &cobra.Command{
		Use:   "leftovers",
		Short: "List or delete objects in member clusters that no stack manages any more",
		Long: `Search the member clusters for objects that this hub applied, but that no stack manages any more. Each has
one of two statuses:

- "left over": its stack no longer exists, has abandoned the cluster, or no longer contains the object.
  This can also happen when a cluster is restored from a backup.
- "kept on purpose": its stack left it in place, for example because of onRemoval: Keep.

--delete deletes the objects that are left over, and never touches those that were kept. If a stack would
not have deleted an object, such as a Namespace or one that it did not create, that is marked as kept instead.
So is a Secret that may be a chart's, in a namespace that has volume claims.

If you can read the Secrets in the system namespace, the command finds the leftovers of all namespaces.
It connects to the clusters itself, unless one is behind an agent. Without that right, you need the view role in one
namespace. The controller then searches for the leftovers of that namespace's stacks, and --delete is not available.`,
		Example: `  # List the leftovers in all clusters
  fedstackctl leftovers

  # Delete those in one cluster, after a confirmation
  fedstackctl leftovers --cluster eu --delete`,
		Args: exactArgs(0),
		RunE: o.run,
	}
	g.addClusterFlag(command, &o.cluster, "Search only this cluster.")
	command.Flags().BoolVar(&o.remove, "delete", false, "Delete the objects that are left over, after asking for confirmation.")
	command.Flags().BoolVarP(&o.yes, "yes", "y", false, "With --delete, do not ask for confirmation.")
	addOutputFlag(command, &o.output)
	return command
}

func (o *leftoversOptions) run(command *cobra.Command, _ []string) error {
	if o.remove && o.output != "" {
		return errors.New("--output and --delete cannot be used together")
	}
	hub, _, err := o.hub()
	if err != nil {
		return err
	}
	ctx, out, queries := command.Context(), command.OutOrStdout(), o.queryClient(hub)
	if o.remove && !queries.AnswersItself(ctx, o.namespace(), v1alpha1.QuestionLeftovers) {
		return fmt.Errorf("--delete needs permission to read the Secrets in namespace %s: leave it out to list the leftovers, and ask the hub's administrator to delete them", o.systemNamespace)
	}
	// What was found in some clusters is handled even if others could not be searched.
	found, errs := queries.Leftovers(ctx, o.namespace(), o.cluster)
	searchErr := errors.Join(errs...)
	if o.output != "" {
		return errors.Join(printStructured(out, o.output, found), searchErr)
	}
	if len(found) == 0 {
		if searchErr == nil {
			fmt.Fprintln(out, "No leftovers found.")
		}
		return searchErr
	}
	if err := printLeftovers(out, found); err != nil {
		return err
	}
	removable := slices.DeleteFunc(found, func(leftover leftovers.Leftover) bool { return leftover.Kept })
	if !o.remove || len(removable) == 0 {
		return searchErr
	}
	return errors.Join(o.removeAll(command, queries, removable), searchErr)
}

func printLeftovers(out io.Writer, found []leftovers.Leftover) error {
	table := printers.GetNewTabWriter(out)
	fmt.Fprintln(table, "CLUSTER\tKIND\tNAMESPACE\tNAME\tSTACK\tSTATUS")
	for _, leftover := range found {
		status := "left over"
		if leftover.Kept {
			status = "kept on purpose"
		}
		printRow(table, leftover.Cluster, leftover.Kind, cmp.Or(leftover.Namespace, "-"), leftover.Name, leftover.Stack, status)
	}
	return table.Flush()
}

func (o *leftoversOptions) removeAll(command *cobra.Command, queries *query.Client, removable []leftovers.Leftover) error {
	question := fmt.Sprintf("Delete the %s with the status \"left over\"?", text.Count(len(removable), "object"))
	if !o.yes && !confirm(command, question) {
		return errors.New("nothing was removed: answer y to confirm, or pass --yes")
	}
	removals, err := queries.RemoveLeftovers(command.Context(), removable)
	errs := []error{err}
	for i, removal := range removals {
		if removal.Error != "" {
			errs = append(errs, fmt.Errorf("%s could not be removed: %s", removable[i], removal.Error))
			continue
		}
		fmt.Fprintln(command.OutOrStdout(), removable[i], removal.Outcome)
	}
	return errors.Join(errs...)
}

// confirm asks a yes-or-no question. No answer counts as no.
func confirm(command *cobra.Command, question string) bool {
	fmt.Fprintf(command.ErrOrStderr(), "%s [y/N] ", question)
	answer, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
