package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/diff"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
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

This command uses the hub's own credentials. You need permission to read the Secrets in the system
namespace, and the cluster's API endpoint must be reachable from where you run it.`,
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
	rendered, err := o.renderSpec(command, hub, stack, source.NewFileHub(command.Context(), hub, stack.Namespace, content.others))
	return rendered, inDocument(document, err)
}

func (o *renderOptions) renderFromHub(command *cobra.Command, name string) (diff.Rendered, error) {
	ctx := command.Context()
	stack, hub, err := o.loadStack(ctx, name)
	if err != nil {
		return diff.Rendered{}, err
	}
	binding := &v1alpha1.StackBinding{}
	if err := hub.Get(ctx, bindings.Key(client.ObjectKeyFromObject(stack), o.cluster), binding); client.IgnoreNotFound(err) != nil {
		return diff.Rendered{}, fmt.Errorf("reading the binding of stack %s for cluster %s: %w", name, o.cluster, err)
	}
	assignment := binding.Spec.Assignment
	switch {
	case !stack.DeletionTimestamp.IsZero():
		return diff.Rendered{}, fmt.Errorf("stack %s is being deleted, so no cluster gets anything from it", name)
	// The controller has yet to act on the spec, or the rollout has yet to reach the cluster.
	case assignment == nil || stack.Status.ObservedGeneration != stack.Generation:
		return o.renderSpec(command, hub, stack, source.NewFileHub(ctx, hub, stack.Namespace, nil))
	case assignment.Number != stack.Status.Revision:
		printNote(command.ErrOrStderr(), fmt.Sprintf("cluster %s is assigned revision %d, and the latest is %d", o.cluster, assignment.Number, stack.Status.Revision))
	}
	return o.diffHub(hub).RenderAssigned(ctx, stack, binding, o.member)
}

func (o *renderOptions) renderSpec(command *cobra.Command, hub client.Client, stack *v1alpha1.FederatedStack, sources source.FileHub) (diff.Rendered, error) {
	revision, err := o.compileForHub(command.Context(), hub, stack, sources)
	if err != nil {
		return diff.Rendered{}, err
	}
	return o.diffHub(hub).RenderLatest(command.Context(), stack, revision, o.cluster, o.member)
}
