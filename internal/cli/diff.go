package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/query"
)

// These are the exit codes of kubectl diff.
const (
	exitDifferences = 1
	exitDiffError   = 2
)

type diffOptions struct {
	*globals
	files   []string
	output  string
	summary bool
}

func newDiff(g *globals) *cobra.Command {
	o := &diffOptions{globals: g}
	command := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show what applying stacks would create, change and delete in each cluster",
		Long: `Compare the stacks in the given files with what the member clusters have, using a server-side dry run
in each. Nothing is changed. If the files also contain objects that a stack refers to, such as a
bundle or a valuesFrom, those are used instead of the ones on the hub. The values of Secrets are masked.

A chart is rendered only if it or its values change, and is fetched only if its url or version does.
Where a chart reads a Secret or generates a password, every value that may come from that is masked too.

Inputs have the values that their outputs have now. A warning names those that the change itself may affect.

For a stack that is made with fedstackctl create, use its flag --diff, which takes the settings
of the live stack into account.

The exit code is 0 if there are no differences, 1 if there are, and 2 if an error occurred.

You need the edit role in the stack's namespace, and the controller compares for you, with that
namespace's rights. If you can read the Secrets in the system namespace, the command connects to the
clusters itself instead, with the hub's credentials.`,
		Example: `  # Preview a change before you apply it
  fedstackctl diff -f shop.yaml

  # List the objects that would change, one on each line
  fedstackctl diff -f shop.yaml --summary`,
		Args: o.validateArgs,
		RunE: o.run,
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return asDiffError(err) })
	addFilesFlag(command, &o.files)
	addOutputFlag(command, &o.output)
	addSummaryFlag(command, &o.summary)
	g.addAllowedSourcesFlag(command)
	return command
}

// asDiffError keeps an error from being mistaken for differences. It returns nil for nil.
func asDiffError(err error) error {
	if err == nil {
		return nil
	}
	return &ExitError{Code: exitDiffError, Err: err}
}

// validateArgs also checks for -f, because cobra's own check of required flags would exit with 1.
func (o *diffOptions) validateArgs(command *cobra.Command, args []string) error {
	if len(o.files) == 0 {
		return asDiffError(errors.New("no stack was given: pass a file with -f"))
	}
	return asDiffError(exactArgs(0)(command, args))
}

func (o *diffOptions) run(command *cobra.Command, _ []string) error {
	defer o.renderer.Close()
	differences, compareErr := o.compare(command)
	printErr := printDifferences(command.OutOrStdout(), o.output, o.summary, differences)
	if err := errors.Join(compareErr, printErr); err != nil {
		return asDiffError(err)
	}
	if len(differences) > 0 {
		return &ExitError{Code: exitDifferences}
	}
	return nil
}

// compare returns the differences that it found, along with an error for each cluster that it could not compare.
func (o *diffOptions) compare(command *cobra.Command) ([]query.Difference, error) {
	content, err := readStacks(command, o.files)
	if err != nil {
		return nil, err
	}
	var differences []query.Difference
	var errs []error
	for _, document := range content.stacks {
		stack, err := document.Stack(o.namespace())
		if err != nil {
			return nil, inDocument(document, err)
		}
		found, stackErrs := o.compareStack(command, stack, content.others)
		differences = append(differences, found...)
		for _, err := range stackErrs {
			errs = append(errs, inDocument(document, err))
		}
	}
	return differences, errors.Join(errs...)
}

// compareStack returns what applying a stack and some of its sources would change. It goes on after an error in one cluster.
func (g *globals) compareStack(command *cobra.Command, stack *v1alpha1.FederatedStack, sources []*unstructured.Unstructured) ([]query.Difference, []error) {
	hub, _, err := g.hub()
	if err != nil {
		return nil, []error{err}
	}
	differences, warnings, errs := g.queryClient(hub).Diff(command.Context(), query.Proposal{Stack: stack, Sources: sources})
	for _, message := range warnings {
		printWarning(command.ErrOrStderr(), message)
	}
	return differences, errs
}
