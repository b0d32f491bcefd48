package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/diff"
	"fedstack.io/fedstack/internal/view/query"
)

type renderOptions struct {
	*globals
	files   []string
	cluster string
	member  string
	output  string
}

func newRender(g *globals) *cobra.Command {
	o := &renderOptions{globals: g}
	command := &cobra.Command{
		Use:   "render STACK | -f FILE --cluster NAME",
		Short: "Print the objects that a cluster gets from a stack",
		Long: `Print the objects that one cluster gets from a stack, in dependency order and with its hooks. They have
that cluster's overrides, values and replicas. Nothing is changed.

A comment at the top, or with JSON a note, says which value each input has and from which cluster. An
input that has no value yet stays a reference, and a chart that waits for one is left out.

For a stack on the hub, this is the revision that the cluster is assigned, with each chart as it was
rendered there. With -f, it is what the cluster would get once the file is applied and rolled out. If the
files contain several stacks, name one.

The values of Secrets are masked. Where a chart reads a Secret or generates a password, every value that
may come from that is masked too, in any object. So the output is for reading, not for applying.

You need the view role in the stack's namespace, and the controller renders for you. It takes the edit
role to use -f, or to see a member whose source the view role cannot read, such as a bundle in a Secret.
If you can read the Secrets in the system namespace, the command connects to the cluster itself instead.`,
		Example: `  # Print what the cluster eu gets from the stack "shop"
  fedstackctl render shop -n shop --cluster eu

  # Print what it would get from one member of an edited file, as JSON
  fedstackctl render -f shop.yaml --cluster eu --member db -o json`,
		Args:              argsBetween(0, 1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	addFilesFlag(command, &o.files)
	g.addClusterFlag(command, &o.cluster, "The cluster whose objects to print.")
	g.addMemberFlag(command, &o.member, "Print only the objects of this member.")
	g.addAllowedSourcesFlag(command)
	addOutputFlag(command, &o.output)
	command.Flags().Lookup("output").Usage = "The output format: yaml (the default), or json for a List."
	return command
}

func (o *renderOptions) run(command *cobra.Command, args []string) error {
	defer o.renderer.Close()
	var rendered diff.Rendered
	var err error
	switch {
	case o.output != "" && o.output != formatYAML && o.output != formatJSON:
		return fmt.Errorf("--output must be json or yaml, not %q", o.output)
	case len(o.files)+len(args) == 0:
		return errors.New("no stack was given: name one on the hub, or pass a file with -f")
	case o.cluster == "":
		return errors.New("no cluster was given: name one with --cluster")
	case len(o.files) > 0:
		rendered, err = o.renderFromFiles(command, args)
	default:
		rendered, err = o.renderFromHub(command, args[0])
	}
	if err != nil {
		return oneLine(err)
	}
	for _, message := range rendered.Warnings {
		printWarning(command.ErrOrStderr(), message)
	}
	for _, input := range rendered.Inputs {
		if o.output == formatJSON {
			printNote(command.ErrOrStderr(), input)
		} else {
			fmt.Fprintln(command.OutOrStdout(), "#", text.Line(input))
		}
	}
	if o.output == formatJSON {
		return printStructured(command.OutOrStdout(), o.output, tree.Map{"apiVersion": "v1", "kind": "List", "items": rendered.Objects})
	}
	return printObjects(command.OutOrStdout(), o.output, rendered.Objects)
}

func (o *renderOptions) renderFromFiles(command *cobra.Command, args []string) (diff.Rendered, error) {
	content, err := readStacks(command, o.files)
	if err != nil {
		return diff.Rendered{}, err
	}
	document, err := content.choose(args, "render")
	if err != nil {
		return diff.Rendered{}, err
	}
	stack, err := document.Stack(o.namespace())
	if err != nil {
		return diff.Rendered{}, inDocument(document, err)
	}
	hub, _, err := o.hub()
	if err != nil {
		return diff.Rendered{}, err
	}
	rendered, err := o.queryClient(hub).RenderProposal(command.Context(), query.Proposal{Stack: stack, Sources: content.others}, o.cluster, o.member)
	return rendered, inDocument(document, err)
}

func (o *renderOptions) renderFromHub(command *cobra.Command, name string) (diff.Rendered, error) {
	stack, hub, err := o.loadStack(command.Context(), name)
	if err != nil {
		return diff.Rendered{}, err
	}
	rendered, notes, err := o.queryClient(hub).Render(command.Context(), client.ObjectKeyFromObject(stack), o.cluster, o.member)
	for _, note := range notes {
		printNote(command.ErrOrStderr(), note)
	}
	return rendered, err
}
