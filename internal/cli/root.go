package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"fedstack.io/fedstack/internal/util/text"
)

// New returns the root command, to be run with Execute. program is the name that it was run as, which shows whether it
// is a kubectl plugin.
func New(program string) *cobra.Command { return newRoot(program, os.Stdout) }

func newRoot(program string, out io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "fedstackctl",
		Short: "Deploy applications to many Kubernetes clusters from one hub",
		Long: `fedstackctl manages FedStack, which deploys applications to many Kubernetes clusters.

The hub is the cluster where FedStack runs, and where your kubeconfig must point. Member clusters are
joined to it. A stack (a FederatedStack on the hub) is an application: a list of members, each with one
or more Kubernetes objects, and a placement that selects the clusters. FedStack applies the members in
dependency order, and records each change to their content as a numbered revision.`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// This must precede the completion commands, which keep the writer that they find.
	root.SetOut(&checkedWriter{out: out})
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl fedstack"}
	}
	g := newGlobals(root)
	addGroup(root, "Writing stacks:", newCreate(g), newValidate(g), newGraph(g), newRender(g), newDiff(g), newHealth())
	addGroup(root, "Operating stacks:", newWait(g), newRollout(g), newSuspend(g), newResume(g), newRetry(g))
	addGroup(root, "Finding out what is wrong:", newStatus(g), newDashboard(g), newClusters(g), newGet(g), newLogs(g), newEvents(g), newKubeconfig(g))
	addGroup(root, "Managing the hub and its clusters:", newInit(g), newJoin(g), newUnjoin(g), newCordon(g), newDrain(g), newUncordon(g), newAbandon(g), newLeftovers(g))
	addGroup(root, "Working with KubeFed objects:", newEnable(g), newDisable(g), newFederate(g), newOrphaning(g), newMigrate(g))
	root.AddCommand(newVersion())
	g.addCompletion(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// ExitError sets the program's exit code, which is 1 for any other error. If Err is nil, nothing is printed.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return fmt.Sprint(e.Err) }

// argsBetween is cobra.RangeArgs with an error that shows which arguments the command takes.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s, but the usage is: %s", text.Count(len(args), "argument"), command.UseLine())
		}
		return nil
	}
}

func exactArgs(count int) cobra.PositionalArgs { return argsBetween(count, count) }

// showHelp runs a command that only groups subcommands. Without a RunE, cobra would not reject an unknown subcommand.
func showHelp(command *cobra.Command, _ []string) error { return command.Help() }
