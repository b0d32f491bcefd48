package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/manifest"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/text"
)

func newValidate(g *globals) *cobra.Command {
	var files []string
	command := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check stacks, with no hub",
		Long: `Check each FederatedStack in some files against the schema, and compile it as the controller would. Other
objects are passed over. What depends on a cluster is not checked: access, and whether an override's path is there.`,
		Example: `  fedstackctl validate -f shop.yaml

  # Every YAML and JSON file below a folder
  fedstackctl validate -f stacks/`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			documents, err := readStacks(command, files)
			if err != nil {
				return err
			}
			var faults []error
			for _, document := range documents {
				if _, err := g.outlineOf(document); err != nil {
					faults = append(faults, err)
					continue
				}
				fmt.Fprintf(command.OutOrStdout(), "stack %s is valid\n", text.Line(document.Object.GetName()))
			}
			return errors.Join(faults...)
		},
	}
	addFilesFlag(command, &files)
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	return command
}

func addFilesFlag(command *cobra.Command, files *[]string) {
	command.Flags().StringArrayVarP(files, "filename", "f", nil, "A file, a folder, or - for standard input. It can be repeated")
}

func readStacks(command *cobra.Command, files []string) (stacks []manifest.Document, err error) {
	documents, err := manifest.Read(files, command.InOrStdin())
	if err != nil {
		return nil, errors.New(text.Line(err.Error()))
	}
	for _, document := range documents {
		if document.IsStack() {
			stacks = append(stacks, document)
		}
	}
	if len(stacks) == 0 {
		return nil, fmt.Errorf("found no %s in %s", v1alpha1.StackKind, text.List(files))
	}
	return stacks, nil
}

func (g *globals) outlineOf(document manifest.Document) (outline plan.Outline, err error) {
	namespace, _, _ := g.kube.ToRawKubeConfigLoader().Namespace()
	stack, err := document.Stack(cmp.Or(namespace, *g.kube.Namespace, metav1.NamespaceDefault))
	if err == nil {
		outline, err = outlineOfStack(stack)
	}
	if err != nil {
		return outline, fmt.Errorf("%s: stack %s: %s", text.Line(document.Source), text.Line(document.Object.GetName()), text.Line(err.Error()))
	}
	return outline, nil
}

func outlineOfStack(stack *v1alpha1.FederatedStack) (plan.Outline, error) {
	revision, err := plan.Compile(stack)
	if err != nil {
		return plan.Outline{}, err
	}
	return revision.Outline()
}
