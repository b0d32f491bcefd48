// Package cli is the fedstackctl command.
package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub"
)

const defaultRequestTimeout = 30 * time.Second

// globals are the flags that every verb has.
type globals struct {
	kube            *genericclioptions.ConfigFlags
	systemNamespace string
}

// New returns the command. program is the name that it was run by.
func New(program string) *cobra.Command {
	g := &globals{kube: genericclioptions.NewConfigFlags(true)}
	// Here --cluster names a joined cluster, not an entry of the kubeconfig.
	g.kube.ClusterName = nil
	root := &cobra.Command{
		Use:           "fedstackctl",
		Short:         "Install FedStack on a hub, manage its clusters, and check stacks",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl fedstack"}
	}
	g.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&g.systemNamespace, "kubefed-namespace", v1alpha1.DefaultSystemNamespace, "The hub's system namespace")
	root.AddCommand(newInit(g), newJoin(g), newUnjoin(g), newAbandon(g), newLeftovers(g), newValidate(g), newGraph(g), newVersion())
	return root
}

// hub connects to the hub, and also returns the name of its context.
func (g *globals) hub() (client.Client, string, error) {
	loader := g.kube.ToRawKubeConfigLoader()
	kubeconfig, err := loader.RawConfig()
	if err != nil {
		return nil, "", err
	}
	hubClient, _, err := connect(loader)
	if err != nil {
		return nil, "", fmt.Errorf("connecting to the hub: %w", err)
	}
	return hubClient, cmp.Or(*g.kube.Context, kubeconfig.CurrentContext), nil
}

// cluster connects to another context of the same kubeconfig. Flags such as --token are the hub's,
// and are not sent there.
func (g *globals) cluster(context string) (client.Client, *rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = *g.kube.KubeConfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context, Timeout: *g.kube.Timeout}
	clusterClient, config, err := connect(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides))
	if err != nil {
		return nil, nil, fmt.Errorf("connecting to the cluster (see --cluster-context): %w", err)
	}
	return clusterClient, config, nil
}

func connect(loader clientcmd.ClientConfig) (client.Client, *rest.Config, error) {
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1
	config.Timeout = cmp.Or(config.Timeout, defaultRequestTimeout)
	connected, err := client.New(config, client.Options{Scheme: hub.NewScheme()})
	return connected, config, err
}
