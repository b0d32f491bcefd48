package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/diff"
	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/hub/source"
)

// These are the exit codes of kubectl diff.
const (
	exitDifferences = 1
	exitDiffError   = 2
)

type diffOptions struct {
	*globals
	files  []string
	output string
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

The comparison uses the hub's own credentials. You need permission to read the Secrets in the system
namespace, and the clusters' API endpoints must be reachable from where you run it.`,
		Example: `  # Preview a change before you apply it
  fedstackctl diff -f shop.yaml`,
		Args: o.validateArgs,
		RunE: o.run,
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return asDiffError(err) })
	addFilesFlag(command, &o.files)
	addOutputFlag(command, &o.output)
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
	printErr := printDifferences(command.OutOrStdout(), o.output, differences)
	if err := errors.Join(compareErr, printErr); err != nil {
		return asDiffError(err)
	}
	if len(differences) > 0 {
		return &ExitError{Code: exitDifferences}
	}
	return nil
}

// compare returns the differences that it found, along with an error for each cluster that it could not compare.
func (o *diffOptions) compare(command *cobra.Command) ([]diff.Difference, error) {
	content, err := readStacks(command, o.files)
	if err != nil {
		return nil, err
	}
	hub, _, err := o.hub()
	if err != nil {
		return nil, err
	}
	var differences []diff.Difference
	var errs []error
	for _, document := range content.stacks {
		stack, err := document.Stack(o.namespace())
		if err != nil {
			return nil, inDocument(document, err)
		}
		found, stackErrs := o.compareStack(command, hub, stack, content.others)
		differences = append(differences, found...)
		for _, err := range stackErrs {
			errs = append(errs, inDocument(document, err))
		}
	}
	return differences, errors.Join(errs...)
}

// compareStack returns what applying a stack and some of its sources would change. It goes on after an error in one cluster.
func (g *globals) compareStack(command *cobra.Command, hub client.Client, stack *v1alpha1.FederatedStack, sources []*unstructured.Unstructured) ([]diff.Difference, []error) {
	ctx := command.Context()
	revision, err := g.compileForHub(ctx, hub, stack, source.NewFileHub(ctx, hub, stack.Namespace, sources))
	if err != nil {
		return nil, []error{err}
	}
	clusters, err := g.diffHub(hub).Compare(ctx, stack, revision)
	if err != nil {
		return nil, []error{err}
	}
	var errs []error
	warnings := sets.New[string]()
	for _, cluster := range clusters {
		warnings.Insert(cluster.Warnings...)
		if cluster.Err != nil {
			errs = append(errs, fmt.Errorf("cluster %s: %w", cluster.Name, cluster.Err))
		}
	}
	for _, message := range sets.List(warnings) {
		printWarning(command.ErrOrStderr(), message)
	}
	return diff.Differences(client.ObjectKeyFromObject(stack), clusters), errs
}

func (g *globals) diffHub(hub client.Client) diff.Hub {
	return diff.Hub{Client: hub, Namespace: g.systemNamespace, Renderer: g.renderer}
}

func printDifferences(out io.Writer, format string, differences []diff.Difference) error {
	if format != "" {
		// No differences must be printed as an empty list, not as null.
		return printStructured(out, format, append([]diff.Difference{}, differences...))
	}
	for _, difference := range differences {
		difference.Print(out, terminal.For(out))
	}
	return nil
}
