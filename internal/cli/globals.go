package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/version"
)

const defaultRequestTimeout = 30 * time.Second

const hubConnectionError = "connecting to the hub (see --kubeconfig and --context): %w"

// hubContextUsage describes --host-cluster-context, which is kubefedctl's name for --context.
const hubContextUsage = "The kubeconfig context of the hub. Defaults to the current context."

// globals has the flags that every command has, and makes clients from them.
type globals struct {
	kube            *genericclioptions.ConfigFlags
	systemNamespace string
	allowedSources  string
	// renderer starts no process until a command meets a chart or an artifact.
	renderer *renderer.Pool
}

func newGlobals(root *cobra.Command) *globals {
	g := &globals{kube: genericclioptions.NewConfigFlags(true), renderer: renderer.NewPool(renderer.Options{})}
	// In this program --cluster names a member cluster, not an entry in the kubeconfig.
	g.kube.ClusterName = nil
	g.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&g.systemNamespace, "kubefed-namespace", v1alpha1.DefaultSystemNamespace,
		"The system namespace: where FedStack runs on the hub, and where it keeps cluster credentials and revisions.")
	return g
}

// namespace returns the namespace from the flags or the kubeconfig. It works without a kubeconfig.
func (g *globals) namespace() string {
	namespace, _, _ := g.kube.ToRawKubeConfigLoader().Namespace()
	return cmp.Or(namespace, *g.kube.Namespace, metav1.NamespaceDefault)
}

// hub returns a client for the hub, and the name of the hub's context.
func (g *globals) hub() (client.WithWatch, string, error) {
	kubeconfig, err := g.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config, err := g.hubConfig()
	if err != nil {
		return nil, "", err
	}
	hub, err := newClient(config)
	if err != nil {
		return nil, "", fmt.Errorf(hubConnectionError, err)
	}
	return hub, cmp.Or(*g.kube.Context, kubeconfig.CurrentContext), nil
}

func (g *globals) hubConfig() (*rest.Config, error) {
	config, err := loadConfig(g.kube.ToRawKubeConfigLoader())
	if err != nil {
		return nil, fmt.Errorf(hubConnectionError, err)
	}
	return config, nil
}

// memberCluster returns a client for another context of the same kubeconfig. Flags such as --token are meant for the hub,
// so they are not used. A caBundle replaces the context's certificate authority, and its insecure-skip-tls-verify.
func (g *globals) memberCluster(contextName string, caBundle []byte) (client.Client, *rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = *g.kube.KubeConfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: contextName, Timeout: *g.kube.Timeout}
	overrides.ClusterInfo.CertificateAuthorityData = caBundle
	config, err := loadConfig(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides))
	var cluster client.Client
	if err == nil {
		cluster, err = newClient(config)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("connecting to the member cluster (see --cluster-context): %w", err)
	}
	return cluster, config, nil
}

func loadConfig(loader clientcmd.ClientConfig) (*rest.Config, error) {
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // No client-side rate limit.
	// The user agent becomes the field manager's name. Flux reverts the changes of any manager whose name starts with kubectl.
	config.UserAgent = "fedstackctl/" + version.String()
	config.Timeout = cmp.Or(config.Timeout, defaultRequestTimeout)
	return config, nil
}

func newClient(config *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(config, client.Options{Scheme: hubclient.NewScheme()})
}

// checkDocumentFormat checks an --output that may only be json or yaml.
func checkDocumentFormat(format string) error {
	if format == "" {
		return nil
	}
	return printStructured(io.Discard, format, struct{}{})
}
