package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/install"
)

func newInit(g *globals) *cobra.Command {
	var (
		image, output string
		dryRun        bool
	)
	command := &cobra.Command{
		Use:   "init",
		Short: "Install or upgrade FedStack on the hub",
		Long: `Install the CRDs, the system namespace and the controller's RBAC on the hub. With --image, install the
controller too. Run it again to upgrade. KubeFed's CRDs are left alone if the hub has them.`,
		Example: `  # Install everything on the current context's cluster
  fedstackctl init --image example.com/fedstack-controller:v0.1.0

  # Print the manifests instead
  fedstackctl init --dry-run -o yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if problems := validation.IsDNS1123Label(g.systemNamespace); len(problems) > 0 {
				return fmt.Errorf("--kubefed-namespace: %s", problems[0])
			}
			objects, err := install.Objects(g.systemNamespace, image)
			switch {
			case err != nil:
				return err
			case dryRun:
				return printObjects(command.OutOrStdout(), cmp.Or(output, "yaml"), objects)
			case output != "":
				return errors.New("-o needs --dry-run")
			}
			hub, _, err := g.hub()
			if err != nil {
				return err
			}
			if err := install.Apply(command.Context(), hub, objects, command.OutOrStdout()); err != nil {
				return err
			}
			printNextSteps(command, image, g.systemNamespace)
			return nil
		},
	}
	command.Flags().StringVar(&image, "image", "", "The controller's image. Without it, no controller is installed")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "Print the manifests, and contact no cluster")
	command.Flags().StringVarP(&output, "output", "o", "", "With --dry-run: yaml (the default) or json")
	return command
}

func printObjects(out io.Writer, format string, objects []*unstructured.Unstructured) error {
	printer, err := genericclioptions.NewJSONYamlPrintFlags().ToPrinter(format)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := printer.PrintObj(object, out); err != nil {
			return err
		}
	}
	return nil
}

func printNextSteps(command *cobra.Command, image, namespace string) {
	out, flag := command.OutOrStdout(), ""
	if namespace != v1alpha1.DefaultSystemNamespace {
		flag = " --kubefed-namespace " + namespace
	}
	fmt.Fprintln(out, "\nFedStack is installed.")
	if image == "" {
		fmt.Fprintf(out, "No controller was installed. Run init again with --image, or run one with the hub as your current context:\n  %s%s\n", install.ControllerName, flag)
	}
	fmt.Fprintf(out, "Then join clusters:\n  %s join NAME --cluster-context CONTEXT%s\n", command.Root().DisplayName(), flag)
}
