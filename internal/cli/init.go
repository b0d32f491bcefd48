package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/install"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

type initOptions struct {
	*globals
	dryRun dryRunFlags
	image  string
	// servers says whether each is to be on.
	servers map[install.Server]*bool
}

// optionalServers has the flags of init that turn a server on.
var optionalServers = []struct {
	server      install.Server
	flag, usage string
}{
	{install.Gateway, "gateway", "Accept the agents of clusters that the hub cannot reach, at the Service fedstack-gateway."},
	{install.ClusterProxy, "cluster-proxy", "Serve each cluster's API on the hub, as clusters/proxy in the group proxy.fedstack.io."},
}

func newInit(g *globals) *cobra.Command {
	o := &initOptions{globals: g}
	command := &cobra.Command{
		Use:   "init",
		Short: "Install or upgrade FedStack on the hub",
		Long: `Install FedStack in the cluster of the current context, which makes that cluster the hub. This applies
the CRDs, the system namespace and the controller's RBAC. With --image, it also applies the controller's
Deployment, its PodDisruptionBudget and a Service for its metrics. To upgrade, run init again from the
new version. The hub needs Kubernetes 1.31 or later.

--gateway and --cluster-proxy turn on the controller's two optional servers, and add a Service for each.
A later init keeps them as they are, unless you pass the flag again, as in --gateway=false.

If FedStack was installed with Helm, the objects of that release are left to helm upgrade.

A hub that has no federated types also gets the ten that KubeFed enables by default, such as
FederatedDeployment. If KubeFed is installed, its objects are left as they are, except that the CRDs
of its federated kinds gain the field spec.dependencies.`,
		Example: `  # Install everything, including the controller
  fedstackctl init --image example.com/fedstack-controller:v0.1.0

  # Print the manifests instead of applying them
  fedstackctl init --dry-run -o yaml`,
		Args: exactArgs(0),
		RunE: o.run,
	}
	command.Flags().StringVar(&o.image, "image", "", "The container image of the controller. Without it, the controller is not installed.")
	o.servers = map[install.Server]*bool{}
	for _, optional := range optionalServers {
		o.servers[optional.server] = command.Flags().Bool(optional.flag, false, optional.usage)
	}
	o.dryRun.addTo(command, "Print the manifests, and do not contact any cluster.")
	return command
}

func (o *initOptions) run(command *cobra.Command, _ []string) error {
	out := command.OutOrStdout()
	if problems := validation.IsDNS1123Label(o.systemNamespace); len(problems) > 0 {
		return fmt.Errorf("--kubefed-namespace: %q is not a valid namespace name: %s", o.systemNamespace, problems[0])
	}
	if err := o.dryRun.validate(); err != nil {
		return err
	}
	if o.dryRun.enabled {
		objects, err := install.Objects(o.systemNamespace, o.image, o.enabledServers()...)
		defaultTypes, typesErr := install.DefaultTypeObjects(o.systemNamespace)
		if err := cmp.Or(err, typesErr); err != nil {
			return err
		}
		return printObjects(out, o.dryRun.output, slices.Concat(objects, defaultTypes))
	}
	release, err := o.preflight(command.Context())
	if err != nil {
		return err
	}
	if release.Exists() {
		o.leaveControllerTo(command, release)
	} else if err := o.settleServers(command); err != nil {
		return err
	}
	objects, err := install.Objects(o.systemNamespace, o.image, o.enabledServers()...)
	if err != nil {
		return err
	}
	if err := o.apply(command.Context(), objects, release, out); err != nil {
		return err
	}
	o.printNextSteps(out, command.Root().DisplayName(), release)
	return nil
}

func (o *initOptions) enabledServers() (enabled []install.Server) {
	for _, optional := range optionalServers {
		if *o.servers[optional.server] {
			enabled = append(enabled, optional.server)
		}
	}
	return enabled
}

// leaveControllerTo drops the flags that are about the controller's Deployment.
func (o *initOptions) leaveControllerTo(command *cobra.Command, release install.HelmRelease) {
	if o.image != "" {
		printWarning(command.ErrOrStderr(), fmt.Sprintf("--image has no effect, because the controller belongs to %s: set the image with helm upgrade", release))
		o.image = ""
	}
	for _, optional := range optionalServers {
		if command.Flags().Changed(optional.flag) {
			printWarning(command.ErrOrStderr(), fmt.Sprintf("--%s has no effect, because the controller belongs to %s: set it with helm upgrade", optional.flag, release))
		}
		*o.servers[optional.server] = false
	}
}

// settleServers removes each server that a flag turns off, and keeps each that has no flag as it is. Otherwise an
// upgrade that forgot --gateway would cut every agent off.
func (o *initOptions) settleServers(command *cobra.Command) error {
	hub, _, err := o.hub()
	for _, optional := range optionalServers {
		switch enabled := o.servers[optional.server]; {
		case err != nil:
		case !command.Flags().Changed(optional.flag):
			*enabled, err = optional.server.IsInstalled(command.Context(), hub, o.systemNamespace)
		case !*enabled:
			err = optional.server.Remove(command.Context(), hub, o.systemNamespace, command.OutOrStdout())
		}
	}
	return err
}

// preflight refuses a hub before anything is written to it. It returns the Helm release that installed FedStack there.
func (o *initOptions) preflight(ctx context.Context) (install.HelmRelease, error) {
	config, err := o.hubConfig()
	if err != nil {
		return install.HelmRelease{}, err
	}
	if err := hubclient.CheckVersion(ctx, config); err != nil {
		return install.HelmRelease{}, err
	}
	hub, _, err := o.hub()
	if err != nil {
		return install.HelmRelease{}, err
	}
	release, err := install.FindHelmRelease(ctx, hub)
	if release.Exists() && release.Namespace != o.systemNamespace {
		return release, fmt.Errorf("FedStack is installed by %s: add --kubefed-namespace %s", release, release.Namespace)
	}
	return release, err
}

func (o *initOptions) apply(ctx context.Context, objects []*unstructured.Unstructured, release install.HelmRelease, progress io.Writer) error {
	hub, _, err := o.hub()
	if err != nil {
		return err
	}
	if release.Exists() {
		if objects, err = release.Yield(ctx, hub, objects, progress); err != nil {
			return err
		}
	}
	if err := install.Apply(ctx, hub, objects, progress); err != nil {
		return err
	}
	// A client caches discovery, so it takes a new one to see the kinds that were just installed.
	hub, _, err = o.hub()
	if err != nil {
		return err
	}
	return install.EnsureFederatedTypes(ctx, hub, o.systemNamespace, progress)
}

func (o *initOptions) printNextSteps(out io.Writer, program string, release install.HelmRelease) {
	namespaceFlag := ""
	if o.systemNamespace != v1alpha1.DefaultSystemNamespace {
		namespaceFlag = " --kubefed-namespace " + o.systemNamespace
	}
	fmt.Fprintln(out, "\nFedStack is installed.")
	if release.Exists() {
		fmt.Fprintf(out, "It belongs to %s. To upgrade it, run helm upgrade.\n", release)
	} else if o.image == "" {
		fmt.Fprintln(out, "No controller was installed. Run init again with --image, or start one yourself with the hub as your current context:")
		words := []string{install.ControllerName + namespaceFlag}
		for _, server := range o.enabledServers() {
			words = append(words, server.Flag)
		}
		fmt.Fprintf(out, "  %s\n", strings.Join(words, " "))
	}
	fmt.Fprintln(out, "Next, join each member cluster:")
	fmt.Fprintf(out, "  %s join NAME --cluster-context CONTEXT%s\n", program, namespaceFlag)
}
