package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
)

type validateOptions struct {
	*globals
	files  []string
	strict bool
}

func newValidate(g *globals) *cobra.Command {
	o := &validateOptions{globals: g}
	command := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check stacks in files for errors, without contacting the hub",
		Long: `Check each FederatedStack in the given files against the schema, and compile it as the controller
would. This finds unknown fields, dependency cycles and dependencies on members that do not exist.
Objects that a member refers to with ref or bundle are checked too, if they are in the files, and so
are the outputs of another stack that its inputs read.

No cluster is contacted, so two things are not checked: whether the stack has permission to create its
objects, and whether the path of each override exists.

A chart whose archive is in the files is rendered, with its own values and with those of each override.
Nothing is fetched, so a note names each chart or artifact with a url or a sourceRef, and each valuesFrom
that is not in the files. A chart that fails only where it asks about a cluster gets a note too, and
is valid.

What is valid but probably not meant, such as an override that matches no object, is printed as a
warning. The stack's status may later show more of them, which depend on the clusters.`,
		Example: `  # Check one file
  fedstackctl validate -f shop.yaml

  # Check every YAML and JSON file in a directory and its subdirectories
  fedstackctl validate -f stacks/

  # Check a chart and its values, as create would store them
  fedstackctl create web --chart charts/web --values prod.yaml --clusters eu --dry-run | fedstackctl validate -f -

  # Fail a pipeline on warnings too
  fedstackctl validate -f stacks/ --strict`,
		Args: exactArgs(0),
		RunE: o.run,
	}
	addFilesFlag(command, &o.files)
	command.Flags().BoolVar(&o.strict, "strict", false, "Exit with 1 if there are warnings. Notes do not count.")
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	return command
}

func (o *validateOptions) run(command *cobra.Command, _ []string) error {
	defer o.renderer.Close()
	content, err := readStacks(command, o.files)
	if err != nil {
		return err
	}
	errs, found := make([]error, len(content.stacks)), make([]findings, len(content.stacks))
	for i, document := range content.stacks {
		stack, err := document.Stack(o.namespace())
		if err == nil {
			found[i], err = o.checkStack(command.Context(), stack, content.others, nil)
		}
		errs[i] = err
	}
	for i, document := range content.stacks {
		if errs[i] == nil {
			errs[i] = validateInputsAcross(found[i].revision, found)
		}
		if errs[i] == nil {
			errs[i] = o.report(command, document, found[i])
		}
		errs[i] = inDocument(document, errs[i])
	}
	return errors.Join(errs...)
}

// validateInputsAcross checks a stack's inputs against the other stacks in the files.
func validateInputsAcross(revision *plan.Revision, all []findings) error {
	var errs []error
	for _, other := range all {
		if other.revision != nil {
			errs = append(errs, revision.ValidateInputsFrom(other.revision))
		}
	}
	return errors.Join(errs...)
}

func (o *validateOptions) report(command *cobra.Command, document manifest.Document, found findings) error {
	stack := found.revision.Stack()
	for _, note := range slices.Concat(found.unchecked, found.doubts) {
		printNote(command.ErrOrStderr(), fmt.Sprintf("%s: stack %s: %s", document.Source, stack.Name, note))
	}
	warnings := found.warnings
	for _, entry := range warnings {
		printWarning(command.ErrOrStderr(), fmt.Sprintf("%s: stack %s: %s", document.Source, stack.Name, formatWarning(entry)))
	}
	if o.strict && len(warnings) > 0 {
		return fmt.Errorf("it has %s, and --strict allows none", text.Count(len(warnings), "warning"))
	}
	fmt.Fprintf(command.OutOrStdout(), "stack %s is valid\n", stack.Name)
	return nil
}
