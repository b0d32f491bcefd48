package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/view/live"
)

func newKubeconfig(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "kubeconfig CLUSTER",
		Short: "Print a kubeconfig that reaches a cluster through the hub",
		Long: `Print a kubeconfig for kubectl that reaches a member cluster through the hub's cluster proxy. It has your own
credential for the hub, so keep it as secret as the kubeconfig that it comes from.

The hub's RBAC must let you use clusters/proxy for the cluster. Your requests run there under your name and
groups on the hub, each with fedstack:hub: in front, and have only the rights that are granted to those.`,
		Example: `  # Use kubectl on a cluster that only the hub can reach
  fedstackctl kubeconfig edge > edge.kubeconfig
  kubectl --kubeconfig edge.kubeconfig get pods -n shop`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeClusterNames,
		RunE:              func(command *cobra.Command, args []string) error { return g.printKubeconfig(command, args[0]) },
	}
}

func (g *globals) printKubeconfig(command *cobra.Command, cluster string) error {
	if err := validateClusterName(cluster); err != nil {
		return err
	}
	hub, err := g.findProxy(command.Context())()
	if err != nil {
		return err
	}
	// The kubeconfig may be for later, so only a wrong name is an error.
	switch err := tryProxy(command.Context(), hub, cluster); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("cluster %s is not joined: list the clusters with fedstackctl clusters", cluster)
	case err != nil:
		printWarning(command.ErrOrStderr(), "the kubeconfig does not work at the moment: "+err.Error())
	}
	printed := proxyKubeconfig(hub, cluster, g.namespace())
	if err := clientcmdapi.FlattenConfig(printed); err != nil {
		return fmt.Errorf("reading the files that the kubeconfig names: %w", err)
	}
	encoded, err := clientcmd.Write(*printed)
	if err != nil {
		return err
	}
	_, err = command.OutOrStdout().Write(encoded)
	return err
}

func tryProxy(ctx context.Context, hub *rest.Config, cluster string) error {
	client, err := discovery.NewDiscoveryClientForConfig(hub)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, live.DefaultTimeout)
	defer cancel()
	return client.RESTClient().Get().AbsPath(hubclient.ProxyPath(cluster), "version").Do(ctx).Error()
}

// proxyKubeconfig returns a context that is like the hub's, with any flags applied, but for its name and its server.
func proxyKubeconfig(hub *rest.Config, cluster, namespace string) *clientcmdapi.Config {
	server := &clientcmdapi.Cluster{
		Server: hubclient.ProxyURL(hub.Host, cluster), TLSServerName: hub.ServerName, InsecureSkipTLSVerify: hub.Insecure,
		CertificateAuthority: hub.CAFile, CertificateAuthorityData: hub.CAData,
	}
	if hub.Proxy != nil {
		// A kubeconfig's proxy is the same for every request, and has been parsed already.
		proxy, _ := hub.Proxy(&http.Request{})
		server.ProxyURL = proxy.String()
	}
	user := &clientcmdapi.AuthInfo{
		ClientCertificate: hub.CertFile, ClientCertificateData: hub.CertData, ClientKey: hub.KeyFile, ClientKeyData: hub.KeyData,
		Token: hub.BearerToken, TokenFile: hub.BearerTokenFile, Username: hub.Username, Password: hub.Password,
		AuthProvider: hub.AuthProvider, Exec: hub.ExecProvider,
		Impersonate: hub.Impersonate.UserName, ImpersonateUID: hub.Impersonate.UID, ImpersonateGroups: hub.Impersonate.Groups, ImpersonateUserExtra: hub.Impersonate.Extra,
	}
	return &clientcmdapi.Config{
		CurrentContext: cluster,
		Contexts:       map[string]*clientcmdapi.Context{cluster: {Cluster: cluster, AuthInfo: cluster, Namespace: namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{cluster: user},
	}
}
