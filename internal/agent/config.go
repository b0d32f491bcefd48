package agent

import (
	"flag"
	"fmt"
	"net/http"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/version"
)

// BindFlags declares the agent's flags, with their defaults.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "The kubeconfig of the cluster. The hub gets its rights. Defaults to $KUBECONFIG, and then to the pod's ServiceAccount.")
	flags.StringVar(&o.Secret.Namespace, "kubefed-namespace", v1alpha1.DefaultSystemNamespace, "The cluster's system namespace, which has the agent's Secret.")
	flags.StringVar(&o.Secret.Name, "name", DefaultName, "The name of the Secret with the agent's settings and keys.")
}

// loadConfig reads a kubeconfig, or else those of $KUBECONFIG, or else the pod's ServiceAccount. It never falls back on
// the one in the home folder, whose rights the hub is unlikely to be meant to get.
func loadConfig(kubeconfig string) (config *rest.Config, err error) {
	if kubeconfig == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("outside a pod, the agent needs --kubeconfig (%w)", err)
		}
		// HTTPS_PROXY is for the way out of the cluster.
		config.Proxy = http.ProxyURL(nil)
	} else {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = kubeconfig
		if config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig(); err != nil {
			return nil, fmt.Errorf("reading the kubeconfig: %w", err)
		}
	}
	config.UserAgent = DefaultName + "/" + version.String()
	return config, nil
}
