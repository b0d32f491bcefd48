package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/view/diagram"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/mirror"
)

const (
	formatDOT     = "dot"
	formatMermaid = "mermaid"
)

type graphOptions struct {
	*globals
	files         []string
	output        string
	allNamespaces bool
}

func newGraph(g *globals) *cobra.Command {
	o := &graphOptions{globals: g}
	command := &cobra.Command{
		Use:   "graph [STACK | -f FILE]",
		Short: "Print the dependency graph of a stack, or between stacks, for Graphviz or Mermaid",
		Long: `Print the dependency graph of a stack, before any per-cluster overrides. Each arrow leads from a
dependency to what waits for it. A dashed arrow is a dependency that FedStack inferred, such as that of
a custom resource on its CRD. An input's arrow is labeled with the output and the input.

A chart is drawn with the objects that it has without a cluster. Nothing is fetched: a chart or an
artifact with a url or a sourceRef has objects only once the hub has stored it. If you may not read that,
or another source, the controller draws the stack's newest revision for you.

With -f, the stack is read from files, and the hub is not contacted. If the files contain several
stacks, name the one to draw.

Without a stack or a file, print the graph between the stacks of the namespace, or with -A of the hub.
Each box has the stack's state, and a stack outside those is drawn rounded.`,
		Example: `  # Render a stack on the hub as an image
  fedstackctl graph shop -n shop | dot -Tsvg > shop.svg

  # Print a stack from a file as a Mermaid flowchart, for use in Markdown
  fedstackctl graph -f shop.yaml -o mermaid

  # Show which stacks depend on which
  fedstackctl graph -A -o mermaid`,
		Args:              argsBetween(0, 1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	addFilesFlag(command, &o.files)
	command.Flags().StringVarP(&o.output, "output", "o", formatDOT, "The output format: dot, mermaid or json.")
	addAllNamespacesFlag(command, &o.allNamespaces)
	return command
}

func (o *graphOptions) run(command *cobra.Command, args []string) error {
	defer o.renderer.Close()
	var drawing *diagram.Diagram
	var err error
	switch {
	case o.output != formatDOT && o.output != formatMermaid && o.output != formatJSON:
		return fmt.Errorf("--output must be dot, mermaid or json, not %q", o.output)
	case len(o.files)+len(args) == 0:
		drawing, err = o.drawFleet(command.Context())
	case o.allNamespaces:
		return errors.New(errStackInAllNamespaces)
	case len(o.files) > 0:
		drawing, err = o.drawFromFiles(command, args)
	default:
		drawing, err = o.drawFromHub(command.Context(), command.ErrOrStderr(), args[0])
	}
	if err != nil {
		return err
	}
	switch o.output {
	case formatDOT:
		drawing.WriteDOT(command.OutOrStdout())
	case formatMermaid:
		drawing.WriteMermaid(command.OutOrStdout())
	default:
		return printStructured(command.OutOrStdout(), o.output, drawing)
	}
	return nil
}

func (o *graphOptions) drawFleet(ctx context.Context) (*diagram.Diagram, error) {
	hub, _, err := o.hub()
	if err != nil {
		return nil, err
	}
	stacks, err := mirror.ListStacks(ctx, hub, o.listedNamespace(o.allNamespaces))
	if err != nil {
		return nil, err
	}
	return diagram.BetweenStacks(fleet.Join(stacks, nil).Sorted()), nil
}

func drawCompiled(errOut io.Writer, compiled partialStack) *diagram.Diagram {
	drawing := diagram.New(compiled.outline)
	for _, note := range compiled.unknownMembers() {
		printNote(errOut, fmt.Sprintf("member %s is drawn without its objects: %s", note.member, note.reason))
		drawing.MarkUnknown(note.member)
	}
	return drawing
}

// drawFromFiles draws the stack that args names, or with no args the only stack in the files.
func (o *graphOptions) drawFromFiles(command *cobra.Command, args []string) (*diagram.Diagram, error) {
	content, err := readStacks(command, o.files)
	if err != nil {
		return nil, err
	}
	document, err := content.choose(args, "draw")
	if err != nil {
		return nil, err
	}
	stack, err := document.Stack(o.namespace())
	if err != nil {
		return nil, inDocument(document, err)
	}
	compiled, err := o.compileOffline(command.Context(), stack, source.FileHub{Namespace: stack.Namespace, Objects: content.others}, nil)
	if err != nil {
		return nil, inDocument(document, err)
	}
	return drawCompiled(command.ErrOrStderr(), compiled), nil
}

func (o *graphOptions) drawFromHub(ctx context.Context, errOut io.Writer, name string) (*diagram.Diagram, error) {
	stack, hub, err := o.loadStack(ctx, name)
	if err != nil {
		return nil, err
	}
	sources := source.NewFileHub(ctx, hub, stack.Namespace, nil)
	compiled, err := o.compileOffline(ctx, stack, sources, revisionstore.NewReader(hub, o.systemNamespace))
	// A tenant may not read the stored revisions.
	if apierrors.IsForbidden(err) {
		compiled, err = o.compileOffline(ctx, stack, sources, nil)
		compiled.forbidden = len(compiled.unloaded) > 0 || compiled.forbidden
	}
	if err != nil {
		return nil, oneLine(fmt.Errorf("stack %s is not valid: %w", name, err))
	}
	if compiled.forbidden {
		drawing, notes, err := o.queryClient(hub).Graph(ctx, client.ObjectKeyFromObject(stack))
		for _, note := range notes {
			printNote(errOut, note)
		}
		if err == nil {
			return drawing, nil
		}
		printNote(errOut, "the sources that you may not read are left out: "+err.Error())
	}
	return drawCompiled(errOut, compiled), nil
}
